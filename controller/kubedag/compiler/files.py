"""Finds Dag files, has them compiled, and checks the manifests."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from fnmatch import fnmatch
from pathlib import Path

from kubedag.compiler.options import Json, Options, Place, Remark, Remarks

_LARGEST_MANIFEST_BYTES = 1_400_000
_WITHHELD = ("AIRFLOW_VAR_", "AIRFLOW_CONN_")


@dataclass
class Compiled:
    """The manifests of the Dags that are right, and what there is to say of all."""

    manifests: list[Json] = field(default_factory=list)
    remarks: Remarks = field(default_factory=Remarks)


def compile_files(paths: Iterable[Path], options: Options | None = None) -> Compiled:
    """Each path is a Dag file, or a folder to look for them in."""
    compiled = Compiled()
    found = dict(each for path in paths for each in _dag_files(path))
    places: dict[str, Place] = {}
    results = {}
    for position, result in _read([_in_project(file, folder) for file, folder in found.items()], options or Options()):
        results[position] = result, [_problems(dag) for dag in result["dags"]]
    for position, (file, folder) in enumerate(found.items()):
        result, problems = results[position]
        compiled.remarks += (Remark(*remark) for remark in result["remarks"])
        if not result["dags"] and folder is None and all(level != "error" for level, *_ in result["remarks"]):
            compiled.remarks.error((str(file), 0), "it defines no Dag; a @dag function must also be called")
        for dag, remarks in zip(result["dags"], problems, strict=True):
            dag_id, (written_in, line) = dag["spec"]["dagId"], dag["places"][""]
            if dag_id in places:
                # A file that imports another's Dag has it too.
                if places[dag_id] != (written_in, line):
                    first = "{}:{}".format(_shown(places[dag_id][0]), places[dag_id][1])  # noqa: UP032
                    compiled.remarks.error((written_in, line), f"the Dag {dag_id!r} is also defined at {first}")
                continue
            places[dag_id] = written_in, line
            compiled.remarks += remarks
            compiled.manifests += [] if remarks else [_manifest(dag["spec"])]
    compiled.remarks[:] = dict.fromkeys(each._replace(file=_shown(each.file)) for each in compiled.remarks)
    return compiled


def _dag_files(path: Path) -> Iterator[tuple[Path, Path | None]]:
    """Each file, and the folder that it was found in. As in Airflow, only one that could hold a Dag is run."""
    path = Path(os.path.abspath(path))
    if not path.is_dir():
        yield path, None
        return
    ignored: dict[Path, list[str]] = {}
    for folder, inner, names in os.walk(path):
        here = Path(folder)
        if ".airflowignore" in names:
            lines = (here / ".airflowignore").read_text("utf-8-sig").splitlines()
            ignored[here] = [pattern for line in lines if (pattern := line.partition("#")[0].strip())]
        inner[:] = sorted(
            name
            for name in inner
            if not _is_ignored(here / name, ignored) and not (here / name / "pyvenv.cfg").exists()
        )
        for file in (here / name for name in sorted(names) if name.endswith(".py")):
            if file.is_file() and not _is_ignored(file, ignored):
                text = file.read_bytes().lower()
                if b"kubedag.sdk" in text or (b"airflow" in text and b"dag" in text):
                    yield file, path


def _is_ignored(path: Path, ignored: dict[Path, list[str]]) -> bool:
    """A pattern is a glob, as in Airflow 3. One that is anchored or has `.*` is Airflow 2's regular expression."""
    for folder in ignored.keys() & path.parents:
        name = path.relative_to(folder).as_posix()
        for pattern in ignored[folder]:
            if re.search(r"^\^|\$$|\\|\.\*.|[_/]\.\*$", pattern):
                if re.search(pattern, name):
                    return True
            elif fnmatch(name, pattern.strip("/")) or fnmatch(path.name, pattern.removeprefix("**/").rstrip("/")):
                return True
    return path.name.startswith(".")


def _in_project(file: Path, folder: Path | None) -> tuple[str, str]:
    """The folder that the manifest's paths start from, and the file's path from there."""
    project = next((parent.parent for parent in file.parents if parent.name == "dags"), folder or file.parent)
    while (project / "__init__.py").is_file() and project != project.parent:
        project = project.parent
    return str(project), file.relative_to(project).as_posix()


def _read(files: list[tuple[str, str]], options: Options) -> Iterator[tuple[int, Json]]:
    if not files:
        return
    environment = {name: value for name, value in os.environ.items() if not name.startswith(_WITHHELD)}
    environment |= {f"AIRFLOW_VAR_{key.upper()}": value for key, value in options.variables.items()}
    # With a fixed seed, a set has the same order each time.
    environment["PYTHONHASHSEED"] = "0"
    command = [sys.executable, "-P", "-m", "kubedag.compiler.reader"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, text=True) as reader:
        assert reader.stdin and reader.stdout  # noqa: PT018
        try:
            with reader.stdin:
                json.dump({"options": asdict(options), "files": files}, reader.stdin)
            import kubedag.core.plan  # noqa: F401  # slow, so it is done while the reader starts

            yield from map(json.loads, reader.stdout)
        finally:
            reader.terminate()


def _manifest(spec: Json) -> Json:
    from kubedag.api import base, names

    metadata = {"name": names.dag_name(spec["dagId"])}
    return {"apiVersion": base.API_VERSION, "kind": "Dag", "metadata": metadata, "spec": spec}


def _problems(dag: Json) -> Remarks:
    from kubedag.core.plan import compile_dag
    from kubedag.core.problems import InvalidDag

    spec, places, remarks = dag["spec"], dag["places"], Remarks()
    try:
        compile_dag(spec["dagId"], spec)
    except InvalidDag as error:
        for problem in error.problems:
            in_task = problem.path[:1] == ("tasks",) and len(problem.path) > 1
            remarks.error(places[spec["tasks"][problem.path[1]]["id"] if in_task else ""], problem.describe(spec))
    if (size := len(json.dumps(spec, ensure_ascii=False).encode(errors="replace"))) > _LARGEST_MANIFEST_BYTES:
        advice = "put its modules in the tasks' image, or split the Dag"
        remarks.error(places[""], f"the manifest has {size:,} bytes, which is more than Kubernetes stores; {advice}")
    return remarks


def _shown(file: str) -> str:
    path = Path(file)
    return str(path.relative_to(Path.cwd())) if path.is_relative_to(Path.cwd()) else file
