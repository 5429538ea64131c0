"""What a task's container runs: kubedag's supervisor, or the task itself with its templates rendered here."""

from pathlib import PurePosixPath
from typing import cast

from kubedag.api import limits
from kubedag.api.task import Task
from kubedag.api.work import Container
from kubedag.core import retries
from kubedag.core.code import template_texts
from kubedag.operator.context import Context
from kubedag.operator.jobs import Job
from kubedag.operator.pod_spec import PodTemplate, Program
from kubedag.operator.rendering import Rendering, facts_of
from kubedag.worker import launch, templates
from kubedag.worker.context import environment
from kubedag.worker.protocol import Assignment, Python

_SHELLS = ("sh", "bash", "ash", "dash", "zsh", "ksh")
_GROWING_POKES = 30


def is_supervised(job: Job, template: PodTemplate) -> bool:
    task = job.task
    if task.bash is None:
        return task.python is not None
    texts = template_texts([task.bash, task.env])
    custom_policy = task.retry_policy and any(link.custom for link in task.retry_policy.links)
    if custom_policy or (texts and job.plan.spec.user_macros) or any(map(templates.needs_pod, texts)):
        return True
    chosen = [config.supervised for config in job.configs if config.supervised is not None]
    return chosen[-1] if chosen else template.own_image


def supervisor(ctx: Context, job: Job, template: PodTemplate) -> Program:
    env = {"KUBEDAG_URL": ctx.settings.url, "KUBEDAG_TICKET": ctx.tickets.issue(job.subject)}
    return Program(launch.supervised_command(template.own_image), [], env)


async def unsupervised(ctx: Context, job: Job) -> Program:
    """Raises TemplateFailed."""
    task, render = job.task, Rendering(ctx, job)
    env = environment(await render.facts()) | await render(task.env)
    delays, retry_exit_code = _poke_delays(task), task.sensor.retry_exit_code if task.sensor else None
    if task.container is None:
        script = await render(task.bash or "", shell=True)
        command = launch.shell_command(
            script, delays=delays, retry_exit_code=retry_exit_code, skip_codes=task.skip_codes
        )
        return Program(command, [], env)
    scripts = _script_positions(task.container)
    words = [*task.container.command, *task.container.args]
    words = [await render(word, shell=position in scripts) for position, word in enumerate(words)]
    if delays:
        command = launch.poke_command(words, delays=delays, retry_exit_code=retry_exit_code, skip_codes=task.skip_codes)
        return Program(command, [], env, working_dir=task.container.working_dir)
    split = len(task.container.command)
    return Program(words[:split], words[split:], env, has_banner=False, working_dir=task.container.working_dir)


def _script_positions(container: Container) -> set[int]:
    """Where a command such as `sh -c SCRIPT` has its script, which needs the same care as a `bash` task."""
    words = [*container.command, *container.args]
    shell = next((position for position, word in enumerate(words) if PurePosixPath(word).name in _SHELLS), len(words))
    after = range(shell + 1, len(words))
    flag = next(
        (each for each in after if words[each][:1] == "-" and words[each][1:].isalpha() and "c" in words[each]), None
    )
    return set() if flag is None else {flag + 1}


def _poke_delays(task: Task) -> list[float]:
    sensor = task.sensor
    if sensor is None or sensor.mode != "poke":
        return []
    pokes = range(1, _GROWING_POKES + 1 if sensor.exponential_backoff else 2)
    return [retries.poke_delay(sensor, poke).total_seconds() for poke in pokes]


async def assignment(ctx: Context, job: Job) -> Assignment:
    """What a worker is told when it claims its attempt. Raises TemplateFailed if a mapped task's input is unfit."""
    task, sensor, interval = job.task, job.task.sensor, ctx.settings.heartbeat_interval
    if task.heartbeat_timeout:
        interval = min(interval, task.heartbeat_timeout / 3)
    return {
        "facts": await facts_of(ctx, job),
        "bash": task.bash,
        "python": cast(Python, task.python.model_dump()) if task.python else None,
        "env": task.env,
        "sensor": {"delays": _poke_delays(task), "retry_exit_code": sensor.retry_exit_code} if sensor else None,
        "skip_codes": task.skip_codes,
        "keep_result": task.keeps_result,
        "policies": retries.policies(task),
        "execution_timeout": task.execution_timeout.total_seconds() if task.execution_timeout else None,
        "heartbeat_interval": interval.total_seconds(),
        "max_xcom_bytes": limits.XCOM_BYTES,
    }
