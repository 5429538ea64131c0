"""The checks of a Dag that its schema cannot express."""

from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from kubedag.api.dag import DagSpec
from kubedag.api.mapping import GraphNode
from kubedag.api.scalars import parse_date
from kubedag.api.task import Task, TaskSettings
from kubedag.api.waiting import Input
from kubedag.api.work import Hook
from kubedag.core import expansion, params
from kubedag.core.problems import Path, Problem, did_you_mean
from kubedag.worker import templates


def nodes(spec: DagSpec) -> Iterator[tuple[Path, GraphNode]]:
    yield from ((("groups", position), group) for position, group in enumerate(spec.groups))
    yield from ((("tasks", position), task) for position, task in enumerate(spec.tasks))


def reference_problems(spec: DagSpec) -> Iterator[Problem]:
    """What must be right before the graph can be built."""
    known: dict[str, GraphNode] = {}
    for path, node in nodes(spec):
        if known.setdefault(node.id, node) is not node:
            yield Problem((*path, "id"), "duplicate id; each task and group needs its own")
    groups = {group.id for group in spec.groups}
    for path, node in nodes(spec):
        for position, upstream in enumerate(node.upstream):
            if upstream not in known:
                message = f"unknown upstream {upstream!r}{did_you_mean(upstream, known)}"
                yield Problem((*path, "upstream", position), message)
        if node.group is not None and node.group not in groups:
            yield Problem((*path, "group"), f"no group {node.group!r} is listed in groups")
        yield from _expansion_problems(path, node, known)


def _expansion_problems(path: Path, node: GraphNode, known: dict[str, GraphNode]) -> Iterator[Problem]:
    where = (*path, "expandKwargs" if node.expand_kwargs else "expand")
    for source in node.sources:
        if source.from_task is not None and not isinstance(known.get(source.from_task), Task):
            yield Problem(where, f"unknown task {source.from_task!r}{did_you_mean(source.from_task, known)}")
    if node.expand_kwargs and not all(isinstance(item, dict) for item in node.expand_kwargs.values or ()):
        yield Problem(where, "each item must be a dict of arguments")
    try:
        expansion.width_of(node, [len(each.values) for each in node.sources if each.values is not None] or [0])
    except ValueError as error:
        yield Problem(where, str(error))


def content_problems(spec: DagSpec) -> Iterator[Problem]:
    for path, param in _params(spec):
        if isinstance(param, dict) and {"default", "type"} <= param.keys():
            yield Problem(path, "write a typed param as {default: ..., schema: {type: ...}}")
    for name in spec.files:
        if name.startswith("/") or ".." in PurePosixPath(name).parts or not PurePosixPath(name).name:
            yield Problem(("files", name), "a file's path must be relative, without '..'")
    yield from (Problem(path, fault) for path, fault in params.schema_faults(_params(spec)))
    yield from _hook_problems((), {"onSuccess": spec.on_success, "onFailure": spec.on_failure})
    for position, deadline in enumerate(spec.deadlines):
        yield from _code_problems(("deadlines", position, "callback"), deadline.callback)
        try:
            deadline.reference in ("logicalDate", "queuedAt") or parse_date(deadline.reference)
        except ValueError:
            yield Problem(("deadlines", position, "reference"), "write logicalDate, queuedAt or a date")
    if spec.default_args:
        yield from _settings_problems(("defaultArgs",), spec.default_args)
    for position, task in enumerate(spec.tasks):
        yield from _task_problems(("tasks", position), task)


def _task_problems(path: Path, task: Task) -> Iterator[Problem]:
    yield from _settings_problems(path, task)
    yield from _work_problems(path, task)
    for field, content in controller_templates(task).items():
        for place, text in _texts((*path, field), content):
            if fault := _template_fault(text):
                yield Problem(place, fault)
            elif templates.needs_pod(text):
                yield Problem(place, "only bash and python tasks can use var, conn or includes; use a Secret instead")
    if task.wait and task.wait.until and not templates.is_template(task.wait.until):
        try:
            parse_date(task.wait.until)
        except ValueError as error:
            yield Problem((*path, "wait", "until"), str(error))


def controller_templates(task: Task) -> dict[str, Any]:
    """The templated fields of the kinds that have no Python to render them, by their names in the manifest."""
    if task.container:
        return {"container": {"command": task.container.command, "args": task.container.args}, "env": task.env}
    if task.wait:
        return {"wait": {"until": task.wait.until, "logicalDate": task.wait.logical_date}}
    if task.trigger_dag:
        fields = {"dag", "conf", "logical_date", "run_id"}
        return {"triggerDag": task.trigger_dag.model_dump(by_alias=True, include=fields)}
    return {"input": {"subject": task.input.subject, "body": task.input.body}} if task.input else {}


def _settings_problems(path: Path, settings: TaskSettings) -> Iterator[Problem]:
    yield from _template_problems((*path, "env"), settings.env)
    hooks = {f"on{event.title()}": settings.hooks(event) for event in ("success", "failure", "retry", "skipped")}
    yield from _hook_problems(path, hooks)
    for policy in settings.retry_policy.links if settings.retry_policy else ():
        if policy.custom:
            yield from _source_problems((*path, "retryPolicy"), policy.custom.source)


def _hook_problems(path: Path, hooks: dict[str, list[Hook]]) -> Iterator[Problem]:
    for field, listed in hooks.items():
        for hook in listed:
            yield from _code_problems((*path, field), hook)


def _code_problems(path: Path, hook: Hook) -> Iterator[Problem]:
    yield from _template_problems((*path, "env"), hook.env)
    yield from _work_problems(path, hook)


def _work_problems(path: Path, work: Task | Hook) -> Iterator[Problem]:
    yield from _template_problems((*path, "bash"), work.bash)
    if work.python:
        yield from _template_problems((*path, "python"), {"args": work.python.args, "kwargs": work.python.kwargs})
        yield from _source_problems((*path, "python", "source"), work.python.source)


def _source_problems(path: Path, source: str | None) -> Iterator[Problem]:
    # Its syntax is left to the task's image, whose Python may be newer than this one.
    if source is not None and not source.strip():
        yield Problem(path, "the source is empty")


def _params(spec: DagSpec) -> Iterator[tuple[Path, Any]]:
    holders: list[tuple[Path, DagSpec | TaskSettings | Input | None]] = [
        ((), spec),
        (("defaultArgs",), spec.default_args),
    ]
    for position, task in enumerate(spec.tasks):
        holders += [(("tasks", position), task), (("tasks", position, "input"), task.input)]
    for path, holder in holders:
        yield from (((*path, "params", name), param) for name, param in (holder.params if holder else {}).items())


def _template_problems(path: Path, content: Any) -> Iterator[Problem]:
    for place, text in _texts(path, content):
        if fault := _template_fault(text):
            yield Problem(place, fault)


def _template_fault(text: str) -> str | None:
    try:
        templates.check(text)
    except ValueError as error:
        return f"bad template: {error}"
    return None


def _texts(path: Path, content: Any) -> Iterator[tuple[Path, str]]:
    if isinstance(content, str) and templates.is_template(content):
        yield path, content
    elif isinstance(content, dict | list):
        for step, inner in content.items() if isinstance(content, dict) else enumerate(content):
            yield from _texts((*path, step), inner)


def template_texts(content: Any) -> list[str]:
    return [text for _, text in _texts((), content)]
