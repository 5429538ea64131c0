"""How much one attempt may ask of the controller."""

import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager

from cachetools import TTLCache

CALLS_PER_SECOND = 100
BURST = 200
CALLS_AT_ONCE = 4


class Throttled(Exception):
    pass


class Throttle:
    """A token bucket for each caller, kept as the moment at which it is full again."""

    def __init__(self, seconds: Callable[[], float] = time.monotonic) -> None:
        self._seconds = seconds
        self._full_at: TTLCache[Hashable, float] = TTLCache(100_000, BURST / CALLS_PER_SECOND, timer=seconds)
        self._open: Counter[Hashable] = Counter()

    @contextmanager
    def admit(self, caller: Hashable, *, free: bool = False) -> Iterator[None]:
        if self._open[caller] >= CALLS_AT_ONCE:
            raise Throttled(f"an attempt may have {CALLS_AT_ONCE} calls open at once")
        if not free:
            self._charge(caller)
        self._open[caller] += 1
        try:
            yield
        finally:
            self._open[caller] -= 1
            if not self._open[caller]:
                del self._open[caller]

    def _charge(self, caller: Hashable) -> None:
        now = self._seconds()
        full_at = max(self._full_at.get(caller, now), now) + 1 / CALLS_PER_SECOND
        if (full_at - now) * CALLS_PER_SECOND > BURST + 0.5:
            raise Throttled(f"an attempt may make {CALLS_PER_SECOND} calls a second, after a burst of {BURST}")
        self._full_at[caller] = full_at
