"""Compiles one Dag file, in a process that does nothing else.

Airflow reads a file again wherever a task runs, so a command may be made from a Variable, the environment or the clock.
To find such values, the file is read a second time with each of those changed. A task that differs is left to read the
file in its pod. Anything else that differs has to be settled now.
"""

import json
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any
from unittest.mock import patch

import time_machine

from kubedag.compiler import absent
from kubedag.compiler.options import Json, Options, Place, Remarks
from kubedag.compiler.sources import Sources
from kubedag.compiler.spec import SpecBuilder, with_shared_settings
from kubedag.compiler.withheld import NeedsValue, Withheld
from kubedag.sdk import imports, loading
from kubedag.sdk.arguments import Unsupported
from kubedag.sdk.dags import DAG

_CLOCK, _ENVIRONMENT, _VARIABLES = "the clock", "this machine's environment", "a Variable"
_READS_CLOCK = re.compile(r"\b(now|utcnow|today|yesterday|tomorrow|days_ago|time|uuid\d|random)\b")
_READS_ENVIRONMENT = re.compile(r"\b(environ|getenv)\b")
# Changes every part of a date, the day of the week included.
_LATER = timedelta(days=400, hours=1, minutes=1, seconds=1)


def compile_file(project: str, file: str, options: Options) -> Json:
    """Its `remarks`, and its `dags`: for each the `spec`, and the `places` of the Dag and its tasks."""
    compilation = _Compilation(project, file, options)
    dags = compilation.run()
    return {"dags": dags, "remarks": list(dict.fromkeys(compilation.remarks))}


class _OtherEnvironment(dict[str, str]):
    """Has another value for every name, and digits, so that it can still be read as a number."""

    def __missing__(self, name: str) -> str:
        return "1"

    def get(self, name: str, default: Any = None) -> str:
        return self[name]


