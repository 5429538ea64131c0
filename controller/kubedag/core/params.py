"""Params: a plain value, or `{default, schema, description}`."""

from collections.abc import Mapping
from typing import Any

from kubedag.api.base import Json


def is_typed(param: Any) -> bool:
    return isinstance(param, dict) and "schema" in param and param.keys() <= {"default", "schema", "description"}


def defaults(params: Mapping[str, Any]) -> Json:
    return {name: param.get("default") if is_typed(param) else param for name, param in params.items()}


def schema_fault(param: Any) -> str | None:
    """What is wrong with a param's own schema or default."""
    if not is_typed(param):
        return None
    from jsonschema import Draft202012Validator, SchemaError  # slow to load, and most Dags have no use for it

    try:
        Draft202012Validator.check_schema(param["schema"])
    except SchemaError as error:
        return f"not a JSON schema: {error.message}"
    fault = None if param.get("default") is None else _value_fault(param["schema"], param["default"])
    return fault and f"its default breaks its schema: {fault}"


def values_fault(params: Mapping[str, Any], given: Mapping[str, Any]) -> str | None:
    """Names the first key that the given values, or its default in their place, break."""
    for name, param in params.items():
        if is_typed(param) and (fault := _value_fault(param["schema"], given.get(name, param.get("default")))):
            return f"param {name!r}: {fault}" if name in given else f"param {name!r} needs a value"
    return None


def _value_fault(schema: Json, value: Any) -> str | None:
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    # With an empty registry, no `$ref` is ever fetched.
    validator = Draft202012Validator(schema, registry=Registry(), format_checker=Draft202012Validator.FORMAT_CHECKER)
    try:
        error = best_match(validator.iter_errors(value))
    except (Unresolvable, RecursionError):
        return "its schema has a $ref that cannot be followed"
    return error.message[:300] if error else None
