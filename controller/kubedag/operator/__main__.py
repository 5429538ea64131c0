"""Runs the controller in a cluster."""

import gc
import logging

import uvloop
from pythonjsonlogger.json import JsonFormatter

from kubedag.kube import KubeApi
from kubedag.operator.replica import Replica
from kubedag.operator.settings import Settings
from kubedag.store.settings import open_store

_FIELDS = "%(asctime)s %(levelname)s %(name)s %(message)s"


async def serve(settings: Settings) -> None:
    api = await KubeApi.connect(in_cluster=True)
    try:
        await Replica(settings, api, open_store(settings)).run()
    finally:
        await api.close()


def main() -> None:
    settings, handler = Settings(), logging.StreamHandler()
    if settings.log_format == "json":
        renamed = {"asctime": "time", "levelname": "level", "name": "logger"}
        handler.setFormatter(JsonFormatter(_FIELDS, "%Y-%m-%dT%H:%M:%S%z", rename_fields=renamed))
    logging.basicConfig(level=settings.log_level.upper(), format=_FIELDS, handlers=[handler])
    logging.captureWarnings(True)
    logging.getLogger("kopf").setLevel(logging.WARNING)
    # The cache is many small objects with no cycles, which the collector would go through again and again.
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    uvloop.run(serve(settings))


if __name__ == "__main__":
    main()
