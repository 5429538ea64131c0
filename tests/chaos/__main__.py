"""Runs random Dags under faults, and fails unless each run ends as it does without them."""

import argparse
import secrets
import sys
import tempfile

from tests.chaos.trial import run_trial
from tests.cluster.harness import command


def _save_evidence(space):
    asked = (
        ("get", "dags,dagruns,taskinstances,pods,events", "-o=yaml"),
        ("logs", space.deployment),
        ("logs", "proxy"),
    )
    with tempfile.NamedTemporaryFile("w", prefix="chaos-", suffix=".txt", delete=False) as file:
        file.writelines(command("kubectl", "-n", space.name, *each, code=None).stdout for each in asked)
    print(f"The objects and the controller's last log are in {file.name}")


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--runs", type=int, default=300, help="besides those that lose objects (default: %(default)s)")
    parser.add_argument(
        "--seed", type=int, default=secrets.randbelow(10**6), help="fixes the Dags and the faults' order"
    )
    parser.add_argument("--brief", action="store_true", help="one round of the quicker faults, as in the test suite")
    parser.add_argument("--restart-api", action="store_true", help="also restart the native node's API server")
    problems, done = run_trial(**vars(parser.parse_args()), on_problems=_save_evidence)
    for what, times in sorted(done.items()):
        print(f"{times:6}  {what}")
    print(*problems, sep="\n")
    print(f"{len(problems)} problems" if problems else "Every run ended as it does without faults.")
    sys.exit(bool(problems))


if __name__ == "__main__":
    main()
