"""The context values of Airflow 2 that Airflow 3 dropped, made from those that it kept."""

from __future__ import annotations

from datetime import timedelta
from functools import partial

from kubedag.worker.context_values import DATE_FORMATS, moment_in

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from kubedag.worker.context import Context


def _previous(context: Context) -> Any:
    return moment_in(context.facts, "previous_date")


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
