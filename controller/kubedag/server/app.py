"""The server, put together."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from kubedag.kube import KubeApi
from kubedag.server import session_routes, store_routes
from kubedag.server.access import Reviewer
from kubedag.server.backend import Backend
from kubedag.server.edge import Edge
from kubedag.server.errors import explain_errors
from kubedag.server.settings import Settings
from kubedag.store.volume import VolumeStore

_STATIC = Path(__file__).with_name("static")


def create_app(settings: Settings) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Backend]]:
        api = await KubeApi.connect(in_cluster="KUBERNETES_SERVICE_HOST" in os.environ)
        reviewer = Reviewer(api)
        try:
            yield {"backend": Backend(settings, reviewer, VolumeStore(settings.store_path))}
        finally:
            await reviewer.close()
            await api.close()

    app = FastAPI(lifespan=lifespan, openapi_url=None)
    app.add_middleware(Edge, root_path=settings.server_root_path)
    explain_errors(app)
    app.include_router(session_routes.router)
    app.include_router(store_routes.router, prefix="/namespaces/{namespace}")
    app.mount("/static", StaticFiles(directory=_STATIC))

    @app.get("/healthz", include_in_schema=False)
    async def health() -> str:
        return "ok"

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_STATIC / "index.html")

    return app
