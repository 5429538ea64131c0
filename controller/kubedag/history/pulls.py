"""Reading XComs on behalf of a task: those it pulls, and those it is mapped over."""

import json
from collections.abc import AsyncIterator
from typing import Any

from cachetools import TTLCache

from kubedag.api.base import Json
from kubedag.api.dagrun import DagRun
from kubedag.api.mapping import MapSource
from kubedag.api.states import State
from kubedag.api.taskinstance import TaskInstance
from kubedag.core import expansion
from kubedag.core.plan import Plan
from kubedag.history.reader import History
from kubedag.store import xcoms
from kubedag.store.base import StoreReader
from kubedag.worker.protocol import Pull

_PRIOR_RUNS = 100


class Pulls:
    def __init__(self, history: History, store: StoreReader) -> None:
        self._history = history
        self._store = store
        # Every index of a mapped task needs the same input, which may be large.
        self._inputs: TTLCache[tuple[object, ...], list[Any]] = TTLCache(8, ttl=60)

    async def answer(self, run: DagRun, task_id: str, map_index: int, pull: Pull) -> AsyncIterator[bytes]:
        """The JSON text `[]` or `[value]`, in pieces, for the given instance of a task."""
        for source in await self._runs(run, pull):
            plan = await self._history.plan(source)
            wanted = pull["map_indexes"]
            own_index = task_id == pull["task_id"] or plan.share_index(task_id, pull["task_id"])
            if wanted is None and own_index and source.key == run.key:
                wanted = map_index
            if wanted is None and pull["task_id"] not in plan.expansion:
                wanted = -1  # found by its name, and not among all of the run's
            if isinstance(wanted, int):
                instances = list(filter(None, [await self._history.instance(source, pull["task_id"], wanted)]))
            else:
                instances = await self._history.instances(source, pull["task_id"])
            if isinstance(wanted, list):
                by_index = {each.spec.map_index: each for each in instances}
                instances = [by_index[index] for index in wanted if index in by_index]
            found = [
                each for each in instances if each.status.state is not State.REMOVED and each.status.xcom(pull["key"])
            ]
            as_list = isinstance(wanted, list) or (wanted is None and pull["task_id"] in plan.expansion)
            if found or (as_list and not pull["include_prior_dates"]):
                yield b"[[" if as_list else b"["
                for position, each in enumerate(found):
                    yield b"," if position else b""
                    async for piece in self._pieces(source, each, pull["key"]):
                        yield piece
                yield b"]]" if as_list else b"]"
                return
        yield b"[]"

    async def _runs(self, run: DagRun, pull: Pull) -> list[DagRun]:
        """Where to look, in order. It is never outside the task's namespace."""
        history, namespace = self._history, run.namespace
        dag = await history.dag(namespace, pull["dag_id"]) if pull["dag_id"] else None
        if pull["dag_id"] and dag is None:
            return []
        name, run_id = dag.name if dag else run.spec.dag, pull["run_id"] or run.status.run_id or ""
        same = name == run.spec.dag and run_id == run.status.run_id
        first = run if same else await history.find(namespace, name, run_id)
        earlier = []
        if pull["include_prior_dates"]:
            date = (first or run).logical_date
            earlier = await history.runs(namespace, name, lambda entry: entry.logical_date < date, latest=_PRIOR_RUNS)
        return [each for each in (first, *reversed(earlier)) if each and each.status.revision]

    async def _pieces(self, run: DagRun, instance: TaskInstance, key: str) -> AsyncIterator[bytes]:
        if xcom := instance.status.xcom(key):
            async for piece in xcoms.pieces(self._store, run, instance.name, xcom):
                yield piece

    async def item(self, run: DagRun, plan: Plan, task_id: str, map_index: int) -> Json:
        """The arguments of one index of a mapped task. Raises ValueError if its input does not fit."""
        node = plan.expansion.get(task_id)
        if node is None or map_index < 0:
            return {}
        return expansion.arguments(node, [await self._input(run, plan, source) for source in node.sources], map_index)

    async def _input(self, run: DagRun, plan: Plan, source: MapSource) -> list[Any]:
        if source.from_task is None:
            return expansion.as_items(source.values or [])
        key = (run.namespace, run.key, run.status.epoch, source.from_task, source.key)
        if (items := self._inputs.get(key)) is None:
            producers = await self._history.instances(run, source.from_task)
            done = (
                (each.name, each.status.xcom(source.key)) for each in producers if each.status.state is State.SUCCESS
            )
            items = [json.loads(await xcoms.load(self._store, run, name, xcom)) for name, xcom in done if xcom]
            if source.from_task not in plan.expansion:
                items = expansion.as_items(items[0]) if items and isinstance(items[0], list | dict) else []
            if not run.status.change:  # which may be taking the input away
                self._inputs[key] = items
        return items
