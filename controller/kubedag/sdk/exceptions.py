"""The exceptions that tasks raise and catch."""

from kubedag.worker.exceptions import (
    AirflowException,
    AirflowFailException,
    AirflowNotFoundException,
    AirflowSensorTimeout,
    AirflowSkipException,
    AirflowTaskTimeout,
)

__all__ = [
    "AirflowConfigException",
    "AirflowException",
    "AirflowFailException",
    "AirflowNotFoundException",
    "AirflowSensorTimeout",
    "AirflowSkipException",
    "AirflowTaskTimeout",
    "DuplicateTaskIdFound",
    "TaskNotFound",
    "XComNotFound",
]


class AirflowConfigException(AirflowException):
    """A setting is missing or wrong."""


class DuplicateTaskIdFound(AirflowException):
    """Two tasks or groups of a Dag have the same id."""


class TaskNotFound(AirflowException):
    """The Dag has no task with this id."""


class XComNotFound(AirflowException):
    """An argument refers to an XCom that its task did not leave."""
