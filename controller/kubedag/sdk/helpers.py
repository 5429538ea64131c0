"""Small classes that operators and Dag files lean on."""

from __future__ import annotations

import os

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


class FSHook(BaseHook):
    """A folder that a connection names in its extra `path`."""

    def __init__(self, fs_conn_id: str = "fs_default", conn_id: str | None = None) -> None:
        self.conn_id = conn_id or fs_conn_id

    def get_path(self) -> str:
        if self.conn_id == "fs_default" and "AIRFLOW_CONN_FS_DEFAULT" not in os.environ:
            return "/"
        return str(self.get_connection(self.conn_id).extra_dejson.get("path", ""))


def apply_defaults(function: T) -> T:
    """Airflow 2's decorator for `__init__`. Every operator takes `default_args` without it."""
    return function
