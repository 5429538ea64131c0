"""The one place where slots are granted: of pools, of runs, of tasks and of the cluster."""

import heapq
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import count
from typing import Generic, NamedTuple, TypeVar

Who = TypeVar("Who", bound=Hashable)


class Limit(NamedTuple):
    key: Hashable
    capacity: int
    amount: int
    # Tells a person which limit is reached.
    name: str


class Demand(NamedTuple):
    # The first is the run's own, by which runs take turns.
    limits: tuple[Limit, ...]
    priority: int
    logical_date: datetime


@dataclass
class _Line(Generic[Who]):
    """Those who wait for the same limits, so that only the first need be looked at."""

    heap: list[tuple[int, int, Who]] = field(default_factory=list)
    size: int = 0


class Ledger(Generic[Who]):
    def __init__(self) -> None:
        self._used: Counter[Hashable] = Counter()
        self._held: dict[Who, dict[Hashable, int]] = {}
        self._waiting: dict[Who, Demand] = {}
        self._lines: dict[tuple[Limit, ...], _Line[Who]] = {}
        self._arrivals = count()

    def used(self, key: Hashable) -> int:
        return self._used[key]

    def holds(self, who: Who) -> bool:
        return who in self._held

    def waiting_for(self, key: Hashable) -> Iterator[Who]:
        """Highest priority first."""
        waiting = (who for who, demand in self._waiting.items() if any(limit.key == key for limit in demand.limits))
        return iter(sorted(waiting, key=self._rank))

    def count_waiting(self, key: Hashable) -> int:
        return sum(line.size for limits, line in self._lines.items() if any(limit.key == key for limit in limits))

    def obstacle(self, limits: tuple[Limit, ...]) -> Limit | None:
        return next((limit for limit in limits if self._used[limit.key] + limit.amount > limit.capacity), None)

    def hold(self, who: Who, amounts: dict[Hashable, int]) -> None:
        """Counts what is in use, whether or not it fits."""
        self.leave(who)
        self._held[who] = amounts
        self._used.update(amounts)

    def join(self, who: Who, demand: Demand) -> None:
        if who in self._held or self._waiting.get(who) == demand:
            return
        self.leave(who)
        self._waiting[who] = demand
        line = self._lines.setdefault(demand.limits, _Line())
        heapq.heappush(line.heap, (-demand.priority, next(self._arrivals), who))
        line.size += 1

    def leave(self, who: Who) -> bool:
        """Stops waiting or holding. Returns whether that freed anything."""
        if demand := self._waiting.pop(who, None):
            line = self._lines[demand.limits]
            line.size -= 1
            if not line.size:
                del self._lines[demand.limits]
        amounts = self._held.pop(who, {})
        for key, amount in amounts.items():
            self._used[key] -= amount
            if not self._used[key]:
                del self._used[key]
        return bool(amounts)

    def grant(self, among: tuple[Limit, ...] | None = None) -> list[Who]:
        """Gives out all that fits: by priority, then to the run that has least, then to the oldest run."""
        granted = []
        lines = [limits for limits in ([among] if among else self._lines) if limits in self._lines]
        while lines := [limits for limits in lines if limits in self._lines and not self.obstacle(limits)]:
            who = min(map(self._first, lines), key=self._rank)
            self.hold(who, {limit.key: limit.amount for limit in self._waiting[who].limits})
            granted.append(who)
        return granted

    def _first(self, limits: tuple[Limit, ...]) -> Who:
        heap = self._lines[limits].heap
        while True:
            rank, _, who = heap[0]
            if (demand := self._waiting.get(who)) and (demand.limits, -demand.priority) == (limits, rank):
                return who
            heapq.heappop(heap)  # it has left, or has joined again with another demand

    def _rank(self, who: Who) -> tuple[int, int, datetime]:
        demand = self._waiting[who]
        return -demand.priority, self._used[demand.limits[0].key], demand.logical_date
