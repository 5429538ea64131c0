"""An operator, as a manifest's task."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from kubedag.compiler import pods, values
from kubedag.compiler.options import Json
from kubedag.sdk import policies, timezone
from kubedag.sdk.arguments import Unsupported, is_ours, listed
from kubedag.sdk.base import BaseOperator, TaskArguments
from kubedag.sdk.mapped import MappedOperator
from kubedag.sdk.old_context import OLD_VALUES
from kubedag.sdk.references import Reference, XComArg, leaves_of
from kubedag.sdk.templating import file_extensions
from kubedag.worker import templates, user_code
from kubedag.worker.context import map_strings

if TYPE_CHECKING:
    from kubedag.compiler.spec import SpecBuilder

# Arguments that the manifest takes as they are.
SETTINGS = {
    "retries": "retries",
    "retry_delay": "retryDelay",
    "retry_exponential_backoff": "retryExponentialBackoff",
    "max_retry_delay": "maxRetryDelay",
    "execution_timeout": "executionTimeout",
    "depends_on_past": "dependsOnPast",
    "wait_for_downstream": "waitForDownstream",
    "pool": "pool",
    "pool_slots": "poolSlots",
    "priority_weight": "priorityWeight",
    "task_concurrency": "maxActiveTisPerDag",
    "max_active_tis_per_dag": "maxActiveTisPerDag",
    "max_active_tis_per_dagrun": "maxActiveTisPerDagrun",
    "email": "email",
    "email_on_failure": "emailOnFailure",
    "email_on_retry": "emailOnRetry",
    "do_xcom_push": "doXcomPush",
    "trigger_rule": "triggerRule",
}
_REFUSED = {
    "inlets": "assets are missing",
    "outlets": "assets are missing",
    "resources": "set the pod's resources in executor_config",
    "run_as_user": "set a securityContext in executor_config's pod_override",
    "wait_for_past_depends_before_skipping": "a task is skipped without waiting for its past",
}
_WARNED = {
    "executor": "every task runs in a pod of its own",
    "map_index_template": "a mapped instance goes by its number",
    "queue": "choose nodes in executor_config",
    "sla": "Airflow 3 has dropped it too; give the Dag a deadline",
    "weight_rule": "a task's weight is its own priority_weight",
}
_CODE = ("execute", "poke", "pre_execute", "post_execute", "on_kill")
_EXPRESSION = re.compile(r"{[{%].*?[}%]}", re.DOTALL)
# What the SDK's own objects have, and the plain context's do not.
_OPERATOR_ATTRIBUTE = re.compile(r"\b(task|dag)\.(?!(task_id|dag_id|dag|owner|tags|timezone)\b)")


class TaskBuilder:
    def __init__(self, owner: "SpecBuilder", task: BaseOperator) -> None:
        self._owner, self._dag, self._task = owner, owner.dag, task
        self._operator = task.outline({}) if isinstance(task, MappedOperator) else task
        self._subject = f"task {task.task_id!r}"

    def build(self, *, steady: bool) -> Json:
        """`steady` says that its arguments are the same wherever and whenever the file is read. Raises Unsupported."""
        task, operator = self._task, self._operator
        self._owner.check(operator, self._subject, {**_REFUSED, **operator.refused}, {**_WARNED, **operator.warned})
        work = self._work(steady)
        shape = {
            "id": task.task_id,
            "group": task.task_group and task.task_group.group_id,
            "upstream": sorted(task.upstream_task_ids) or None,
            "setup": task.is_setup or None,
            "teardown": {"onFailureFailDagrun": task.on_failure_fail_dagrun or None} if task.is_teardown else None,
        }
        return values.fields({**shape, **work, **self._settings(), **operator.task_traits(), **work})

    def _work(self, steady: bool) -> Json:
        task, operator = self._task, self._operator
        if not operator.runs_python:
            if self._has_own_code():
                raise Unsupported(f"Python code in a {type(operator).__name__}, which runs none; move it to a task")
            return self._plain(self._with_items() if isinstance(task, MappedOperator) else operator) or {}
        if steady and not isinstance(task, MappedOperator) and not self._has_own_code():
            with suppress(Unsupported):
                if plain := self._plain(operator):
                    return plain
        for name in self._template_files():
            self._carry_template(name)
        python = {**self._owner.entry("task"), "multipleOutputs": operator.multiple_outputs or None}
        mapping = task.inputs.manifest(show_values=steady) if isinstance(task, MappedOperator) else {}
        return {**mapping, "python": python}

    def _has_own_code(self) -> bool:
        operator = self._operator
        overridden = any(not is_ours(getattr(type(operator), name, BaseOperator).__module__) for name in _CODE)
        return overridden or any((operator.before_execute, operator.after_execute, operator.on_execute_callback))

    def _plain(self, operator: BaseOperator) -> Json | None:
        plain = operator.as_plain_task()
        if plain is None:
            return None
        if (command := plain.get("bash")) and command.endswith(file_extensions(operator)):
            plain["bash"] = self._template(command)
        if "AIRFLOW_HOME" in plain.get("bash", ""):
            return None
        if conf := plain.get("triggerDag", {}).get("conf"):
            self._check_conf(conf)
        for name, value in values.fields(plain).items():
            plain[name] = value if name == "executorConfig" else map_strings(value, self._plain_template)
        if isinstance(self._task, MappedOperator):
            inputs = self._task.inputs
            sources = {name: _source(given) for name, given in inputs.inputs.items()}
            plain |= {"expandKwargs": sources["kwargs"]} if inputs.whole else {"expand": sources}
        return plain

    def _check_conf(self, conf: Json) -> None:
        native = self._dag.render_template_as_native_obj and "{{" in str(conf)
        if native or any(isinstance(each, Reference) for each in leaves_of(conf)):
            self._warn("results and templates in conf reach the other Dag as text")

    def _warn(self, message: str) -> None:
        self._owner.remarks.warning(self._task.written_at, f"{self._subject}: {message}")

    def _plain_template(self, text: str) -> str:
        """Raises Unsupported for a template that needs the Dag file."""
        if not templates.is_template(text):
            return text
        code = " ".join(_EXPRESSION.findall(text))
        words = set(re.findall(r"(?<![.\w])\w+", code))
        own = {*(self._dag.user_defined_macros or ()), *(self._dag.user_defined_filters or ())}
        for word in sorted(words & (own | OLD_VALUES.keys() - {"execution_date"})):
            raise Unsupported(f"{word} in the template of a task that runs no Python")
        if found := _OPERATOR_ATTRIBUTE.search(code):
            raise Unsupported(f"this attribute of {found[1]} in the template of a task that runs no Python")
        self._carry_includes(text)
        return "{% set execution_date = logical_date %}" + text if "execution_date" in words else text

    def _with_items(self) -> BaseOperator:
        """The operator, with templates in place of its mapped arguments."""
        assert isinstance(self._task, MappedOperator)
        if not is_ours(self._task.operator_class.__init__.__module__):
            raise Unsupported("to map an operator that runs no Python and has its own __init__; map its base class")
        inputs = self._task.inputs
        if inputs.whole:
            mapped = _item_template("item", inputs.inputs["kwargs"])
            if not isinstance(mapped, dict):
                raise Unsupported("expand_kwargs over a result, for a task that runs no Python; use expand")
        else:
            mapped = {name: _item_template(f"item[{name!r}]", given) for name, given in inputs.inputs.items()}
        for name in sorted(mapped.keys() - self._operator.template_fields):
            raise Unsupported(f"to map the argument {name} of a task that runs no Python")
        return self._task.outline(mapped)

    def _template_files(self) -> Iterator[str]:
        for value in leaves_of(self._task.template_values()):
            if isinstance(value, str) and value.endswith(file_extensions(self._operator)):
                yield value
            elif isinstance(value, str):
                self._carry_includes(value)

    def _template(self, name: str) -> str:
        text = self._owner.sources.template(name, listed(self._dag.template_searchpath))
        if text is None:
            raise LookupError(
                f"the template {name!r:.200} is not beside the Dag file or in its template_searchpath; "
                "if it is no template, add a space at its end"
            )
        return text

    def _carry_template(self, name: str) -> None:
        if name not in self._owner.templates:
            self._owner.templates[name] = self._template(name)
            self._carry_includes(self._owner.templates[name])

    def _carry_includes(self, text: str) -> None:
        for name in templates.included_files(text):
            self._carry_template(name)

    def _settings(self) -> Json:
        operator = self._operator
        given = {name: getattr(operator, name) for name in SETTINGS}
        settings = {SETTINGS[name]: each for name, each in given.items() if each != getattr(TaskArguments, name)}
        if not operator.email:
            settings |= dict.fromkeys(("email", "emailOnFailure", "emailOnRetry"))
        elif isinstance(operator.email, str):
            settings["email"] = re.split(r"\s*[,;]\s*", operator.email.strip())
        if operator.pool == "default_pool":
            del settings["pool"]
        start, end = (
            moment and timezone.coerce_datetime(moment, self._dag.timezone)
            for moment in (operator.start_date, operator.end_date)
        )
        inherited = operator.start_date in (self._dag.start_date, self._owner.start_date)
        return {
            **settings,
            **self._owner.hooks(operator, "success", "failure", "retry", "skipped"),
            "startDate": None if inherited else start,
            "endDate": end,
            "params": operator.params or None,
            "retryPolicy": operator.retry_policy and self._retry_policy(),
            "executorConfig": (operator.executor_config and pods.executor_config(operator.executor_config)) or None,
        }

    def _retry_policy(self) -> Json:
        assert self._operator.retry_policy is not None
        links = []
        for position, link in enumerate(policies.links(self._operator.retry_policy)):
            try:
                if type(link) is not policies.ExceptionRetryPolicy:
                    raise Unsupported
                links.append({"rules": [self._rule(rule) for rule in link.rules], "default": link.default})
            except Unsupported:
                entry = self._owner.entry("Policy")
                arguments = {"file": entry["args"][0], "position": position}
                links.append({"custom": {"callable": entry["callable"], "kwargs": arguments}})
        return links[0] if len(links) == 1 else {"chain": links}

    def _rule(self, rule: policies.RetryRule) -> Json:
        written = {
            "exception": [self._exception_path(each) for each in rule.exceptions],
            "matchSubclasses": None if rule.match_subclasses else False,
            "action": rule.action,
            "retryDelay": rule.retry_delay,
            "reason": rule.reason,
            "maxReschedules": rule.max_reschedules,
            "rescheduleTimeout": rule.reschedule_timeout,
        }
        return values.fields(written)

    def _exception_path(self, exception: policies.ExceptionSpec) -> str:
        """Raises Unsupported for a class that no path leads to."""
        if isinstance(exception, str):
            if policies.resolved(exception) is None:
                self._warn(
                    f"the retry rule's exception {exception} cannot be resolved here; check it against the image"
                )
            return exception
        path = f"{exception.__module__}.{exception.__qualname__}"
        with suppress(ImportError, AttributeError):
            if "<locals>" not in path and user_code.find(path):
                return path
        raise Unsupported


def _source(given: Any) -> Any:
    return {"fromTask": given.operator.task_id, "key": given.key} if isinstance(given, XComArg) else list(given)


def _item_template(expression: str, items: Any) -> Any:
    """What stands for any one of `items`. A template gives only text, so all must have one shape."""
    if type(items) in (XComArg, range):
        return f"{{{{ {expression} }}}}"
    if isinstance(items, list | tuple):
        if all(isinstance(each, str | int) and not templates.is_template(str(each)) for each in items):
            return f"{{{{ {expression} }}}}"
        if all(isinstance(each, list) and len(each) == len(items[0]) for each in items):
            columns = enumerate(zip(*items, strict=True))
            return [_item_template(f"{expression}[{position}]", column) for position, column in columns]
        if all(isinstance(each, Mapping) and each.keys() == items[0].keys() for each in items):
            return {key: _item_template(f"{expression}[{key!r}]", [each[key] for each in items]) for key in items[0]}
    raise Unsupported("to map a task that runs no Python over anything but a result, or plain text of one shape")
