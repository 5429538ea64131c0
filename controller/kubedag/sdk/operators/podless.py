"""Tasks that the controller carries out itself, with no pod."""

from __future__ import annotations

from datetime import datetime, time, timedelta

from kubedag.sdk.arguments import Unsupported, arguments, listed
from kubedag.sdk.base import BaseOperator

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection
    from typing import Any

    from kubedag.worker.context import Context


class EmptyOperator(BaseOperator):
    def execute(self, context: Context) -> None:
        pass

    def as_plain_task(self) -> dict[str, Any]:
        return {"empty": {}}


@arguments
class ExternalTaskMarker(EmptyOperator):
    """Does nothing: `kubedag tasks clear --recursive` follows the other Dag's sensor without it."""

    external_dag_id: str
    external_task_id: str

    _cosmetic = BaseOperator._cosmetic | {"logical_date", "execution_date", "recursion_depth"}


class LatestOnlyOperator(BaseOperator):
    runs_python = False

    def as_plain_task(self) -> dict[str, Any]:
        return {"latestOnly": {}}


@arguments
class TriggerDagRunOperator(BaseOperator):
    trigger_dag_id: str
    trigger_run_id: str | None = None
    conf: dict[str, Any] | None = None
    logical_date: str | datetime | None = None
    execution_date: str | datetime | None = None
    reset_dag_run: bool = False
    skip_when_already_exists: bool = False
    wait_for_completion: bool = False
    allowed_states: Collection[str] | None = None
    failed_states: Collection[str] | None = None
    fail_when_dag_is_paused: bool = False
    run_after: Any = None

    runs_python = False
    template_fields = ("trigger_dag_id", "trigger_run_id", "logical_date", "execution_date", "conf")
    refused = {  # noqa: RUF012
        "fail_when_dag_is_paused": "the run waits until the Dag is unpaused",
        "run_after": "put a WaitSensor before this task",
    }
    _cosmetic = BaseOperator._cosmetic | {"poke_interval", "deferrable", "durable", "note"}

    def as_plain_task(self) -> dict[str, Any]:
        if self.reset_dag_run and self.trigger_run_id:
            raise Unsupported("reset_dag_run with trigger_run_id; leave out the id, and each try makes a new run")
        if not isinstance(self.conf or {}, dict):
            raise Unsupported("a conf that is not a dict; write its keys out, with templates or results as values")
        failed = ["failed"] if self.failed_states is None else self.failed_states
        allowed = [state for state in listed(self.allowed_states) if state not in failed]
        trigger = {
            "dag": self.trigger_dag_id,
            "conf": self.conf or None,
            "logicalDate": self.logical_date or self.execution_date,
            "runId": self.trigger_run_id,
            "skipWhenAlreadyExists": self.skip_when_already_exists or None,
            "waitForCompletion": self.wait_for_completion or None,
            "allowedStates": allowed or None,
        }
        return {"triggerDag": trigger}


@arguments
class _Wait(BaseOperator):
    timeout: timedelta | float | None = None
    soft_fail: bool = False
    never_fail: bool = False

    runs_python = False
    # It is woken by a timer or a watch, so nothing about poking matters.
    _cosmetic = BaseOperator._cosmetic | {
        *("mode", "poke_interval", "poll_interval", "exponential_backoff", "max_wait", "silent_fail"),
        *("deferrable", "start_from_trigger", "end_from_trigger", "trigger_kwargs"),
    }

    def _awaited(self) -> dict[str, Any]:
        raise NotImplementedError

    def as_plain_task(self) -> dict[str, Any]:
        soft = self.soft_fail or self.never_fail
        return {"wait": {**self._awaited(), "timeout": self.timeout, "softFail": soft or None}}


def _shifted(moment: str, by: timedelta) -> str:
    return f"{{{{ {moment} + macros.timedelta(seconds={by.total_seconds()!r}) }}}}"


def _minutes(given: timedelta | int) -> timedelta:
    if not isinstance(given, (timedelta, int)):
        raise Unsupported(f"a time to wait of {given!r:.100}; give a timedelta")
    return given if isinstance(given, timedelta) else timedelta(minutes=given)


@arguments
class TimeDeltaSensor(_Wait):
    """Waits until `delta` after the end of the run's data interval."""

    delta: timedelta | int

    def _awaited(self) -> dict[str, Any]:
        return {"until": _shifted("data_interval_end", _minutes(self.delta))}


