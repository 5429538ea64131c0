"""`python -m kubedag.server`"""

import logging

import uvicorn

from kubedag.server.app import create_app
from kubedag.server.settings import Settings

logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(name)s %(message)s")
settings = Settings()
uvicorn.run(
    create_app(settings),
    host=settings.server_host,
    port=settings.server_port,
    access_log=False,
    server_header=False,
    timeout_graceful_shutdown=1,  # event streams never end by themselves
)
