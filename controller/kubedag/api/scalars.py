"""Durations, dates and ids as users write them."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

import pendulum
from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, WithJsonSchema

_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_NUMBER = r"[0-9]+(?:\.[0-9]+)?"
_UNIT = "[mM][sS]|[smhdwSHDW]"  # a lone M could mean months
_DURATION = rf"^ *(?:{_NUMBER}|(?:{_NUMBER} ?(?:{_UNIT}) *)+)$"
_LONGEST = timedelta(days=36500)


def is_duration(value: object) -> bool:
    if isinstance(value, str):
        return re.fullmatch(_DURATION, value) is not None
    return isinstance(value, int | float | timedelta) and not isinstance(value, bool)


def parse_duration(value: Any) -> timedelta:
    if not is_duration(value):
        raise ValueError(f"{value!r} is not a duration; write it like 90s, 1h30m, 2d or a number of seconds")
    if isinstance(value, str):
        parts = re.findall(rf"({_NUMBER}) ?({_UNIT})?", value)
        seconds = sum(float(number) * _UNIT_SECONDS[unit.lower() or "s"] for number, unit in parts)
    else:
        seconds = value.total_seconds() if isinstance(value, timedelta) else value
    if not 0 <= seconds <= _LONGEST.total_seconds():
        raise ValueError(f"the duration {value!r} is not between 0 and 100 years")
    return timedelta(seconds=seconds)


def format_duration(duration: timedelta) -> str:
    minutes, seconds = divmod(duration.seconds, 60)
    hours, minutes = divmod(minutes, 60)
    amounts = {"d": duration.days, "h": hours, "m": minutes, "s": seconds + duration.microseconds / 1e6}
    written = (f"{amount:f}".rstrip("0").rstrip(".") + unit for unit, amount in amounts.items() if amount)
    return "".join(written) or "0s"


_YEAR_FIRST = re.compile(r"(\d{4})[-/.] ?(\d{1,2})[-/.] ?(\d{1,2})\.?(?:[T ]+(\d{1,2})(.*))?")


def parse_date(text: str, zone: str = "UTC") -> datetime:
    """Read a year-first date, in `zone` unless it has an offset, and return it in UTC."""
    iso = text.strip().upper()
    if match := _YEAR_FIRST.fullmatch(iso):
        year, month, day, hour, rest = match.groups("")
        iso = f"{year}-{month:0>2}-{day:0>2}T{hour:0>2}{rest.replace(' ', '').replace('UTC', 'Z')}"
    try:
        moment = datetime.fromisoformat(iso)
        return (moment if moment.tzinfo else moment.replace(tzinfo=pendulum.timezone(zone))).astimezone(UTC)
    except (ValueError, OverflowError):
        raise ValueError(
            f"{text!r} is not a date; write the year first, like 2024-10-31 or 2024-10-31T02:00:00+09:00"
        ) from None


def format_date(moment: datetime) -> str:
    """A moment as messages show it."""
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _check_date(text: str) -> str:
    parse_date(text)
    return text


def _known_zone(name: str) -> str:
    zones = pendulum.timezones()
    if name in zones:
        return name
    for zone in zones:
        if zone.lower() == name.strip().lower():
            return zone
    raise ValueError(f"{name!r} is not a time zone; use an IANA name such as Asia/Seoul or UTC")


def _check_id(text: str) -> str:
    if not re.fullmatch(r"[\w.-]+", text):
        raise ValueError(f"{text!r} is not an id; use letters, digits, '_', '-' and '.'")
    return text


def _check_positive(duration: timedelta) -> timedelta:
    if not duration:
        raise ValueError("the duration must be longer than zero")
    return duration


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


# A CRD field has one type or none. These have none, so that each of their spellings is accepted.
UNTYPED = {"x-kubernetes-preserve-unknown-fields": True}
OneOrMany = BeforeValidator(_as_list)

Duration = Annotated[
    timedelta,
    BeforeValidator(parse_duration),
    PlainSerializer(format_duration, when_used="json"),
    WithJsonSchema({**UNTYPED, "pattern": _DURATION, "minimum": 0, "title": "duration"}),
]
PositiveDuration = Annotated[Duration, AfterValidator(_check_positive)]
# Stays text, because its meaning depends on the Dag's time zone.
Date = Annotated[str, AfterValidator(_check_date)]
Zone = Annotated[str, AfterValidator(_known_zone)]
Id = Annotated[str, Field(min_length=1, max_length=250), AfterValidator(_check_id)]
Quantity = Annotated[
    str,
    BeforeValidator(str),
    Field(pattern=r"^[0-9]+(\.[0-9]+)?([KMGTPE]i|[kMGTPE])?$"),
    WithJsonSchema({"x-kubernetes-int-or-string": True, "title": "quantity"}),
]
