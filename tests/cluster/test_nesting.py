import json

from tests.cluster.harness import api, eventually, manifest

DEPTH = 5000


def create(space, kind, name, spec):
    text = json.dumps(manifest(kind, name, spec)).replace('"DEEP"', "[" * DEPTH + "]" * DEPTH)
    headers = {"Content-Type": "application/json"}
    api().post(space.path(f"{kind.lower()}s"), content=text, headers=headers).raise_for_status()


def status_text(space, name):
    return space.kubectl("get", name, "--output=jsonpath={.status}")


def test_json_that_is_nested_too_deep_is_refused_and_stops_no_other_dag(space):
    tasks = [{"id": "a", "empty": {}}]
    space.dag(tasks)
    create(space, "Dag", "deep", {"tasks": tasks, "params": {"x": "DEEP"}})
    create(space, "DagRun", "deep", {"dag": "flow", "conf": {"x": "DEEP"}})
    for name in ("dag/deep", "dagrun/deep"):
        eventually(lambda name=name: "limit of 100 deep" in status_text(space, name))
    space.trigger().finish("success")
    space.await_archive(2)
    assert "deep" in space.kubedag("dags", "list").stdout
