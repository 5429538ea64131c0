"""Airflow's enumerations."""

from enum import IntEnum

from kubedag.worker.states import RunState, State, StrEnum, TriggerRule

__all__ = ["DagRunState", "State", "TaskInstanceState", "TriggerRule", "WeekDay", "WeightRule"]

TaskInstanceState, DagRunState = State, RunState
# Airflow 2's older names. As members, they would be listed in the manifest's schema.
TriggerRule.DUMMY = TriggerRule.ALWAYS  # type: ignore[attr-defined]
TriggerRule.NONE_FAILED_OR_SKIPPED = TriggerRule.NONE_FAILED_MIN_ONE_SUCCESS  # type: ignore[attr-defined]


class WeightRule(StrEnum):
    DOWNSTREAM = "downstream"
    UPSTREAM = "upstream"
    ABSOLUTE = "absolute"


class WeekDay(IntEnum):
    MONDAY = 1
    TUESDAY = 2
    WEDNESDAY = 3
    THURSDAY = 4
    FRIDAY = 5
    SATURDAY = 6
    SUNDAY = 7
