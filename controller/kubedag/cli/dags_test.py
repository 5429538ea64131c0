"""`kubedag dags test`."""

import os
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from kubedag.cli.arguments import Conf, LogicalDate, json_object
from kubedag.cli.dag_files import Reading, chosen, read_dags
from kubedag.cli.session import Session
from kubedag.worker.variables import VARIABLE_PREFIX


def run_locally(
    session: Session,
    file: Annotated[Path, typer.Option("-f", "--file", help="A Python or YAML file, or a folder of them.")],
    dag: Annotated[str | None, typer.Argument(metavar="[DAG]", help="Which of the file's Dags.")] = None,
    conf: Conf = None,
    logical_date: LogicalDate = None,
    *,
    reading: Reading,
) -> int:
    """Each pod is a process here, with your user and environment; images and volumes are not used. The file's other
    Dags can be triggered, and no schedule fires. The exit code is 1 if the run fails."""
    values = json_object(conf, "--conf")
    # This manifest is never stored, so the file may see the Variables that its tasks will.
    variables = {
        name.removeprefix(VARIABLE_PREFIX): text
        for name, text in os.environ.items()
        if name.startswith(VARIABLE_PREFIX)
    }
    options = replace(reading.options(), variables=variables)
    # The controller takes longer to load than another process takes to read the file.
    dags, _ = read_dags([file], options, quiet=True, meanwhile=lambda: import_module("kubedag.cli.local_run"))
    wanted = chosen(dags, dag, file)

    from kubedag.cli import local_run

    result = local_run.run(dags, wanted["metadata"]["name"], values, logical_date)
    session.result(result.summary, result.sentence)
    return int(result.summary["state"] != "success")
