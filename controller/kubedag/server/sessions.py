"""Browser sessions. The token stays in the server's memory, and the cookie only names it."""

import secrets
from http import HTTPStatus

from cachetools import TTLCache
from fastapi import HTTPException, Request

COOKIE = "kubedag_session"
SESSION_SECONDS = 12 * 3600
TICKET_SECONDS = 60


class Vault:
    """Tokens, each kept for a while under a name that cannot be guessed."""

    def __init__(self, seconds: float) -> None:
        self._tokens: TTLCache[str, str] = TTLCache(4096, seconds)

    def put(self, token: str) -> str:
        name = secrets.token_urlsafe(32)
        self._tokens[name] = token
        return name

    def get(self, name: str) -> str | None:
        return self._tokens.get(name)

    def take(self, name: str) -> str | None:
        return self._tokens.pop(name, None)


def require_own_page(request: Request) -> None:
    """SameSite alone would let in sibling hosts and other ports. No other origin can add a header to a request."""
    foreign = request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none")
    if foreign or (request.method != "GET" and "X-Requested-With" not in request.headers):
        raise HTTPException(HTTPStatus.FORBIDDEN, "A session works only from kubedag's own pages. Use a bearer token.")
