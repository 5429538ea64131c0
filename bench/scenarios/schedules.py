"""What it costs to have many scheduled Dags, of which none is due."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from bench.cluster import is_ready, side_by_side
from bench.harness import Bench
from bench.report import Row, alone, within
from bench.scenarios import chain
from kubedag.api.dag import Dag


def run(bench: Bench) -> Iterator[Row]:
    count, window = bench.scaled(5000), max(10, bench.scaled(20))
    work = f"`schedules`: {count:,} scheduled Dags, none due"
    hour = (datetime.now(UTC) + timedelta(hours=12)).hour
    with bench.release() as release:
        namespace = release.namespace

        def add(number: int) -> None:
            spec = {"schedule": f"{number % 60} {hour} * * *", "tasks": [{"id": "only", "bash": "true"}]}
            namespace.create(Dag, f"daily-{number}", spec | {"startDate": str(datetime.now(UTC).date())})

        bench.await_quiet()
        usual = chain.time_in(bench, namespace, "usual")
        side_by_side(add, count)
        namespace.await_all(Dag, count, lambda dag: is_ready(dag) and "nextRun" in dag["status"])
        bench.await_quiet()
        idleness = release.idleness(window)
        yield alone(work, f"{idleness.writes} API writes in {window} s", "none", met=idleness.writes == 0)
        yield alone(work, f"{idleness.share_of_core:.2%} of a core", "under 1%", met=idleness.share_of_core < 0.01)
        among = chain.time_in(bench, namespace, "among")
        yield within(f"{work}: `chain`", among, "without them", usual, at_most=1.2)
