"""Which question an Answer goes to."""

import asyncio

import pytest

from kubedag.api.request import Answer, Request
from kubedag.api.taskinstance import TaskInstance
from tests.simulation import clock
from tests.simulation.world import world


@pytest.mark.parametrize("clears", [False, True])
@clock.in_virtual_time
async def test_an_answer_to_an_earlier_tries_question_is_refused(clears):
    async def answer(name, option, asked):
        spec = {"dagRun": "run", "taskId": "ask", "options": [option], "attemptStart": asked}
        await simulated.create(Answer, name, spec)
        await asyncio.sleep(1)
        return simulated.status(Answer, name)

    def open_question():
        (body,) = simulated.bodies(TaskInstance)
        assert body["status"]["state"] == "awaiting_input"
        return body["status"]["attemptStart"]

    async with world() as simulated:
        await simulated.start(
            [{"id": "ask", "input": {"subject": "Go?", "timeout": 60}, "retries": 1, "retryDelay": 0}]
        )
        await asyncio.sleep(10)
        first = open_question()
        if clears:
            await simulated.create(Request, "clear", {"dag": "flow", "action": "clear"})
        await asyncio.sleep(10 if clears else 60)

        late = await answer("late", "Approve", first)
        assert late["state"] == "refused"
        assert "no longer open; task 'ask' now asks 'Go?'" in late["message"]
        assert (await answer("timely", "Reject", open_question()))["state"] == "done"
        assert "Reject" in simulated.instances()["ask", -1].xcom("return_value").value