@arguments
class WaitSensor(_Wait):
    time_to_wait: timedelta | int

    def _awaited(self) -> dict[str, Any]:
        return {"duration": _minutes(self.time_to_wait)}


@arguments
class TimeSensor(_Wait):
    """Waits until a time of the day on which it starts, in the Dag's zone."""

    target_time: time

    def _awaited(self) -> dict[str, Any]:
        return {"until": f"{{{{ ti.start_date.astimezone(dag.timezone).date() }}}}T{self.target_time:%H:%M:%S}"}


@arguments
class DateTimeSensor(_Wait):
    target_time: str | datetime

    template_fields = ("target_time",)

    def _awaited(self) -> dict[str, Any]:
        return {"until": self.target_time}


@arguments
class ExternalTaskSensor(_Wait):
    """Waits for tasks, a group or the whole run of another Dag."""

    external_dag_id: str
    external_task_id: str | None = None
    external_task_ids: Collection[str] | None = None
    external_task_group_id: str | None = None
    allowed_states: Collection[str] | None = None
    failed_states: Collection[str] | None = None
    skipped_states: Collection[str] | None = None
    execution_delta: timedelta | None = None
    execution_date_fn: Any = None
    check_existence: bool = False

    refused = {"execution_date_fn": "use execution_delta"}  # noqa: RUF012
    warned = {"check_existence": "it waits for a Dag that does not exist, until its timeout"}  # noqa: RUF012

    def _awaited(self) -> dict[str, Any]:
        tasks = listed(self.external_task_ids or self.external_task_id or self.external_task_group_id)
        if any(not isinstance(name, str) or "{{" in name for name in (self.external_dag_id, *tasks)):
            raise Unsupported("an external Dag or task id that is known only at run time")
        delta = self.execution_delta or timedelta()
        return {
            "dag": self.external_dag_id,
            "tasks": tasks or None,
            "executionDelta": delta if delta > timedelta() else None,
            "logicalDate": _shifted("logical_date", -delta) if delta < timedelta() else None,
            "allowedStates": listed(self.allowed_states) or None,
            "failedStates": listed(self.failed_states) or None,
            "skippedStates": listed(self.skipped_states) or None,
        }


@arguments
class HITLOperator(BaseOperator):
    """Asks a person to choose, and for the values in `params`."""

    subject: str
    options: list[str]
    body: str | None = None
    defaults: str | list[str] | None = None
    multiple: bool = False
    response_timeout: timedelta | None = None
    notifiers: Any = None
    assigned_users: Any = None

    runs_python = False
    template_fields = ("subject", "body")
    refused = {  # noqa: RUF012
        "notifiers": "tell people from a task before this one",
        "assigned_users": "Kubernetes RBAC on Answers decides who may answer",
    }

    def _question(self) -> dict[str, Any]:
        # In a manifest the options alone make an approval. In Airflow only ApprovalOperator is one.
        return {"skipOnReject": False} if "reject" in (str(each).casefold() for each in listed(self.options)) else {}

    def as_plain_task(self) -> dict[str, Any]:
        question = {
            "subject": self.subject,
            "body": self.body,
            "options": self.options,
            "multiple": self.multiple or None,
            "params": self.params or None,
            "defaults": listed(self.defaults) or None,
            "timeout": self.response_timeout or self.execution_timeout,
        }
        return {"input": {**question, **self._question()}, "params": None, "executionTimeout": None}


@arguments
class ApprovalOperator(HITLOperator):
    """Reject skips the direct downstream tasks."""

    options: list[str] = ["Approve", "Reject"]  # noqa: RUF012
    fail_on_reject: bool = False
    ignore_downstream_trigger_rules: bool = False

    def _question(self) -> dict[str, Any]:
        return {"failOnReject": self.fail_on_reject or None}

    def task_traits(self) -> dict[str, Any]:
        return {"shortCircuit": {}} if self.ignore_downstream_trigger_rules else {}


@arguments
class HITLBranchOperator(HITLOperator):
    options_mapping: dict[str, str] | None = None

    def _question(self) -> dict[str, Any]:
        return {"branches": self.options_mapping}

    def task_traits(self) -> dict[str, Any]:
        return {"branch": True}


@arguments
class HITLEntryOperator(HITLOperator):
    options: list[str] = ["OK"]  # noqa: RUF012

    def _question(self) -> dict[str, Any]:
        return {"defaults": ["OK"]} if self.options == ["OK"] else super()._question()
