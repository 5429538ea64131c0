"""An event loop whose clock jumps to the next timer, so that a week takes milliseconds."""

import asyncio
import selectors
from datetime import UTC, datetime, timedelta
from functools import wraps

START = datetime(2024, 6, 1, 12, tzinfo=UTC)


class _JumpingSelector(selectors.SelectSelector):
    time = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "everything waits, and no timer is set"
        self.time += timeout
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        super().__init__(_JumpingSelector())
        self._clock_resolution = 1e-6

    def time(self):
        return self._selector.time

    def run_in_executor(self, _executor, work, *arguments):
        async def inline():
            return work(*arguments)

        return self.create_task(inline())


def now():
    return START + timedelta(seconds=asyncio.get_running_loop().time())


def run(coroutine):
    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        return runner.run(coroutine)


def in_virtual_time(test):
    """Makes an async test a plain one, so that it runs on this loop and not on pytest's."""
    return wraps(test)(lambda **arguments: run(test(**arguments)))
