"""Waiting for objects to change, through expired watches and lost connections."""

import asyncio
import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass
from http import HTTPStatus
from typing import Generic, TypeVar

from kubedag.api.base import Json, Object
from kubedag.client.spelling import field_selector
from kubedag.kube import ApiError, KubeApi, path_of

T = TypeVar("T", bound=Object)

# The API server ends each watch after this long, so one that is silent for longer has a dead connection.
_WATCH_SECONDS = 60
_SILENCE_SECONDS = _WATCH_SECONDS + 10
# The waits before each new try. When they are used up, after some five minutes, the error is passed on.
_RETRY_SECONDS = (0.1, 0.5, 1.0, 2.0, *[5.0] * 60)


@dataclass(frozen=True)
class View(Generic[T]):
    # By name. It is one dict throughout a watch, changed in place.
    objects: dict[str, T]
    changed: list[T]
    deleted: list[T]


async def watch(
    api: KubeApi, kind: type[T], namespace: str, *, labels: str = "", fields: str = ""
) -> AsyncGenerator[View[T]]:
    """Yields what is there now, and then once for each change. Use it with `contextlib.aclosing`."""
    state = _Watch(api, kind, path_of(kind, namespace), {"labelSelector": labels, "fieldSelector": fields})
    yield await state.list()
    delays = iter(_RETRY_SECONDS)
    while True:
        try:
            if not state.version:
                yield await state.list()
            async with aclosing(state.changes()) as changes:
                async for view in changes:
                    delays = iter(_RETRY_SECONDS)
                    yield view
            delays = iter(_RETRY_SECONDS)
            await asyncio.sleep(_RETRY_SECONDS[0])
        except ApiError as error:
            delay = next(delays, None)
            if delay is None or not _passes(error):
                raise
            if error.status == HTTPStatus.GONE:
                state.version = ""
            await asyncio.sleep(delay)


async def versions(api: KubeApi, target: T) -> AsyncGenerator[T]:
    """Yields an object as it is now and after each change, and ends when it is gone."""
    fields = field_selector({"metadata.name": target.name})
    async with aclosing(watch(api, type(target), target.namespace, fields=fields)) as views:
        async for view in views:
            current = view.objects.get(target.name)
            if current is None or current.uid != target.uid:
                return
            yield current


def _passes(error: ApiError) -> bool:
    transient = (0, HTTPStatus.GONE, HTTPStatus.TOO_MANY_REQUESTS)
    return error.status in transient or error.status >= HTTPStatus.INTERNAL_SERVER_ERROR


class _Watch(Generic[T]):
    def __init__(self, api: KubeApi, kind: type[T], path: str, selectors: Json) -> None:
        self._api, self._kind, self._path, self._selectors = api, kind, path, selectors
        self._objects: dict[str, T] = {}
        self.version = ""

    async def list(self) -> View[T]:
        query = {**self._selectors, "limit": 500}
        listed: dict[str, T] = {}
        while True:
            page = await self._api.request("GET", self._path, query=query)
            listed |= {each.name: each for each in map(self._kind.model_validate, page["items"] or ())}
            query["continue"] = page["metadata"].get("continue")
            if not query["continue"]:
                break
        self.version = page["metadata"]["resourceVersion"]
        changed = [each for name, each in listed.items() if each != self._objects.get(name)]
        deleted = [each for name, each in self._objects.items() if name not in listed]
        self._objects.clear()
        self._objects.update(listed)
        return View(self._objects, changed, deleted)

    async def changes(self) -> AsyncGenerator[View[T]]:
        query = self._selectors | {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": self.version,
            "timeoutSeconds": _WATCH_SECONDS,
        }
        async with self._api.open("GET", self._path, query=query, stream=True) as response:
            while line := await asyncio.wait_for(response.content.readline(), _SILENCE_SECONDS):
                if not line.endswith(b"\n"):
                    raise ApiError(0, "the API server's answer broke off")
                if view := self._take(json.loads(line)):
                    yield view

    def _take(self, event: Json) -> View[T] | None:
        body = event["object"]
        if event["type"] == "ERROR":
            raise ApiError(body["code"], body["message"], body.get("reason", ""))
        self.version = body["metadata"]["resourceVersion"]
        if event["type"] == "BOOKMARK":
            return None
        found = self._kind.model_validate(body)
        if event["type"] == "DELETED":
            self._objects.pop(found.name, None)
            return View(self._objects, [], [found])
        self._objects[found.name] = found
        return View(self._objects, [found], [])
