"""Behaviour that takes hours or days, in virtual time."""

import asyncio
from datetime import timedelta

from kubedag.api.dag import Dag
from kubedag.api.dagrun import DagRun
from kubedag.api.request import Request
from tests.simulation import clock
from tests.simulation.pods import Deed
from tests.simulation.world import NAMESPACE, world

WORK = {"python": {"callable": "simulated:task"}}
HOURLY = {"schedule": "@hourly", "startDate": "2024-06-01", "catchup": True}


@clock.in_virtual_time
async def test_a_cleared_run_gets_past_the_later_runs_that_wait_for_it():
    outcomes = iter(["failed"])
    async with world(script=lambda _: Deed(next(outcomes, "success"))) as simulated:
        await simulated.create(
            Dag, "flow", {"tasks": [{"id": "a", "dependsOnPast": True, **WORK}], "maxActiveRuns": 2, **HOURLY}
        )
        await asyncio.sleep(60)
        assert len(simulated.pods.ledger) == 1
        await simulated.create(Request, "clear", {"dag": "flow", "action": "clear", "onlyFailed": True})

        await simulated.until(lambda: len(simulated.pods.ledger) == 13, seconds=600)


@clock.in_virtual_time
async def test_the_cluster_wide_limit_holds_and_a_huge_run_holds_up_no_other():
    async with world(script=lambda _: Deed(seconds=10), max_task_pods=3) as simulated:
        await simulated.start([{"id": "a", "expand": {"x": list(range(30))}, **WORK}], maxActiveTasks=100)
        await asyncio.sleep(5)
        await simulated.create(Dag, "small", {"tasks": [{"id": "a", **WORK}]})
        await simulated.create(DagRun, "small", {"dag": "small"})
        await simulated.finish()

    assert simulated.pods.most_at_once == 3
    assert [each.run for each in simulated.pods.ledger].index("small") < 6


@clock.in_virtual_time
async def test_waiting_writes_nothing():
    async with world() as simulated:
        await simulated.start(
            [{"id": "a", "wait": {"duration": "1h"}}, {"id": "b", "input": {"subject": "?"}}],
            schedule="@yearly",
            startDate="2030-01-01",
        )
        await asyncio.sleep(10)
        writes = simulated.moments
        await asyncio.sleep(3500)
        assert simulated.moments == writes

        await simulated.until(lambda: simulated.instances()["a", -1].state == "success", seconds=100)


@clock.in_virtual_time
async def test_a_run_whose_state_is_written_from_outside_ends_its_tasks():
    async with world(script=lambda _: Deed(seconds=600)) as simulated:
        await simulated.start([{"id": "a", "retries": 1, **WORK}])
        await simulated.until(lambda: simulated.pods.ledger)
        simulated.api.update((DagRun, NAMESPACE, "run"), {"status": {"state": "failed"}})

        assert await simulated.finish() == simulated.instances()["a", -1].state == "failed"


@clock.in_virtual_time
async def test_history_is_deleted_only_by_its_setting():
    for age, kept in ((None, 12), (timedelta(minutes=10), 1)):
        async with world(keep_runs_per_dag=1, delete_history_after=age) as simulated:
            await simulated.create(Dag, "flow", {"tasks": [{"id": "a", **WORK}], **HOURLY})
            await asyncio.sleep(1500)

        assert len(simulated.bodies(DagRun)) == 1
        assert sum(key.endswith("/run.json.gz") for key in simulated.store.files) == kept


async def clear_on_new_version(simulated, spec, **selection):
    simulated.api.update((Dag, NAMESPACE, "flow"), {"spec": spec})
    await simulated.create(Request, "clear", {"dag": "flow", "action": "clear", **selection})
    await simulated.until(lambda: simulated.status(Request, "clear").get("state") == "done")


@clock.in_virtual_time
async def test_a_task_that_is_no_longer_mapped_runs_once_after_a_clear():
    async with world() as simulated:
        await simulated.start([{"id": "a", "expand": {"x": [1]}, **WORK}])
        await simulated.finish()
        await clear_on_new_version(simulated, {"tasks": [{"id": "a", **WORK}]})
        await simulated.finish()

    assert {slot: each.state for slot, each in simulated.instances().items()} == {
        ("a", 0): "removed",
        ("a", -1): "success",
    }


@clock.in_virtual_time
async def test_a_wait_begins_again_if_a_clear_brings_a_new_definition_of_it():
    same, other = {"id": "same", "wait": {"duration": "10m"}}, {"id": "other", "empty": {}}
    async with world() as simulated:
        await simulated.start([same, other, {"id": "changed", "input": {"subject": "?"}}])
        await asyncio.sleep(5)
        await clear_on_new_version(simulated, {"tasks": [same, other, {"id": "changed", **WORK}]}, taskIds=["other"])

        assert await simulated.finish() == "success"
    assert simulated.instances()["same", -1].try_number == 1


@clock.in_virtual_time
async def test_a_refused_run_can_be_cleared_once_its_dag_is_mended():
    async with world() as simulated:
        await simulated.start([{"id": "a", **WORK}], params={"limit": {"schema": {"type": "integer"}}})
        assert await simulated.finish() == "failed"
        await asyncio.sleep(5)
        await clear_on_new_version(simulated, {"params": {"limit": {"default": 1}}})

        assert await simulated.finish() == "success"


@clock.in_virtual_time
async def test_a_run_that_was_planned_ahead_starts_on_time_with_its_interval():
    async with world() as simulated:
        await simulated.create(Dag, "flow", {"tasks": [], "schedule": "@hourly", "startDate": "2024-06-01T12:00"})
        await simulated.until(lambda: simulated.bodies(DagRun))

        assert clock.now() - clock.START < timedelta(hours=1, seconds=1)
    assert simulated.bodies(DagRun)[0]["spec"]["dataInterval"] == {
        "start": "2024-06-01T12:00:00Z",
        "end": "2024-06-01T13:00:00Z",
    }
