"""Sensors, deferral, other Dags and people."""

import json

from tests.cluster.harness import BUSYBOX, CPU_SHARE, eventually, moment, python

THIRD_POKE = "echo x >>/tmp/pokes; test $(wc -l </tmp/pokes) -ge 3"


def test_a_sensor_in_poke_mode_keeps_its_pod(space):
    poking = {"pokeInterval": "0.2s", "exponentialBackoff": True}
    run = space.start(
        [
            {"id": "bash", "bash": THIRD_POKE, "sensor": poking},
            {"id": "busybox", "bash": THIRD_POKE, "sensor": poking, "executorConfig": BUSYBOX},
            {"id": "container", "container": {"command": ["sh", "-c", THIRD_POKE]}, "sensor": poking},
            python("python", f"return not os.system({THIRD_POKE!r})", sensor=poking),
            {"id": "never", "bash": "false", "sensor": {"pokeInterval": "1s", "timeout": "2s", "softFail": True}},
        ]
    ).finish("success")

    assert {each["status"]["attempt"] for each in run.instances()} == {1}
    assert [task for task, state in run.states().items() if state != "success"] == ["never"]
    assert run.tries("never") == [("skipped", "SensorTimeout", None)]


def test_a_rescheduling_sensor_holds_no_pod_and_no_slot_and_uses_no_try(space):
    script = "test {{ task_reschedule_count }} = 2"
    quick, slow = ({"mode": "reschedule", "pokeInterval": interval} for interval in ("1s", "1h"))
    run = space.start(
        [
            {"id": "slow", "bash": "false", "sensor": slow, "priorityWeight": 2},
            {"id": "quick", "container": {"command": ["sh", "-c", script]}, "sensor": quick, "executorConfig": BUSYBOX},
        ],
        maxActiveTasks=1,
    )

    assert run.until("quick", state="success")["attempt"] == 3
    assert run.tries("quick") == [("success", None, None)]
    run.until("slow", state="up_for_reschedule")
    eventually(lambda: not run.pods())


def test_a_sensors_pokes_hang_and_fail_and_its_timeout_is_not_reset(space):
    body = "if ti.try_number == 1: time.sleep(600)\nif ti.try_number == 2: raise OSError\nreturn False"
    sensor = {"mode": "reschedule", "pokeInterval": "10s", "timeout": "36s"}
    policy = {"rules": [{"exception": "builtins.BaseException", "retryDelay": 0}]}
    task = python("file", body, "ti", sensor=sensor, executionTimeout="10s", retries=2, retryPolicy=policy)
    run = space.start([task], executorConfig=CPU_SHARE).finish("failed")

    assert [reason for _, reason, _ in run.tries("file")] == ["ExecutionTimeout", "TaskError", "SensorTimeout"]
    first, _, last = run.task("file")["history"]
    assert (moment(last["endDate"]) - moment(first["startDate"])).total_seconds() >= 36
    assert (moment(last["endDate"]) - moment(last["startDate"])).total_seconds() < 36
    assert last["exception"].endswith("AirflowSensorTimeout")
    assert "decision" not in last


def test_deferred_tasks_are_woken_by_a_timer_or_by_another_dag(space):
    space.dag(
        [
            {"id": "moment", "wait": {"until": "{{ dag_run.run_after + macros.timedelta(seconds=2) }}"}},
            {"id": "duration", "wait": {"duration": "2s"}},
            {"id": "run", "wait": {"dag": "Other.Dag", "allowedStates": ["failed"]}},
            {"id": "task", "wait": {"dag": "other", "tasks": ["good"]}},
            {
                "id": "gives_up",
                "wait": {"dag": "other", "tasks": ["bad"], "failedStates": ["failed"], "softFail": True},
            },
            {"id": "cut_short", "wait": {"duration": "1h"}, "executionTimeout": "1s"},
            {"id": "yesterday", "wait": {"dag": "other", "executionDelta": "1d", "timeout": "2s"}},
        ]
    )
    run = space.trigger(logicalDate="2024-01-02")
    run.until("duration", state="success")
    assert "Dag other for 2024-01-02" in run.until("task", state="deferred")["message"]
    assert not space.list("pods")
    space.dag([{"id": "good", "empty": {}}, {"id": "bad", "bash": "false"}], name="other", dagId="Other.Dag")
    space.trigger("other", logicalDate="2024-01-02")

    unusual = {task: state for task, state in run.finish("failed").states().items() if state != "success"}
    assert unusual == {"gives_up": "skipped", "yesterday": "failed", "cut_short": "failed"}


