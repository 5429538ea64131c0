"""The log of a try. Each of its pods adds two parts: the task's output, and then the controller's notes."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from kubedag.api.dagrun import DagRun
from kubedag.store.base import StoreReader, instance_folder

_CHUNK = 1024 * 1024
_SUFFIX = ".log"


@dataclass(frozen=True)
class TryLog:
    folder: str

    @classmethod
    def of(cls, run: DagRun, instance: str, try_number: int) -> "TryLog":
        return cls(f"{instance_folder(run, instance)}/logs/{try_number}")

    def output(self, attempt: int) -> str:
        return f"{self.folder}/{attempt:08}-1-output{_SUFFIX}"

    def notes(self, attempt: int) -> str:
        return f"{self.folder}/{attempt:08}-2-notes{_SUFFIX}"

    def cursor(self, attempt: int) -> str:
        """Where following the pod's log left off."""
        return f"{self.folder}/{attempt:08}.cursor"

    async def parts(self, store: StoreReader) -> dict[str, int]:
        """Names and sizes, in reading order."""
        listed = await store.list(self.folder)
        return {name: listed[name] for name in sorted(listed) if name.endswith(_SUFFIX)}

    async def read(self, store: StoreReader, seen: dict[str, int] | None = None) -> AsyncIterator[bytes]:
        """Yields what is past `seen`, the bytes read of each part, and updates it. To follow, call again with it."""
        seen = {} if seen is None else seen
        for name, size in (await self.parts(store)).items():
            while seen.get(name, 0) < size:
                chunk = await store.read(f"{self.folder}/{name}", seen.get(name, 0), _CHUNK)
                if not chunk:
                    break
                seen[name] = seen.get(name, 0) + len(chunk)
                yield chunk
