"""Which files of a folder are Dag files, and which project each is in."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path


def dag_files(path: Path) -> Iterator[tuple[Path, Path | None]]:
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


def in_project(file: Path, folder: Path | None) -> tuple[str, str]:
    """The folder that the manifest's paths start from, and the file's path from there."""
    project = next((parent.parent for parent in file.parents if parent.name == "dags"), folder or file.parent)
    while (project / "__init__.py").is_file() and project != project.parent:
        project = project.parent
    return str(project), file.relative_to(project).as_posix()
