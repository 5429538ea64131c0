"""Airflow's context, made from a try's facts.

Templates that the controller renders can reach every public attribute here, so what talks to the outside is private.
"""

from __future__ import annotations

from datetime import datetime, timezone
from enum import Enum
from functools import partial
from importlib import import_module
from types import SimpleNamespace

from kubedag.worker import xcom
from kubedag.worker.context import map_strings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping
    from typing import Any

    from kubedag.worker.context import Puller, Pusher
    from kubedag.worker.protocol import Facts

DATE_FORMATS: dict[str, Callable[[datetime], str]] = {
    "ds": lambda moment: moment.strftime("%Y-%m-%d"),
    "ds_nodash": lambda moment: moment.strftime("%Y%m%d"),
    "ts": lambda moment: moment.isoformat(),
    "ts_nodash": lambda moment: moment.strftime("%Y%m%dT%H%M%S"),
    "ts_nodash_with_tz": lambda moment: moment.isoformat().replace("-", "").replace(":", ""),
}
_INTERVAL = ("data_interval_start", "data_interval_end")


class DagRunType(str, Enum):
    BACKFILL = "backfill"
    SCHEDULED = "scheduled"
    MANUAL = "manual"
    OPERATOR_TRIGGERED = "operator_triggered"


def _utc(text: str) -> datetime:
    return datetime.fromisoformat(text.replace("Z", "+00:00")).astimezone(timezone.utc)


def moment_in(dates: Mapping[str, Any] | None, name: str) -> Any:
    if not dates or not dates[name]:
        return None
    import pendulum

    return pendulum.instance(_utc(dates[name])).in_timezone("UTC")


def _zone(facts: Facts) -> Any:
    return import_module("pendulum").timezone(facts["timezone"])


class Dag:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self.dag_id, self.owner, self.tags = facts["dag_id"], facts["owner"], facts["tags"]

    timezone = property(lambda self: _zone(self._facts))

    def __repr__(self) -> str:
        return f"<DAG: {self.dag_id}>"


class DagRun:
    def __init__(self, facts: Facts) -> None:
        self._run = run = facts["run"]
        self.dag_id, self.run_id = facts["dag_id"], run["run_id"]
        self.run_type = next((kind for kind in DagRunType if kind == run["run_type"]), run["run_type"])
        self.conf = map_strings(run["conf"], str)
        self.state = "running" if facts["task_id"] else facts["state"]
        self.external_trigger = run["run_type"] in ("manual", "operator_triggered")

    def get_state(self) -> str:
        return self.state

    execution_date = property(lambda self: self.logical_date)  # Airflow 2's name

    def __getattr__(self, name: str) -> Any:
        if name not in ("logical_date", "run_after", "start_date", "end_date", *_INTERVAL):
            raise AttributeError(f"dag_run has no attribute {name!r}")
        return moment_in(self._run, name)

    def __repr__(self) -> str:
        return f"<DagRun: {self.dag_id} {self.run_id}>"


class TaskInstance:
    def __init__(self, facts: Facts, task: object, pull: Puller, push: Pusher) -> None:
        self._facts, self._pull, self._push = facts, pull, push
        self.dag_id, self.task_id, self.run_id = facts["dag_id"], facts["task_id"], facts["run"]["run_id"]
        self.map_index, self.try_number, self.max_tries = facts["map_index"], facts["try_number"], facts["max_tries"]
        self.task, self.state = task, facts["state"]

    start_date = property(lambda self: moment_in(self._facts, "start_date"))
    end_date = property(lambda self: moment_in(self._facts, "end_date"))
    logical_date = execution_date = property(lambda self: moment_in(self._facts["run"], "logical_date"))

    @property
    def duration(self) -> float | None:
        start, end = self._facts["start_date"], self._facts["end_date"]
        return (_utc(end) - _utc(start)).total_seconds() if start and end else None

    def current_state(self) -> str:
        return self.state

    def xcom_push(self, key: str, value: Any) -> None:
        self._push(key, value)

    def xcom_pull(
        self,
        task_ids: str | Iterable[str] | None = None,
        dag_id: str | None = None,
        key: str = "return_value",
        include_prior_dates: bool = False,
        *,
        map_indexes: int | Iterable[int] | None = None,
        default: Any = None,
        run_id: str | None = None,
    ) -> Any:
        """One task's XCom, or a list for several tasks. Without `task_ids`, this task's own."""
        indexes = map_indexes if map_indexes is None or isinstance(map_indexes, int) else list(map_indexes)

        def pull(task_id: str) -> Any:
            found = self._pull(
                {
                    "task_id": task_id,
                    "key": key,
                    "map_indexes": indexes,
                    "dag_id": dag_id,
                    "run_id": run_id,
                    "include_prior_dates": include_prior_dates,
                }
            )
            return xcom.revive(found[0]) if found else default

        if task_ids is None or isinstance(task_ids, str):
            return pull(task_ids or self.task_id)
        return [pull(task_id) for task_id in task_ids]

    def __repr__(self) -> str:
        return f"<TaskInstance: {self.dag_id}.{self.task_id} {self.run_id}>"


class _Try:
    """What several values of one context share."""

    def __init__(self, facts: Facts, pull: Puller, push: Pusher) -> None:
        self.facts, self.run, self.dag = facts, facts["run"], Dag(facts)
        self.date = _utc(self.run["logical_date"])
        self.task = SimpleNamespace(
            task_id=facts["task_id"],
            dag_id=facts["dag_id"],
            dag=self.dag,
            owner=facts["owner"],
            upstream_task_ids=set(facts["upstream_task_ids"]),
            downstream_task_ids=set(facts["downstream_task_ids"]),
        )
        self.instance = TaskInstance(facts, self.task, pull, push)


_VALUES: dict[str, Callable[..., Any]] = {
    **{name: lambda this, write=write: write(this.date) for name, write in DATE_FORMATS.items()},
    **{name: lambda this, name=name: moment_in(this.run, name) for name in ("logical_date", *_INTERVAL)},
    **{
        f"prev_{name}_success": lambda this, name=name: moment_in(this.facts["previous_success"], name)
        for name in ("start_date", "end_date", *_INTERVAL)
    },
    "local_ds": lambda this: this.date.astimezone(_zone(this.facts)).strftime("%Y-%m-%d"),
    "run_id": lambda this: this.run["run_id"],
    "dag": lambda this: this.dag,
    "dag_run": lambda this: DagRun(this.facts),
    "task": lambda this: this.task,
    "ti": lambda this: this.instance,
    "task_instance": lambda this: this.instance,
    "task_instance_key_str": lambda this: f"{this.dag.dag_id}__{this.facts['task_id']}__{this.date:%Y%m%d}",
    "task_reschedule_count": lambda this: this.facts["reschedule_count"],
    "params": lambda this: map_strings({**this.facts["params"], **this.run["conf"]}, str),
    "item": lambda this: xcom.revive(this.facts["item"]),
    "inlets": lambda _: [],
    "outlets": lambda _: [],
    "macros": lambda _: import_module("kubedag.worker.macros").MACROS,
    "var": lambda _: import_module("kubedag.worker.variables").VAR,
    "conn": lambda _: import_module("kubedag.worker.variables").CONN,
}
# A callback also has those of its notice.
NAMES = frozenset(_VALUES)


def makers(facts: Facts, pull: Puller, push: Pusher) -> dict[str, Callable[[], Any]]:
    this = _Try(facts, pull, push)
    return {
        **{name: partial(make, this) for name, make in _VALUES.items()},
        **{name: partial(map_strings, value, str) for name, value in (facts["notice"] or {}).items()},
    }
