"""The views of one Dag."""

import asyncio
from collections import defaultdict
from typing import Annotated, Any

import yaml
from fastapi import APIRouter, Depends, Query, Response
from pydantic_core import to_json

from kubedag.api.base import Json
from kubedag.api.dag import Dag
from kubedag.api.dagrun import DagRun
from kubedag.api.states import RunState, State
from kubedag.api.taskinstance import TaskInstance
from kubedag.core.problems import InvalidDag
from kubedag.server import summary
from kubedag.server.backend import TheClient, TheDag
from kubedag.server.ui import describe

router = APIRouter()
GRID_RUNS = 25
_COLUMNS_AT_ONCE = 4


async def _run(client: TheClient, dag: TheDag, run: str) -> DagRun:
    return await client.run(dag, run)


TheRun = Annotated[DagRun, Depends(_run)]


@router.get("")
async def header(client: TheClient, dag: TheDag) -> Json:
    described = {**describe.dag(dag), "may": await describe.rights(client)}
    try:
        plan = client.history.latest_plan(dag)
    except InvalidDag as error:
        return described | {"problem": str(error), "nodes": [], "params": [], "repeats": False}
    return described | {
        "nodes": describe.nodes(plan),
        "params": summary.param_list(plan.spec.params),
        "repeats": plan.timetable.periodic,
        "timezone": plan.spec.timezone,
    }


@router.get("/grid")
async def grid(
    client: TheClient, dag: TheDag, offset: Annotated[int, Query(ge=0)] = 0, state: RunState | None = None
) -> Response:
    """`offset` counts back from the latest run."""
    await client.require("list", "taskinstances")
    await client.mirror.ready()
    index = [pair for pair in await client.history.index(dag.namespace, dag.name) if state in (None, pair[0].state)]
    index.sort(key=lambda pair: pair[0], reverse=True)
    runs = await client.history.load(dag.namespace, dag.name, reversed(index[offset : offset + GRID_RUNS]))
    room = asyncio.Semaphore(_COLUMNS_AT_ONCE)
    columns = await asyncio.gather(*(_column(client, run, room) for run in runs))
    return Response(b'{"total":%d,"runs":[%b]}' % (len(index), b",".join(columns)), media_type="application/json")


async def _column(client: TheClient, run: DagRun, room: asyncio.Semaphore) -> bytes:
    columns, key = client.mirror.columns, (run.namespace, run.name)
    version = run.key, run.metadata.resource_version, run.status.end_date
    if (known := columns.get(key)) and known[0] == version:
        return known[1]
    async with room:
        # A change that comes while the instances are being read removes this, and then the result is not kept.
        claim = columns[key] = object(), b""
        column = to_json({**describe.run(run), "cells": cells(await client.instances(run))})
    if columns.get(key) is claim:
        columns[key] = version, column
    return column


# Of the states of a mapped task's instances, the first one here stands for all. tree.js has the same order.
URGENCY = (
    *(State.FAILED, State.UPSTREAM_FAILED, State.AWAITING_INPUT, State.UP_FOR_RETRY, State.RUNNING, State.RESTARTING),
    *(State.UP_FOR_RESCHEDULE, State.DEFERRED, State.QUEUED, State.SCHEDULED, State.NONE, State.SUCCESS),
    *(State.SKIPPED, State.REMOVED),
)


def cells(instances: list[TaskInstance]) -> dict[str, tuple[State, int]]:
    """For each task, a state and the highest try number."""
    by_task = defaultdict(list)
    for instance in instances:
        by_task[instance.spec.task_id].append(instance.status)
    return {
        task: (min((each.state for each in statuses), key=URGENCY.index), max(each.try_number for each in statuses))
        for task, statuses in by_task.items()
    }


@router.get("/run")
async def one_run(client: TheClient, run: TheRun) -> Json:
    return {
        "run": {
            **describe.run(run),
            "conf": run.conf,
            "note": run.spec.note,
            "archived": run.archived,
            "triggeredBy": run.spec.triggered_by and run.spec.triggered_by.to_json(),
        },
        "nodes": describe.nodes(await client.history.plan(run)) if run.status.revision else [],
        "instances": [describe.instance(each) for each in await client.instances(run)],
    }


@router.get("/backfills")
async def backfills(client: TheClient, dag: TheDag) -> list[Json]:
    found = sorted(await client.backfills(dag), key=lambda each: str(each.metadata.creation_timestamp), reverse=True)
    return [each.to_json() for each in found]


class _ManifestDumper(yaml.CSafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)

    def represent_dict(self, data: Any) -> yaml.MappingNode:
        """The API server sorts keys, which buries a task's id and puts the tasks before the time zone."""
        rank = {"id": -2, "upstream": -1, "groups": 1, "tasks": 2, "files": 3}
        return self.represent_mapping(
            "tag:yaml.org,2002:map", sorted(data.items(), key=lambda item: rank.get(item[0], 0))
        )


_ManifestDumper.add_representer(dict, _ManifestDumper.represent_dict)


@router.get("/source")
async def source(client: TheClient, dag: TheDag, run: str | None = None) -> Json:
    pinned = await client.run(dag, run) if run else None
    older = await client.history.plan(pinned) if pinned and pinned.status.revision not in (None, dag.revision) else None
    manifest = Dag.manifest(dag.namespace, dag.name, spec=older.given if older else dag.spec)
    text = await asyncio.to_thread(lambda: yaml.dump(manifest, Dumper=_ManifestDumper, allow_unicode=True, width=160))
    return {"text": text, "outdated": older is not None}
