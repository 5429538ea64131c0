from unittest.mock import AsyncMock

from kubedag.api.taskinstance import TaskInstance
from kubedag.api.waiting import Input
from kubedag.cli import questions


async def test_the_prompts_answer_names_the_question_that_it_showed(monkeypatch):
    monkeypatch.setattr(questions, "_prompt", AsyncMock(return_value="Approve"))
    asked = "2024-03-04T05:06:07.000089Z"
    spec = {"dag": "d", "dagRun": "r", "taskId": "t"}
    instance = TaskInstance(metadata={"name": "r-t"}, spec=spec, status={"attemptStart": asked})

    answer = await questions.ask(instance, Input(subject="Go?"))

    assert (answer["spec"]["options"], answer["spec"]["attemptStart"]) == (["Approve"], asked)
