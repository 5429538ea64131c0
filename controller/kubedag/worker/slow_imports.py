"""Spares a Python task the slow modules that it may never use. Each works as usual when it is used."""

from __future__ import annotations

import sys
from importlib import import_module
from importlib.machinery import PathFinder
from types import ModuleType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from typing import Any


def after_import(name: str, then: Callable[[], None]) -> None:
    """Calls `then` now if the module is loaded, and otherwise as soon as it is."""
    if name in sys.modules:
        then()
    else:
        sys.meta_path.insert(0, _Hook(name, lambda: None, then))


def defer_pendulums_parser() -> None:
    """Nearly every Dag file imports pendulum, which loads `dateutil.parser` only for `parse(strict=False)`."""
    stand_in = ModuleType("dateutil.parser")
    vars(stand_in)["__getattr__"] = lambda name: getattr(import_module("dateutil.parser"), name)

    def lend() -> None:
        package = vars(import_module("dateutil"))
        # An older dateutil has no submodule that nobody has imported, and files rely on pendulum for that.
        if "__getattr__" in package:
            package.setdefault("parser", stand_in)

    def take_back() -> None:
        package = vars(import_module("dateutil"))
        if package.get("parser") is stand_in:
            del package["parser"]

    sys.meta_path.insert(0, _Hook("pendulum.parsing", lend, take_back))


class _Hook:
    """Finds one module, and loads it between two calls."""

    def __init__(self, name: str, before: Callable[[], None], after: Callable[[], None]) -> None:
        self._name, self._before, self._after = name, before, after

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        spec: Any = PathFinder.find_spec(name, path) if name == self._name else None
        if spec:
            self._loader, spec.loader = spec.loader, self
        return spec  # type: ignore[no-any-return]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._before()
        self._loader.exec_module(module)
        self._after()
