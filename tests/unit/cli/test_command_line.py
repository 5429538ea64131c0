import json
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

from kubedag.cli import output
from kubedag.cli.table import COMMANDS

DAILY = """\
apiVersion: kubedag.io/v1alpha1
kind: Dag
metadata: {name: daily}
spec:
  schedule: "0 2 * * *"
  timezone: Asia/Seoul
  tasks: [{id: only, empty: {}}]
"""


def modules_loaded_by(*arguments):
    script = "import sys; from kubedag.cli import main; main(sys.argv[1:]); print(*sys.modules, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True)
    return set(done.stderr.split())


def test_help_loads_no_library():
    assert modules_loaded_by("--help").isdisjoint({"typer", "rich", "pydantic", "asyncio", "typing"})


@pytest.mark.parametrize("command", [["lint"], ["dags", "next-execution", "--file"]])
def test_commands_on_files_load_nothing_of_kubernetes(command, tmp_path):
    (tmp_path / "dag.yaml").write_text(DAILY)
    loaded = modules_loaded_by(*command, str(tmp_path / "dag.yaml"))
    assert "pydantic" in loaded
    assert loaded.isdisjoint({"kubernetes", "aiohttp"})


@pytest.mark.parametrize("words", COMMANDS)
def test_each_command_is_listed_and_has_help(kubedag, words):
    assert words in kubedag("--help").out
    shown = kubedag(*words.split(), "--help")
    assert shown.code == 0
    assert f"Usage: kubedag {words}" in shown.out
    assert "--namespace" in shown.out


@pytest.mark.parametrize(
    "arguments",
    ["-o json version", "version -o json", "-ojson version", "-o=json version", "--output=json -n version version"],
)
def test_common_options_go_before_or_after_the_command(kubedag, arguments):
    assert kubedag(*arguments.split()).json() == {"version": metadata.version("kubedag")}


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        ("dags trigge", 2, "did you mean 'dags trigger'?"),
        ("dags trigger", 2, "Missing argument"),
        ("dags trigger x --wat", 2, "--wait"),
        ("dags list -o xml", 2, "json"),
        ("dags trigger x --conf {", 2, "--conf is not JSON"),
        ("dags trigger x --conf [1]", 2, "must be a JSON object"),
        ('dags trigger x --conf {"a":NaN}', 2, "NaN is not a JSON value"),
        pytest.param("dags trigger x --conf " + "[" * 100_000, 2, "--conf is not JSON", id="deep conf"),
        ("tasks clear x --yes --run-id=", 2, "would select everything"),
        ("tasks clear x --run-id a --start-date 2024-01-01", 2, "not both"),
        ("dags next-execution", 2, "give a DAG or --file"),
        ("dags list", 1, "there is no kubeconfig"),
    ],
)
def test_a_mistake_gets_one_line(kubedag, arguments, code, said):
    done = kubedag(*arguments.split())
    assert (done.code, done.out, done.err.count("\n")) == (code, "", 1)
    assert said in done.err


@pytest.mark.parametrize("content", ["", "{", "[]", "current-context: gone\ncontexts: []"])
def test_a_broken_kubeconfig_is_named(kubedag, content):
    Path("absent").write_text(content)
    done = kubedag("dags", "list")
    assert (done.code, done.err.count("\n")) == (1, 1)
    assert "cannot use the kubeconfig" in done.err


def test_next_execution_reads_a_file_and_its_time_zone(kubedag):
    Path("dag.yaml").write_text(DAILY)
    done = kubedag(
        "dags", "-o", "json", "next-execution", "--file=dag.yaml", "--now=2024-11-02 02:00", "--num-executions=2"
    )
    first, second, third = (f"2024-{day}T17:00:00Z" for day in ("10-31", "11-01", "11-02"))
    assert done.json() == [
        {"logicalDate": first, "dataInterval": {"start": first, "end": second}, "runAfter": second},
        {"logicalDate": second, "dataInterval": {"start": second, "end": third}, "runAfter": third},
    ]


def test_next_execution_asks_which_of_several_dags(kubedag):
    Path("dags.yaml").write_text(f"{DAILY}---\n{DAILY.replace('daily', 'other').replace('0 2 * * *', '')}")
    assert "daily, other" in kubedag("dags", "next-execution", "--file", "dags.yaml").err
    assert kubedag("dags", "next-execution", "other", "--file", "dags.yaml", "-o", "json").json() == []


def test_a_table_keeps_users_text_on_its_line_and_out_of_the_terminals_control():
    shown = output.table(("id", "empty", "why"), [("매출", None, "[red]a\x1b[2J\nb\r"), ("sales", None, "\u202e")])
    assert shown.splitlines() == ["ID      WHY", "매출    [red]a\\x1b[2J b", "sales   \\u202e"]


def test_json_keeps_the_value_and_has_no_control_character(capsys):
    value = {"text": "\x1b\x9b\u202e매출\ud800"}
    output.print_json(value)
    printed = capsys.readouterr().out
    assert json.loads(printed) == value
    assert printed.replace("\n", "").isprintable()
