"""What Dags and tasks import. Each name is loaded when it is first used, so that a task starts quickly."""

from __future__ import annotations

from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_EXPORTS = {
    "kubedag.worker.context": ("get_current_context",),
    "kubedag.worker.exceptions": (
        "AirflowException",
        "AirflowFailException",
        "AirflowNotFoundException",
        "AirflowSensorTimeout",
        "AirflowSkipException",
        "AirflowTaskTimeout",
    ),
    "kubedag.worker.retry": ("RetryAction", "RetryDecision", "RetryPolicy"),
    "kubedag.worker.sensors": ("PokeReturnValue",),
    "kubedag.worker.variables": ("Connection", "Variable"),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
