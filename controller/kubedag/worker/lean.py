"""`json` and `signal` for the supervisor, from the C modules behind them.

The public modules import `re`, `enum` and `collections`, which would be a third of all the CPU time of a short task.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from typing import Any

    _json: Any
else:
    import _json
    import _signal as signal

__all__ = ["dumps", "loads", "signal"]


class _Parsing:
    strict = True
    object_hook = object_pairs_hook = None
    parse_int = int
    parse_float = parse_constant = float


_scan = _json.make_scanner(_Parsing)


def loads(text: str | bytes | bytearray) -> Any:
    source = (text if isinstance(text, str) else text.decode()).strip()
    try:
        value, end = _scan(source, 0)
    except (StopIteration, SystemError):  # how the scanner says that it is not JSON, while `json` is not loaded
        value, end = None, -1
    if end != len(source):
        raise ValueError(f"not JSON: {source[:100]!r}")
    return value


def dumps(value: object) -> str:
    """Compact ASCII, for a value that has only JSON's types."""
    encode = _json.make_encoder(None, None, _json.encode_basestring_ascii, None, ":", ",", False, False, False)
    return "".join(encode(value, 0))
