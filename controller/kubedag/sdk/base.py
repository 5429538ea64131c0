"""What every task is."""

from __future__ import annotations

from functools import wraps

from kubedag.sdk.arguments import Authored, arguments, declared, templated_names
from kubedag.sdk.expansion import Expansion
from kubedag.sdk.groups import placement
from kubedag.sdk.helpers import LoggingMixin
from kubedag.sdk.params import ParamsDict
from kubedag.sdk.references import RETURN_VALUE, XComArg, leaves_of
from kubedag.sdk.wiring import Scope, Step
from kubedag.worker import signatures

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Mapping, Sequence
    from datetime import datetime, timedelta
    from typing import Any, ClassVar

    from kubedag.sdk.callbacks import Callbacks
    from kubedag.sdk.dags import DAG
    from kubedag.sdk.groups import TaskGroup
    from kubedag.worker.context import Context
    from kubedag.worker.retry import RetryPolicy


@arguments
class TaskArguments(Authored):
    task_id: str
    dag: DAG | None = None
    task_group: TaskGroup | None = None
    default_args: dict[str, Any] | None = None
    owner: str | None = None
    params: dict[str, Any] = {}  # noqa: RUF012
    trigger_rule: str = "all_success"
    retries: int = 0
    retry_delay: timedelta | float | None = None
    retry_exponential_backoff: bool | float = False
    max_retry_delay: timedelta | float | None = None
    retry_policy: RetryPolicy | None = None
    execution_timeout: timedelta | None = None
    start_date: datetime | None = None
    end_date: datetime | None = None
    depends_on_past: bool = False
    ignore_first_depends_on_past: bool = True  # always: a task never waits for a run that did not have it
    wait_for_downstream: bool = False
    pool: str | None = None
    pool_slots: int = 1
    priority_weight: int = 1
    max_active_tis_per_dag: int | None = None
    max_active_tis_per_dagrun: int | None = None
    task_concurrency: int | None = None
    executor_config: dict[str, Any] | None = None
    do_xcom_push: bool = True
    multiple_outputs: bool = False
    email: str | Sequence[str] | None = None
    email_on_failure: bool = True
    email_on_retry: bool = True
    on_execute_callback: Callbacks = None
    on_success_callback: Callbacks = None
    on_failure_callback: Callbacks = None
    on_retry_callback: Callbacks = None
    on_skipped_callback: Callbacks = None
    render_template_as_native_obj: bool | None = None
    # The compiler refuses these, or warns of them.
    executor: Any = None
    inlets: Any = None
    outlets: Any = None
    map_index_template: str | None = None
    queue: Any = None
    resources: Any = None
    run_as_user: Any = None
    sla: Any = None
    wait_for_past_depends_before_skipping: Any = None
    weight_rule: Any = None


def with_defaults(names: Collection[str], given: dict[str, Any]) -> dict[str, Any]:
    """The arguments, and those among `names` that only the `default_args` of the Dag, a group or the task give."""
    dag, group = placement(given.get("dag"), given.get("task_group"))
    defaults = {**(dag.default_args if dag else {}), **(group.default_args if group else {})}
    defaults.update(given.get("default_args") or {})
    found = {name: defaults[name] for name in names if name in defaults}
    if "params" in found:
        return {**found, **given, "params": {**found["params"], **(given.get("params") or {})}}
    return {**found, **given}


