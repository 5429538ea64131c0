"""Each command, route and page, in a namespace of a usual size and in one with ten times as much of everything."""

import asyncio
import gc
import json
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from datetime import date, timedelta
from importlib import import_module
from io import BytesIO, TextIOWrapper
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
from playwright.async_api import async_playwright

from bench.cluster import BenchError, has_succeeded, side_by_side
from bench.harness import Bench
from bench.report import Row, within
from bench.scenarios.pages import own_server
from kubedag import cli
from kubedag.api.base import Json
from kubedag.api.dag import Dag
from kubedag.api.dagrun import DagRun
from kubedag.api.pool import Pool
from kubedag.api.taskinstance import TaskInstance
from kubedag.cli.table import COMMANDS
from kubedag.store.base import dag_folder

_PATIENCE_SECONDS = 60
_KEPT_RUNS = 100
_ALL = "limit=10000"
_EMPTY = [{"id": "only", "empty": {}}]
_WIDE = """
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG

with DAG("wide", schedule=None):
    tasks = [EmptyOperator(task_id=f"t{{i}}") for i in range({})]
    for i, task in enumerate(tasks[1:], 1):
        tasks[max(i - 10, 0)] >> task
"""
_TALK = "def main(ti, size):\n    print(('@' + 'x' * 98 + '\\n') * (size // 100))\n    return '@' * size"
_INSTANCE, _SUCCESS = '"task_display_name"', '"state":"success"'

# What is called, a text or on a page a selector, and how many times that must be in the answer. The first word is
# `kubedag`, an HTTP method, `page`, or `until` for a GET that is repeated until it gives that answer.
Call = tuple[str, str, int]


class _Browser:
    """Its event loop runs only while it is asked something, since a command needs this thread for its own."""

    def __init__(self, stack: ExitStack) -> None:
        self._run = stack.enter_context(asyncio.Runner()).run
        playwright = self._run(async_playwright().start())
        stack.callback(lambda: self._run(playwright.stop()))
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        self._page = self._run(self._run(chromium).new_page(bypass_csp=True))

    def time(self, url: str, headers: dict[str, str], selector: str, times: int) -> float:
        self._run(self._page.set_extra_http_headers(headers))
        began, shown = time.monotonic(), "([selector, times]) => document.querySelectorAll(selector).length >= times"
        self._run(self._page.goto(url))
        self._run(self._page.wait_for_function(shown, arg=[selector, times], timeout=1000 * _PATIENCE_SECONDS))
        seconds = time.monotonic() - began
        self._run(self._page.goto("about:blank"))
        return seconds


class _Site:
    """A namespace, and the ways to call it."""

    def __init__(self, bench: Bench, factor: int, browser: _Browser, stack: ExitStack) -> None:
        self.dags, self.tasks, self.indexes, self.runs, self.questions, self.bytes = (
            factor * bench.scaled(usual) for usual in (20, 200, 100, 20, 10, 2_000_000)
        )
        self.namespace = stack.enter_context(bench.namespace())
        server = stack.enter_context(own_server(self.namespace, "editor"))
        self._browser, self._root = browser, server.url.partition("/namespaces/")[0]
        self._token = {"Authorization": f"Bearer {server.token}"}
        # The server closes a connection that has been idle for five seconds.
        options: Json = {"limits": httpx.Limits(keepalive_expiry=3), "timeout": _PATIENCE_SECONDS, "trust_env": False}
        self._http = stack.enter_context(httpx.Client(base_url=server.url, headers=self._token, **options))
        self.file = Path(stack.enter_context(TemporaryDirectory()), "wide.py")
        self.file.write_text(_WIDE.format(self.tasks))

    def time(self, call: str, sign: str, times: int) -> float:
        how, _, what = call.partition(" ")
        if how == "page":
            return self._browser.time(f"{self._root}/#{what}", self._token, sign, times)
        gc.collect()
        began = time.monotonic()
        while (found := (answer := self._answer(how, what)).count(sign)) != times:
            if how != "until" or time.monotonic() > began + _PATIENCE_SECONDS:
                raise BenchError(f"{call} gave {sign} {found:,} times, and not {times:,}: {answer[-500:]}")
            time.sleep(0.02)
        return time.monotonic() - began

    def _answer(self, how: str, what: str) -> str:
        if how == "kubedag":  # in this process, since the time of its imports would hide what grows
            printed = BytesIO()
            text = TextIOWrapper(printed, "utf-8", write_through=True)
            with redirect_stdout(text), redirect_stderr(text):
                failed = cli.main([*what.split(), "-n", self.namespace.name])
            answer = printed.getvalue().decode()
        else:
            path, _, body = what.partition(" ")
            response = self._http.request(how.replace("until", "GET"), path, json=json.loads(body or "null"))
            failed, answer = response.is_error, f"{response.status_code} {response.text}"
        if failed:
            raise BenchError(f"{how} {what} failed: {answer[-500:]}")
        return answer

    def page(self, dag: str, view: str) -> str:
        return f"page /namespaces/{self.namespace.name}/dags/{dag}/{view}"

    def last_day(self, year: int) -> date:
        return date(year, 1, 1) + timedelta(days=self.runs - 1)


