"""Runs scenarios and prints their figures as a Markdown table."""

import argparse
import os
import platform
import sys
import time
import traceback

from bench.harness import Bench
from bench.report import HEADING, line
from bench.scenarios import SCENARIOS


def _measure(bench: Bench, name: str) -> bool:
    """Prints each row as it comes. A failure costs only the rest of this scenario."""
    began = time.monotonic()
    try:
        for row in SCENARIOS[name](bench):
            print(line(row), flush=True)
    except Exception:
        traceback.print_exc()
        return False
    finally:
        print(f"{name} took {time.monotonic() - began:.0f} s", file=sys.stderr)
    return True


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
    print(HEADING)
    with bench.at_end:
        failed = [name for name in SCENARIOS if name in chosen and not _measure(bench, name)]
    print(f"\nScale {bench.scale:g}, on {os.cpu_count()} {platform.machine()} cores.")
    if bench.noisy_starts:
        print(f"The machine was busy at the start of {bench.noisy_starts} measurements.")
    if failed:
        sys.exit(f"Not measured to the end: {', '.join(failed)}")


if __name__ == "__main__":
    main()
