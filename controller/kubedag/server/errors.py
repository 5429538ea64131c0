"""The HTTP status of each failure."""

from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse

from kubedag.kube import ApiError
from kubedag.store.base import StoreError


def _status(error: Exception) -> int:
    if isinstance(error, ApiError) and HTTPStatus.BAD_REQUEST <= error.status < HTTPStatus.INTERNAL_SERVER_ERROR:
        return error.status
    return HTTPStatus.SERVICE_UNAVAILABLE


async def _answer(_: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, _status(error))


def explain_errors(app: FastAPI) -> None:
    for kind in (ApiError, StoreError):
        app.add_exception_handler(kind, _answer)
