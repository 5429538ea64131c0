"""`kubedag dags test`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from kubedag.cli import compile as compiling
from kubedag.cli.arguments import json_object
from kubedag.cli.dag_files import chosen, read_dags
from kubedag.cli.session import Session
from kubedag.compiler.options import Options

_VARIABLE = "AIRFLOW_VAR_"


def run_locally(
    session: Session,
    file: Annotated[Path, typer.Option("-f", "--file", help="A Python or YAML file, or a folder of them.")],
    dag: Annotated[str | None, typer.Argument(metavar="[DAG]", help="Which of the file's Dags.")] = None,
    conf: Annotated[str | None, typer.Option("-c", "--conf", metavar="JSON", help="Overrides the params.")] = None,
    logical_date: Annotated[
        str | None, typer.Option("-e", "-l", "--logical-date", metavar="DATE", help="By default now.")
    ] = None,
    airflow_defaults: compiling.AirflowDefaults = None,
    ignore: compiling.Ignore = None,
    include: compiling.Include = None,
) -> int:
    """Each pod is a process here, with your user and environment; images and volumes are not used. The file's other
    Dags can be triggered, and no schedule fires. The exit code is 1 if the run fails."""
    values = json_object(conf, "--conf")
    # This manifest is never stored, so the file may see the Variables that its tasks will.
    variables = {name.removeprefix(_VARIABLE): text for name, text in os.environ.items() if name.startswith(_VARIABLE)}
    options = Options(airflow_defaults, variables=variables, ignore=ignore or [], include=include or [])
    dags, _ = read_dags([file], options, quiet=True)
    wanted = chosen(dags, dag, file)

    from kubedag.cli import local_run  # slow to load, so a file's errors come first

    result = local_run.run(dags, wanted["metadata"]["name"], values, logical_date)
    session.result(result.summary, result.sentence)
    return int(result.summary["state"] != "success")
