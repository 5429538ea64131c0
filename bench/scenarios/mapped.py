"""One task mapped over a long list, with a pod for each item."""

from bench.cluster import Namespace
from bench.harness import WIDTH, Bench
from bench.report import Row, within


def run(bench: Bench) -> list[Row]:
    count = bench.scaled(1000)

    def measure(namespace: Namespace) -> float:
        task = {"id": "each", "bash": "true", "expand": {"n": list(range(count))}}
        namespace.add_dag(maxActiveTasks=WIDTH, tasks=[task])
        return namespace.time_run(pods=count)

    work = f"`mapped`: {count:,} indexes, {WIDTH} at a time"
    return [within(work, bench.median(1, measure), "bare pods", bench.bare_pods(count, WIDTH, repeats=1), at_most=1.5)]