class _Compilation:
    def __init__(self, project: str, file: str, options: Options) -> None:
        self.remarks = Remarks()
        self._options, self._withheld = options, Withheld()
        self._sources = Sources(project, file, self.remarks)

    def run(self) -> list[Json]:
        sys.addaudithook(self._note_opened)
        while not self.remarks.failed:
            try:
                self._sources.add(self._sources.path)
                return [] if self.remarks.failed else self._compile()
            except BaseException as error:
                self._recover_from(error)
        return []

    def _note_opened(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and self._withheld.reading and isinstance(arguments[0], str | Path):
            self._sources.opened.add(Path(os.path.abspath(arguments[0])))

    def _recover_from(self, error: BaseException) -> None:
        """Prepares another attempt, or leaves an error."""
        place, withheld = self._place_of(error), self._withheld
        if isinstance(error, NeedsValue) or (withheld.asked and re.search("withheld|JSONDecode", repr(error))):
            name = error.name if isinstance(error, NeedsValue) else withheld.named_in(repr(error))
            if withheld.asked[name] and name not in withheld.defaulted:
                withheld.defaulted.add(name)
                self.remarks.warning(place, f"the manifest depends on {name}, and takes its default; see --variable")
            else:
                advice = "read it inside a task, or, if it is a Variable and no secret, pass --variable KEY=VALUE"
                self.remarks.error(place, f"the manifest would depend on the value of {name}; {advice}")
        elif isinstance(error, ModuleNotFoundError) and error.name and self._is_for_tasks(error.name, place):
            absent.stand_in_for(error.name)
            self.remarks.warning(place, f"{error.name} is not installed here, so the tasks' image must have it")
        else:
            self.remarks.error(place, _described(error))

    def _is_for_tasks(self, library: str, place: Place) -> bool:
        tree = self._sources.trees.get(Path(place[0]))
        own = any((root / library.partition(".")[0]).is_dir() for root in self._sources.roots)
        told = any(remark.message.startswith(f"{library} is not") for remark in self.remarks)
        return tree is not None and not own and not told and absent.is_used(tree, place[1])

    def _place_of(self, error: BaseException) -> Place:
        if isinstance(error, SyntaxError) and error.filename:
            return str(error.filename), error.lineno or 0
        frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        own = [frame for frame in frames if Path(frame[0]) in self._sources.modules]
        return own[-1] if own else getattr(error, "place", (str(self._sources.path), 0))

    def _read(self) -> list[DAG]:
        sources = self._sources
        for name in sources.local_modules():
            del sys.modules[name]
        with self._withheld.while_reading():
            return loading.load(str(sources.project), sources.file, sources.modules[sources.path])

    def _changes(self) -> dict[str, Callable[[], AbstractContextManager[Any]]]:
        text = "\n".join(self._sources.modules.values())
        other = _OtherEnvironment(
            {name: value + "1" * ("AIRFLOW_VAR" not in name) for name, value in os.environ.items()}
        )
        changes: dict[str, tuple[object, Callable[[], AbstractContextManager[Any]]]] = {
            _VARIABLES: (self._withheld.asked, lambda: patch.object(self._withheld, "flavour", "b")),
            _CLOCK: (_READS_CLOCK.search(text), lambda: time_machine.travel(_LATER)),
            _ENVIRONMENT: (_READS_ENVIRONMENT.search(text), lambda: patch.object(os, "environ", other)),
        }
        return {cause: change for cause, (applies, change) in changes.items() if applies}

    def _compile(self) -> list[Json]:
        dags = self._read()
        variants: dict[str, list[DAG]] = {}
        for cause, change in self._changes().items():
            try:
                with _silenced(), change():
                    variants[cause] = self._read()
            except (Exception, SystemExit):
                variants[cause] = []
        compiled = [
            self._compile_dag(dag, {cause: found[position : position + 1] for cause, found in variants.items()})
            for position, dag in enumerate(dags)
        ]
        return [each for each in compiled if each]

    def _compile_dag(self, dag: DAG, variants: dict[str, list[DAG]]) -> Json | None:
        def draft(found: list[DAG], unsteady: set[str]) -> Json:
            return SpecBuilder(found[0], self._sources, self._options).build(unsteady) if found else {"tasks": []}

        builder = SpecBuilder(dag, self._sources, self._options)
        spec, project = builder.build(), f"{self._sources.project}/"
        unsteady = {task["id"] for task in spec["tasks"] if project in task.get("bash", "") + str(task.get("env"))}
        for found in variants.values():
            others = {task["id"]: task for task in draft(found, set())["tasks"]}
            unsteady |= {task["id"] for task in spec["tasks"] if _work(task) != _work(others.get(task["id"], {}))}
        if unsteady:
            builder = SpecBuilder(dag, self._sources, self._options)
            spec = builder.build(unsteady)
        remarks = builder.remarks
        for cause, found in variants.items():
            self._settle(dag, spec, draft(found, unsteady), cause, remarks)
        self.remarks += remarks
        if remarks.failed:
            return None
        files = builder.templates | (self._sources.carried(self._options.include) if builder.needs_source else {})
        return {
            "spec": with_shared_settings(spec) | ({"files": dict(sorted(files.items()))} if files else {}),
            "places": {"": dag.written_at} | {task.task_id: task.written_at for task in dag.tasks},
        }

    def _settle(self, dag: DAG, spec: Json, other: Json, cause: str, remarks: Remarks) -> None:
        others = {task["id"]: task for task in other["tasks"]}
        same_tasks = others.keys() == {task["id"] for task in spec["tasks"]}
        pairs = [(f"Dag {dag.dag_id!r}", dag.written_at, spec, {**other, "tasks": spec["tasks"] if same_tasks else ""})]
        if same_tasks:
            pairs += [
                (f"task {task['id']!r}", dag.get_task(task["id"]).written_at, task, others[task["id"]])
                for task in spec["tasks"]
            ]
        for subject, place, ours, theirs in pairs:
            names = sorted(name for name in ours.keys() | theirs.keys() if ours.get(name) != theirs.get(name))
            if names and cause == _VARIABLES:
                error = NeedsValue(self._withheld.named_in(json.dumps([ours.get(name) for name in names])))
                vars(error)["place"] = place
                raise error
            if "dagId" not in other:
                remarks.warning(place, f"{subject} depends on {cause}; a pod must find the same Dag in the file")
                return
            for name in names:
                if cause == _CLOCK and name == "startDate":
                    remarks.warning(
                        place,
                        f"{subject}: start_date moves with the clock, so it is left out; see --start-date",
                    )
                    ours.pop(name, None)
                else:
                    remarks.warning(place, f"{subject}: {name} depends on {cause}, and is fixed as it is now")


def _work(task: Json) -> list[Any]:
    return [task.get(name) for name in ("bash", "env", "python", "empty", "expand")]


@contextmanager
def _silenced() -> Iterator[None]:
    """What the file prints has been shown once."""
    with open(os.devnull, "w") as nowhere, patch.object(sys, "stdout", nowhere):
        yield


def _described(error: BaseException) -> str:
    match error:
        case imports.UnsupportedImport() | absent.NotInstalled():
            return str(error)
        case Unsupported():
            return f"not supported: {error}"
        case SystemExit():
            return f"the file calls sys.exit({error.code!r}) while it is read"
        case SyntaxError():
            return f"{type(error).__name__}: {error.msg}"
        case ModuleNotFoundError():
            return f"{error}; install it here, because compiling a Dag file runs it"
    return f"{type(error).__name__}: {error}"
