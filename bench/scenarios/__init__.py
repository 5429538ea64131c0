"""One module for each scenario."""

from collections.abc import Callable

from bench.harness import Bench
from bench.report import Row
from bench.scenarios import backfill, chain, deferred, fan, lateness, mapped, oom, pages

SCENARIOS: dict[str, Callable[[Bench], list[Row]]] = {
    "chain": chain.run,
    "fan": fan.run,
    "oom": oom.run,
    "lateness": lateness.run,
    "backfill": backfill.run,
    "mapped": mapped.run,
    "deferred": deferred.run,
    "pages": pages.run,
}
