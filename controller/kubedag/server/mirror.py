"""What the server keeps from watches: the Dags, a few words on each run, and word of every change.

It reads with the server's own account, so whoever reads it must first have passed `Caller.require`.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple, TypeVar

from cachetools import LRUCache, TTLCache

from kubedag.api.backfill import Backfill
from kubedag.api.base import Json, Object
from kubedag.api.dag import Dag
from kubedag.api.dagrun import DagRun
from kubedag.api.pool import Pool
from kubedag.api.states import State
from kubedag.api.taskinstance import TaskInstance
from kubedag.client import watch
from kubedag.client.errors import ClientError, Kind
from kubedag.kube import KubeApi
from kubedag.store.archive import DELETED, ArchiveReader, Entry

T = TypeVar("T")
logger = logging.getLogger(__name__)

RECENT_RUNS = 14
ASKING = f"status.state={State.AWAITING_INPUT}"
_PATIENCE_SECONDS = 30
_RETRY_SECONDS = 2
_COLUMN_BYTES = 16 * 1024 * 1024


class Glance(NamedTuple):
    """A run as the list of Dags shows it. An archived one has no name here."""

    date: datetime
    start: datetime
    end: datetime | None
    state: str
    name: str | None

    @classmethod
    def of(cls, entry: Entry, name: str | None = None) -> "Glance":
        ended = entry.end_date if entry.state in ("success", "failed") else None
        return cls(entry.logical_date, entry.queued_at, ended, entry.state, name)


@dataclass
class Mirrored:
    """One version of a Dag, and what has been worked out from it."""

    dag: Dag
    _derived: dict[object, Any] = field(default_factory=dict)

    def derive(self, make: Callable[[Dag], T]) -> T:
        if make not in self._derived:
            self._derived[make] = make(self.dag)
        derived: T = self._derived[make]
        return derived


@dataclass(eq=False)
class Listener:
    namespace: str | None
    dag: str | None
    # The namespaces and plurals of what has changed.
    changes: set[tuple[str, str]] = field(default_factory=set)
    woken: asyncio.Event = field(default_factory=asyncio.Event)


class _Feed(NamedTuple):
    kind: type[Object]
    # Takes an object, and whether it is still there.
    take: Callable[[Json, bool], None] | None = None
    # The objects that were taken, by namespace and then by Dag or name.
    kept: dict[str, dict[str, Any]] | None = None
    fields: str = ""


class Mirror:
    def __init__(self, api: KubeApi, archive: ArchiveReader, namespaces: list[str]) -> None:
        self._api = api
        self._archive = archive
        self._scopes = namespaces or [""]
        self._dags: dict[str, dict[str, Mirrored]] = defaultdict(dict)
        self._runs: dict[str, dict[str, dict[str, Glance]]] = defaultdict(dict)
        self._asking: dict[str, dict[str, None]] = defaultdict(dict)
        self._archived: TTLCache[tuple[str, str], dict[str, Glance]] = TTLCache(20_000, 60)
        # The grid's columns as JSON, by namespace and run. An entry goes when one of the run's instances changes.
        self.columns: LRUCache[tuple[str, str], tuple[object, bytes]] = LRUCache(
            _COLUMN_BYTES, getsizeof=lambda column: len(column[1]) + 200
        )
        self._versions: dict[tuple[type[Object], str], str] = {}
        self._listeners: set[Listener] = set()
        self._watches: dict[asyncio.Task[None], asyncio.Event] = {}

    async def ready(self) -> None:
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                while behind := [listed for listed in self._watches.values() if not listed.is_set()]:
                    await behind[0].wait()
        except TimeoutError:
            raise ClientError(Kind.UNAVAILABLE, "the server cannot list kubedag's resources; see its log") from None

    def close(self) -> None:
        for task in self._watches:
            task.cancel()

    def namespaces(self) -> list[str]:
        return sorted(namespace for namespace, dags in self._dags.items() if dags)

    def dags(self, namespace: str) -> list[Mirrored]:
        return list(self._dags.get(namespace, {}).values())

    def version(self, kind: type[Object], namespace: str) -> str:
        """The resourceVersion of the latest change that was seen."""
        return self._versions.get((kind, namespace), "0")

    def asking(self, namespace: str) -> int:
        """How many tasks await input."""
        return len(self._asking.get(namespace, ()))

    async def recent_runs(self, dag: Dag) -> list[Glance]:
        """Oldest first: the latest runs, and every one that has not ended."""
        key = dag.namespace, dag.name
        runs = dict(self._runs.get(dag.namespace, {}).get(dag.name, {}))
        if len(runs) < RECENT_RUNS:
            if (archived := self._archived.get(key)) is None:
                entries = sorted(each for each in (await self._archive.entries(*key)).values() if each.state != DELETED)
                archived = self._archived[key] = {each.key: Glance.of(each) for each in entries[-RECENT_RUNS:]}
            runs = archived | runs
        ordered = sorted(runs.values(), key=lambda run: run[:2])
        return [*(run for run in ordered[:-RECENT_RUNS] if not run.end), *ordered[-RECENT_RUNS:]]

    @contextmanager
    def listen(self, namespace: str | None, dag: str | None) -> Iterator[Listener]:
        listener = Listener(namespace, dag)
        self._listeners.add(listener)
        try:
            yield listener
        finally:
            self._listeners.remove(listener)

    def start(self) -> None:
        feeds = (
            _Feed(Dag, self._take_dag, self._dags),
            _Feed(DagRun, self._take_run, self._runs),
            _Feed(TaskInstance, self._take_question, self._asking, ASKING),
            _Feed(TaskInstance, self._take_instance),
            _Feed(Backfill),
            _Feed(Pool),
        )
        for scope in self._scopes:
            for feed in feeds:
                listed = asyncio.Event()
                self._watches[asyncio.create_task(self._follow(feed, scope, listed))] = listed

    async def _follow(self, feed: _Feed, scope: str, listed: asyncio.Event) -> None:
        while True:
            try:
                stream = watch.events(self._api, feed.kind, scope, fields=feed.fields, items=feed.kept is not None)
                async for event, body in stream:
                    if event == "LISTING":
                        listed.clear()
                        self._forget(feed, scope)
                    elif event == "LISTED":
                        listed.set()
                        self._tell(self._listeners, self.namespaces(), feed.kind)
                    else:
                        self._take(feed, event, body)
            except Exception:
                listed.clear()
                logger.exception("the watch of %s failed, and begins again", feed.kind.plural)
                await asyncio.sleep(_RETRY_SECONDS)

    def _forget(self, feed: _Feed, scope: str) -> None:
        self.columns.clear()
        self._versions.clear()
        for namespace, kept in (feed.kept or {}).items():
            if scope in ("", namespace):
                kept.clear()

    def _take(self, feed: _Feed, event: str, body: Json) -> None:
        namespace, name = body["metadata"]["namespace"], body["metadata"]["name"]
        if event != "ITEM" and not feed.fields:
            self._versions[feed.kind, namespace] = body["metadata"]["resourceVersion"]
        if feed.take:
            try:
                feed.take(body, event != "DELETED")
            except ValueError as error:
                logger.warning("%s %s/%s cannot be read: %s", feed.kind.kind, namespace, name, error)
        dag = name if feed.kind is Dag else body.get("spec", {}).get("dag")
        # The pages about many Dags show no task instances but those that ask.
        wanted = (dag,) if feed.kind is TaskInstance and not feed.fields else (dag, None)
        concerned = (each for each in self._listeners if each.namespace in (None, namespace) and each.dag in wanted)
        self._tell(concerned, [namespace], feed.kind)

    def _tell(self, listeners: Iterable[Listener], namespaces: list[str], kind: type[Object]) -> None:
        for listener in listeners:
            listener.changes.update((namespace, kind.plural) for namespace in namespaces)
            listener.woken.set()

    def _take_dag(self, body: Json, present: bool) -> None:
        dag = Dag.model_validate(body)
        _keep(self._dags[dag.namespace], dag.name, Mirrored(dag), present)

    def _take_run(self, body: Json, present: bool) -> None:
        run = DagRun.model_validate(body)
        runs = self._runs[run.namespace].setdefault(run.spec.dag, {})
        _keep(runs, run.key, Glance.of(Entry.of(run), run.name), present)
        if not present:
            self._archived.pop((run.namespace, run.spec.dag), None)
        if not runs:
            del self._runs[run.namespace][run.spec.dag]

    def _take_question(self, body: Json, present: bool) -> None:
        _keep(self._asking[body["metadata"]["namespace"]], body["metadata"]["name"], None, present)

    def _take_instance(self, body: Json, _: bool) -> None:
        self.columns.pop((body["metadata"]["namespace"], body["spec"]["dagRun"]), None)


def _keep(kept: dict[str, T], key: str, value: T, present: bool) -> None:
    if present:
        kept[key] = value
    else:
        kept.pop(key, None)
