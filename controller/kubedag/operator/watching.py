"""Feeds the cache: kopf watches, and lists make up for what a watch cannot tell."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import chain, repeat
from typing import Any, NoReturn, cast

import kopf

from kubedag.api import names
from kubedag.api.base import Json, Object
from kubedag.api.builtin import Node, Pod
from kubedag.kube import Api, ApiError
from kubedag.operator.cache import Cache, Table

log = logging.getLogger(__name__)
_RESYNC_SECONDS = 600
_AFTER_RELIST_SECONDS = 3


class _NoDiffBase(kopf.DiffBaseStorage):
    """Only event handlers are used, so kopf need not work out what changed."""

    def build(self, **_: Any) -> kopf.BodyEssence:
        return {}

    def fetch(self, **_: Any) -> None:
        return None

    def store(self, **_: Any) -> None:
        return None


def _selector(kind: type[Object]) -> str:
    return names.POD_SELECTOR if kind is Pod else ""


class Watcher:
    def __init__(self, api: Api, cache: Cache, namespaces: list[str], excluded: list[str]) -> None:
        self._api, self._cache, self._namespaces = api, cache, namespaces
        self._excluded = excluded
        self._relisted = {kind: asyncio.Event() for kind in cache.tables}

    def _scopes(self, kind: type[Object]) -> list[str]:
        return [""] if kind is Node else self._namespaces or [""]

    def _is_ours(self, body: Json) -> bool:
        namespace = body["metadata"].get("namespace")
        return not (namespace and any(fnmatchcase(namespace, pattern) for pattern in self._excluded))

    async def load(self) -> None:
        """kopf does not say when it has delivered everything, so nothing is done until these lists are in."""
        for kind, table in self._cache.tables.items():
            for namespace in self._scopes(kind):
                bodies = [
                    body
                    async for body in self._api.list(kind, namespace, labels=_selector(kind))
                    if self._is_ours(body)
                ]
                for body in sorted(bodies, key=lambda body: int(body["metadata"]["resourceVersion"])):
                    table.observe(body)

    async def watch(self) -> None:
        registry, settings = kopf.OperatorRegistry(), kopf.OperatorSettings()
        settings.posting.enabled = False
        settings.scanning.disabled = True
        settings.watching.chunk_size = 500
        settings.watching.connect_timeout = 10
        settings.watching.label_selectors["v1", "pods"] = names.POD_SELECTOR
        settings.queueing.idle_timeout = 0.2
        settings.networking.error_backoffs = _Forever()
        settings.persistence.diffbase_storage = _NoDiffBase()
        kopf.on.login(registry=registry)(kopf.login_with_service_account)
        for kind, table in self._cache.tables.items():
            group, _, version = kind.api_version.rpartition("/")
            kopf.on.event(group, version, kind.plural, id=kind.plural, registry=registry)(self._handler(table))
        await kopf.operator(
            registry=registry,
            settings=settings,
            standalone=True,
            clusterwide=not self._namespaces,
            namespaces=self._namespaces,
        )

    def _handler(self, table: Table[Any]) -> Any:
        async def record(event: kopf.RawEvent, **_: Any) -> None:
            body = cast(Json, event["object"])
            if self._is_ours(body):
                (table.observe_deletion if event["type"] == "DELETED" else table.observe)(body)
            if event["type"] is None:
                self._relisted[table.kind].set()

        return record

    async def resync(self, kind: type[Object]) -> NoReturn:
        """An object that is deleted while a watch is down never reaches a handler."""
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._relisted[kind].wait(), _RESYNC_SECONDS)
            await asyncio.sleep(_AFTER_RELIST_SECONDS)
            self._relisted[kind].clear()
            try:
                await self._forget_deleted(self._cache.table(kind))
            except ApiError as error:
                log.warning("cannot list %s: %s", kind.plural, error)
                self._relisted[kind].set()

    async def _forget_deleted(self, table: Table[Object]) -> None:
        unseen = {each.uid: each for each in table.all()}
        for namespace in self._scopes(table.kind) if unseen else ():
            async for body in self._api.list(table.kind, namespace, labels=_selector(table.kind), metadata_only=True):
                unseen.pop(body["metadata"]["uid"], None)
        for each in unseen.values():
            table.forget(each)


class _Forever:
    """Backoffs that never run out, so that kopf outlasts any outage of the API server."""

    def __iter__(self) -> Iterator[float]:
        return chain((0.5, 1, 2), repeat(3))