def test_a_triggered_run_is_awaited_and_a_recursive_clear_follows_the_link_both_ways(space):
    space.dag(
        [{"id": "work", "bash": "echo {{ ds }} {{ params.n + 1 }}; test {{ ti.try_number }} != 1"}],
        name="child",
        params={"n": {"schema": {"type": "integer"}}},
    )
    trigger = {
        "dag": "child",
        "conf": {"n": "{{ dag.dag_id | length }}"},
        "logicalDate": "2024-05-01",
        "waitForCompletion": True,
    }
    parent = space.start([{"id": "call", "triggerDag": trigger}, {"id": "after", "upstream": ["call"], "empty": {}}])
    assert parent.finish("failed").tries("call") == [("failed", "TriggeredRunFailed", None)]
    (child,) = space.runs("child")

    space.kubedag("tasks", "clear", "flow", "--task-regex", "call", "--downstream", "--recursive", "--yes")
    assert parent.finish("success").result("call") == child.status["runId"]
    assert child.result("work") == "2024-05-01 5"
    space.kubedag("tasks", "clear", "child", "--recursive", "--yes")
    assert parent.finish("success").task("after")["tryNumber"] == 2
    assert [run.task("work")["tryNumber"] for run in space.runs("child")] == [3]


def test_people_approve_choose_and_give_values(space):
    values = {"replicas": {"default": 1, "schema": {"type": "integer", "maximum": 5}}}
    run = space.start(
        [
            {"id": "approve", "input": {"subject": "Ship {{ ds }}?"}},
            {"id": "ship", "upstream": ["approve"], "empty": {}},
            {"id": "choose", "branch": True, "input": {"subject": "Where?", "options": ["kr", "jp"], "params": values}},
            *({"id": region, "upstream": ["choose"], "empty": {}} for region in ("kr", "jp")),
            {"id": "defaulted", "input": {"subject": "?", "timeout": "1s", "defaults": ["Approve"]}},
            {"id": "unanswered", "input": {"subject": "?", "timeout": "1s"}},
        ]
    )
    run.until("approve", state="awaiting_input")
    run.until("choose", state="awaiting_input")
    respond = ("tasks", "respond", "flow", "choose", run.name, "--option")
    assert "replicas" in space.kubedag(*respond, "jp", "--params", json.dumps({"replicas": 9}), code=1).stderr
    assert space.ask("Answer", dagRun=run.name, taskId="choose", options=["us"])["state"] == "refused"
    assert "no longer open" in space.kubedag(*respond, "jp", "--attempt-start", "2024-01-01", code=1).stderr
    asked = json.loads(space.kubedag("tasks", "state", "flow", "choose", run.name, "-o", "json").stdout)["attemptStart"]
    space.kubedag(*respond, "jp", "--params", json.dumps({"replicas": 3}), "--attempt-start", asked)
    assert space.ask("Answer", dagRun=run.name, taskId="approve", options=["Reject"])["state"] == "done"
    assert space.ask("Answer", dagRun=run.name, taskId="approve", options=["Approve"])["state"] == "refused"

    unusual = {task: state for task, state in run.finish("failed").states().items() if state != "success"}
    assert unusual == {"ship": "skipped", "kr": "skipped", "unanswered": "failed"}
    assert run.result("choose") == {"chosen_options": ["jp"], "params_input": {"replicas": 3}}


def test_a_conf_that_breaks_a_params_schema_is_refused_with_the_key(space):
    params = {"limit": {"default": 10, "schema": {"type": "integer", "minimum": 1}}}
    run = space.start([{"id": "a", "empty": {}}], conf={"limit": 0}, params=params).finish("failed")

    assert (run.status["reason"], run.instances()) == ("InvalidConf", [])
    assert "'limit'" in run.status["message"]
    assert "'limit'" in space.kubedag("dags", "trigger", "flow", "--conf", '{"limit": "x"}', code=1).stderr
