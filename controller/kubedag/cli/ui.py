"""`kubedag ui`."""

import asyncio
import sys
import threading
import webbrowser
from typing import Annotated

import typer

from kubedag.cli import output
from kubedag.cli.output import Failure
from kubedag.cli.session import Session
from kubedag.cli.ui_proxy import LocalProxy


async def ui(
    session: Session,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The local port, or 0 for any free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Whether to open a browser, or only to print the link.")] = True,
) -> None:
    """It serves the UI on 127.0.0.1, with your rights, until you sign out or press Ctrl-C."""
    _, server = await session.connect()
    await server.get("/healthz")
    proxy = LocalProxy(server)
    try:
        link = await proxy.start(port)
    except OSError as error:
        raise Failure(f"cannot listen on port {port}: {error.strerror}; choose another with --port") from None
    if session.namespace:
        link += f"#/?namespace={session.namespace}"  # a browser keeps this through the redirect that signs in
    try:
        output.note("The link signs in one browser. Press Ctrl-C to stop.")
        session.result({"url": link}, link)
        sys.stdout.flush()
        if browser:
            # Some browsers do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()
        await proxy.signed_out.wait()
    except asyncio.CancelledError:
        pass  # Ctrl-C is the usual way to end it
    finally:
        await proxy.stop()
