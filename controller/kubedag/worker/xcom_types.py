"""The XCom types beyond JSON's. Reading one calls only the constructors listed here, never a name from the data."""

from __future__ import annotations

import dataclasses
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping, MappingView
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import Path, PurePath
from typing import Any
from uuid import UUID

from kubedag.worker import xcom


def _write_datetime(moment: datetime) -> list[Any]:
    return [moment.isoformat(), getattr(moment.tzinfo, "key", None), type(moment).__module__.startswith("pendulum")]


def _read_datetime(parts: list[Any]) -> datetime:
    text, zone, is_pendulum = parts
    moment = datetime.fromisoformat(text)
    if zone:
        from zoneinfo import ZoneInfo

        moment = moment.astimezone(ZoneInfo(zone))
    if is_pendulum:
        import pendulum

        return pendulum.instance(moment, tz=None)
    return moment


def _write_timedelta(span: timedelta) -> list[int]:
    # Through the base class, because pendulum's durations give these fields other meanings.
    plain = timedelta.__add__(timedelta(), span)
    return [plain.days, plain.seconds, plain.microseconds]


def _hashable(value: Any) -> Any:
    return tuple(map(_hashable, value)) if isinstance(value, list) else value


# Tag: the type, how to write it, and how to read it. A datetime is also a date, so it comes first.
_FORMS: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "datetime": (datetime, _write_datetime, _read_datetime),
    "date": (date, date.isoformat, date.fromisoformat),
    "time": (time, time.isoformat, time.fromisoformat),
    "timedelta": (timedelta, _write_timedelta, lambda parts: timedelta(*parts)),
    "decimal": (Decimal, str, Decimal),
    "float": (float, str, float),
    "uuid": (UUID, str, UUID),
    "path": (PurePath, str, Path),
    "bytes": (bytes, lambda data: b64encode(data).decode(), b64decode),
    "set": (set, lambda members: sorted(members, key=repr), lambda members: set(_hashable(members))),
    "frozenset": (frozenset, lambda members: sorted(members, key=repr), lambda members: frozenset(_hashable(members))),
    "dict": (dict, lambda pairs: list(pairs.items()), lambda pairs: {_hashable(key): each for key, each in pairs}),
}


def flatten(value: Any) -> Any:
    for tag, (kind, write, _) in _FORMS.items():
        if isinstance(value, kind):
            return {xcom.TAG: tag, "value": xcom.flatten(write(value))}
    return xcom.flatten(_plain(value))


def _plain(value: Any) -> Any:
    """The data in an object whose own class is not kept."""
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, (range, MappingView)):
        return list(value)  # type: ignore[call-overload,unused-ignore,arg-type]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if hasattr(type(value), "model_dump"):
        return value.model_dump()
    if type(value).__module__ == "numpy" and hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(
        f"A value of type {type(value).__qualname__} cannot be stored as an XCom. "
        "Convert it to lists, dicts, text, numbers or dates, or save it elsewhere and pass its address."
    )


def revive(tagged: dict[str, Any]) -> Any:
    try:
        return _FORMS[tagged[xcom.TAG]][2](xcom.revive(tagged["value"]))
    except (LookupError, TypeError, ValueError, ArithmeticError) as error:
        raise ValueError(f"An XCom marked {xcom.TAG}={tagged[xcom.TAG]!r:.50} cannot be read: {error!r}") from None
