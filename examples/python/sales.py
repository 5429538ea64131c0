"""An Airflow Dag file, as it is. Try it with no cluster: kubedag dags test --file examples/python/sales.py"""

from datetime import UTC, datetime, timedelta

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import dag, task


@dag(schedule="@daily", start_date=datetime(2025, 1, 1, tzinfo=UTC), catchup=False)
def sales():
    @task
    def regions():
        return ["kr", "jp", "us"]

    @task(retries=2, retry_delay=timedelta(seconds=1))
    def count(region, ti):
        if region == "jp" and ti.try_number == 1:
            raise ConnectionError("the warehouse is busy")
        return len(region) * 7

    @task
    def total(counts):
        return sum(counts)

    rows = total(count.expand(region=regions()))
    BashOperator(task_id="report", bash_command='echo "$ROWS rows on {{ ds }}"', env={"ROWS": rows})


sales()
