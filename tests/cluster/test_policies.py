"""Retry policies, and telling people."""

import base64
import io
import zipfile
from importlib import import_module
from pathlib import Path

from tests.cluster.harness import (
    BUSYBOX,
    CPU_SHARE,
    RETRY_AT_ONCE,
    STOCK_PYTHON,
    eventually,
    first_try,
    manifest,
    moment,
    python,
)

RULES = [
    {"exception": ["absent_module.Error", "builtins.PermissionError"], "action": "fail", "reason": "bad credentials"},
    {"exception": "builtins.OSError", "action": "retry", "retryDelay": "1s"},
    {"exitCode": 75, "retryDelay": 0},
    {"exception": "builtins.LookupError", "action": "reschedule", "retryDelay": 0, "maxReschedules": 2},
]


def test_rules_fail_early_shorten_the_delay_and_reschedule(space):
    sdk = "from kubedag.sdk import AirflowFailException, AirflowSkipException\n"
    run = space.start(
        [
            python("denied", "raise PermissionError('no')"),
            python("flaky", "if ti.try_number == 1: raise ConnectionError", "ti"),
            {"id": "busy", "bash": first_try("exit 75"), "executorConfig": BUSYBOX},
            python("later", "if task_reschedule_count < 2: raise KeyError", "task_reschedule_count"),
            python("hopeless", sdk + "raise AirflowFailException('stop')", executorConfig=STOCK_PYTHON),
            python("needless", sdk + "raise AirflowSkipException('nothing')", executorConfig=STOCK_PYTHON),
            python("unmatched", "raise ValueError('odd')"),
        ],
        defaultArgs={"retries": 2, "retryDelay": "1h", "retryPolicy": {"rules": RULES}},
    )
    ends = {"denied": "failed", "flaky": "success", "busy": "success", "later": "success", "hopeless": "failed"}
    eventually(lambda: run.states() == {**ends, "needless": "skipped", "unmatched": "up_for_retry"})

    assert [run.task(task)["tryNumber"] for task in ends] == [1, 2, 2, 1, 1]
    denied = run.log("denied")
    assert denied.count("Retry policy decision action=fail reason=bad credentials") == 1
    assert "absent_module.Error" in denied
    assert "Retry policy decision action=retry" in run.log("busy", "--try-number", "1")
    assert "Retry policy decision" not in run.log("hopeless")
    waiting = run.task("unmatched")
    assert (moment(waiting["nextTryAt"]) - moment(waiting["endDate"])).total_seconds() == 3600
    assert f"ValueError: odd. Retry 1 of 2 follows. Try 2 is due at {waiting['nextTryAt'][:19]}Z" in waiting["message"]


def test_a_custom_policy_decides_and_a_broken_one_falls_back(space):
    def deciding(task_id, body):
        imports = "import time\nfrom kubedag.sdk import RetryDecision\n"
        source = f"{imports}def evaluate(exception, try_number, max_tries, context):\n    {body}"
        chain = [{"rules": [{"exception": "builtins.OSError"}]}, {"custom": {"source": source}}]
        return python(task_id, "if ti.try_number == 1: raise ValueError", "ti", retryPolicy={"chain": chain})

    run = space.start(
        [
            deciding("decides", "return RetryDecision.fail(f'{context[\"ti\"].task_id} {try_number}/{max_tries}')"),
            deciding("raises", "1 / 0"),
            deciding("hangs", "time.sleep(600)"),
        ],
        defaultArgs=RETRY_AT_ONCE,
        executorConfig=CPU_SHARE,
    ).finish("failed")

    assert run.states() == {"decides": "failed", "raises": "success", "hangs": "success"}
    assert "decides 1/1" in run.task("decides")["message"]
    for task in ("raises", "hangs"):
        assert "counts as the action default" in run.log(task, "--try-number", "1")


def callback_outputs(run, count):
    def ended():
        found = run.space.list("callbacks", run.selector)
        return len(found) == count and all(each["status"].get("conditions") for each in found) and found

    def output(each):
        log = run.space.kubedag("callbacks", "logs", run.dag, run.name, each["metadata"]["name"]).stdout
        return next((line for line in log.splitlines() if line.startswith("told")), each["status"]["state"])

    return sorted(map(output, eventually(ended)))


