"""What it costs to have many tasks waiting."""

from bench.cluster import BenchError
from bench.harness import Bench
from bench.report import Row, alone
from kubedag.api.base import Json
from kubedag.api.builtin import Pod
from kubedag.api.dagrun import DagRun
from kubedag.api.names import POD_SELECTOR
from kubedag.api.states import ENDED, State
from kubedag.api.taskinstance import TaskInstance


def _is_deferred(body: Json) -> bool:
    instance = TaskInstance.model_validate(body)
    if instance.status.state in ENDED:
        raise BenchError(f"{instance.name} did not wait: {instance.status.message}")
    return instance.status.state is State.DEFERRED


def run(bench: Bench) -> list[Row]:
    count, window = bench.scaled(5000), bench.scaled(60)
    with bench.release() as release:
        namespace = release.namespace
        namespace.add_dag(tasks=[{"id": f"t{i}", "wait": {"duration": "1d"}} for i in range(count)])
        namespace.create(DagRun, "bench", {"dag": "bench"})
        namespace.await_all(TaskInstance, count, _is_deferred)
        bench.await_quiet()
        writes, share = release.idleness(window)
        pods = len(namespace.items(Pod, POD_SELECTOR))
    work = f"`deferred`: {count:,} tasks waiting for {window} s"
    return [
        alone(work, f"{pods} pods", "none", met=pods == 0),
        alone(work, f"{writes} API writes", "none", met=writes == 0),
        alone(work, f"{share:.2%} of a core", "under 1%", met=share < 0.01),
    ]
