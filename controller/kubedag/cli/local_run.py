"""One run on a local cluster, shown on standard error as it goes, with its tasks' logs."""

import asyncio
import json
import signal
import sys
from collections import deque
from contextlib import suppress
from typing import NamedTuple

from kubedag.api.base import Json, Object
from kubedag.api.dag import Dag
from kubedag.api.dagrun import DagRun, DagRunSpec
from kubedag.api.pool import Pool
from kubedag.api.request import Answer
from kubedag.api.states import ENDED, State
from kubedag.api.taskinstance import Callback, TaskInstance, Tried
from kubedag.cli import output, progress
from kubedag.cli.progress import Display
from kubedag.core import params, waits
from kubedag.core.plan import Plan, compile_dag
from kubedag.local.cluster import LocalCluster, local_cluster
from kubedag.store.logs import TryLog

_NAMESPACE = "local"
_NEVER = "2999-01-01"
_LOG_SECONDS = 0.1
_UNSAID = (State.NONE, State.SCHEDULED, State.QUEUED)


class Result(NamedTuple):
    summary: Json
    sentence: str


def run(dags: list[Json], name: str, conf: Json, logical_date: str | None) -> Result:
    # So that the tasks' processes are stopped, as they are after Ctrl-C.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))
    specs = {dag["metadata"]["name"]: _for_this_machine(dag["spec"]) for dag in dags}
    plans = {each: compile_dag(each, spec) for each, spec in specs.items()}
    asks = sys.stdin.isatty() and any(task.input for plan in plans.values() for task in plan.tasks.values())
    with progress.display(live=not asks) as shown:
        return asyncio.run(_run(plans, DagRunSpec(dag=name, conf=conf, logical_date=logical_date), shown))


def _for_this_machine(spec: Json) -> Json:
    """The schedule still gives a run its data interval, but never fires. With nobody to ask, the defaults answer."""
    unasked = {} if sys.stdin.isatty() else {"timeout": "1ms"}
    tasks = [{**task, "input": task["input"] | unasked} if task.get("input") else task for task in spec["tasks"]]
    return {**spec, "tasks": tasks, "paused": False, "startDate": _NEVER, "endDate": _NEVER}


async def _run(plans: dict[str, Plan], spec: DagRunSpec, shown: Display) -> Result:
    async with local_cluster() as cluster:
        view = _View(cluster, plans, shown)
        for pool in {task.pool for plan in plans.values() for task in plan.tasks.values() if task.pool}:
            await cluster.api.create(Pool, Pool.manifest(_NAMESPACE, pool, spec={"slots": 128}))
        dags = {
            name: await cluster.api.create(Dag, Dag.manifest(_NAMESPACE, name, spec=plan.given))
            for name, plan in plans.items()
        }
        body = DagRun.new(Dag.model_validate(dags[spec.dag]), f"{spec.dag[:50]}-test", spec)
        await cluster.api.create(DagRun, body)
        await view.until_all_has_ended()
        ended = cluster.ctx.cache.table(DagRun).get(_NAMESPACE, body["metadata"]["name"])
        assert ended is not None
        instances = await cluster.ctx.history.instances(ended)
    position = {task: number for number, task in enumerate(plans[spec.dag].tasks)}
    tasks = [
        {"taskId": each.spec.task_id, "mapIndex": each.spec.map_index}
        | {"state": each.status.state, "tryNumber": each.status.try_number}
        for each in sorted(instances, key=lambda each: (position[each.spec.task_id], each.spec.map_index))
    ]
    status = ended.status
    sentence = f"Dag {plans[spec.dag].dag_id}: {status.state}. {status.message or ''}".strip()
    return Result({"state": status.state, "tasks": tasks}, sentence)


