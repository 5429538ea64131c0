"""Libraries that are in the tasks' image and not on this machine. A file may import one, and use it inside tasks."""

import ast
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn


class NotInstalled(Exception):
    pass


class _StandIn(ModuleType):
    """Any name of such a library. It can be passed around and used in annotations, and nothing else."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        inner = _StandIn(f"{self.__name__}.{name}")
        vars(inner).update(__module__=self.__name__, __qualname__=name)
        return vars(self).setdefault(name, inner)

    def _in_annotation(self, _: object) -> "_StandIn":
        return self

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        library = self.__name__.partition(".")[0]
        raise NotInstalled(f"{self.__name__} is used while the file is read, so install {library} here too")

    __or__ = __ror__ = __getitem__ = _in_annotation
    __call__ = __iter__ = __bool__ = __str__ = __mro_entries__ = _refuse


class _Finder:
    def __init__(self, library: str) -> None:
        self._prefix = f"{library}."

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if f"{name}.".startswith(self._prefix) else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _StandIn(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


def stand_in_for(library: str) -> None:
    sys.meta_path.append(_Finder(library))


def is_used(tree: ast.Module, line: int) -> bool:
    """Whether a name from the import on this line is used. If not, it is there for an effect that no stand-in has."""
    bound = {
        alias.asname or alias.name.partition(".")[0]
        for node in ast.walk(tree)
        if isinstance(node, ast.Import | ast.ImportFrom) and node.lineno == line
        for alias in node.names
    }
    return any(isinstance(node, ast.Name) and node.id in bound for node in ast.walk(tree))
