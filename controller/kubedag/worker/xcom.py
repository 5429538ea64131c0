"""XComs as JSON. A value that JSON lacks is `{"__kubedag__": its type, "value": ...}`."""

from __future__ import annotations

from kubedag.worker import lean

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

TAG = "__kubedag__"


def dumps(value: object) -> str:
    try:
        return lean.dumps(flatten(value))
    except RecursionError:
        raise ValueError("An XCom cannot contain itself or be nested this deeply.") from None


def loads(text: str | bytes) -> Any:
    return revive(lean.loads(text))


def length(parsed: object) -> int | None:
    """How many tasks a value would be mapped to, or None if it cannot be mapped over."""
    return len(parsed) if isinstance(parsed, list) or (isinstance(parsed, dict) and TAG not in parsed) else None


def flatten(value: object) -> Any:
    """The value in JSON's own types. As in JSON, a tuple becomes a list and a number as a key becomes text."""
    if value is None or isinstance(value, (str, int)) or (isinstance(value, float) and value - value == 0):
        return value
    if isinstance(value, (list, tuple)):
        return [flatten(each) for each in value]
    if isinstance(value, dict) and TAG not in value and all(isinstance(key, (str, int)) for key in value):
        return {key: flatten(each) for key, each in value.items()}
    from kubedag.worker import xcom_types

    return xcom_types.flatten(value)


def revive(parsed: Any) -> Any:
    """The value that parsed JSON stands for."""
    if isinstance(parsed, list):
        return [revive(each) for each in parsed]
    if not isinstance(parsed, dict):
        return parsed
    if TAG not in parsed:
        return {key: revive(each) for key, each in parsed.items()}
    from kubedag.worker import xcom_types

    return xcom_types.revive(parsed)
