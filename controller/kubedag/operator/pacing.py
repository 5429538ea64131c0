"""Makes a large run give way. Unchecked, its writes take all of a small control plane, and others' pods start late."""

import asyncio
from collections.abc import Hashable

from cachetools import LRUCache

# While it gives way, a Dag may make so many writes at once, and then so many a second.
BURST, PER_SECOND = 200, 80
# How long after a Dag has asked for a pod the others still give way to it.
URGENT_SECONDS = 1.0


class Pacing:
    def __init__(self) -> None:
        # When each Dag will have its whole burst again.
        self._rested_at: LRUCache[Hashable, float] = LRUCache(1000)
        # The two Dags that last asked for a pod, and when. One of them is always another Dag's.
        self._urgent: LRUCache[Hashable, float] = LRUCache(2)

    def note_pod(self, dag: Hashable) -> None:
        self._urgent[dag] = asyncio.get_running_loop().time()

    async def give_way(self, dag: Hashable) -> None:
        """Comes before each write that no pod waits for. It costs nothing unless another Dag is starting pods."""
        now = asyncio.get_running_loop().time()
        rested_at = max(self._rested_at.get(dag, now), now) + 1 / PER_SECOND
        if not any(other != dag and now - at < URGENT_SECONDS for other, at in self._urgent.items()):
            rested_at = min(rested_at, now + BURST / PER_SECOND)
        self._rested_at[dag] = rested_at
        if (wait := rested_at - now - BURST / PER_SECOND) > 0.001:
            await asyncio.sleep(wait)