def _backfills(n: _Site) -> Iterator[Call]:
    # It starts in the future, so that the schedule adds no run of its own.
    n.namespace.add_dag("daily", schedule="@daily", startDate="2100-01-01", tasks=_EMPTY)
    create = f"kubedag backfill create --dag-id daily --from-date 2020-01-01 --to-date {n.last_day(2020)}"
    yield f"{create} --dry-run", "true", n.runs
    yield f"{create} --wait", f"{n.runs} succeeded, 0 failed, 0 left", 1
    yield f"kubedag dags next-execution daily --num-executions {n.runs} -o json", "runAfter", n.runs
    yield "kubedag dags pause daily", "is paused", 1
    dates = f'"from_date": "2020-01-01", "to_date": "{n.last_day(2021)}"'
    missing = (n.last_day(2021) - n.last_day(2020)).days
    yield f'POST /api/v2/backfills/dry_run {{"dag_id": "daily", {dates}}}', "logical_date", missing
    spec = f'{{"dag": "daily", "fromDate": "2020-01-01", "toDate": "{n.last_day(2020)}"}}'
    yield f"POST /ui/dags/daily/backfills/preview {spec}", f'"total":{n.runs},"running":0', 1
    yield 'PATCH /api/v2/dags/daily {"is_paused": false}', '"is_paused":false', 1
    yield "kubedag backfill list", "success", 1
    yield "GET /api/v2/backfills?dag_id=daily", '"completed_at":"', 1
    yield n.page("daily", "backfills"), "progress", 1


def _running(n: _Site) -> Iterator[Call]:
    yield f"kubedag lint {n.file}", "1 manifest, 0 errors", 1
    yield f"kubedag compile {n.file}", "id: t", n.tasks
    yield f"kubedag dags test --file {n.file} -o json", '"taskId"', n.tasks
    yield f"kubedag apply {n.file}", "dag/wide created", 1
    yield "kubedag dags trigger wide --run-id r --wait", "(r): success", 1
    yield f"until /store/list?folder={dag_folder(n.namespace.name, 'wide')}/index", "_success_", 1
    n.namespace.add_dag("mapped", tasks=[{"id": "each", "empty": {}, "expand": {"n": list(range(n.indexes))}}])
    yield "kubedag dags trigger mapped --run-id r --wait", "(r): success", 1


def _dags(n: _Site) -> Iterator[Call]:
    def add(number: int) -> None:
        n.namespace.create(Dag, f"listed-{number}", {"tags": [f"tag-{number}"], "tasks": _EMPTY})
        n.namespace.create(DagRun, f"listed-{number}", {"dag": f"listed-{number}"})
        n.namespace.create(Pool, f"pool-{number}", {"slots": 1})

    side_by_side(add, n.dags)
    n.namespace.await_all(DagRun, n.dags, lambda run: "listed" in run["spec"]["dag"] and has_succeeded(run))
    listed, own = f"dag_id_pattern=listed&{_ALL}", f"namespace={n.namespace.name}"
    yield "kubedag dags list", "listed-", n.dags
    yield f"GET /api/v2/dags?last_dag_run_state=success&{listed}", "file_token", n.dags
    yield f"GET /api/v2/dagTags?{_ALL}", "tag-", n.dags
    yield f"GET /api/v2/dags/~/dagRuns?{listed}", _SUCCESS, n.dags
    yield f"GET /api/v2/dags/~/dagRuns/~/taskInstances?{listed}", _SUCCESS, n.dags
    yield f"page /?search=listed&{own}", ".recent a", min(n.dags, 50)
    yield 'POST /api/v2/dags/listed-0/dagRuns {"dag_run_id": "r"}', '"dag_run_id":"r"', 1
    yield "POST /ui/dags/listed-1/runs {}", '"name"', 1
    yield "kubedag pools list", "pool-", n.dags
    yield f"GET /api/v2/pools?{_ALL}", "pool-", n.dags
    yield 'PATCH /api/v2/pools/pool-0 {"slots": 2}', '"slots":2', 1
    yield "page /pools", "progress", n.dags


