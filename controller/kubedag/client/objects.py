"""What is in the cluster now, asked of the API server."""

from typing import TypeVar

from kubedag.api import names
from kubedag.api.base import Json, Object
from kubedag.api.builtin import ControllerRevision
from kubedag.api.dag import Dag
from kubedag.api.dagrun import DagRun
from kubedag.api.taskinstance import TaskInstance
from kubedag.client.spelling import field_selector, is_object_name
from kubedag.kube import KubeApi

T = TypeVar("T", bound=Object)


def belongs_to(run: DagRun, instance: TaskInstance) -> bool:
    """False for what is left of an earlier run of the same name."""
    return instance.name == names.instance_name(run.name, run.key, instance.spec.task_id, instance.spec.map_index)


class ClusterObjects:
    def __init__(self, api: KubeApi) -> None:
        self._api = api

    async def get(self, kind: type[T], namespace: str, name: str) -> T | None:
        found = await self._api.get(kind, namespace, name) if is_object_name(name) else None
        return kind.model_validate(found) if found else None

    async def select(self, kind: type[T], namespace: str, fields: dict[str, str | None] | None = None) -> list[T]:
        listed = self._api.list(kind, namespace, fields=field_selector(fields or {}))
        return [kind.model_validate(item) async for item in listed]

    async def dag(self, namespace: str, name: str) -> Dag | None:
        return await self.get(Dag, namespace, name)

    async def dags(self, namespace: str) -> list[Dag]:
        return await self.select(Dag, namespace)

    async def run(self, namespace: str, name: str) -> DagRun | None:
        return await self.get(DagRun, namespace, name)

    async def runs(self, namespace: str, dag: str) -> list[DagRun]:
        return await self.select(DagRun, namespace, {"spec.dag": dag})

    async def instances(self, run: DagRun, task_id: str | None = None) -> list[TaskInstance]:
        found = await self.select(TaskInstance, run.namespace, {"spec.dagRun": run.name, "spec.taskId": task_id})
        return [instance for instance in found if belongs_to(run, instance)]

    async def instance(self, namespace: str, name: str) -> TaskInstance | None:
        return await self.get(TaskInstance, namespace, name)

    async def revision(self, namespace: str, name: str) -> Json | None:
        revision = await self.get(ControllerRevision, namespace, name)
        return revision.data["spec"] if revision else None
