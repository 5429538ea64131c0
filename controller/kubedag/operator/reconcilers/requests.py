"""Requests and Answers: each is carried out once, acknowledged, and later removed."""

from kubedag.api.base import with_ending
from kubedag.api.dag import Dag, PauseOverride
from kubedag.api.request import Acknowledgement, Answer, Request
from kubedag.api.states import State
from kubedag.core import waits
from kubedag.history.targets import Refused, check_fields, targets
from kubedag.operator import changes, outcomes
from kubedag.operator.context import Context
from kubedag.operator.jobs import job_of
from kubedag.operator.queue import Key


async def reconcile(ctx: Context, act: Request | Answer) -> None:
    if act.status.end_date:
        expiry = act.status.end_date + ctx.settings.keep_requests
        return ctx.wake_at(act, expiry) if ctx.now() < expiry else await ctx.cluster.delete(act)
    try:
        done, message = True, await (_answer(ctx, act) if isinstance(act, Answer) else _carry_out(ctx, act))
    except Refused as error:
        done, message = False, str(error)
    reason, now = "Done" if done else "Refused", ctx.now()
    conditions = with_ending((), finished=True, succeeded=done, reason=reason, now=now)
    status = Acknowledgement(state="done" if done else "refused", message=message, end_date=now, conditions=conditions)
    await ctx.cluster.write_status(act, status)
    ctx.events.record(act, reason, message, warning=not done)
    return None


async def _carry_out(ctx: Context, request: Request) -> str:
    spec, namespace = request.spec, request.namespace
    try:
        check_fields(spec)
    except ValueError as error:
        raise Refused(str(error)) from None
    # The Dag may have been applied or deleted just before the request.
    dag = await ctx.cluster.refresh(Dag, namespace, spec.dag) or await ctx.history.dag(namespace, spec.dag)
    if spec.action == "forget":
        if dag:
            raise Refused(f"Dag {dag.name} still exists; delete it first")
        await ctx.archive.forget(namespace, spec.dag)
        return f"The history of Dag {spec.dag} is deleted."
    if dag and spec.action in ("pause", "unpause"):
        return await _set_paused(ctx, dag, request, paused=spec.action == "pause")
    found = await targets(ctx.history, namespace, spec, f"Request {request.name}")
    runs = [
        await changes.stamp(ctx, each.run, each.change, request.uid, latest_version=each.latest_version)
        for each in found
    ]
    for run in runs:
        await changes.carried_out(ctx, run)
    return f"{sum(len(each.instances) for each in found)} task instance(s) in {len(found)} run(s) changed."


async def _set_paused(ctx: Context, dag: Dag, request: Request, *, paused: bool) -> str:
    async with ctx.locks(Key.of(dag)):
        current = ctx.cache.latest(dag) or dag
        override = PauseOverride(paused=paused, spec_paused=current.spec_paused)
        await ctx.cluster.write_status(current, current.status.but(pause_override=override, paused=paused))
    word = "Paused" if paused else "Unpaused"
    ctx.events.record(dag, word, f"{word} by Request {request.name}.")
    return f"Dag {dag.name} is {word.lower()}."


async def _answer(ctx: Context, answer: Answer) -> str:
    spec, run = answer.spec, ctx.cache.runs.get(answer.namespace, answer.spec.dag_run)
    if run is None:
        raise Refused(f"there is no DagRun named {spec.dag_run!r}")
    known = await ctx.history.instance(run, spec.task_id, spec.map_index)
    if known is None:
        raise Refused(f"the run {run.name} has no task {spec.task_id!r} with the map index {spec.map_index}")
    async with ctx.locks(Key.of(known)):
        instance = ctx.cache.latest(known) or known
        awaited, job = instance.status.awaited, await job_of(ctx.history, instance, run)
        if not (awaited and awaited.answer == answer.uid):
            if not (job and job.task.input and awaited and instance.status.state is State.AWAITING_INPUT):
                raise Refused(f"task {spec.task_id!r} is {instance.status.state}, not awaiting_input")
            try:
                ending = waits.by_answer(job.task.input, spec.options, spec.params)
            except ValueError as error:
                raise Refused(str(error)) from None
            await outcomes.conclude(ctx, job, ending, instance.status.but(awaited=awaited.but(answer=answer.uid)))
    return f"Task {spec.task_id} is answered."
