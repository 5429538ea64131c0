"""One run on a local cluster."""

import asyncio
import signal
import sys
from typing import NamedTuple

from kubedag.api.base import Json
from kubedag.api.dag import Dag
from kubedag.api.dagrun import DagRun, DagRunSpec
from kubedag.api.pool import Pool
from kubedag.cli import progress
from kubedag.cli.local_view import LocalView
from kubedag.cli.progress import Display
from kubedag.core.plan import Plan, compile_dag
from kubedag.local.cluster import local_cluster

_NAMESPACE = "local"
_NEVER = "2999-01-01"


class Result(NamedTuple):
    summary: Json
    sentence: str


def run(dags: list[Json], name: str, conf: Json, logical_date: str | None) -> Result:
    # So that the tasks' processes are stopped, as they are after Ctrl-C.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))
    specs = {dag["metadata"]["name"]: _for_this_machine(dag["spec"]) for dag in dags}
    plans = {each: compile_dag(each, spec) for each, spec in specs.items()}
    asks = sys.stdin.isatty() and any(map(_may_ask, plans.values()))
    with progress.display(live=not asks) as shown:
        return asyncio.run(_run(plans, DagRunSpec(dag=name, conf=conf, logical_date=logical_date), shown))


def _may_ask(plan: Plan) -> bool:
    """A prompt and the live view cannot share the terminal."""
    return any(task.input for task in plan.tasks.values()) or "request_input" in str(plan.given)


def _for_this_machine(spec: Json) -> Json:
    """The schedule still gives a run its data interval, but never fires."""
    return {**spec, "paused": False, "startDate": _NEVER, "endDate": _NEVER}


async def _run(plans: dict[str, Plan], spec: DagRunSpec, shown: Display) -> Result:
    async with local_cluster() as cluster:
        run_name = f"{spec.dag[:50]}-test"
        view = LocalView(cluster, plans, run_name, shown)
        for pool in {task.pool for plan in plans.values() for task in plan.tasks.values() if task.pool}:
            await cluster.api.create(Pool, Pool.manifest(_NAMESPACE, pool, spec={"slots": 128}))
        dags = {
            name: await cluster.api.create(Dag, Dag.manifest(_NAMESPACE, name, spec=plan.given))
            for name, plan in plans.items()
        }
        await cluster.api.create(DagRun, DagRun.new(Dag.model_validate(dags[spec.dag]), run_name, spec))
        await view.until_all_has_ended()
        ended = cluster.ctx.cache.table(DagRun).get(_NAMESPACE, run_name)
        assert ended is not None
        instances = await cluster.ctx.history.instances(ended)
    position = {task: number for number, task in enumerate(plans[spec.dag].tasks)}
    tasks = [
        {"taskId": each.spec.task_id, "mapIndex": each.spec.map_index}
        | {"state": each.status.state, "tryNumber": each.status.try_number}
        for each in sorted(instances, key=lambda each: (position[each.spec.task_id], each.spec.map_index))
    ]
    status = ended.status
    sentence = f"Dag {plans[spec.dag].dag_id}: {status.state}. {status.message or ''}".strip()
    return Result({"state": status.state, "tasks": tasks}, sentence)
