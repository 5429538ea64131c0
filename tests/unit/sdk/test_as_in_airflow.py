"""Corners where a task would quietly do something other than it does in Airflow."""

import pendulum
import pytest
import time_machine

from kubedag.sdk import DAG, BranchDayOfWeekOperator, Context, DayOfWeekSensor
from kubedag.sdk.old_context import OLD_VALUES
from tests.unit.sdk.test_running import printed


def test_arguments_files_and_loggers_in_a_pod(ran, write):
    write("dags/script.sh", "echo = {{ ds }}")
    source = """
        import logging
        from collections import Counter, OrderedDict, namedtuple
        Pair = namedtuple("Pair", "day rows")
        @task
        def show(*values): print("=", *values)
        @task
        def tell(): logging.getLogger(__name__).info("hello")
        @task.bash
        def script(): return "script.sh"

        for word in ("first", "second"):
            with DAG("d"):
                rows = task(lambda: 7, task_id="rows")()
                show(word, Pair("{{ ds }}", rows), OrderedDict(rows=rows), Counter("a"))
                tell(), script()
                BashOperator(task_id="skip", bash_command="exit 4", skip_on_exit_code=range(3, 6), cwd=".")
    """
    run = ran(source, "--logical-date", "2024-03-02", name="dags/orders.py")
    assert printed(run, "show") == ["first Pair(day='2024-03-02', rows=7) {'rows': 7} Counter({'a': 1})"]
    assert printed(run, "script") == ["2024-03-02"]
    assert "INFO orders: hello" in run.log
    assert run.states["skip"] == "skipped"


def test_a_branch_goes_by_the_day_in_the_dags_zone_and_a_sensor_by_utc():
    with DAG("d", start_date=pendulum.datetime(2024, 1, 1, tz="Asia/Seoul"), auto_register=False) as dag:
        either = {"follow_task_ids_if_true": "yes", "follow_task_ids_if_false": "no"}
        branch = BranchDayOfWeekOperator(task_id="branch", week_day="monday", **either)
        sensor = DayOfWeekSensor(task_id="sensor", week_day="sunday")
    with time_machine.travel(pendulum.datetime(2024, 3, 3, 20).timestamp()):
        assert (branch.choose_branch({"dag": dag}), sensor.poke({"dag": dag})) == ("yes", True)


@pytest.mark.parametrize(
    ("schedule", "zone", "previous", "start", "end"),
    [
        ("@monthly", "UTC", "2024-02-01", "2024-03-01", "2024-04-01"),
        ("@quarterly", "Asia/Seoul", "2024-04-01", "2024-07-01", "2024-10-01"),
        ("@daily", "Europe/Paris", "2024-03-30", "2024-03-31", "2024-04-01"),
        ("@weekly", "UTC", "2024-02-25", "2024-03-03", "2024-03-10"),
        ("@hourly", "Europe/Paris", "2024-10-26T23:00Z", "2024-10-27T00:00Z", "2024-10-27T01:00Z"),
        (pendulum.duration(days=30), "UTC", "2024-03-02", "2024-04-01", "2024-05-01"),
    ],
)
def test_the_previous_date_is_one_interval_earlier_by_the_calendar(schedule, zone, previous, start, end):
    previous, start, end = (pendulum.parse(day, tz=zone).in_tz("UTC") for day in (previous, start, end))
    context = Context({"timezone": zone}, None, {})
    context.update(
        dag=DAG("d", schedule=schedule), logical_date=start, data_interval_start=start, data_interval_end=end
    )
    assert OLD_VALUES["prev_execution_date"](context).isoformat() == previous.isoformat()
