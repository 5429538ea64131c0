"""Answers `import airflow...` with the SDK, in a process that reads a Dag file."""

from __future__ import annotations

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType, SimpleNamespace

from kubedag import sdk

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_OPERATORS = "bash branch datetime empty latest_only python trigger_dagrun weekday"
_SENSORS = "bash date_time external_task filesystem python time time_delta weekday"
# Under `airflow`, each package and its modules. Any of them gives any name of the SDK.
_PACKAGES = {
    "": "decorators exceptions macros version",
    "hooks": "base base_hook filesystem",
    "kubernetes": "secret",
    "models": "abstractoperator baseoperator connection dag dagrun param taskinstance variable xcom_arg",
    "notifications": "basenotifier",
    "operators": f"{_OPERATORS} dummy bash_operator dummy_operator python_operator dagrun_operator "
    "latest_only_operator",
    "sensors": f"{_SENSORS} base time_sensor base_sensor_operator external_task_sensor",
    "task": "trigger_rule weight_rule",
    "timetables": "interval simple trigger",
    "utils": "context dates decorators edgemodifier helpers log.logging_mixin state task_group timezone trigger_rule "
    "types weekday weight_rule",
    "sdk": "exceptions timezone macros types execution_time.macros",
    "sdk.bases": "branch hook notifier operator sensor",
    "sdk.definitions": "callback connection context dag deadline decorators edges param retry_policy taskgroup "
    "timetables.interval timetables.simple timetables.trigger variable xcom_arg",
    "providers.common.compat": "sdk",
    "providers.standard.hooks": "filesystem",
    "providers.standard.operators": f"{_OPERATORS} hitl",
    "providers.standard.sensors": _SENSORS,
    "providers.standard.utils": "weekday",
    "providers.cncf.kubernetes": "operators.pod operators.kubernetes_pod secret",
    "contrib.operators": "kubernetes_pod_operator",
    "contrib.sensors": "bash_sensor file_sensor python_sensor",
}
_OLD_NAMES = {
    "DummyOperator": "EmptyOperator",
    "DateTimeSensorAsync": "DateTimeSensor",
    "TimeDeltaSensorAsync": "TimeDeltaSensor",
    "TimeSensorAsync": "TimeSensor",
    "EdgeModifier": "Label",
}
_HINTS = {
    ("provider", "contrib"): "other providers are missing; call the system's own client from a task",
    ("asset", "dataset"): "assets are missing; trigger the other Dag, or wait for it",
    ("timetable",): "only the cron and delta timetables exist",
    ("trigger",): "custom triggers are missing; use a sensor in reschedule mode",
    ("virtualenv", "externalpython"): "use a Python task, with an image that has what it needs in executor_config",
}


class UnsupportedImport(ModuleNotFoundError):
    def __init__(self, name: str) -> None:
        spelled = name.lower().removeprefix("airflow.providers.standard")
        hint = next((f": {hint}" for words, hint in _HINTS.items() if any(word in spelled for word in words)), "")
        # With no `name`, `from package import module` does not swallow it.
        super().__init__(f"{name} is not supported{hint}")


def _is_module(name: str) -> bool:
    inner = f"{name}.".removeprefix("airflow.")
    return any(
        f"{package}.{module}.".lstrip(".").startswith(inner)
        for package, modules in _PACKAGES.items()
        for module in modules.split()
    )


class _AirflowModule(ModuleType):
    __version__ = version = "3.4.1"

    @property
    def __all__(self) -> list[str]:
        if self.__name__ == "airflow.decorators":
            return [name for name, home in sdk.HOMES.items() if home.endswith(".decorators")]
        # From any other module, a name like `task` would hide the file's own.
        return [name for name in sdk.HOMES if name[0].isupper() or self.__name__ == "airflow.sdk"]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        path, last = f"{self.__name__}.{name}", self.__name__.rpartition(".")[2]
        if last in ("macros", "timezone"):
            if hasattr(home := getattr(sdk, last), name):
                return getattr(home, name)
        elif name.islower() and _is_module(path):
            return import_module(path)
        elif (current := _OLD_NAMES.get(name, name)) in sdk.HOMES or name in ("macros", "timezone"):
            return getattr(sdk, current)
        raise UnsupportedImport(path)


class _KubernetesModule(ModuleType):
    """In an image without the Kubernetes client: its models, which a Dag file names only to describe pods."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("V1"):
            return SimpleNamespace
        if name in ("client", "models"):
            return import_module(f"{self.__name__}.{name}")
        raise AttributeError(f"{self.__name__}.{name} needs the package kubernetes, which this image does not have")


class _Finder:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        top = name.partition(".")[0]
        if top == "airflow" and not _is_module(name):
            raise UnsupportedImport(name)
        if top == "airflow" or (top == "kubernetes" and self._lacks_kubernetes()):
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def _lacks_kubernetes(self) -> bool:
        if "kubernetes" in sys.modules:
            return isinstance(sys.modules["kubernetes"], _KubernetesModule)
        return PathFinder.find_spec("kubernetes") is None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return (_AirflowModule if spec.name.startswith("airflow") else _KubernetesModule)(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


_finder = _Finder()


def install() -> None:
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
