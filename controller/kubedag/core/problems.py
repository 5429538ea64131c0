"""What is wrong with a Dag, and where."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic.alias_generators import to_camel

from kubedag.api.base import Json, Spec

Path = tuple[str | int, ...]
# What Airflow and Argo call a task's fields.
_ELSEWHERE = {
    "taskId": "id",
    "name": "id",
    "bashCommand": "bash",
    "pythonCallable": "python",
    "dependsOn": "upstream",
    "depends": "upstream",
    "dependencies": "upstream",
}


@dataclass(frozen=True)
class Problem:
    # From the spec down, as the manifest spells it.
    path: Path
    message: str

    def describe(self, spec: Json) -> str:
        path, subject = self.path, ""
        match path:
            case ("tasks" | "groups" as field, int(position), *rest) if isinstance(spec[field][position], dict):
                if node_id := spec[field][position].get("id"):
                    path, subject = tuple(rest), f"{field[:-1]} {node_id!r}"
        place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).lstrip(".")
        return ": ".join(filter(None, (subject, place, self.message)))


class InvalidDag(Exception):
    def __init__(self, spec: Json, problems: list[Problem]) -> None:
        self.problems = problems
        more = f" (and {len(problems) - 3} more)" if len(problems) > 3 else ""
        super().__init__("; ".join(problem.describe(spec) for problem in problems[:3]) + more)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    by_lower = {each.lower(): each for each in known}
    close = difflib.get_close_matches(word.lower(), by_lower, n=1, cutoff=0.75)
    return f"; did you mean {by_lower[close[0]]!r}?" if close else ""


def problems_of(error: ValidationError, given: Any) -> list[Problem]:
    found: dict[Path, Problem] = {}
    for each in error.errors(include_url=False):
        path = _existing_part(each["loc"], given, keep_last=each["type"] == "missing")
        message = each["msg"].removeprefix("Value error, ")
        if each["type"] == "extra_forbidden":
            message = "unknown field" + did_you_mean(
                _as_ours(str(path[-1]), in_task="tasks" in path), _field_names(Spec)
            )
        found.setdefault(path, Problem(path, message))
    return list(found.values())


def _as_ours(field: str, *, in_task: bool) -> str:
    camel = to_camel(field).removesuffix("Callback")
    return _ELSEWHERE.get(camel, camel) if in_task else {"scheduleInterval": "schedule"}.get(camel, camel)


def _existing_part(location: Path, given: Any, *, keep_last: bool) -> Path:
    """Leaves out the steps that pydantic adds for unions and for a single value read as a list."""
    path: list[str | int] = []
    for step in location:
        if (isinstance(given, dict) and step in given) or (isinstance(given, list) and isinstance(step, int)):
            given = given[step]  # type: ignore[index]
            path.append(step)
    return (*path, location[-1]) if keep_last else tuple(path)


def _field_names(model: type[BaseModel]) -> set[str]:
    return {to_camel(name) for name in model.model_fields}.union(*map(_field_names, model.__subclasses__()))
