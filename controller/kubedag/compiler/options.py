"""What a compilation is told, and what it says."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Json = dict[str, Any]
# A file and a line.
Place = tuple[str, int]


@dataclass(frozen=True)
class Options:
    airflow_defaults: int | None = None
    paused: bool = False
    start_date: str | None = None
    # The only values of Variables that a file is shown.
    variables: dict[str, str] = field(default_factory=dict)
    # Unsupported arguments that are only warned of.
    ignore: list[str] = field(default_factory=list)
    # Patterns of more files to carry.
    include: list[str] = field(default_factory=list)
    timeout: float = 30
    # Whether a certain mistake in a task's template is an error. Otherwise it is only warned of.
    strict: bool = False


class Remark(NamedTuple):
    level: Literal["error", "warning", "note"]
    file: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}{f':{self.line}' if self.line else ''}: {self.level}: {self.message}"


class Remarks(list[Remark]):
    def error(self, place: Place, message: str) -> None:
        self.append(Remark("error", *place, message))

    def warning(self, place: Place, message: str) -> None:
        self.append(Remark("warning", *place, message))

    def note(self, place: Place, message: str) -> None:
        self.append(Remark("note", *place, message))

    @property
    def failed(self) -> bool:
        return any(remark.level == "error" for remark in self)