class BaseOperator(TaskArguments, Step, LoggingMixin):
    """Subclass it, and define `execute`. The attributes named in `template_fields` are rendered before that."""

    template_fields: ClassVar[Sequence[str]] = ()
    template_ext: ClassVar[Sequence[str]] = ()
    # Whether `execute` can do the work. If not, only `as_plain_task` can.
    runs_python: ClassVar[bool] = True
    # More arguments that the compiler refuses, and that it warns of, each with what to do.
    refused: ClassVar[Mapping[str, str]] = {}
    warned: ClassVar[Mapping[str, str]] = {}
    is_setup = is_teardown = on_failure_fail_dagrun = False
    _cosmetic = frozenset(
        (
            *("doc", "doc_md", "doc_json", "doc_yaml", "doc_rst", "task_display_name"),
            *("logger_name", "allow_nested_operators", "provide_context", "show_return_value_in_logs"),
        )
    )

    def __init_subclass__(cls) -> None:
        if "__init__" in vars(cls):
            cls.__init__ = _taking_defaults(cls.__init__)  # type: ignore[method-assign]

    def __init__(self, **kwargs: Any) -> None:
        given = with_defaults([*declared(type(self)), "pre_execute", "post_execute"], kwargs)
        self.before_execute: Callable[[Context], object] | None = given.pop("pre_execute", None)
        self.after_execute: Callable[[Context, Any], object] | None = given.pop("post_execute", None)
        self._take(given)
        self.params = ParamsDict(self.params or {})
        self._upstream: dict[str, BaseOperator] = {}
        self._downstream: dict[str, BaseOperator] = {}
        dag, self.task_group = placement(self.dag, self.task_group)
        # What it is mapped over, by itself or by a group.
        self.expansion: Expansion | None = self.task_group.expansion if self.task_group else None
        self.task_id = str(self.task_id)
        if self.task_group:
            self.task_id = self.task_group.child_id(self.task_id)
            self.task_group.children[self.task_id] = self
        self.dag = dag
        if Scope.entered:
            Scope.entered[-1].add_task(self)
        self.follow_arguments()

    def execute(self, context: Context) -> Any:
        """Does the work. What it returns is the task's XCom."""
        raise NotImplementedError(f"{type(self).__name__} defines no execute()")

    def pre_execute(self, context: Context) -> None:
        """Runs before `execute`."""

    def post_execute(self, context: Context, result: Any = None) -> None:
        """Runs after `execute` has succeeded."""

    def on_kill(self) -> None:
        """Runs when the task is stopped or runs out of time."""

    def as_plain_task(self) -> dict[str, Any] | None:
        """The fields of a manifest's task that does this work without Python, if there is one."""
        return None

    def task_traits(self) -> dict[str, Any]:
        """The fields that say what the result means, however the work is done."""
        return {}

    def template_values(self) -> dict[str, Any]:
        return {name: getattr(self, name, None) for name in templated_names(self)}

    def follow_arguments(self) -> None:
        """Waits for each task whose result is among the templated arguments."""
        self.set_upstream([each for each in leaves_of(self.template_values()) if isinstance(each, XComArg)])

    def depend_on(self, other: BaseOperator) -> None:
        dag = self.dag or other.dag
        if dag is None or (other.dag or dag) is not dag:
            raise ValueError(f"tasks {other.task_id!r} and {self.task_id!r} cannot be joined: they are not in one Dag")
        dag.add_tasks([self, other])
        self._upstream[other.task_id], other._downstream[self.task_id] = other, self

    @classmethod
    def partial(cls, **kwargs: Any) -> Partial:
        """The arguments that all instances of a mapped task share."""
        return Partial(cls, kwargs)

    def render_template(self, content: Any, context: Context, jinja_env: object = None) -> Any:
        from kubedag.sdk.templating import Renderer

        return Renderer(self, context).render(content)

    def xcom_push(self, context: Context, key: str, value: Any) -> None:
        context["ti"].xcom_push(key, value)

    def xcom_pull(self, context: Context, task_ids: Any = None, key: str = RETURN_VALUE, **kwargs: Any) -> Any:
        return context["ti"].xcom_pull(task_ids, key=key, **kwargs)

    @property
    def output(self) -> XComArg:
        return XComArg(self)

    @property
    def roots(self) -> list[BaseOperator]:
        return [self]

    @property
    def upstream_list(self) -> list[BaseOperator]:
        return list(self._upstream.values())

    @property
    def downstream_list(self) -> list[BaseOperator]:
        return list(self._downstream.values())

    @property
    def upstream_task_ids(self) -> set[str]:
        return set(self._upstream)

    @property
    def downstream_task_ids(self) -> set[str]:
        return set(self._downstream)

    @property
    def dag(self) -> DAG | None:
        return vars(self).get("dag")

    @dag.setter
    def dag(self, dag: DAG | None) -> None:
        vars(self)["dag"] = dag
        if dag:
            dag.add_task(self)

    @property
    def task_type(self) -> str:
        return type(self).__name__

    @property
    def dag_id(self) -> str | None:
        return self.dag.dag_id if self.dag else None

    def __repr__(self) -> str:
        return f"<Task({self.task_type}): {self.task_id}>"


def _taking_defaults(init: Callable[..., None]) -> Callable[..., None]:
    @wraps(init)
    def initialise(self: BaseOperator, *args: Any, **kwargs: Any) -> None:
        init(self, *args, **with_defaults(signatures.parameters(init, skip=1 + len(args)).names, kwargs))
        self.follow_arguments()

    return initialise


class Partial:
    def __init__(self, operator_class: type[BaseOperator], kwargs: dict[str, Any]) -> None:
        self._class, self._kwargs = operator_class, kwargs

    def expand(self, **inputs: Any) -> BaseOperator:
        """One instance for each combination of the inputs."""
        return self._mapped(Expansion(inputs))

    def expand_kwargs(self, kwargs: Sequence[Mapping[str, Any]] | XComArg, *, strict: bool = True) -> BaseOperator:
        """One instance for each set of arguments."""
        return self._mapped(Expansion({"kwargs": kwargs}, whole=True))

    def _mapped(self, expansion: Expansion) -> BaseOperator:
        from kubedag.sdk.mapped import MappedOperator

        return MappedOperator(self._class, self._kwargs, expansion)
