import pytest

from tests.oracle import cases
from tests.simulation import clock, faults, recorded


@pytest.mark.parametrize("case", cases("dag_runs"), ids=lambda case: f"{case['topic']}-{case['id']}")
def test_a_run_ends_as_in_airflow_in_any_order_of_completion(case):
    for seed in range(3):
        assert clock.run(recorded.play(case, seed, faults.NONE))[0] == case["expected"], seed
