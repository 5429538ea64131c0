"""Tasks in a row: the cost of each hand-over."""

import statistics

from bench.cluster import Namespace
from bench.harness import Bench
from bench.report import Row, faster, within
from kubedag.api.base import Json


def _tasks(count: int) -> list[Json]:
    return [{"id": f"t{i}", "bash": "true", "upstream": [f"t{i - 1}"] if i else []} for i in range(count)]


def time_in(bench: Bench, namespace: Namespace, name: str, repeats: int = 3) -> float:
    """The median for a new Dag of that name, among whatever else the namespace holds."""
    namespace.add_dag(name, tasks=_tasks(bench.chain_length))
    runs = (f"{name}-{number}" for number in range(bench.scaled(repeats)))
    return statistics.median(namespace.time_run(each, name, pods=bench.chain_length) for each in runs)


def run(bench: Bench) -> list[Row]:
    count = bench.chain_length

    def measure(namespace: Namespace) -> float:
        namespace.add_dag(tasks=_tasks(count))
        return namespace.time_run(pods=count)

    work = f"`chain`: {count} tasks in a row"
    seconds = bench.median(5, measure)
    return [
        within(work, seconds, "bare pods", bench.bare_chain, at_most=None),
        faster(work, seconds, "Airflow", bench.airflow("chain"), at_least=12),
    ]
