"""What a compiled Dag's pods call. Each reads the Dag file again, and finds its part in it by the context."""

from __future__ import annotations

import os
import sys
from functools import cache, partial

from kubedag.sdk import loading, templating
from kubedag.sdk.arguments import is_ours, listed
from kubedag.sdk.exceptions import AirflowFailException, AirflowTaskTimeout
from kubedag.sdk.mapped import MappedOperator
from kubedag.sdk.old_context import OLD_VALUES
from kubedag.sdk.params import ParamsDict
from kubedag.worker.context import get_current_context
from kubedag.worker.lean import signal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from kubedag.sdk.base import BaseOperator
    from kubedag.sdk.dags import DAG
    from kubedag.worker.retry import RetryPolicy


def task(file: str) -> Any:
    """Runs the task or, for a sensor, pokes once."""
    operator = _prepared(file)
    try:
        if "sensor" in operator.task_traits():
            from kubedag.sdk.operators.sensors import poke_once

            return poke_once(partial(_execute, operator))
        return _execute(operator)
    except AirflowTaskTimeout:
        operator.on_kill()
        raise


def _execute(operator: BaseOperator) -> Any:
    context = get_current_context()
    result = operator.execute(context)
    if operator.after_execute:
        operator.after_execute(context, result)
    operator.post_execute(context, result)
    return result


def callback(file: str, argument: str, position: int = 0) -> None:
    """Calls one of the callbacks that a task or the Dag was given as `argument`."""
    context = get_current_context()
    owner = _task(file) if context.facts["task_id"] else _dag(file)
    # Airflow's callbacks print `exception`, and expect its words.
    context["exception"] = context.get("message") or context.get("exception")
    found: Any = listed(getattr(owner, argument))[position]
    (found.callback if argument == "deadline" else found)(context)


class Policy:
    """Becomes one link of the task's retry policy."""

    def __new__(cls, file: str, position: int) -> RetryPolicy:  # type: ignore[misc]
        from kubedag.sdk.policies import links

        return links(_task(file).retry_policy)[position]  # type: ignore[arg-type]


@cache
def _dag(file: str) -> DAG:
    context = get_current_context()
    facts = context.facts
    # The worker has written the manifest's files to a folder on the path.
    project = next(folder for folder in sys.path if os.path.isfile(os.path.join(folder, file)))
    os.environ.setdefault("AIRFLOW_HOME", project)
    files = facts["files"]
    folder, slash, name = file.rpartition("/")
    # A template whose name is known only now is looked for beside the Dag file.
    facts["files"] = {path.removeprefix(folder + slash): text for path, text in files.items()} | files
    found = [dag for dag in loading.load(project, file, files[file]) if dag.dag_id == facts["dag_id"]]
    if not found:
        raise _changed(file, f"Dag {facts['dag_id']!r}")
    if logging := sys.modules.get("logging"):
        # Manifests name the file's exceptions by its module, so only the logger takes the file's name.
        logging.getLogger(loading.MODULE).name = name.removesuffix(".py")
    dag = context["dag"] = found[0]  # the one that the compiler keeps
    if dag.user_defined_macros or dag.user_defined_filters:
        templating.user_macros.update(dag.user_defined_macros or {}, __filters__=dag.user_defined_filters or {})
        facts["user_macros"] = f"{templating.__name__}:user_macros"
    for name, make in OLD_VALUES.items():
        context.provide(name, partial(make, context))
    # Mapped arguments reach a function under their own names, and `item` may be one of them.
    del context["item"]
    context["ti"].log_url = f"kubedag tasks logs {dag.dag_id} {facts['task_id']} {facts['run']['run_id']}"
    return dag


@cache
def _task(file: str) -> BaseOperator:
    dag, context = _dag(file), get_current_context()
    task_id = context.facts["task_id"]
    if not dag.has_task(task_id):
        raise _changed(file, f"task {task_id!r}")
    context["task"] = context["ti"].task = dag.get_task(task_id)
    return dag.get_task(task_id)


@cache
def _prepared(file: str) -> BaseOperator:
    operator, context = _task(file), get_current_context()
    results: list[Any] = []
    if isinstance(operator, MappedOperator):
        mapped, results = operator.inputs.arguments(context)
        if "params" in mapped and not operator.for_function:
            context["params"] = {**context["params"], **mapped["params"], **context["dag_run"].conf}
        operator = context["task"] = context["ti"].task = operator.instance(mapped)
    operator.params = ParamsDict(context["params"])
    templating.Renderer(operator, context, results).render_fields(operator)
    if not is_ours(type(operator).on_kill.__module__):
        signal.signal(signal.SIGTERM, partial(_stop, operator))
    if operator.before_execute:
        operator.before_execute(context)
    operator.pre_execute(context)
    for each in listed(operator.on_execute_callback):
        try:
            each(context)
        except Exception:
            operator.log.exception("on_execute_callback failed, which does not stop the task")
    return operator


def _stop(operator: BaseOperator, *_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    try:
        operator.on_kill()
    finally:
        os.kill(os.getpid(), signal.SIGTERM)


def _changed(file: str, missing: str) -> AirflowFailException:
    return AirflowFailException(
        f"{file} defines no {missing} in this pod, though it did when it was compiled. "
        "Variables or the environment may differ here from compile time: compile it with the same values (--variable). "
        "Ids must not depend on the time either, or on files that the manifest does not carry."
    )