def test_callbacks_run_for_every_event_and_change_no_state(space):
    source = "def main(context, event, cause):\n    print('told', event, context['ti'].task_id, cause)"
    told = {"python": {"source": source}, "executorConfig": {"resources": {"limits": {"memory": "256Mi"}}}}
    small = {"resources": {"limits": {"memory": "48Mi"}}}
    run = space.start(
        [
            python("oom", "b'x' * 2**30", executorConfig=small, **RETRY_AT_ONCE),
            {"id": "fine", "empty": {}, "onSuccess": [told, {"bash": "exit 1"}]},
            {"id": "skips", "bash": "exit 99"},
        ],
        defaultArgs={"onRetry": told, "onFailure": told, "onSkipped": told},
        onFailure={"bash": "echo told run {{ reason }}", "executorConfig": BUSYBOX},
        onSuccess={"bash": "echo told wrongly"},
        deadlines=[
            {"reference": "2020-01-01", "callback": {"bash": "echo told {{ event }}"}},
            {"reference": "queuedAt", "interval": "1h", "callback": {"bash": "echo told wrongly"}},
        ],
    ).finish("failed")

    assert callback_outputs(run, 7) == [
        "failed",
        "told deadline",
        "told failure oom OOMKilled",
        "told retry oom OOMKilled",
        "told run TaskFailed",
        "told skipped skips None",
        "told success fine None",
    ]
    assert run.task("fine")["state"] == "success"


def test_deadlines_count_from_the_logical_date_or_the_queue_time(space):
    deadlines = [
        {"reference": reference, "interval": interval, "callback": {"bash": f"echo told {reference} {interval}"}}
        for reference, interval in (("logicalDate", "1h"), ("queuedAt", "2s"), ("queuedAt", "1h"))
    ]
    space.dag([{"id": "slow", "wait": {"duration": "1h"}}], deadlines=deadlines)

    assert callback_outputs(space.trigger(logicalDate="2024-01-01"), 2) == ["told logicalDate 1h", "told queuedAt 2s"]


def start_smtp_server(space):
    """aiosmtpd in a pod, which prints what it is sent."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for package in (Path(import_module(name).__file__).parent for name in ("aiosmtpd", "attr", "public")):
            for file in package.glob("*.py"):
                archive.write(file, file.relative_to(package.parent))
    code = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "smtp"}}
    code["binaryData"] = {"smtp.zip": base64.b64encode(packed.getvalue()).decode()}
    container = {
        "name": "smtp",
        **STOCK_PYTHON,
        **CPU_SHARE,
        "command": ["python3", "-u", "-m", "aiosmtpd", "--nosetuid", "--listen", "0.0.0.0:2525"],
        "env": [{"name": "PYTHONPATH", "value": "/code/smtp.zip"}],
        "volumeMounts": [{"name": "code", "mountPath": "/code"}],
        "readinessProbe": {"tcpSocket": {"port": 2525}, "periodSeconds": 1},
    }
    spec = {"containers": [container], "volumes": [{"name": "code", "configMap": {"name": "smtp"}}]}
    space.apply(code, manifest("Pod", "smtp", {**spec, "terminationGracePeriodSeconds": 0}, "v1"))
    return eventually(lambda: space.get("pods", "smtp")["status"].get("podIP"))


def test_retries_and_failures_are_mailed(apart):
    smtp = {"host": start_smtp_server(apart), "port": 2525, "security": "none"}
    apart.install({"smtp": smtp, "server": {"enabled": False}})
    apart.wait("Ready", "pod/smtp")
    run = apart.start(
        [{"id": "loud", "bash": "exit 3"}, {"id": "quiet", "bash": "exit 3", "emailOnRetry": False}],
        defaultArgs={"email": "oncall@example.com", **RETRY_AT_ONCE},
    ).finish("failed")
    eventually(lambda: [each["status"]["state"] for each in apart.list("callbacks", run.selector)] == ["success"] * 3)

    printed = eventually(lambda: apart.kubectl("logs", "smtp"), holds=lambda text: text.count("END MESSAGE") >= 3)
    received = printed.splitlines()
    assert received.count("To: oncall@example.com") == 3
    assert sorted(line.removeprefix("Subject: kubedag: task ") for line in received if line.startswith("Subject")) == [
        "loud of Dag flow failed",
        "loud of Dag flow will be retried",
        "quiet of Dag flow failed",
    ]
