"""From an OOM kill to the first instruction of the next try, with no retry delay."""

import time

from bench.cluster import PRINT_TIME, BenchError, Namespace, printed_time
from bench.harness import Bench
from bench.report import Row, within
from kubedag.api.states import Cause


def _measure(namespace: Namespace) -> float:
    # A killed process cannot tell the time, so it begins to fill its memory at an agreed moment, and the filling counts
    # against kubedag. If it is late for that moment, its sleep fails.
    moment = time.time() + 8
    fill = f"import time; time.sleep({moment} - time.time()); b'x' * 2**30"
    task = {
        "id": "hungry",
        "bash": f'if [ {{{{ ti.try_number }}}} = 1 ]; then python3 -c "{fill}"; else {PRINT_TIME}; fi',
        "retries": 1,
        "retryDelay": 0,
        "executorConfig": {"resources": {"limits": {"memory": "64Mi"}}},
    }
    namespace.add_dag(tasks=[task])
    namespace.time_run(pods=1)
    [instance] = namespace.instances()
    if instance.status.history[0].cause is not Cause.OOM_KILLED:
        raise BenchError(f"the first try was not OOM-killed: {instance.status.history[0].message}")
    return printed_time(instance) - moment


def run(bench: Bench) -> list[Row]:
    work = "`oom`: from the kill to the next try's first instruction"
    return [within(work, bench.median(5, _measure), "one bare pod", bench.one_bare_pod, at_most=1)]
