"""Calls to the controller. Plain HTTP/1.0 on a socket, because `http.client` alone would double a pod's start-up."""

from __future__ import annotations

import os
import socket
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_CONNECT_SECONDS = 3
_ANSWER_SECONDS = 30


class Refused(Exception):
    """The controller answered, and asking again would not help."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"The controller refused: {message}")
        self.for_good = status == 403


class Client:
    def __init__(self, url: str, ticket: str) -> None:
        self.url = url
        # Whether any request may have reached the controller.
        self.has_sent = False
        authority = url.split("/")[2]
        host, port = authority.rsplit(":", 1) if ":" in authority.split("]")[-1] else (authority, "80")
        self._address = (host.strip("[]").encode(), int(port))  # as bytes, the name needs no IDNA codec
        self._headers = f"Host: {authority}\r\nAuthorization: Bearer {ticket}:{os.urandom(16).hex()}\r\n"

    def call(self, verb: str, body: bytes = b"", on_error: Callable[[OSError], None] | None = None) -> bytes:
        """Asks until the controller answers. `on_error` hears of each failed try, and may raise to give up."""
        pause = 0.05
        while True:
            try:
                return self._exchange(verb, body)
            except OSError as error:
                if on_error:
                    on_error(error)
            time.sleep(pause)
            pause = min(pause * 2, 1)

    def _exchange(self, verb: str, body: bytes) -> bytes:
        with socket.create_connection(self._address, _CONNECT_SECONDS) as link:  # type: ignore[arg-type]
            link.settimeout(_ANSWER_SECONDS)
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.has_sent = True
            link.sendall(f"POST /v1/{verb} HTTP/1.0\r\n{self._headers}Content-Length: {len(body)}\r\n\r\n".encode())
            link.sendall(body)
            with link.makefile("rb") as answer:
                status, length = answer.readline()[9:12], -1
                while (header := answer.readline().lower()).strip():
                    if header.startswith(b"content-length:"):
                        length = int(header[15:])
                content = answer.read(length)
        if not header or len(content) < length:
            raise ConnectionError("the answer was cut short")
        if status.startswith(b"4"):
            raise Refused(int(status), content.decode(errors="replace"))
        if not status.startswith(b"2"):
            raise ConnectionError(f"HTTP status {status.decode(errors='replace')}")
        return content
