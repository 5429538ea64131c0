"""Runs scenarios and prints their figures as a Markdown table."""

import argparse
import os
import platform
import sys

from bench.harness import Bench
from bench.report import table
from bench.scenarios import SCENARIOS


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--only", default=",".join(SCENARIOS), help="scenarios to run (default: %(default)s)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies sizes and repeats; targets are set for 1")
    parser.add_argument("--no-airflow", action="store_true", help="leave out the slowest peer")
    arguments = parser.parse_args()
    chosen = arguments.only.split(",")
    if unknown := [name for name in chosen if name not in SCENARIOS]:
        parser.error(f"no scenario {', '.join(unknown)}; choose from {', '.join(SCENARIOS)}")

    bench = Bench(arguments.scale, with_airflow=not arguments.no_airflow)
    rows = []
    try:
        for name in chosen:
            print(f"Measuring {name}", file=sys.stderr)
            rows += SCENARIOS[name](bench)
    finally:  # a late failure keeps the earlier figures
        print(table(rows))
        print(f"\nScale {bench.scale:g}, on {os.cpu_count()} {platform.machine()} cores.")
        if bench.noisy_starts:
            print(f"The machine was busy at the start of {bench.noisy_starts} measurements.")


if __name__ == "__main__":
    main()
