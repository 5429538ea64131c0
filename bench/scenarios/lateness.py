"""From the moment that a scheduled run is due to the first instruction of its task."""

import statistics

from bench.cluster import PRINT_TIME, BenchError, printed_time
from bench.harness import Bench
from bench.report import Row, within
from kubedag.api.dagrun import DagRun
from kubedag.api.states import RunState


def run(bench: Bench) -> list[Row]:
    count = bench.scaled(9)
    due: dict[str, float] = {}
    with bench.namespace() as namespace:
        namespace.add_dag(schedule="5s", tasks=[{"id": "clock", "bash": PRINT_TIME}])
        for dag_run in map(DagRun.model_validate, namespace.watch(DagRun)):
            if dag_run.status.state is RunState.FAILED:
                raise BenchError(f"{dag_run.name} failed: {dag_run.status.message}")
            if dag_run.finished and dag_run.status.run_after:
                due[dag_run.name] = dag_run.status.run_after.timestamp()
            if len(due) > count:
                break
        instances = {instance.spec.dag_run: instance for instance in namespace.instances()}
    # The first run is due when the Dag is first seen, so no timer starts it.
    del due[min(due, key=due.__getitem__)]
    seconds = statistics.median(printed_time(instances[name]) - moment for name, moment in due.items())
    work = "`lateness`: from a run being due to its first instruction"
    return [within(work, seconds, "one bare pod", bench.one_bare_pod, at_most=0.5)]
