"""What it costs to have many tasks waiting."""

import re
import time

from bench.cluster import BenchError, Namespace, kubectl
from bench.harness import Bench
from bench.report import Row, alone
from kubedag.api.builtin import Pod
from kubedag.api.dagrun import DagRun
from kubedag.api.states import ENDED, State
from kubedag.api.taskinstance import TaskInstance

_TICKS_PER_SECOND = 100


def _api_writes() -> float:
    """The API server's count of writes, by anyone, to the kinds that the controller can write, but for Leases."""
    return sum(
        float(line.rpartition(" ")[2])
        for line in kubectl("get", "--raw", "/metrics").splitlines()
        if line.startswith("apiserver_request_total{")
        and re.search(r'verb="(POST|PUT|PATCH|APPLY|DELETE\w*)"', line)
        and re.search(r'group="kubedag.io"|resource="(pods|events|controllerrevisions)"', line)
    )


def _controller_cpu_seconds() -> float:
    """User and system time of every process in the controller's container."""
    inside = ("exec", "--namespace=kubedag-system", "deployment/kubedag", "--container=controller", "--")
    processes = kubectl(*inside, "sh", "-c", "cat /proc/[0-9]*/stat").splitlines()
    return sum(int(ticks) for stat in processes for ticks in stat.rpartition(")")[2].split()[11:15]) / _TICKS_PER_SECOND


def _defer(namespace: Namespace, count: int) -> None:
    namespace.add_dag(tasks=[{"id": f"t{i}", "wait": {"duration": "1d"}} for i in range(count)])
    namespace.create(DagRun, "bench", {"dag": "bench"})
    deferred: set[str] = set()
    changes = namespace.watch(TaskInstance)
    while len(deferred) < count:
        instance = TaskInstance.model_validate(next(changes))
        if instance.status.state in ENDED:
            raise BenchError(f"{instance.name} did not wait: {instance.status.message}")
        if instance.status.state is State.DEFERRED:
            deferred.add(instance.name)


def run(bench: Bench) -> list[Row]:
    count, window = bench.scaled(5000), bench.scaled(60)
    with bench.namespace() as namespace:
        _defer(namespace, count)
        bench.await_quiet()
        writes, cpu, began = _api_writes(), _controller_cpu_seconds(), time.monotonic()
        time.sleep(window)
        share = (_controller_cpu_seconds() - cpu) / (time.monotonic() - began)
        writes = _api_writes() - writes
        pods = len(namespace.items(Pod))
    work = f"`deferred`: {count:,} tasks waiting for {window} s"
    return [
        alone(work, f"{pods} pods", "none", met=pods == 0),
        alone(work, f"{writes:.0f} API writes", "none", met=writes == 0),
        alone(work, f"{share:.2%} of a core", "under 1%", met=share < 0.01),
    ]
