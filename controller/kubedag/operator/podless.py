"""The tasks that need no pod. Those that wait are woken by a timer or a subscription."""

import json
from dataclasses import replace
from datetime import datetime

from kubedag.api import names
from kubedag.api.base import Json
from kubedag.api.dagrun import DagRun, DagRunSpec, Parent
from kubedag.api.states import RunType, State
from kubedag.api.tries import Awaited, TryStatus
from kubedag.api.waiting import TriggerDag, Wait
from kubedag.core import endings, lifecycle, params, questions, timetables, waits
from kubedag.core.code import controller_templates
from kubedag.core.endings import Ending, Kind
from kubedag.history.renderer import TemplateFailed
from kubedag.operator import outcomes, rendering
from kubedag.operator.context import Context
from kubedag.operator.jobs import Job
from kubedag.operator.subscriptions import dag_topic, named_run_topic, run_topic


class _CannotBegin(Exception):
    def __init__(self, ending: Ending) -> None:
        self.ending = ending


async def start(ctx: Context, job: Job) -> None:
    task = job.task
    status = lifecycle.begin_without_pod(
        job.status, State.AWAITING_INPUT if task.input else State.DEFERRED, None, ctx.now()
    )
    if task.empty or task.latest_only:
        return await outcomes.conclude(ctx, job, Ending(Kind.SUCCESS, result=_is_latest(ctx, job)), status)
    begun = replace(job, subject=job.subject.but(status=status))
    try:
        awaited = await _awaited(ctx, begun, job.status.awaited)
    except TemplateFailed as error:
        return await outcomes.conclude(ctx, job, rendering.ending_of(error), status)
    except ValueError as error:
        return await outcomes.conclude(ctx, job, Ending(Kind.FAILED, "TemplateError", str(error)), status)
    except _CannotBegin as error:
        return await outcomes.conclude(ctx, job, error.ending, status)
    reason = "AwaitingAnswer" if task.input else "Waiting"
    return await poll(ctx, job, status.but(awaited=awaited, reason=reason, message=waits.describe(task, awaited)))


def _is_latest(ctx: Context, job: Job) -> str | None:
    interval = job.run.status.data_interval
    if not job.task.latest_only or interval is None:
        return None
    return json.dumps(job.run.run_type is RunType.MANUAL or job.plan.timetable.is_latest(interval, ctx.now()))


async def _awaited(ctx: Context, job: Job, kept: Awaited | None) -> Awaited:
    task = job.task
    if task.trigger_dag and kept and kept.dag_run:
        return kept
    (rendered,) = (await rendering.Rendering(ctx, job)(controller_templates(task))).values()
    if task.wait:
        return waits.awaited(task.wait, rendered, job.run.logical_date, job.plan.spec.timezone, ctx.now())
    if task.trigger_dag:
        return await _trigger(ctx, job, task.trigger_dag, rendered)
    assert task.input
    return questions.shown(task.input, rendered["subject"], rendered["body"], ctx.now())


async def _trigger(ctx: Context, job: Job, trigger: TriggerDag, rendered: Json) -> Awaited:
    """The run's name is the same for the same try, so a restart in between makes no second run."""
    subject, namespace = job.subject, job.subject.namespace
    dag = await ctx.history.dag(namespace, rendered["dag"])
    if dag is None:
        raise _CannotBegin(Ending(Kind.FAILED, "DagNotFound", f"There is no Dag {rendered['dag']!r} in {namespace}"))
    parent = Parent(
        dag=job.run.spec.dag,
        dag_run=job.run.name,
        task_id=job.task.id,
        map_index=subject.spec.map_index,
        try_number=job.status.try_number,
    )
    chosen_id, now = rendered["runId"], ctx.now()
    name = (
        names.identified_run_name(dag.name, chosen_id)
        if chosen_id
        else names.hashed(dag.name, subject.name, parent.try_number)
    )
    spec = DagRunSpec(
        dag=dag.name,
        conf=params.typed(dag.spec.get("params") or {}, rendered["conf"]),
        logical_date=rendered["logicalDate"] or now.isoformat(),
        run_id=chosen_id or f"{timetables.run_id(RunType.OPERATOR_TRIGGERED, now)}_{names.digest(name)[:6]}",
        run_type=RunType.OPERATOR_TRIGGERED,
        triggered_by=parent,
    )
    child = await ctx.history.find(namespace, dag.name, chosen_id or name)
    child = child or await ctx.cluster.create(DagRun, DagRun.new(dag, name, spec))
    if child.spec.triggered_by != parent:
        kind = Kind.SKIPPED if trigger.skip_when_already_exists else Kind.FAILED
        raise _CannotBegin(Ending(kind, "RunExists", f"Dag {dag.name} already has a run with the id {chosen_id!r}"))
    return Awaited(dag=dag.name, dag_run=child.name, run_id=child.spec.run_id)


async def poll(ctx: Context, job: Job, status: TryStatus) -> None:
    task, awaited, ending = job.task, status.awaited or Awaited(), None
    question = questions.question_of(task, status)
    if awaited.until and awaited.until <= ctx.now():
        ending = waits.unanswered(question) if question else Ending(Kind.SUCCESS)
    elif task.wait and awaited.dag and awaited.logical_date:
        states, remark = await _other_states(ctx, job, task.wait, awaited.dag, awaited.logical_date)
        ending, status = (
            waits.by_other_dag(task.wait, states),
            status.but(message=waits.describe(task, awaited) + remark),
        )
    elif task.trigger_dag and awaited.dag and awaited.dag_run:
        ctx.subscriptions.add(job.subject, named_run_topic(job.subject.namespace, awaited.dag_run))
        child = await ctx.history.find(job.subject.namespace, awaited.dag, awaited.dag_run)
        ending = waits.by_triggered_run(task.trigger_dag, awaited, child)
    if not ending and task.execution_timeout and status.attempt_start and not question:
        ctx.wake_at(job.subject, deadline := status.attempt_start + task.execution_timeout)
        ending = endings.timed_out(task) if deadline <= ctx.now() else None
    if ending:
        return await outcomes.conclude_wait(ctx, job, ending, status)
    await ctx.cluster.write_status(job.subject, status)
    return ctx.wake_at(job.subject, awaited.until)


async def _other_states(ctx: Context, job: Job, wait: Wait, name_or_id: str, date: datetime) -> tuple[set[str], str]:
    """The states of what is awaited, and a remark if it may be misspelt."""
    namespace = job.subject.namespace
    ctx.subscriptions.add(job.subject, dag_topic(namespace, name_or_id))
    dag = await ctx.history.dag(namespace, name_or_id)
    name = dag.name if dag else name_or_id
    ctx.subscriptions.add(job.subject, run_topic(namespace, name, date))
    run = await ctx.history.at(namespace, name, date)
    if run is None or run.status.change:
        return set(), "" if dag else " There is no such Dag yet."
    if not (wait.tasks and run.status.revision):
        return set() if wait.tasks else {run.status.state}, ""
    plan, states = await ctx.history.plan(run), set[str]()
    for node in wait.tasks:
        for task_id in plan.tasks_of([node]) or [node]:
            ctx.subscriptions.add(job.subject, run_topic(namespace, name, date, task_id))
            states |= {each.status.settled_state for each in await ctx.history.instances(run, task_id)} or {State.NONE}
    unknown = [node for node in wait.tasks if not plan.tasks_of([node])]
    return states, f" That run has no task {unknown[0]!r}." if unknown else ""
