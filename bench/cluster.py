"""A namespace to measure in. What is timed goes straight to the API server, and waits by watches."""

import json
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

from kubernetes.dynamic import DynamicClient
from kubernetes.watch.watch import iter_resp_lines

from kubedag.api.base import Json, Object
from kubedag.api.dag import Dag
from kubedag.api.dagrun import DagRun
from kubedag.api.states import State
from kubedag.api.taskinstance import TaskInstance

PATIENCE_SECONDS = 1800


class BenchError(Exception):
    """The work was not done, so its time would mean nothing."""


def kubectl(*arguments: str) -> str:
    return subprocess.run(["kubectl", *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def condition(body: Json, name: str) -> Json | None:
    return next((found for found in body.get("status", {}).get("conditions", ()) if found["type"] == name), None)


class Namespace:
    def __init__(self, client: DynamicClient, name: str) -> None:
        self._client = client
        self.name = name

    def _call(self, method: str, kind: type[Object], body: Json | None = None, **query: object) -> Any:
        root = "apis" if "/" in kind.api_version else "api"
        path = f"/{root}/{kind.api_version}/namespaces/{self.name}/{kind.plural}"
        return self._client.request(method, path, body=body, query_params=list(query.items()), serialize=False)

    def create(self, kind: type[Object], name: str, spec: Json) -> None:
        self._call("post", kind, kind.manifest(self.name, name, spec=spec)).read()

    def items(self, kind: type[Object]) -> list[Json]:
        return list(json.loads(self._call("get", kind).read())["items"])

    def watch(self, kind: type[Object]) -> Iterator[Json]:
        """Each object as it is now, and then as it changes."""
        with closing(self._call("get", kind, watch="true", timeoutSeconds=PATIENCE_SECONDS)) as response:
            for line in filter(None, iter_resp_lines(response)):
                event = json.loads(line)
                if event["type"] == "ERROR":
                    raise BenchError(f"the watch of {kind.plural} broke: {event['object']['message']}")
                yield event["object"]
        raise BenchError(f"the watch of {kind.plural} in {self.name} ended before the work did")

    def first(self, kind: type[Object], wanted: Callable[[Json], object]) -> Json:
        return next(filter(wanted, self.watch(kind)))

    def add_dag(self, **spec: object) -> None:
        """Create the Dag `bench`, and wait until it is accepted."""
        self.create(Dag, "bench", spec)
        ready = condition(self.first(Dag, lambda dag: condition(dag, "Ready")), "Ready")
        if not ready or ready["status"] != "True":
            raise BenchError(f"the Dag was refused: {ready}")

    def time_to_success(self, kind: type[Object], **spec: object) -> float:
        """Seconds from before a DagRun or Backfill is created until it is seen to have succeeded."""
        began = time.monotonic()
        self.create(kind, "bench", {"dag": "bench", **spec})
        ended = self.first(kind, lambda body: body["status"]["state"] in ("success", "failed"))
        seconds = time.monotonic() - began
        if ended["status"]["state"] != "success":
            raise BenchError(f"the {kind.kind} failed: {ended['status']}")
        return seconds

    def instances(self) -> list[TaskInstance]:
        return [TaskInstance.model_validate(body) for body in self.items(TaskInstance)]

    def time_run(self, *, pods: int) -> float:
        """Time one run, and check that so many tasks succeeded in a pod."""
        seconds = self.time_to_success(DagRun)
        done = sum(ti.status.state is State.SUCCESS and ti.status.attempt > 0 for ti in self.instances())
        if done != pods:
            raise BenchError(f"{done} tasks succeeded in a pod, and not {pods}")
        return seconds


# A task that returns the time of its first instruction, and how to read that.
PRINT_TIME = "date +%s.%N"


def printed_time(instance: TaskInstance) -> float:
    result = instance.status.xcom("return_value")
    if not result or not result.value:
        raise BenchError(f"{instance.name} left no result")
    return float(json.loads(result.value))
