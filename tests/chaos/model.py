"""Random Dags, and how each ends without faults. It shares no code with the product."""

from dataclasses import dataclass, field

SUCCESS, FAILED, SKIPPED, UPSTREAM_FAILED = "success", "failed", "skipped", "upstream_failed"
FAILURES = {FAILED, UPSTREAM_FAILED}
POD_KINDS = ("bash", "busybox", "python")
_RUN = "run"

# What each rule makes of the states in which the upstream tasks end.
_RULES = {
    "all_success": lambda up: UPSTREAM_FAILED if up & FAILURES else SKIPPED if SKIPPED in up else _RUN,
    "all_done": lambda up: _RUN,
    "all_failed": lambda up: _RUN if up <= FAILURES else SKIPPED,
    "none_failed": lambda up: UPSTREAM_FAILED if up & FAILURES else _RUN,
    "none_failed_min_one_success": lambda up: UPSTREAM_FAILED if up & FAILURES else _RUN if SUCCESS in up else SKIPPED,
    "none_skipped": lambda up: SKIPPED if SKIPPED in up else _RUN,
    "one_success": lambda up: _RUN if SUCCESS in up else SKIPPED if up == {SKIPPED} else UPSTREAM_FAILED,
    "one_failed": lambda up: _RUN if up & FAILURES else SKIPPED,
}


@dataclass
class Task:
    id: str
    kind: str
    upstream: list["Task"]
    rule: str
    retries: int = 0
    # So many of the first tries fail.
    failures: int = 0
    skips: bool = False
    seconds: float = 0
    # Whether its XCom is too large for a status.
    large: bool = False
    # The upstream task whose XCom it writes to the ledger.
    reads: "Task | None" = None
    # A mapped task has two indexes: from the XCom that it reads if that is a list, or else from a constant.
    indexes: tuple[int, ...] = (-1,)

    @property
    def verdict(self):
        return _RULES[self.rule]({each.state for each in self.upstream}) if self.upstream else _RUN

    @property
    def state(self):
        if self.verdict != _RUN:
            return self.verdict
        return FAILED if self.failures > self.retries else SKIPPED if self.skips else SUCCESS

    @property
    def tries(self):
        return min(self.failures, self.retries) + 1 if self.verdict == _RUN else 0

    @property
    def has_result(self):
        return self.kind in POD_KINDS and self.state == SUCCESS

    def result(self, day):
        return f"{self.id}.{day}.{self.tries}"


@dataclass
class Dag:
    name: str
    # The logical dates of its runs.
    days: list[str]
    scheduled: bool = False
    # What is deleted of it while it runs, if anything, and how many seconds after it was made.
    loses: str | None = None
    loses_after: float = 0
    tasks: list[Task] = field(default_factory=list)

    @property
    def state(self):
        inner = {each.id for task in self.tasks for each in task.upstream}
        return FAILED if any(task.state in FAILURES for task in self.tasks if task.id not in inner) else SUCCESS

    def entries(self, day, task, index):
        """What the tries of one instance write to the ledger."""
        seen = task.reads.result(day) if task.reads else "nothing"
        tries = range(1, task.tries + 1) if task.kind in POD_KINDS else ()
        return [f"{self.name}/{day}/{task.id}/{index}/{number}/{seen}" for number in tries]


def _random_task(random, earlier, long_seconds):
    upstream = random.sample(earlier, min(len(earlier), random.choice((0, 1, 1, 1, 2, 2))))
    rule = random.choice(list(_RULES)) if upstream and random.random() < 0.5 else "all_success"
    states = {each.state for each in upstream}
    if rule == "all_success" and SKIPPED in states and states & FAILURES:
        rule = "all_done"  # otherwise whichever ends first decides
    kind = random.choices((*POD_KINDS, "empty", "wait"), (3, 3, 2, 3, 2))[0]
    task = Task(f"t{len(earlier)}", kind, upstream, rule)
    if kind not in POD_KINDS:
        task.seconds = random.randint(1, 4)
        return task
    task.retries, task.failures = random.choice((0, 0, 1, 2)), random.choices((0, 1, 2), (7, 2, 1))[0]
    task.skips = kind != "python" and random.random() < 0.12
    task.seconds = random.choices((0, 1, 3, long_seconds), (12, 4, 3, 0 if task.failures else 1))[0]
    task.large = kind == "python" and random.random() < 0.4
    readable = [each for each in upstream if each.has_result and len(each.indexes) == 1]
    if readable and not rule.startswith("one_"):  # those start before all that is upstream has ended
        task.reads = random.choice(readable)
    if task.state == SUCCESS and random.random() < (0.4 if task.reads else 0.08):
        task.indexes = (0, 1)
    return task


def random_dag(random, name, runs, long_seconds):
    dag = Dag(name, [f"2024-01-{day:02}" for day in range(1, runs + 1)])
    for _ in range(random.randint(2, 4)):
        dag.tasks.append(_random_task(random, dag.tasks, long_seconds))
    return dag


def random_dags(random, runs, long_seconds):
    """Dags with that many runs in all. A task that takes `long_seconds` outlasts a heartbeat timeout."""
    dags = []
    while runs:
        scheduled = len(dags) % 5 == 1
        count = min(runs, 3 if scheduled else random.choice((1, 1, 2)))
        dags.append(random_dag(random, f"dag-{len(dags)}", count, long_seconds))
        dags[-1].scheduled = scheduled
        runs -= count
    return dags


def sacrifice(random, name, loses):
    """A Dag that is busy for long enough to lose something while it runs."""
    dag = random_dag(random, name, 1, long_seconds=3)
    dag.tasks.append(Task("busy", random.choice(POD_KINDS), [], "all_success", retries=1, seconds=5))
    # Unlike the other objects, a pod is gone when its task has ended.
    dag.loses, dag.loses_after = loses, random.uniform(0, 2 if loses == "pods" else 6)
    return dag
