"""The installed server, and namespaces whose viewer, operator and editor call it."""

import re
import subprocess
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import httpx

from tests.cluster.harness import Space, eventually, manifest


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


class Team(Space):
    def __init__(self, server):
        super().__init__()
        self.server = server
        self.url = f"{server}/namespaces/{self.name}"
        self.token = cache(lambda account: self.kubectl("create", "token", account).strip())
        self._clients = {}

    def __enter__(self):
        super().__enter__()
        for role in ("viewer", "operator", "editor"):
            self.account(role, f"--clusterrole=kubedag-{role}")
        return self

    def __exit__(self, *_):
        for client in self._clients.values():
            client.close()
        super().__exit__()

    def add(self, kind, name, **spec):
        self.apply(manifest(kind, name, spec))

    def finish(self, run, dag):
        """Runs a Dag to its end. The run's name is its id too."""
        self.trigger(dag, run, runId=run).finish()

    def http(self, account):
        """Its paths are relative to the namespace's base URL."""
        if account not in self._clients:
            headers = {"Authorization": f"Bearer {self.token(account)}"}
            self._clients[account] = httpx.Client(base_url=self.url, headers=headers, timeout=90, trust_env=False)
        return self._clients[account]
