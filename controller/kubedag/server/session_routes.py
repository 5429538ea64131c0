"""Signing in and out."""

from http import HTTPStatus

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from kubedag.server import sessions
from kubedag.server.access import unauthorized
from kubedag.server.backend import TheBackend, TheCaller

router = APIRouter(include_in_schema=False)


class SignIn(BaseModel):
    token: str = ""
    ticket: str = ""


@router.post("/tickets")
async def issue_ticket(backend: TheBackend, caller: TheCaller) -> dict[str, str]:
    """For `kubedag ui`. A ticket works once and for a minute, so it may stand in a URL where a token may not."""
    ticket = backend.tickets.put(caller.token)
    return {"ticket": ticket, "path": f"/#/sign-in?ticket={ticket}"}


@router.post("/session", status_code=HTTPStatus.NO_CONTENT)
async def sign_in(given: SignIn, backend: TheBackend, request: Request, response: Response) -> None:
    sessions.require_own_page(request)
    token = backend.tickets.take(given.ticket) if given.ticket else given.token.strip()
    if token is None:
        raise unauthorized("This link has been used or is more than a minute old. Run `kubedag ui` again.")
    await backend.reviewer.user(token)
    backend.signed_in.take(request.cookies.get(sessions.COOKIE, ""))
    secure = request.headers.get("Origin", "").startswith("https:")
    # With no path the browser takes this route's folder, which is right behind any proxy.
    response.set_cookie(
        sessions.COOKIE, backend.signed_in.put(token), path=None, secure=secure, httponly=True, samesite="strict"
    )


@router.delete("/session", status_code=HTTPStatus.NO_CONTENT)
async def sign_out(backend: TheBackend, request: Request) -> None:
    sessions.require_own_page(request)
    backend.signed_in.take(request.cookies.get(sessions.COOKIE, ""))
