"""`python -m kubedag.server`"""

import logging
import warnings

import uvicorn
from pydantic.warnings import UnsupportedFieldAttributeWarning

from kubedag.server.app import create_app
from kubedag.server.settings import Settings

logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(name)s %(message)s")
# FastAPI causes this one and hides it, but not for a model that is built at its first use, as the specs are.
warnings.simplefilter("ignore", UnsupportedFieldAttributeWarning)
settings = Settings()
uvicorn.run(
    create_app(settings),
    host=settings.server_host,
    port=settings.server_port,
    access_log=False,
    server_header=False,
    timeout_graceful_shutdown=1,  # event streams never end by themselves
)
