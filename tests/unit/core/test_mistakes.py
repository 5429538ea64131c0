import pytest

from kubedag.core.mistakes import mistakes
from kubedag.core.plan import compile_dag


def found_in(call):
    tasks = [{"id": "extract", "empty": {}}, {"id": "load", "bash": f"echo {{{{ ti.{call} }}}}"}]
    return [(problem.message, certain) for problem, certain in mistakes(compile_dag("flow", {"tasks": tasks}).spec)]


@pytest.mark.parametrize("arguments", ["'extrct'", "key='k', task_ids='extrct'", "task_ids=['load', 'extrct']"])
def test_a_pull_from_an_unknown_task_is_a_warning(arguments):
    message = "xcom_pull names the unknown task 'extrct'; did you mean 'extract'?"

    assert found_in(f"xcom_pull({arguments})") == [(message, False)]


@pytest.mark.parametrize(
    "call",
    [
        "xcom_pull()",
        "xcom_pull('extract', key='other')",
        "xcom_pull('other', 'another-dag')",
        "xcom_pull(task_ids='other', dag_id='another-dag')",
        "xcom_pull('former', include_prior_dates=True)",
        "xcom_pull('ex' ~ params.rest)",
        "xcom_pull(task_ids=None) or 'a'.split('other')",
    ],
)
def test_a_pull_that_may_be_right_is_not_flagged(call):
    assert found_in(call) == []
