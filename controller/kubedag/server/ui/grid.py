"""The grid of runs by tasks. Each run's column is kept as JSON until the run or one of its instances changes."""

import asyncio
from collections.abc import Iterable
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic_core import to_json

from kubedag.api.dagrun import DagRun
from kubedag.api.states import RunState, State
from kubedag.server.backend import TheClient, TheDag
from kubedag.server.ui import describe
from kubedag.store.archive import ArchiveReader
from kubedag.store.base import run_folder

router = APIRouter()
_RUNS = 25
_COLUMNS_AT_ONCE = 4
# Of the states of a mapped task's instances, the first one here stands for all. tree.js has the same order.
URGENCY = (
    *(State.FAILED, State.UPSTREAM_FAILED, State.AWAITING_INPUT, State.UP_FOR_RETRY, State.RUNNING, State.RESTARTING),
    *(State.UP_FOR_RESCHEDULE, State.DEFERRED, State.QUEUED, State.SCHEDULED, State.NONE, State.SUCCESS),
    *(State.SKIPPED, State.REMOVED),
)
# A task's id, and the state and try number of one of its instances.
Standing = tuple[str, str, int]


@router.get("/grid")
async def grid(
    client: TheClient, dag: TheDag, offset: Annotated[int, Query(ge=0)] = 0, state: RunState | None = None
) -> Response:
    """`offset` counts back from the latest run."""
    await client.require("list", "taskinstances")
    await client.mirror.ready()
    index = [pair for pair in await client.history.index(dag.namespace, dag.name) if state in (None, pair[0].state)]
    index.sort(key=lambda pair: pair[0], reverse=True)
    runs = await client.history.load(dag.namespace, dag.name, reversed(index[offset : offset + _RUNS]))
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
        standings = await _Archive(client.store).standings(run) or [
            (each.spec.task_id, each.status.state, each.status.try_number) for each in await client.instances(run)
        ]
        column = to_json({**describe.run(run), "cells": cells(standings)})
    if columns.get(key) is claim:
        columns[key] = version, column
    return column


def cells(standings: Iterable[Standing]) -> dict[str, tuple[str, int]]:
    """For each task, a state and the highest try number."""
    found: dict[str, tuple[str, int]] = {}
    for task, state, tries in standings:
        other = found.get(task)
        found[task] = (min(state, other[0], key=URGENCY.index), max(tries, other[1])) if other else (state, tries)
    return found


class _Archive(ArchiveReader):
    async def standings(self, run: DagRun) -> list[Standing]:
        """Empty unless the archive has the run as it is now. One file, with no models, is far quicker than objects."""
        if not run.finished:
            return []
        saved = run if run.archived else await self.run(run.namespace, run.spec.dag, run.key)
        if saved is None or (saved.status.epoch, saved.status.end_date) != (run.status.epoch, run.status.end_date):
            return []
        body = await self._load(f"{run_folder(run.namespace, run.spec.dag, run.key)}/instances.json.gz")
        items = body["items"] if body else ()
        return [(each["spec"]["taskId"], each["status"]["state"], each["status"]["tryNumber"]) for each in items]
