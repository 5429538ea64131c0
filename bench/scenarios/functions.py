"""`@task` functions from an Airflow file, beside the same Dags in bash: what Python adds to a task."""

from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.cluster import BenchError, Namespace
from bench.harness import WIDTH, Bench
from bench.report import Row, faster, within
from kubedag.compiler.files import compile_files

# Each shape is made of `step(previous)`, which gives a task or its result. Files usually import pendulum.
_FILE = """
import pendulum
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, task

@task
def function(value):
    return value + 1

def bash(previous):
    made = BashOperator(task_id=f"t{{len(dag.tasks)}}", bash_command="true")
    return previous >> made if previous else made

with DAG("bench", schedule=None, start_date=pendulum.datetime(2025, 1, 1), max_active_tasks={width}) as dag:
    step = {step}
    {shape}
"""
_CHAIN = "last = 0\n    for _ in range({count}): last = step(last)"
_FAN = "first = step(0)\n    for _ in range({count} - 1): step(first)"


def _measure(step: str, shape: str, count: int) -> Callable[[Namespace], float]:
    with TemporaryDirectory() as folder:
        file = Path(folder, "bench.py")
        file.write_text(_FILE.format(width=WIDTH, step=step, shape=shape.format(count=count)))
        compiled = compile_files([file])
    if not compiled.manifests:
        raise BenchError(f"the Dag file does not compile: {compiled.remarks}")

    def measure(namespace: Namespace) -> float:
        namespace.add_dag(**compiled.manifests[0]["spec"])
        return namespace.time_run(pods=count)

    return measure


def run(bench: Bench) -> Iterator[Row]:
    one = bench.median(5, _measure("function", _CHAIN, 1))
    work = "A Python task's start-up: a run of one `@task` that does nothing"
    yield faster(work, one, "Airflow", bench.airflow("function"), at_least=None)
    for name, shape, count, repeats in (("chain", _CHAIN, bench.chain_length, 5), ("fan", _FAN, bench.fan_size, 3)):
        functions, bash = (bench.median(repeats, _measure(step, shape, count)) for step in ("function", "bash"))
        yield within(f"`{name}` of {count} `@task` functions with XComs", functions, "`bash`", bash, at_most=1.5)
