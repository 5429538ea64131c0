"""The Dags in files, whether they are written in Python or in YAML."""

from pathlib import Path

from kubedag.cli import output
from kubedag.cli.compile import compile_aloud
from kubedag.cli.output import Failure
from kubedag.client import manifests
from kubedag.compiler.options import Json, Options


def read_dags(paths: list[Path], options: Options, *, quiet: bool = False) -> tuple[list[Json], bool]:
    """The manifests of the valid Dags, and whether there was an error. What is wrong goes to standard error."""
    dags: list[Json] = []
    failed = False
    if python := [path for path in paths if path.suffix == ".py" or path.is_dir()]:
        compiled = compile_aloud(python, options, quiet=quiet)
        dags, failed = compiled.manifests, compiled.remarks.failed
    overrides = {"paused": options.paused, "startDate": options.start_date}
    for path in manifests.files(path for path in paths if path.suffix != ".py"):
        found, faulty = _in_yaml(path, strict=path in paths)
        dags += ({**dag, "spec": dag["spec"] | {key: new for key, new in overrides.items() if new}} for dag in found)
        failed |= faulty
    return dags, failed


def _in_yaml(path: Path, *, strict: bool) -> tuple[list[Json], bool]:
    """A folder of Dags may hold YAML of any other kind, and templates of it."""
    from kubedag.client.lint import check

    try:
        found = (
            [each for each in manifests.read(path) if each.kind]
            if strict or b"kubedag.io/" in path.read_bytes()
            else []
        )
    except manifests.ManifestError as error:
        output.note(f"error: {error}")
        return [], True
    dags, failed = [], False
    for manifest in found:
        errors = [finding for finding in check(manifest) if finding.severity == "error"]
        for finding in errors:
            output.note(f"{path}:{finding.line}: error: {finding.message}")
        if manifest.kind != "Dag":
            output.note(f"{path}:{manifest.line()}: note: {manifest.kind} {manifest.name} is no Dag, so it is left out")
        elif not (errors or manifest.name):
            output.note(f"{path}:{manifest.line()}: error: give the Dag a metadata.name")
            failed = True
        elif not errors:
            dags.append(manifest.content)
        failed |= bool(errors)
    return dags, failed


def chosen(dags: list[Json], wanted: str | None, file: Path) -> Json:
    """The one Dag with that name or id, or else the only one."""
    ids = [str(dag["spec"].get("dagId") or dag["metadata"]["name"]) for dag in dags]
    found = [dag for dag, dag_id in zip(dags, ids, strict=True) if wanted in (None, dag_id, dag["metadata"]["name"])]
    if not dags:
        raise Failure(f"{file} has no valid Dag")
    if len(found) != 1:
        raise Failure(f"name one of the Dags in {file}: {', '.join(ids)}")
    return found[0]
