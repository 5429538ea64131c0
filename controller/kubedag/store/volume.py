"""A store in a directory."""

import asyncio
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar
from uuid import uuid4

from kubedag.store.base import StoreError

T = TypeVar("T")


async def _off_loop(work: Callable[[], T]) -> T:
    running = asyncio.get_running_loop().run_in_executor(None, work)
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        # A thread cannot be stopped, and must not go on writing after its caller has shut down.
        await asyncio.gather(running, return_exceptions=True)
        raise
    except OSError as error:
        raise StoreError(f"the store failed: {error.strerror}") from error


class VolumeStore:
    def __init__(self, root: Path) -> None:
        self._root = root

    async def read(self, key: str, start: int = 0, limit: int | None = None) -> bytes | None:
        def work() -> bytes | None:
            with suppress(FileNotFoundError), (self._root / key).open("rb") as file:
                file.seek(start)
                return file.read(limit)
            return None

        return await _off_loop(work)

    async def list(self, folder: str) -> dict[str, int]:
        def work() -> dict[str, int]:
            sizes = {}
            with suppress(FileNotFoundError), os.scandir(self._root / folder) as entries:
                for entry in entries:
                    with suppress(FileNotFoundError):
                        if not entry.name.startswith("."):
                            sizes[entry.name] = 0 if entry.is_dir() else entry.stat().st_size
            return sizes

        return await _off_loop(work)

    async def put(self, key: str, data: bytes) -> None:
        def work() -> None:
            path = self._root / key
            draft = path.with_name(f".{uuid4()}")
            try:
                _append(draft, 0, data, durable=True)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)

        await _off_loop(work)

    async def append(self, key: str, offset: int | None, data: bytes, *, durable: bool = False) -> int:
        return await _off_loop(lambda: _append(self._root / key, offset, data, durable=durable))

    async def delete(self, key: str) -> None:
        def work() -> None:
            path = self._root / key
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)

        await _off_loop(work)


def _append(path: Path, offset: int | None, data: bytes, *, durable: bool) -> int:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Not opened for appending: two writers of the same stretch must write the same bytes to the same place.
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o660), "wb") as file:
        size = file.seek(0, os.SEEK_END)
        known = 0 if offset is None else size - offset
        if known >= 0:
            size += file.write(data[known:])
        if durable:
            file.flush()
            os.fsync(file.fileno())
        return size
