"""Free-form JSON. The API server stores it nested 10,000 deep, which most of what reads it cannot take."""

import sys
from typing import Annotated, Any

from pydantic import AfterValidator

from kubedag.api import limits
from kubedag.api.base import Json

_DEEPEST_STORED = 10_000


def allow_decoding() -> None:
    """Or one such object would stop every list and watch that has it. Later Pythons go by the size of the stack."""
    if sys.version_info < (3, 12):
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _DEEPEST_STORED + 1000))


def fault(value: object) -> str | None:
    level = [value]
    for _ in range(limits.NESTING):
        members = (each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list))
        level = [member for group in members for member in group if isinstance(member, dict | list)]
        if not level:
            return None
    return f"it has lists or mappings nested more than the limit of {limits.NESTING} deep"


def _cut(value: Any, depth: int) -> Any:
    if isinstance(value, dict):
        return {key: _cut(member, depth - 1) for key, member in value.items()} if depth else {}
    if isinstance(value, list):
        return [_cut(member, depth - 1) for member in value] if depth else []
    return value


def _readable(value: Json) -> Any:
    return _cut(value, limits.NESTING) if fault(value) else value


# Cut off just past the limit: safe to work with, and still refused by whoever asks for its `fault`.
Bounded = Annotated[Json, AfterValidator(_readable)]
