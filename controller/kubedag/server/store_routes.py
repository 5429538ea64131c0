"""The store, key by key, for the `kubedag` command."""

from collections.abc import AsyncIterator
from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from fastapi.responses import StreamingResponse

from kubedag.client.remote import MISSING_HEADER
from kubedag.server.backend import TheClient

router = APIRouter(prefix="/store", include_in_schema=False)
_CHUNK = 1024 * 1024
_LARGEST = 2**40
Size = Annotated[int, Query(ge=0, le=_LARGEST)]


@router.get("/list")
async def list_folder(client: TheClient, folder: str) -> dict[str, int]:
    return await client.store.list(folder)


@router.get("/read")
async def read_key(client: TheClient, key: str, start: Size = 0, limit: Size = _LARGEST) -> StreamingResponse:
    first = await client.store.read(key, start, min(limit, _CHUNK))
    if first is None:
        raise HTTPException(HTTPStatus.NOT_FOUND, f"the store has no {key}", headers={MISSING_HEADER: "1"})

    async def chunks(chunk: bytes) -> AsyncIterator[bytes]:
        sent = len(chunk)
        yield chunk
        while len(chunk) == _CHUNK and sent < limit:
            chunk = await client.store.read(key, start + sent, min(limit - sent, _CHUNK)) or b""
            sent += len(chunk)
            yield chunk

    return StreamingResponse(chunks(first), media_type="application/octet-stream")
