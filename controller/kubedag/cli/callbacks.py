"""Commands that read a run's callbacks and emails."""

from typing import Annotated

import typer

from kubedag.api.base import Json
from kubedag.api.taskinstance import Callback
from kubedag.cli.arguments import DagName, Follow, RunName, TryNumber
from kubedag.cli.output import Failure
from kubedag.cli.session import Session
from kubedag.cli.tasks import OUTCOME_HEADINGS, outcome_row, outcome_summary, print_log


async def list_callbacks(session: Session, dag: DagName, run: RunName) -> None:
    client = await session.client()
    callbacks = await client.callbacks(await client.run(await client.dag(dag), run))
    rows = ((each.name, each.spec.task_id, each.spec.notice.event, *outcome_row(each.status)) for each in callbacks)
    session.listing(map(_summary, callbacks), ("name", "task", "event", *OUTCOME_HEADINGS), rows)


async def logs(
    session: Session,
    dag: DagName,
    run: RunName,
    name: Annotated[
        str | None, typer.Argument(metavar="[CALLBACK]", help="Its name, unless the run has only one.")
    ] = None,
    try_number: TryNumber = None,
    follow: Follow = False,
) -> None:
    client = await session.client()
    found = await client.run(await client.dag(dag), run)
    callbacks = await client.callbacks(found)
    chosen = [callback for callback in callbacks if name in (None, callback.name)]
    if not callbacks:
        raise Failure(f"run {found.name} has no callbacks")
    if len(chosen) != 1:
        raise Failure(f"name a callback of run {found.name}: {', '.join(callback.name for callback in callbacks)}")
    await print_log(session, client.log(found, chosen[0], try_number, follow=follow))


def _summary(callback: Callback) -> Json:
    spec = callback.spec
    about = {"name": callback.name, "taskId": spec.task_id, "mapIndex": spec.map_index, "event": spec.notice.event}
    return about | outcome_summary(callback.status)
