"""`kubedag compile`, and how the other commands read Python Dag files."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from kubedag.cli import output
from kubedag.cli.output import Failure
from kubedag.cli.session import Session
from kubedag.client.manifest_text import as_yaml
from kubedag.compiler.files import Compiled, compile_files
from kubedag.compiler.options import Options

Paths = Annotated[list[Path], typer.Argument(metavar="PATH...", help="Dag files, or folders that hold them.")]
AirflowDefaults = Annotated[
    int | None, typer.Option(min=2, max=3, metavar="2|3", help="Take this version's schedule, timetable and catchup.")
]
Paused = Annotated[bool, typer.Option("--paused", help="Pause each Dag.")]
StartDate = Annotated[str | None, typer.Option(metavar="DATE", help="In place of each Dag's start_date.")]
Variables = Annotated[
    list[str] | None, typer.Option("--variable", metavar="KEY=VALUE", help="A Variable that may shape the manifest.")
]
Ignore = Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only warn of this, where an error offers it.")]
Include = Annotated[list[str] | None, typer.Option(metavar="GLOB", help="More files for the manifest to carry.")]
Timeout = Annotated[float, typer.Option(min=0.1, metavar="SECONDS", help="How long one file may take to read.")]


def compile_(
    session: Session,
    paths: Paths,
    airflow_defaults: AirflowDefaults = None,
    paused: Paused = False,
    start_date: StartDate = None,
    variable: Variables = None,
    ignore: Ignore = None,
    include: Include = None,
    timeout: Timeout = Options.timeout,
) -> int:
    """Each file is run, with `airflow` imports answered by kubedag.sdk. The exit code is 1 if any has an error."""
    options = Options(airflow_defaults, paused, start_date, variables(variable), ignore or [], include or [], timeout)
    compiled = compile_aloud(paths, options)
    if not (compiled.manifests or compiled.remarks.failed):
        raise Failure(f"there is no Dag in {', '.join(map(str, paths))}")
    namespace = {"namespace": session.namespace} if session.namespace else {}
    manifests = [{**each, "metadata": each["metadata"] | namespace} for each in compiled.manifests]
    if session.json:
        output.print_json({"apiVersion": "v1", "kind": "List", "items": manifests})
    else:
        print(as_yaml(manifests), end="")
    return int(compiled.remarks.failed)


def variables(given: list[str] | None) -> dict[str, str]:
    if not all("=" in each for each in given or ()):
        raise typer.BadParameter("write --variable KEY=VALUE")
    return dict(each.split("=", 1) for each in given or ())


def compile_aloud(paths: Iterable[Path], options: Options, *, quiet: bool = False) -> Compiled:
    """`quiet` leaves out the notes."""
    compiled = compile_files(paths, options)
    for remark in compiled.remarks:
        if not (quiet and remark.level == "note"):
            output.note(str(remark))
    return compiled
