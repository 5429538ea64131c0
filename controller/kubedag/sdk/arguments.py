"""Keyword arguments declared as annotated class attributes.

It is what `dataclasses` does, but with cooperative `__init__`s, and with no code generated when a pod imports it.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Mapping
    from typing import Any, ClassVar, TypeVar, dataclass_transform

    T = TypeVar("T")
else:

    def dataclass_transform(**_):
        return lambda decorator: decorator


class Unsupported(Exception):
    """Something that Airflow can do and kubedag cannot."""


@dataclass_transform(kw_only_default=True, eq_default=False)
def arguments(cls: type[T]) -> type[T]:
    """Makes each annotated attribute an argument. One without a value is required."""
    cls._own_arguments = [  # type: ignore[attr-defined]
        name for name, kind in cls.__annotations__.items() if not kind.startswith("ClassVar")
    ]
    return cls


def declared(cls: type) -> list[str]:
    return [name for base in cls.__mro__ for name in vars(base).get("_own_arguments", ())]


def templated_names(owner: Any) -> Collection[str]:
    """`template_fields = ("sql")` is a common slip, which Airflow forgives."""
    fields: Collection[str] = owner.template_fields
    return [fields] if isinstance(fields, str) else fields


class Authored:
    """An object of a Dag file, which knows where it was made and what it was given in vain."""

    # Arguments that are accepted and change nothing, because they are only about Airflow's own pages and processes.
    _cosmetic: ClassVar[frozenset[str]] = frozenset()

    def _take(self, given: Mapping[str, Any]) -> None:
        names = declared(type(self))
        for name in given:
            if name not in names and name not in self._cosmetic:
                raise TypeError(f"{type(self).__name__} has no argument {name!r}")
        vars(self).update(given)
        for name in names:
            if not hasattr(self, name):
                raise TypeError(f"{type(self).__name__} needs the argument {name!r}")
        self.written_at = _caller()


def _caller() -> tuple[str, int]:
    """The file and line of the statement that is making an object, outside the SDK and any `__init__`."""
    frame = sys._getframe()
    while frame.f_back and (is_ours(frame.f_globals.get("__name__")) or frame.f_code.co_name == "__init__"):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


def is_ours(module: str | None) -> bool:
    return (module or "").startswith("kubedag.sdk.")


def listed(value: Any) -> list[Any]:
    """For arguments that take one value or several."""
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=str)
    if isinstance(value, (list, tuple, range)):
        return list(value)
    return [] if value is None else [value]
