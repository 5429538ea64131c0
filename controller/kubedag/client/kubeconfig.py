"""Connecting as kubectl would."""

import logging
import os
from pathlib import Path

import yaml

from kubedag.api.names import is_object_name
from kubedag.client.errors import ClientError, Kind
from kubedag.kube import KubeApi


async def connect(context: str | None, namespace: str | None) -> tuple[KubeApi, str]:
    """The API server, and the namespace: the one given, or else the context's."""
    paths = os.environ.get("KUBECONFIG") or "~/.kube/config"
    files = _existing(paths)
    in_cluster = not files
    if in_cluster and "KUBERNETES_SERVICE_HOST" not in os.environ:
        raise ClientError(Kind.UNAVAILABLE, f"there is no kubeconfig at {paths}; set KUBECONFIG to your cluster's")
    if namespace and not is_object_name(namespace):
        raise ClientError(Kind.INVALID, f"{namespace!r} is not a namespace's name")
    logging.getLogger("kubernetes").setLevel(logging.ERROR)
    try:
        api = await KubeApi.connect(context or _current_context(files), in_cluster=in_cluster, files=paths)
    except Exception as error:  # the loader lets through whatever a malformed file or a failed plugin raises
        raise ClientError(Kind.UNAVAILABLE, f"cannot use the kubeconfig {paths}: {error}") from error
    return api, namespace or (_pods_namespace() if in_cluster else api.namespace)


def _existing(paths: str) -> list[Path]:
    return [file for path in paths.split(os.pathsep) if path and (file := Path(path).expanduser()).exists()]


def _current_context(files: list[Path]) -> str | None:
    """Of several files the first that names one decides, as in kubectl. The client library would take the last."""
    configs = (yaml.load(file.read_bytes(), yaml.CSafeLoader) or {} for file in files)
    return next(filter(None, (config.get("current-context") for config in configs)), None)


def _pods_namespace() -> str:
    return Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace").read_text()