class _View:
    def __init__(self, cluster: LocalCluster, plans: dict[str, Plan], shown: Display) -> None:
        self._cluster, self._cache, self._plans, self._shown = cluster, cluster.ctx.cache, plans, shown
        self._changes: deque[Tried] = deque()
        self._changed = asyncio.Event()
        self._said: dict[str, tuple[State, int, str]] = {}
        self._tasks: set[str] = set()
        self._ended: set[str] = set()
        self._running: dict[str, Tried] = {}
        # For each try's log, the bytes read of each part, and the start of a line that has not ended.
        self._read: dict[TryLog, dict[str, int]] = {}
        self._begun: dict[TryLog, bytes] = {}
        cluster.api.watchers.append(self._on_change)

    def _on_change(self, kind: type[Object], body: Json, deleted: bool) -> None:
        if issubclass(kind, TaskInstance | Callback):
            if deleted:
                self._tasks.discard(body["metadata"]["name"])
            else:
                self._changes.append(kind.model_validate(body))
        self._changed.set()

    async def until_all_has_ended(self) -> None:
        """The runs that it has triggered and its callbacks, too."""
        while self._changes or not self._all_ended():
            if not self._changes:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._changed.wait(), _LOG_SECONDS if self._running else None)
                self._changed.clear()
            while self._changes:
                await self._show(self._changes.popleft())
            for each in list(self._running.values()):
                await self._show_log(each)
            self._shown.bar(len(self._ended), len(self._tasks))

    def _all_ended(self) -> bool:
        if not all(run.finished and not run.status.outbox for run in self._cache.table(DagRun).all()):
            return False
        if any(each.status.outbox for each in self._cache.table(TaskInstance).all()):
            return False
        return all(each.status.state in ENDED for each in self._cache.table(Callback).all())

    def _label(self, each: Tried) -> str:
        dag = f"{self._plans[each.spec.dag].dag_id}/" if not each.spec.dag_run.endswith("-test") else ""
        if isinstance(each, Callback):
            return f"{dag}{each.spec.task_id or 'Dag'} on {each.spec.notice.event}"
        return dag + progress.label(each)

    async def _show(self, each: Tried) -> None:
        status = each.status
        news = status.state, status.try_number, progress.explanation(status)
        if isinstance(each, TaskInstance):
            self._tasks.add(each.name)
            self._ended |= {each.name} if status.state in ENDED else set()
        if status.state is State.RUNNING:
            self._running[each.name] = each
        elif self._running.pop(each.name, None) or status.state in ENDED:
            await self._show_log(each, to_the_end=True)
        if news != self._said.get(each.name) and (status.state not in _UNSAID or status.message):
            attempt = f" (try {status.try_number})" if status.try_number > 1 else ""
            self._shown.line(f"{status.state:17} {self._label(each)}{attempt}  {news[2]}", status.state)
            if isinstance(each, TaskInstance) and status.state is State.AWAITING_INPUT and sys.stdin.isatty():
                await self._ask(each)
        self._said[each.name] = news

    async def _show_log(self, each: Tried, *, to_the_end: bool = False) -> None:
        if not (run := self._cache.run_of(each)):
            return
        log = TryLog.of(run, each.name, each.status.try_number)
        async for chunk in log.read(self._cluster.ctx.store, self._read.setdefault(log, {})):
            *lines, self._begun[log] = (self._begun.get(log, b"") + chunk).split(b"\n")
            self._print(each, lines)
        if to_the_end and (last := self._begun.pop(log, b"")):
            self._print(each, [last])

    def _print(self, each: Tried, lines: list[bytes]) -> None:
        prefix = f"{'':10}{self._label(each)} | "
        if lines:
            self._shown.text("\n".join(prefix + line.decode(errors="replace").rstrip() for line in lines))

    async def _ask(self, instance: TaskInstance) -> None:
        question = self._plans[instance.spec.dag].tasks[instance.spec.task_id].input
        assert question is not None
        if instance.status.awaited and instance.status.awaited.body:
            self._shown.text(instance.status.awaited.body)
        while True:
            typed = await _prompt(" / ".join(question.choices), ", ".join(question.defaults))
            options = [each.strip() for each in (typed.split(",") if question.multiple else [typed]) if each.strip()]
            values = {}
            for name, default in params.defaults(question.params).items():
                text = await _prompt(name, default if isinstance(default, str) else json.dumps(default))
                values[name] = text
                if not isinstance(default, str):
                    with suppress(ValueError):
                        values[name] = json.loads(text)
            try:
                waits.by_answer(question, options, values)
                break
            except ValueError as error:
                output.note(f"error: {error}")
        spec = instance.spec
        answer = {"dagRun": spec.dag_run, "taskId": spec.task_id, "mapIndex": spec.map_index}
        name = f"{instance.name}-{instance.status.try_number}"
        body = Answer.manifest(_NAMESPACE, name, spec=answer | {"options": options, "params": values})
        await self._cluster.api.create(Answer, body)


async def _prompt(question: str, default: str) -> str:
    """Other tasks go on meanwhile."""
    print(
        output.one_line(f"{question} [{default}]:" if default else f"{question}:"), end=" ", file=sys.stderr, flush=True
    )
    loop, typed = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(sys.stdin, typed.set)
    try:
        await typed.wait()
    finally:
        loop.remove_reader(sys.stdin)
    if not (line := sys.stdin.readline()):
        raise output.Failure("the input ended before the question was answered")
    return line.strip() or default
