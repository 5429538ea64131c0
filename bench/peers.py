"""What kubedag is set beside. In both, every task runs `true`."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.cluster import BenchError, Namespace, kubectl
from kubedag.api.builtin import Pod

_AIRFLOW = Path(__file__).parent.parent / "hack" / "airflow-peer"
_BARE_POD = {
    "restartPolicy": "Never",
    "automountServiceAccountToken": False,
    "enableServiceLinks": False,
    "containers": [{"name": "main", "image": "busybox:1.35", "command": ["true"]}],
}


def time_bare_pods(namespace: Namespace, count: int, width: int) -> float:
    """Seconds for busybox pods with no orchestrator: a new one is created as soon as one has the phase `Succeeded`."""
    began = time.monotonic()
    created = min(width, count)
    for index in range(created):
        namespace.create(Pod, f"bare-{index}", _BARE_POD)
    done: set[str] = set()
    pods = namespace.watch(Pod)
    while len(done) < count:
        pod = next(pods)
        if pod["status"]["phase"] == "Failed":
            raise BenchError(f"a bare pod failed: {pod['status']}")
        if pod["status"]["phase"] == "Succeeded":
            done.add(pod["metadata"]["name"])
        if created < min(len(done) + width, count):
            namespace.create(Pod, f"bare-{created}", _BARE_POD)
            created += 1
    return time.monotonic() - began


def airflow_can_run() -> bool:
    """It is set up inside the native node's network, which kind does not have."""
    return kubectl("config", "current-context").strip() == "sandbox"


@contextmanager
def airflow_started(chain: int, fan: int) -> Iterator[None]:
    """Airflow is up only for its own measurements, because it uses CPU when idle."""
    try:
        subprocess.run([_AIRFLOW, "up", str(chain), str(fan)], check=True)
        yield
    finally:
        subprocess.run([_AIRFLOW, "down"], check=True)


def time_airflow(dag: str) -> float:
    """Seconds from the run's creation to its end, by Airflow's own records."""
    state, seconds = subprocess.check_output([_AIRFLOW, "run", dag], text=True).split()
    if state != "success":
        raise BenchError(f"Airflow's run of {dag} ended as {state}")
    return float(seconds)
