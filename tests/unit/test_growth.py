from unittest.mock import MagicMock

import pytest

from bench.scenarios.growth.calls import GROUPS
from bench.scenarios.growth.coverage import left_out


@pytest.fixture(scope="module")
def calls():
    site = MagicMock(dags=1, tasks=1, indexes=1, runs=1, questions=1, bytes=1, last_answer={"id": 1, "name": "a"})
    site.namespace.name = site.token = "team"
    site.page.return_value = "page /"
    return [call for group in GROUPS.values() for call, _, _ in group(site)]


def test_the_benchmark_times_every_command_and_route(calls):
    assert left_out(calls) == []


def test_a_command_or_route_without_a_call_is_named(calls):
    fewer = [call for call in calls if "dags list " not in f"{call} " and "listMapped" not in call]
    command, route = left_out(fewer)
    assert command == "kubedag dags list"
    assert route.endswith("/listMapped")
