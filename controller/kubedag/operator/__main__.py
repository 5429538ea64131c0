"""Runs the controller in a cluster."""

import asyncio
import logging

import uvloop
from aiohttp import web

from kubedag.kube import KubeApi
from kubedag.operator.controller import Controller
from kubedag.operator.endpoint import Endpoint
from kubedag.operator.settings import Settings
from kubedag.operator.tickets import Tickets
from kubedag.operator.watching import Watcher
from kubedag.store.volume import VolumeStore


async def serve(settings: Settings) -> None:
    api, store = await KubeApi.connect(in_cluster=True), VolumeStore(settings.store_path)
    controller = Controller(settings, api, store, await Tickets.load(store))
    runner = web.AppRunner(
        Endpoint(controller.workers, lambda: controller.ready).app, access_log=None, shutdown_timeout=1
    )
    await runner.setup()
    await web.TCPSite(runner, port=settings.port, backlog=1024).start()
    watcher = Watcher(api, controller.ctx.cache, settings.namespaces, settings.excluded_namespaces)
    try:
        await watcher.load()
        async with controller.running():
            resyncs = [asyncio.create_task(watcher.resync(kind)) for kind in controller.ctx.cache.tables]
            await watcher.watch()  # until SIGTERM, which kopf takes over
            del resyncs
    finally:
        await runner.cleanup()
        await api.close()


def main() -> None:
    settings = Settings()
    logging.basicConfig(level=settings.log_level.upper(), format="%(asctime)s %(levelname)s %(name)s %(message)s")
    logging.getLogger("kopf").setLevel(logging.WARNING)
    uvloop.run(serve(settings))


if __name__ == "__main__":
    main()
