"""Small classes that operators and Dag files lean on."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from logging import Logger
    from typing import TypeVar

    from kubedag.worker.variables import Connection

    T = TypeVar("T")


class LoggingMixin:
    @property
    def log(self) -> Logger:
        import logging

        return logging.getLogger(type(self).__name__)


class BaseHook(LoggingMixin):
    """The base of a class that talks to an outside system."""

    def __init__(self, logger_name: str | None = None) -> None:
        pass

    @classmethod
    def get_connection(cls, conn_id: str) -> Connection:
        from kubedag.worker.variables import Connection

        return Connection.get(conn_id)


def apply_defaults(function: T) -> T:
    """Airflow 2's decorator for `__init__`. Every operator takes `default_args` without it."""
    return function
