"""How the API server spells names and selectors."""

import re

# The resourceVersion that asks for a list from its cache.
FROM_CACHE = "0"


def field_selector(fields: dict[str, str | None]) -> str:
    """A value of None selects any."""
    escaped = {field: re.sub(r"[\\,=]", r"\\\g<0>", value) for field, value in fields.items() if value is not None}
    return ",".join(f"{field}={value}" for field, value in escaped.items())
