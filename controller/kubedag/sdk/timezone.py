"""Airflow's helpers for dates. A date without a zone is in UTC."""

from __future__ import annotations

import datetime as dt

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

utc = dt.timezone.utc


def utcnow() -> dt.datetime:
    return dt.datetime.now(utc)


def datetime(*args: Any, **kwargs: Any) -> dt.datetime:
    return coerce_datetime(dt.datetime(*args, **kwargs))  # noqa: DTZ001


def coerce_datetime(value: dt.datetime, tz: dt.tzinfo | None = None) -> dt.datetime:
    return value if value.tzinfo else value.replace(tzinfo=tz or utc)


def make_aware(value: dt.datetime, timezone: dt.tzinfo | None = None) -> dt.datetime:
    return coerce_datetime(value, timezone)


def convert_to_utc(value: dt.datetime) -> dt.datetime:
    return coerce_datetime(value).astimezone(utc)


def parse(string: str, timezone: Any = None) -> Any:
    import pendulum

    return pendulum.parse(string, tz=timezone or "UTC")


def days_ago(n: float, hour: int = 0, minute: int = 0, second: int = 0, microsecond: int = 0) -> dt.datetime:
    return utcnow().replace(hour=hour, minute=minute, second=second, microsecond=microsecond) - dt.timedelta(days=n)
