"""Variables and connections reach tasks, and never a manifest."""

import json

import pytest

SOURCE = """
    import base64, os
    token, db = Variable.get("api_token").strip(), BaseHook.get_connection("db")
    settings = Variable.get("settings", deserialize_json=True)
    header = base64.b64encode(f"{db.login}:{db.password}".encode()).decode()

    with DAG("d"):
        BashOperator(task_id="text", bash_command=f"echo {token} {settings['region']} {db.host}:{db.port}")
        BashOperator(task_id="encoded", bash_command="echo $H", env={"H": header})
        BashOperator(task_id="environment", bash_command=f"echo {os.environ.get('AIRFLOW_VAR_API_TOKEN')}")
        BashOperator(task_id="template", bash_command="echo {{ var.json.settings.region }}")
        task(lambda x: print(x), task_id="mapped").expand(x=[token, "other"])
"""


@pytest.fixture(autouse=True)
def _values(monkeypatch):
    monkeypatch.setenv("AIRFLOW_VAR_API_TOKEN", "hunter22")
    monkeypatch.setenv("AIRFLOW_VAR_SETTINGS", '{"region": "seoul"}')
    monkeypatch.setenv("AIRFLOW_CONN_DB", "postgres://ann:swordfish@warehouse:5432/sales")


def test_no_value_and_no_placeholder_is_in_the_manifest(compiled):
    result = compiled(SOURCE)
    assert [name for name, task in result.tasks.items() if "bash" in task] == ["template"]
    for word in ("hunter22", "seoul", "swordfish", "warehouse", "withheld"):
        assert word not in json.dumps(result.spec)
    assert not result.warnings


def test_tasks_get_the_values_and_logs_hide_the_secret_ones(ran):
    log = ran(SOURCE).log
    assert "text | *** seoul warehouse:5432" in log
    assert "encoded | YW5uOnN3b3JkZmlzaA==" in log
    assert "template | seoul" in log
    assert "hunter22" not in log


SHAPED = """
    with DAG("d", schedule=Variable.get("settings", "@daily")):
        if Variable.get("stage", default_var="dev") == "prod":
            EmptyOperator(task_id="page")
"""


def test_a_variable_that_shapes_the_dag_takes_its_default_and_says_so(compiled):
    result = compiled(SHAPED)
    assert (result.spec["schedule"], result.tasks) == ("@daily", {})
    assert sorted(warning.split("'")[1] for warning in result.warnings) == ["settings", "stage"]


def test_a_variable_on_the_command_line_may_shape_the_dag(compiled):
    result = compiled(SHAPED, variables={"settings": "@hourly", "stage": "prod"})
    assert (result.spec["schedule"], list(result.tasks), result.warnings) == ("@hourly", ["page"], [])
