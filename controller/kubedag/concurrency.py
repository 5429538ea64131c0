"""Two things that asyncio lacks."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Iterable
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

Key = TypeVar("Key", bound=Hashable)
Item = TypeVar("Item")
Result = TypeVar("Result")
_AT_ONCE = 16


class Locks(Generic[Key]):
    """A lock for each key, kept only while someone holds it or waits for it."""

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[Key, asyncio.Lock] = WeakValueDictionary()

    def __call__(self, key: Key) -> asyncio.Lock:
        return self._locks.setdefault(key, asyncio.Lock())


async def several_at_once(work: Callable[[Item], Awaitable[Result]], items: Iterable[Item]) -> list[Result]:
    """Results in order. A failure is raised once the calls under way have ended, so that none is cut short."""
    todo, results = list(enumerate(items))[::-1], {}

    async def take_items() -> None:
        while todo:
            position, item = todo.pop()
            results[position] = await work(item)

    if len(todo) <= 1:
        await take_items()
    for outcome in await asyncio.gather(*(take_items() for _ in todo[:_AT_ONCE]), return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome
    return [results[position] for position in sorted(results)]
