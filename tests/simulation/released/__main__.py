"""Records what this version stores, for all later ones to read: `python -m tests.simulation.released`."""

import asyncio
import json
from base64 import b64encode
from datetime import timedelta
from importlib.metadata import version
from pathlib import Path

from kubedag.api.dag import Dag
from kubedag.api.dagrun import DagRun
from kubedag.api.request import Answer
from tests.simulation import clock
from tests.simulation.pods import Deed
from tests.simulation.test_crashes import PLAIN, WORK
from tests.simulation.world import world

TASKS = [
    {"id": "large", "retries": 1, "retryDelay": 1, **PLAIN},
    {"id": "logged", "bash": "true", "executorConfig": {"image": "other"}},
    {"id": "ask", "upstream": ["large", "logged"], "input": {"subject": "Go on?"}},
    {"id": "last", "upstream": ["ask"], **WORK},
]


def script(tried):
    if tried.task != "large":
        return Deed()
    return Deed("failed") if tried.number == 1 else Deed(result="x" * 3000)


async def record():
    """Three runs: one only in the archive, one that also has its objects, and one that waits for an answer."""
    async with world(script=script, keep_runs_per_dag=1) as simulated:
        start = (clock.START - timedelta(hours=3)).isoformat()
        await simulated.create(
            Dag, "flow", {"tasks": TASKS, "schedule": "@hourly", "catchup": True, "startDate": start}
        )
        await asyncio.sleep(60)
        for name in sorted(run.name for run in simulated.all(DagRun))[:2]:
            await simulated.create(Answer, name, {"dagRun": name, "taskId": "ask", "options": ["Approve"]})
            await asyncio.sleep(60)
    return {
        "objects": [body for body in simulated.api.objects.values() if "kind" in body],
        "store": {key: b64encode(data).decode() for key, data in sorted(simulated.store.files.items())},
    }


if __name__ == "__main__":
    Path(__file__).with_name(f"{version('kubedag')}.json").write_text(json.dumps(clock.run(record())) + "\n")