def _tasks(n: _Site) -> Iterator[Call]:
    dag, run = "GET /api/v2/dags/wide", "GET /api/v2/dags/wide/dagRuns/r"
    yield "kubedag dags show wide", "empty", n.tasks
    yield "kubedag dags state wide r", "success", 1
    yield "kubedag tasks list wide", "empty", n.tasks
    yield "kubedag tasks list wide r", "success", n.tasks
    yield "kubedag tasks state wide t1 r", "success", 1
    yield "kubedag tasks history mapped each r --map-index 0", "success", 1
    yield dag, "file_token", 1
    yield f"{dag}/details", "catchup", 1
    yield f"{dag}/tasks", _INSTANCE, n.tasks
    yield f"{dag}/tasks/t1", _INSTANCE, 1
    for path in ("", "/taskInstances/t1", "/taskInstances/t1/tries", "/taskInstances/t1/tries/1"):
        yield run + path, _SUCCESS, 1
    yield f"{run}/taskInstances?{_ALL}", _SUCCESS, n.tasks
    yield f"GET /api/v2/dags/mapped/dagRuns/r/taskInstances/each/listMapped?{_ALL}", _SUCCESS, n.indexes
    yield n.page("wide", "grid"), "td a.mark", min(n.tasks, 400)
    yield n.page("wide", "graph"), ".node[data-state=success]", n.tasks
    yield n.page("wide", "timeline"), "tbody tr", min(n.tasks, 500)
    yield n.page("wide", "source"), ".source-line", 1
    yield n.page("wide", "grid?run=r"), ".panel tbody tr", min(n.tasks, 200)
    yield n.page("mapped", "grid?run=r&task=each"), ".panel tbody tr", min(n.indexes, 200)


def _history(n: _Site) -> Iterator[Call]:
    while len(n.namespace.items(DagRun, "kubedag.io/dag=daily")) > _KEPT_RUNS:
        time.sleep(1)
    runs = "GET /api/v2/dags/daily/dagRuns"
    yield "kubedag dags list-runs daily -o json", '"archived": false', min(n.runs, _KEPT_RUNS)
    yield f"{runs}?{_ALL}", _SUCCESS, n.runs
    yield f"{runs}?order_by=duration&limit=1", f'"total_entries":{n.runs}}}', 1
    yield f"{runs}/~/taskInstances?{_ALL}", _SUCCESS, n.runs
    yield n.page("daily", f"grid?offset={n.runs - 1}"), "td a.mark", 1


def _data(n: _Site) -> Iterator[Call]:
    talk = {"id": "talk", "python": {"source": _TALK, "kwargs": {"size": n.bytes}}}
    pull = {"id": "pull", "upstream": ["talk"], "bash": "echo {{ ti.xcom_pull(task_ids='talk') | length }}"}
    n.namespace.add_dag("data", tasks=[talk, pull], onSuccess={"bash": "echo called"})
    run, lines = "GET /api/v2/dags/data/dagRuns/r", n.bytes // 100
    yield "kubedag dags trigger data --run-id r --wait", "(r): success", 1
    yield "kubedag tasks logs data talk r", "@x", lines
    yield f"{run}/taskInstances/talk/logs/1", "@x", lines
    yield "GET /ui/dags/data/log?run=r&task=talk&try=1", "@x", lines
    yield n.page("data", "grid?run=r&task=talk"), ".log-bar a", 1
    yield "kubedag tasks xcom data talk r", "@", n.bytes
    yield "kubedag tasks render data pull r", f"echo {n.bytes}", 1
    yield f"{run}/taskInstances/~/xcomEntries", "return_value", 2
    yield f"{run}/taskInstances/talk/xcomEntries/return_value", "@", n.bytes
    yield f"{run}/wait?result=talk", "@", n.bytes
    yield "GET /ui/dags/data/xcom?run=r&task=talk&key=return_value", "@", n.bytes
    yield n.page("data", "grid?run=r&task=talk&part=xcoms"), ".part pre", 1
    yield n.page("data", "grid?run=r&task=pull&part=rendered"), ".part pre", 1
    yield "kubedag callbacks list data r", "success", 3
    yield "kubedag callbacks logs data r", "called", 1


