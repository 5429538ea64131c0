"""What all requests share, and how a route gets at it."""

from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Annotated

from fastapi import Depends, HTTPException, Path, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from kubedag.server import sessions
from kubedag.server.access import Caller, Reviewer, unauthorized
from kubedag.server.guarded_store import GuardedStore
from kubedag.server.settings import Settings
from kubedag.store.base import StoreReader

NAMESPACE = r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$"


@dataclass
class Backend:
    settings: Settings
    reviewer: Reviewer
    store: StoreReader
    signed_in: sessions.Vault = field(default_factory=lambda: sessions.Vault(sessions.SESSION_SECONDS))
    tickets: sessions.Vault = field(default_factory=lambda: sessions.Vault(sessions.TICKET_SECONDS))


async def _backend(request: Request) -> Backend:
    backend: Backend = request.state.backend
    return backend


TheBackend = Annotated[Backend, Depends(_backend)]
_bearer = HTTPBearer(auto_error=False, description="A Kubernetes token, such as `kubectl create token` prints.")


async def _caller(
    request: Request, backend: TheBackend, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> Caller:
    # The API server's service proxy drops Authorization.
    token = request.headers.get("X-Kubedag-Token") or (bearer.credentials if bearer else None)
    if not token and (token := backend.signed_in.get(request.cookies.get(sessions.COOKIE, ""))):
        sessions.require_own_page(request)
    if not token:
        raise unauthorized("Give a Kubernetes token in the header `Authorization: Bearer TOKEN`.")
    return await backend.reviewer.caller(token)


TheCaller = Annotated[Caller, Depends(_caller)]


async def _store(
    namespace: Annotated[str, Path(pattern=NAMESPACE)], backend: TheBackend, caller: TheCaller
) -> GuardedStore:
    if backend.settings.namespaces and namespace not in backend.settings.namespaces:
        message = f"kubedag does not watch namespace {namespace}; add it to the chart's `namespaces`"
        raise HTTPException(HTTPStatus.NOT_FOUND, message)
    return GuardedStore(backend.store, caller, namespace)


TheStore = Annotated[GuardedStore, Depends(_store)]
