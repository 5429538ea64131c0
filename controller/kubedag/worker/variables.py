"""Variables and connections, which Secrets supply as AIRFLOW_VAR_* and AIRFLOW_CONN_*."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from kubedag.worker.exceptions import AirflowNotFoundException

VARIABLE_PREFIX, CONNECTION_PREFIX = "AIRFLOW_VAR_", "AIRFLOW_CONN_"
_HOW = "Set {} in the task's environment, for example from a Secret with executorConfig.envFrom."
_UNSET: Any = object()
# Masking anything shorter would shred the log, and so give the secret away.
_SHORTEST = 4
# Airflow's list of what makes a name sensitive.
_SECRET_WORDS = (
    *("access_key", "api_key", "apikey", "auth_header", "authorization", "bearer", "connection_string", "dsn"),
    *("keyfile_dict", "passphrase", "passwd", "password", "private_key", "proxies", "proxy", "secret"),
    *("service_account", "service_key", "token", "webhook_url"),
)


def variable_name(key: str) -> str:
    return VARIABLE_PREFIX + key.upper()


class Variable:
    @staticmethod
    def get(key: str, default: Any = _UNSET, deserialize_json: bool = False, *, default_var: Any = _UNSET) -> Any:
        """The variable's text, or its parsed JSON. `default_var` is Airflow 2's name for `default`."""
        name = variable_name(key)
        if name in os.environ:
            return json.loads(os.environ[name]) if deserialize_json else os.environ[name]
        if default is _UNSET and default_var is _UNSET:
            raise KeyError(f"Variable {key} does not exist. {_HOW.format(name)}")
        return default_var if default is _UNSET else default


class Connection:
    def __init__(
        self,
        conn_id: str,
        conn_type: str | None = None,
        description: str | None = None,
        host: str | None = None,
        schema: str | None = None,
        login: str | None = None,
        password: str | None = None,
        port: int | str | None = None,
        extra: str | dict[str, Any] | None = None,
    ) -> None:
        self.conn_id, self.conn_type, self.description = conn_id, conn_type, description
        self.host, self.schema, self.login, self.password = host, schema, login, password
        self.port = int(port) if port else None
        self.extra = json.dumps(extra) if isinstance(extra, dict) else extra

    @classmethod
    def get(cls, conn_id: str) -> Connection:
        name = CONNECTION_PREFIX + conn_id.upper()
        if name not in os.environ:
            raise AirflowNotFoundException(f"The connection {conn_id} is not defined. {_HOW.format(name)}")
        with suppress(ValueError, TypeError):
            return cls(conn_id, **_fields(os.environ[name]))
        # The parser's own message could quote a password.
        raise ValueError(f"{name} is neither a connection's JSON nor a URI with its special characters %-encoded.")

    @property
    def extra_dejson(self) -> dict[str, Any]:
        return dict(json.loads(self.extra or "{}"))

    def get_uri(self) -> str:
        escape = partial(quote, safe="")
        protocol, separator, host = (self.host or "").rpartition("://")
        user = escape(self.login or "") + (f":{escape(self.password)}" if self.password else "")
        extra = self.extra_dejson
        flat = all(isinstance(value, str) for value in extra.values())
        parts = (
            f"{(self.conn_type or '').replace('_', '-')}://{protocol}{separator}",
            user and f"{user}@",
            escape(host),
            self.port and f":{self.port}",
            self.schema and f"/{escape(self.schema)}",
            extra and f"{'' if self.schema else '/'}?{urlencode(extra if flat else {'__extra__': self.extra})}",
        )
        return "".join(str(part) for part in parts if part)

    def __repr__(self) -> str:
        return f"Connection(conn_id={self.conn_id!r})"


def _fields(text: str) -> dict[str, Any]:
    text = text.strip()
    if text.startswith("{"):
        return {name: value for name, value in json.loads(text).items() if name != "conn_id"}
    scheme, rest = text.split("://", 1)
    # The host may have a protocol of its own: http://https://example.com.
    protocol, separator, address = rest.partition("://")
    nested = bool(separator) and protocol.isalnum()
    uri = urlsplit("//" + (address if nested else rest))
    query = dict(parse_qsl(uri.query, keep_blank_values=True))
    return {
        "conn_type": "postgres" if scheme == "postgresql" else scheme.replace("-", "_"),
        "host": (protocol + separator if nested else "") + unquote(uri.hostname or ""),
        "schema": unquote(uri.path[1:]),
        "login": uri.username and unquote(uri.username),
        "password": uri.password and unquote(uri.password),
        "port": uri.port,
        "extra": query.get("__extra__", query or None),
    }


class _Lookup:
    """`var.value.name`, `var.json.name` and `conn.name` in templates."""

    def __init__(self, find: Callable[[str], Any]) -> None:
        self._find = find

    def __getattr__(self, name: str) -> Any:
        if name.startswith(("_", "jinja_")):
            raise AttributeError(name)
        return self._find(name)

    def get(self, name: str, default: Any = _UNSET) -> Any:
        try:
            return self._find(name)
        except (KeyError, AirflowNotFoundException):
            if default is _UNSET:
                raise
            return default


VAR = {"value": _Lookup(Variable.get), "json": _Lookup(partial(Variable.get, deserialize_json=True))}
CONN = _Lookup(Connection.get)


def secrets(environ: Mapping[str, str]) -> set[str]:
    """What must not be logged, in each spelling that a task is likely to print."""
    found: set[str] = set()
    for name, text in environ.items():
        if name.startswith(VARIABLE_PREFIX):
            found.update(_sensitive({name: text}))
        elif name.startswith(CONNECTION_PREFIX):
            try:
                found.update(_sensitive(_fields(text)))
            except ValueError:
                found.add(text)
            # As it is written in the URI, however that was encoded.
            found.add(text.partition("://")[2].rpartition("@")[0].rpartition("://")[2].partition(":")[2])
    found.update([line.strip() for secret in found for line in secret.splitlines() if len(line) >= 16])
    return {
        spelling
        for secret in map(str.strip, found)
        if len(secret) >= _SHORTEST
        for spelling in (secret, repr(secret)[1:-1], json.dumps(secret)[1:-1], quote(os.fsencode(secret), safe=""))
    }


def private(environ: Mapping[str, str]) -> set[str]:
    """What must not be in a status, as JSON spells it: each value comes from a Secret, whatever its name."""
    values = [text for name, text in environ.items() if name.startswith((VARIABLE_PREFIX, CONNECTION_PREFIX))]
    parts = {*secrets(environ), *map(str.strip, _sensitive(values, secret=True))}
    return {json.dumps(part)[1:-1] for part in parts if len(part) >= _SHORTEST}


def looks_secret(name: str) -> bool:
    return any(word in name.lower() for word in _SECRET_WORDS)


def _sensitive(value: Any, secret: bool = False) -> Iterator[str]:
    """The text under secret-looking names, also inside JSON."""
    if isinstance(value, dict):
        for name, each in value.items():
            yield from _sensitive(each, secret or looks_secret(name))
    elif isinstance(value, list):
        for each in value:
            yield from _sensitive(each, secret)
    elif secret and value and not isinstance(value, bool):
        yield str(value)
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            yield from _sensitive(json.loads(value), secret)
