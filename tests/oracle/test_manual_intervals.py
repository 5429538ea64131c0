import pytest

from tests.oracle import cases
from tests.oracle.schedules import interval_of, moment, timetable_of


@pytest.mark.parametrize("case", cases("manual_intervals"), ids=lambda case: case["id"])
def test_interval_of_a_manual_run_matches_airflow(case):
    assert timetable_of(case).manual_interval(moment(case["logical_date"])) == interval_of(case["expected"])
