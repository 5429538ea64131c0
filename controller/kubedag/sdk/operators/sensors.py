"""Sensors that poke in a pod. The worker and the controller do the waiting."""

from __future__ import annotations

import os

from kubedag.sdk.arguments import arguments
from kubedag.sdk.base import BaseOperator
from kubedag.sdk.exceptions import (
    AirflowException,
    AirflowFailException,
    AirflowSensorTimeout,
    AirflowSkipException,
    AirflowTaskTimeout,
)
from kubedag.sdk.helpers import FSHook
from kubedag.sdk.operators.bash import RunsCommand
from kubedag.sdk.operators.python import CallsFunction
from kubedag.worker.sensors import PokeReturnValue

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from datetime import timedelta
    from typing import Any

    from kubedag.worker.context import Context


class _NotYet(BaseException):
    """Ends an `execute` whose poke was false, also one that a subclass has wrapped."""


def poke_once(execute: Callable[[], Any]) -> PokeReturnValue:
    try:
        return PokeReturnValue(True, execute())
    except _NotYet:
        return PokeReturnValue(False)


@arguments
class BaseSensorOperator(BaseOperator):
    """Subclass it, and define `poke`."""

    poke_interval: timedelta | float = 60
    timeout: timedelta | float | None = None
    mode: str = "poke"
    soft_fail: bool = False
    silent_fail: bool = False
    never_fail: bool = False
    exponential_backoff: bool = False
    max_wait: timedelta | float | None = None

    def poke(self, context: Context) -> bool | PokeReturnValue:
        """Whether the wait is over."""
        raise NotImplementedError(f"{type(self).__name__} defines no poke()")

    def execute(self, context: Context) -> Any:
        try:
            answer = self.poke(context)
        except AirflowSkipException:
            raise
        except (AirflowFailException, AirflowSensorTimeout, AirflowTaskTimeout) as error:
            if self.soft_fail or self.never_fail:
                raise AirflowSkipException(f"The sensor may not fail, and it raised {error!r}.") from error
            raise
        except Exception as error:
            if self.silent_fail:
                self.log.exception("The poke failed, which counts as not yet")
                raise _NotYet from None
            if self.never_fail:
                raise AirflowSkipException(f"The sensor may not fail, and it raised {error!r}.") from error
            raise
        if not answer:
            raise _NotYet
        return getattr(answer, "xcom_value", None)

    def task_traits(self) -> dict[str, Any]:
        sensor = {
            "mode": "reschedule" if getattr(self, "deferrable", False) else self.mode,
            "pokeInterval": self.poke_interval or 0.001,
            "timeout": self.timeout,
            "softFail": self.soft_fail or self.never_fail or None,
            "exponentialBackoff": self.exponential_backoff or None,
            "maxWait": self.max_wait,
        }
        return {"sensor": sensor}


class PythonSensor(CallsFunction, BaseSensorOperator):
    def poke(self, context: Context) -> Any:
        return self.call_function(context)


@arguments
class BashSensor(RunsCommand, BaseSensorOperator):
    """Waits until a command exits 0."""

    retry_exit_code: int | None = None

    def as_plain_task(self) -> dict[str, Any] | None:
        plain = None if self.silent_fail or self.never_fail else super().as_plain_task()
        sensor = {**self.task_traits()["sensor"], "retryExitCode": self.retry_exit_code}
        return plain and {**plain, "sensor": sensor, "skipOnExitCode": [], "doXcomPush": False}

    def poke(self, context: Context) -> bool:
        code, _ = self.run_command()
        if code and self.retry_exit_code not in (None, code):
            raise AirflowException(f"The command exited with code {code}.")
        return code == 0


@arguments
class FileSensor(BaseSensorOperator):
    """Waits for a file, or a folder that holds one. A pod sees another's files only on a shared volume."""

    filepath: str
    fs_conn_id: str = "fs_default"
    recursive: bool = False
    deferrable: bool = False

    template_fields = ("filepath", "fs_conn_id")
    _cosmetic = BaseOperator._cosmetic | {"start_from_trigger", "trigger_kwargs"}

    def poke(self, context: Context) -> bool:
        from glob import glob

        found = glob(os.path.join(FSHook(self.fs_conn_id).get_path(), self.filepath), recursive=self.recursive)
        return any(os.path.isfile(path) or any(files for _, _, files in os.walk(path)) for path in found)