def _questions(n: _Site) -> Iterator[Call]:
    n.namespace.add_dag("ask", tasks=[{"id": f"q{i}", "input": {"subject": "Ship?"}} for i in range(n.questions + 2)])
    n.namespace.create(DagRun, "ask", {"dag": "ask", "runId": "r"})
    n.namespace.await_all(TaskInstance, n.questions + 2, lambda each: each["status"]["state"] == "awaiting_input")
    yield f"GET /api/v2/dags/ask/dagRuns/r/hitlDetails?{_ALL}", "response_received", n.questions + 2
    yield "kubedag tasks respond ask q0 r --option Approve", "is answered", 1
    yield 'PATCH /api/v2/dags/ask/dagRuns/r/taskInstances/q1/-1/hitlDetails {"chosen_options": ["Approve"]}', "200 {", 1
    yield f"until /api/v2/dags/~/dagRuns/~/hitlDetails?state=awaiting_input&{_ALL}", "response_received", n.questions
    yield "page /input", "form", n.questions
    yield "kubedag dags cancel ask r", f"{n.questions} task instance(s) in 1 run(s) changed", 1
    yield 'PATCH /api/v2/dags/ask/dagRuns/r {"state": "success"}', _SUCCESS, 1


def _changes(n: _Site) -> Iterator[Call]:
    mark = '{"new_state": "failed", "include_downstream": true}'
    yield f"PATCH /api/v2/dags/wide/dagRuns/r/taskInstances/t0/dry_run {mark}", _INSTANCE, n.tasks
    yield "POST /api/v2/dags/wide/dagRuns/r/clear {}", _INSTANCE, n.tasks
    yield "kubedag tasks clear wide --task-id t0 --downstream --yes --wait", f"{n.tasks} task instance(s) in 1 run", 1
    yield "kubedag tasks mark mapped each r skipped", f"{n.indexes} task instance(s) in 1 run", 1
    yield 'POST /ui/dags/daily/requests/preview {"dag": "daily", "action": "clear"}', f'"total":{n.runs},', 1
    yield 'POST /api/v2/dags/daily/clearTaskInstances {"dry_run": false, "only_failed": false}', _INSTANCE, n.runs
    yield "until /api/v2/dags/daily/dagRuns?state=success&limit=0", f'"total_entries":{n.runs}}}', 1


def _deleting(n: _Site) -> Iterator[Call]:
    yield "DELETE /api/v2/dags/mapped/dagRuns/r", "204", 1
    yield "DELETE /api/v2/dags/daily", "204", 1
    yield "kubedag dags delete wide --yes", "is deleted", 1


# In this order: each leaves what later ones read.
_GROUPS: dict[str, Callable[[_Site], Iterable[Call]]] = {
    "backfills of {runs:,} runs": _backfills,
    "applying, running and archiving {tasks:,} tasks, and mapping over {indexes:,} items": _running,
    "reading {dags:,} Dags, their runs, and as many pools": _dags,
    "reading a run of {tasks:,} tasks": _tasks,
    "reading {runs:,} runs, live and archived": _history,
    "a log and an XCom of {bytes:,} bytes": _data,
    "{questions:,} tasks that ask for input": _questions,
    "clearing and marking those tasks and runs": _changes,
    "deleting those runs and Dags": _deleting,
}


def run(bench: Bench) -> Iterator[Row]:
    """Each call is timed once, the first time that it is made. All the times go to standard error."""
    with ExitStack() as stack:
        stack.callback(gc.set_threshold, *gc.get_threshold())  # which a command changes
        browser = _Browser(stack)
        usual, large = (_Site(bench, factor, browser, stack) for factor in (1, 10))
        # What only the first call pays would flatter a ratio.
        for target, _ in COMMANDS.values():
            import_module(f"kubedag.cli.{target.partition(':')[0]}")
        for site in (usual, large):
            site.time("kubedag pools list", "NAME", 1)
            site.time("GET /openapi.json", '"openapi"', 1)
            site.time("page /", "h1", 1)
        for work, calls in _GROUPS.items():
            timed = []
            for small, big in zip(calls(usual), calls(large), strict=True):
                name = big[0].partition(" {")[0].replace(large.namespace.name, "NAME").replace(str(large.file), "FILE")
                timed.append((name, usual.time(*small), large.time(*big)))
                print("{1:7.3f} s {2:7.3f} s  {0}".format(*timed[-1]), file=sys.stderr)
            name, before, after = max(timed, key=lambda each: each[2] / each[1])
            worst = f"`growth`: {work.format(**vars(large))}; the worst of {len(timed)} calls is `{name}`"
            yield within(worst, after, "a tenth of the size", before, at_most=12)
