"""Airflow's example Dag files. They are downloaded into pytest's cache, and Airflow itself is never imported."""

import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from tests.oracle import cases

PACKAGES = ("apache-airflow-core==3.4.1", "apache-airflow-providers-standard==1.23.0")
EXAMPLES = {case["dag_id"]: case for case in cases("examples")}
WITH_RESULT = [dag_id for dag_id, case in EXAMPLES.items() if case["expected"]]


def download(cache):
    """The folder that the cases' paths start from."""
    folder = cache.mkdir("airflow") / "-".join(package.partition("==")[2] for package in PACKAGES)
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=folder.parent) as target:
            install = ["uv", "pip", "install", "--quiet", "--no-deps", "--python", sys.executable, "--target", target]
            subprocess.run([sys.executable, "-m", *install, *PACKAGES], check=True)
            with suppress(OSError):  # another of pytest's workers was first
                Path(target, "airflow").rename(folder)
    return folder


def as_recorded(state, tasks):
    """A run's result in the cases' form. `tasks` are the id, map index and state of each instance."""
    states = defaultdict(list)
    for task_id, index, task_state in sorted(tasks):
        states[task_id] = task_state if index < 0 else [*states[task_id], task_state]
    return {"dag_run_state": state, "tasks": dict(states)}
