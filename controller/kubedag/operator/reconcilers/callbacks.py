"""A Callback is tried like a task, with nothing to wait for."""

from kubedag.api.states import ENDED, State
from kubedag.api.taskinstance import Callback
from kubedag.core import lifecycle
from kubedag.operator import attempts, mail, outcomes
from kubedag.operator.context import Context
from kubedag.operator.jobs import job_of


async def reconcile(ctx: Context, callback: Callback) -> None:
    status, run = callback.status, ctx.cache.run_of(callback)
    job = await job_of(ctx.history, callback, run) if run and status.settled_state not in ENDED else None
    if job is None:
        return None
    if status.live and status.pod:
        return await attempts.watch(ctx, job, status.pod)
    if status.next_try_at and status.next_try_at > ctx.now():
        return ctx.wake_at(callback, status.next_try_at)
    if job.task.needs_pod:
        return await attempts.start(ctx, job)
    begun = lifecycle.begin_without_pod(status, State.RUNNING, None, ctx.now())
    return await outcomes.conclude(ctx, job, await mail.send(ctx, job, callback.spec), begun)
