"""The installed server, and namespaces whose viewer, operator and editor call it."""

import json
import re
import secrets
import subprocess
import tempfile
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import httpx

ROLES = ("viewer", "operator", "editor")


def kubectl(*arguments, stdin=None):
    done = subprocess.run(["kubectl", *arguments], input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@contextmanager
def forwarded():
    """The server's URL."""
    command = ["kubectl", "port-forward", "--namespace=kubedag-system", "service/kubedag-server", ":80"]
    # It writes a line for each connection, and would stop at a full pipe.
    with tempfile.NamedTemporaryFile("r") as said, subprocess.Popen(command, stdout=said) as forward:
        try:
            yield "http://" + eventually(lambda: re.search(r"127\.0\.0\.1:\d+", Path(said.name).read_text()))[0]
        finally:
            forward.terminate()


def eventually(look, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.2)
    return found


class Team:
    def __init__(self, server):
        self.server = server
        self.name = f"test-server-{secrets.token_hex(3)}"
        self.url = f"{server}/namespaces/{self.name}"
        self.token = cache(lambda account: self.kubectl("create", "token", account).strip())
        self._clients = {}

    def __enter__(self):
        kubectl("create", "namespace", self.name)
        self.apply(*(each for role in ROLES for each in self.account(role, "ClusterRole", f"kubedag-{role}")))
        return self

    def __exit__(self, *_):
        for client in self._clients.values():
            client.close()
        kubectl("delete", "namespace", self.name, "--wait=false")

    def kubectl(self, *arguments, stdin=None):
        return kubectl(f"--namespace={self.name}", *arguments, stdin=stdin)

    def apply(self, *manifests):
        self.kubectl("apply", "-f-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests}))

    def account(self, name, role_kind, role):
        binding = {
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": role_kind, "name": role},
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": self.name}],
        }
        return [
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}},
            {
                "apiVersion": "rbac.authorization.k8s.io/v1",
                "kind": "RoleBinding",
                "metadata": {"name": name},
                **binding,
            },
        ]

    def add(self, kind, name, **spec):
        self.apply({"apiVersion": "kubedag.io/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})

    def finish(self, run, dag, **spec):
        """Runs a Dag to its end. The run's name is its id too."""
        self.add("DagRun", run, dag=dag, runId=run, **spec)
        self.kubectl("wait", f"dagrun/{run}", "--for=condition=Finished", "--timeout=120s")

    def objects(self, plural, *options):
        return json.loads(self.kubectl("get", plural, "-ojson", *options))["items"]

    def http(self, account):
        """Its paths are relative to the namespace's base URL."""
        if account not in self._clients:
            headers = {"Authorization": f"Bearer {self.token(account)}"}
            self._clients[account] = httpx.Client(base_url=self.url, headers=headers, timeout=90, trust_env=False)
        return self._clients[account]
