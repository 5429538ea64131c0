from pathlib import Path

import pytest

DAG = """\
apiVersion: kubedag.io/v1alpha1
kind: Dag
metadata: {name: sales}
spec:
  schedule: "0 2 * * *"
  startDate: 2024-10-10
  tasks:
    - id: extract
      bash: echo {{ ds }}
    - id: load
      upstream: [extract]
      python:
        source: |
          def main():
              pass
"""


def other(kind, spec):
    return f"apiVersion: kubedag.io/v1alpha1\nkind: {kind}\nmetadata: {{generateName: x-}}\nspec:\n  {spec}\n"


@pytest.fixture
def lint(kubedag):
    def run(text):
        Path("dag.yaml").write_text(text)
        done = kubedag("lint", "dag.yaml", "-o", "json")
        return done.code, [(each["line"], each["severity"], each["message"]) for each in done.json()]

    return run


def test_a_good_dag_passes_among_other_projects_kinds(lint):
    foreign = "apiVersion: v1\nkind: ConfigMap\n---\napiVersion: other.example/v1\nkind: Pool\n---\n[1]\n"
    assert lint(f"{foreign}---\n{DAG}") == (0, [])


def test_a_key_that_yaml_turns_into_a_boolean_gets_a_warning(lint):
    code, [(line, severity, message)] = lint(DAG.replace("  tasks:", "  params: {n: 3}\n  tasks:"))
    assert (code, line, severity) == (0, 7, "warning")
    assert "put it in quotes" in message
    assert lint(DAG.replace("  tasks:", '  params: {"n": 3, "false": 1}\n  tasks:')) == (0, [])


@pytest.mark.parametrize(
    ("old", "new", "line", "said"),
    [
        ("[extract]", "[extrct]", 11, "task 'load': upstream[0]: unknown upstream 'extrct'; did you mean 'extract'?"),
        ("[extract]", "[load]", 11, "cycle: load -> load"),
        ("id: load", "id: extract", 10, "duplicate id"),
        ("0 2 * * *", "0 25 * * *", 5, "schedule"),
        ("startDate: 2024-10-10", "timezone: Seoul", 6, "not a time zone"),
        ("upstream: [extract]", "retryDelay: 5 parsecs", 11, "not a duration"),
        ("{{ ds }}", "{{ ds", 9, "task 'extract': bash: bad template"),
        (
            "{{ ds }}",
            "{{ ds_nodsh }}",
            9,
            "bash: the template uses the unknown name 'ds_nodsh'; did you mean 'ds_nodash'?",
        ),
        ("{{ ds }}", "{{ reason }}", 9, "unknown name 'reason'; only a callback has it"),
        ("{{ ds }}", "{{ ds | shout }}", 9, "unknown filter 'shout'"),
        ("upstream: [extract]", "onFailure: {bash: 'echo {{ why }}'}", 11, "onFailure.bash: the template uses the unk"),
        ("def main", "def run", 13, "task 'load': python.source: it defines no function `main`"),
        ("def main():\n", "class A:\n            def main():\n", 13, "no function `main`"),
        ("def main():\n              pass", "main()", 13, "no function `main`"),
        ("upstream: [extract]", "retries: -1", 11, "retries: -1 must be at least 0"),
        ("upstream: [extract]", "triggerRule: all-done", 11, "or 'always'; did you mean 'all_done'?"),
        ("upstream: [extract]", "upstream: extract", 11, "upstream: 'extract' must be a list"),
        ("id: load", f"id: {'x' * 251}", 10, "id: it has 251 characters, and the limit is 250"),
        ("id: load", "pool: p", 10, "tasks[1].id: it is missing"),
        ("bash: echo {{ ds }}", "python: {callable: load}", 9, "write it like package.module:function"),
        ("upstream: [extract]", "executor_config: {}", 11, "did you mean 'executorConfig'?"),
        ("upstream: [extract]", "retries: '3'", 11, "a whole number, without quotes"),
        ("echo {{ ds }}", "true", 9, "put it in quotes"),
        ("upstream: [extract]", "env: {PORT: 80}", 11, "env.PORT: 80 must be text"),
        ("v1alpha1", "v1", 1, "write kubedag.io/v1alpha1"),
        ("kubedag.io/v1alpha1", "v1", 1, "write kubedag.io/v1alpha1"),
        ("kind: Dag", "kind: DAG", 2, "did you mean 'Dag'?"),
        ("name: sales", "name: Sales_KR", 3, "put 'Sales_KR' in spec.dagId"),
        ("{name: sales}", "{}", 3, "give the object a name"),
        ("spec:", "catchup: true\nspec:", 4, "does it belong in spec?"),
    ],
)
def test_a_fault_in_a_dag_is_named_with_its_line(lint, old, new, line, said):
    code, findings = lint(DAG.replace(old, new))
    assert (code, [finding[:2] for finding in findings]) == (1, [(line, "error")])
    assert said in findings[0][2]


