"""Tasks in a row: the cost of each hand-over."""

from bench.cluster import Namespace
from bench.harness import Bench
from bench.report import Row, faster, within


def run(bench: Bench) -> list[Row]:
    count = bench.chain_length

    def measure(namespace: Namespace) -> float:
        tasks = [{"id": f"t{i}", "bash": "true", "upstream": [f"t{i - 1}"] if i else []} for i in range(count)]
        namespace.add_dag(tasks=tasks)
        return namespace.time_run(pods=count)

    work = f"`chain`: {count} tasks in a row"
    seconds = bench.median(5, measure)
    return [
        within(work, seconds, "bare pods", bench.bare_chain, at_most=None),
        faster(work, seconds, "Airflow", bench.airflow("chain"), at_least=12),
    ]
