"""The context values of Airflow 2 that Airflow 3 dropped, made from those that it kept."""

from __future__ import annotations

from datetime import timedelta
from functools import partial

from kubedag.worker.context_values import DATE_FORMATS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from kubedag.worker.context import Context


def _previous(context: Context) -> Any:
    """One data interval before the logical date. Cron's days and months are those of the calendar in its zone."""
    zone, schedule = context.facts["timezone"], context["dag"].schedule
    date, start, end = (
        context[name].in_tz(zone) for name in ("logical_date", "data_interval_start", "data_interval_end")
    )
    days = end.toordinal() - start.toordinal()
    if not (isinstance(getattr(schedule, "schedule", schedule), str) and days and start.time() == end.time()):
        return context["logical_date"].subtract(seconds=end.timestamp() - start.timestamp())
    months = 12 * (end.year - start.year) + end.month - start.month
    return (date.subtract(months=months) if start.day == end.day else date.subtract(days=days)).in_tz("UTC")


def _written(form: str, moment: Callable[[Context], Any], context: Context) -> str:
    return DATE_FORMATS[form](moment(context))


_DAYS: dict[str, Callable[[Context], Any]] = {
    "next": lambda context: context["data_interval_end"],
    "prev": _previous,
    "yesterday": lambda context: context["logical_date"] - timedelta(days=1),
    "tomorrow": lambda context: context["logical_date"] + timedelta(days=1),
}
OLD_VALUES: dict[str, Callable[[Context], Any]] = {
    "execution_date": lambda context: context["logical_date"],
    "next_execution_date": _DAYS["next"],
    "prev_execution_date": _previous,
    "test_mode": lambda context: False,
    **{f"{day}_{form}": partial(_written, form, _DAYS[day]) for day in _DAYS for form in ("ds", "ds_nodash")},
}