@pytest.mark.parametrize(
    ("kind", "good", "bad", "said"),
    [
        ("DagRun", "{dag: a, logicalDate: 2024-01-02}", "{dag: a, logicalDate: 01/02/2024}", "year first"),
        ("DagRun", "{dag: a, conf: {k: null}}", "{dag: My_Dag}", "name and not its id"),
        ("DagRun", "{dag: a, runId: x}", "{dag: a, run_id: x}", "did you mean 'runId'?"),
        pytest.param("DagRun", "{dag: a}", f"{{dag: a, conf: {{k: {'x' * 300_000}}}}}", "larger than", id="conf"),
        ("Backfill", "{dag: a, fromDate: 2024-01-01, toDate: 2024-01-02}", "{dag: a, fromDate: 2024-01-01}", "toDate"),
        ("Pool", "{slots: 0}", "{slots: -1}", "slots"),
        ("Request", "{dag: a, action: pause}", "{dag: a, action: halt}", "action"),
        ("Answer", "{dagRun: r, taskId: t, options: ['Yes']}", "{dagRun: r, taskId: t, options: [Yes]}", "in quotes"),
    ],
)
def test_the_other_kinds_are_checked(lint, kind, good, bad, said):
    assert lint(other(kind, good)) == (0, [])
    code, findings = lint(other(kind, bad))
    assert code == 1
    assert said in findings[-1][2]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("{{ ds }}", "{% for day in range(2) %}{% set n = loop.index %}{{ day }}{{ n }}{% endfor %}"),
        ("{{ ds }}", "{% macro say(word) %}{{ word }}{{ varargs }}{% endmacro %}{{ say(logical_date | ds) }}"),
        ("{{ ds }}", "{{ region | default('kr') }}"),
        ("{{ ds }}", "{% if exception is defined %}{{ reason }}{% endif %}"),
        ("{{ ds }}", "{% from 'lib.j2' import say %}{{ say(item.n) }}"),
        ("{{ ds }}", "{% raw %}{{ .Name }}{% endraw %} {{ var.value.a }}"),
        ("  tasks:\n    - id: extract", "  userMacros: a:b\n  tasks:\n    - id: extract\n      env: {A: '{{ mine }}'}"),
        ("upstream: [extract]", "onFailure: [{bash: 'echo {{ reason }}'}, {bash: 'echo {{ ds }}'}]"),
        ("upstream: [extract]", "retryPolicy: {custom: {source: 'def evaluate(*_): ...'}}"),
        ("def main():", "from jobs import load as main\n          if True:"),
        ("def main():", "from jobs import *\n          if True:"),
        ("def main():", "main = print\n          if True:"),
    ],
)
def test_code_that_may_be_right_is_not_flagged(lint, old, new):
    assert old in DAG
    assert lint(DAG.replace(old, new)) == (0, [])


def test_an_unknown_name_in_a_python_file_fails_lint_and_only_warns_in_compile(kubedag):
    source = "from kubedag.sdk import *\nwith DAG('d'):\n    BashOperator(task_id='t', bash_command='echo {{ dss }}')\n"
    Path("flow.py").write_text(source)
    linted, compiled = kubedag("lint", "flow.py"), kubedag("compile", "flow.py")
    assert (linted.code, compiled.code) == (1, 0)
    assert "flow.py:3: error: task 't': bash: the template uses the unknown name 'dss'" in linted.out
    assert "flow.py:3: warning: task 't'" in compiled.err
    assert "kind: Dag" in compiled.out


def test_too_many_tasks_are_told_the_limit(lint):
    code, findings = lint(other("Dag", f"tasks: [&t {{id: t, empty: {{}}}}{', *t' * 20_000}]"))
    assert code == 1
    assert "tasks: it has 20,001 items, and the limit is 20,000; split the Dag" in findings[-1][2]


def test_a_name_that_a_file_repeats_is_a_warning(lint):
    code, [(line, severity, message)] = lint(f"{DAG}---\n{DAG}")
    assert (code, severity) == (0, "warning")
    assert line > DAG.count("\n")
    assert "replaces the one of the same name at line" in message


def test_bad_python_is_only_a_warning(lint):
    code, [(line, severity, message)] = lint(DAG.replace("pass", "pass pass"))
    assert (code, line, severity) == (0, 13, "warning")
    assert "task 'load': python.source: line 2 of the Python" in message


@pytest.mark.parametrize(
    ("filler", "code", "said"),
    [("x" * 270_000, 0, "--server-side"), (">" * 45_000, 0, "--server-side"), ("x" * 1_600_000, 1, "cannot be stored")],
    ids=["large", "escaped", "too large"],
)
def test_a_large_dag_is_told_how_it_can_be_applied(lint, filler, code, said):
    found, [(_, _, message)] = lint(DAG.replace("{{ ds }}", filler))
    assert found == code
    assert said in message


def test_one_broken_file_does_not_hide_the_others(kubedag):
    Path("dags").mkdir()
    Path("dags/a.yaml").write_text("a: [\n")
    Path("dags/b.yaml").write_text(DAG.replace("[extract]", "[x]"))
    done = kubedag("lint", "dags", "absent.yaml")
    places = [line.partition(": error: ")[0] for line in done.out.splitlines()]
    assert places == ["dags/a.yaml:2", "dags/b.yaml:11", "absent.yaml", "1 manifest, 3 errors, 0 warnings"]
    assert done.code == 1


def test_finding_nothing_to_check_is_an_error(lint):
    assert lint("print('a Python file')") == (1, [(None, "error", "it has no manifest of kubedag.io")])
