"""A Dag's place in its schedule, which outlives the Dag."""

from kubedag.api.dag import RunInfo
from kubedag.store.base import Store, dag_folder


def _key(namespace: str, dag: str) -> str:
    return f"{dag_folder(namespace, dag)}/schedule.json"


async def load(store: Store, namespace: str, dag: str) -> RunInfo | None:
    text = await store.read(_key(namespace, dag))
    return RunInfo.model_validate_json(text) if text else None


async def save(store: Store, namespace: str, dag: str, last: RunInfo) -> None:
    await store.put(_key(namespace, dag), last.model_dump_json(by_alias=True).encode())
