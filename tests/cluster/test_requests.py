"""Clearing, marking and cancelling."""

from tests.cluster.harness import eventually, first_try, moment


def test_a_failed_task_is_fixed_by_a_new_apply_and_cleared_with_its_downstream(space):
    kept = [{"id": "extract", "bash": "echo 1"}, {"id": "load", "upstream": ["transform"], "bash": "echo loaded"}]
    broken = {"id": "transform", "upstream": ["extract"], "bash": "echo broken; exit 1"}
    run = space.start([*kept, broken, {"id": "old", "empty": {}}]).finish("failed")
    space.dag([*kept, {**broken, "bash": "echo mended"}, {"id": "new", "upstream": ["load"], "empty": {}}])
    clear = ("tasks", "clear", "flow", "--task-regex", "^transform$", "--downstream")

    assert "load" in space.kubedag(*clear, "--dry-run").stdout
    space.kubedag(*clear, "--no-run-on-latest-version", "--yes")
    assert run.finish("failed").task("transform")["tryNumber"] == 2
    space.kubedag(*clear, "--yes")
    run.finish("success")
    assert run.states() == dict.fromkeys(("extract", "transform", "load", "new"), "success") | {"old": "removed"}
    assert run.task("extract")["tryNumber"] == 1
    assert "broken" in run.log("transform", "--try-number", "1")
    assert "mended" in run.log("transform", "--try-number", "3")
    space.await_event(run.name, "Cleared")


def test_clearing_a_running_task_restarts_it_and_its_downstream_sees_no_stale_result(space):
    slow_to_stop = "trap 'sleep 3; exit 0' TERM; echo ready; sleep 600 & wait"
    run = space.start(
        [
            {"id": "source", "bash": "echo {{ ti.try_number }}"},
            {
                "id": "user",
                "upstream": ["source"],
                "bash": first_try(slow_to_stop, "echo {{ ti.xcom_pull('source') }}"),
            },
        ]
    )
    run.pod_printing("user", "ready")
    space.create("Request", {"dag": "flow", "action": "clear", "dagRun": run.name})

    run.finish("success")
    assert run.result("user") == "2"
    first, second = run.task("user")["history"]
    assert first["state"] == "restarting"
    assert (moment(second["startDate"]) - moment(first["endDate"])).total_seconds() >= 3


def test_marks_stop_a_task_for_good_and_let_what_it_blocked_go_on(space):
    run = space.start([{"id": "a", "bash": "sleep 600", "retries": 3}, {"id": "b", "upstream": ["a"], "empty": {}}])
    run.until("a", state="running")
    space.kubedag("tasks", "mark", "flow", "a", run.name, "failed")
    assert run.finish("failed").states() == {"a": "failed", "b": "upstream_failed"}
    eventually(lambda: all(pod["status"]["phase"] == "Failed" for pod in run.pods()))
    space.kubedag("tasks", "mark", "flow", "a", run.name, "success")

    assert run.finish("success").states() == {"a": "success", "b": "success"}
    assert run.task("a")["tryNumber"] == 1


def test_two_requests_at_once_are_both_carried_out_once(space):
    run = space.start([{"id": task, "empty": {}} for task in "abc"]).finish("success")
    names = [space.create("Request", {"dag": "flow", "action": "clear", "taskIds": [task]}) for task in "ab"]
    space.wait("Succeeded", *(f"requests.kubedag.io/{name}" for name in names))

    assert [run.finish("success").task(task)["tryNumber"] for task in "abc"] == [2, 2, 1]


def test_a_clear_reaches_past_and_future_runs_and_only_failed_tasks(space):
    space.dag([{"id": "fine", "empty": {}}, {"id": "late", "wait": {"duration": "1h", "timeout": 0}}])
    runs = [space.trigger(logicalDate=f"2024-01-0{day}").finish("failed") for day in (1, 2, 3)]

    def tries_after(**selection):
        space.ask("Request", dag="flow", action="clear", **selection)
        return [(run.finish().task("fine")["tryNumber"], run.task("late")["tryNumber"]) for run in runs]

    assert tries_after(dagRun=runs[1].name, past=True, onlyFailed=True) == [(1, 2), (1, 2), (1, 1)]
    assert tries_after(dagRun=runs[1].name, future=True, taskIds=["fine"]) == [(1, 2), (2, 2), (2, 1)]
    assert tries_after(startDate="2024-01-03", endDate="2024-01-03") == [(1, 2), (2, 2), (3, 2)]


def test_a_canceled_run_fails_and_a_bad_request_is_refused_with_the_cause(space):
    run = space.start([{"id": "a", "bash": "sleep 600"}, {"id": "b", "upstream": ["a"], "empty": {}}])
    run.until("a", state="running")
    for spec, cause in [
        ({"action": "clear", "taskRegex": "("}, "taskRegex"),
        ({"action": "clear", "taskIds": ["absent"]}, "no task"),
        ({"action": "mark", "state": "failed"}, "give dagRun"),
        ({"action": "clear", "taskIds": ["a", "absent"]}, "'absent'"),
        ({"action": "clear", "taskIds": []}, "taskIds is empty"),
        ({"action": "clear", "dagRun": ""}, "dagRun is empty"),
        ({"action": "clear", "startDate": "2024-02-01", "endDate": "2024-01-01"}, "after endDate"),
        ({"action": "mark", "dagRun": run.name, "state": "success", "mapIndexes": [2]}, "mapIndexes has no meaning"),
        ({"action": "cancel", "dagRun": run.name, "taskIds": ["b"]}, "taskIds has no meaning"),
        ({"action": "pause", "dagRun": run.name}, "dagRun has no meaning"),
        ({"action": "forget"}, "still exists"),
    ]:
        refusal = space.ask("Request", dag="flow", **spec)
        assert refusal["state"] == "refused"
        assert cause in refusal["message"]
    space.kubedag("dags", "cancel", "flow", run.name)

    assert run.finish("failed").status["reason"] == "Canceled"
    assert run.states() == {"a": "failed", "b": "skipped"}
    lost = space.trigger("absent")
    assert space.ask("Request", dag="absent", action="cancel", dagRun=lost.name)["state"] == "done"
    assert lost.finish("failed").status["reason"] == "Canceled"
