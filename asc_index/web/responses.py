"""Answers as JSON, and the status that each of the library's errors gets."""

import io
import json
from collections.abc import Callable
from dataclasses import make_dataclass
from typing import Any, TextIO

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response

from asc_index.display import plain
from asc_index.errors import (
    AscIndexError,
    DamagedIndexError,
    ImageError,
    InputError,
    NoFaceError,
    NotAllowedError,
    NotFoundError,
    message_of,
)
from asc_index.web.jobs import PATIENCE_SECONDS, Job, JobStatus

# How a route is declared that answers with nothing, and one that answers with `so_far`.
EMPTY: dict[str, Any] = {"status_code": 204, "response_class": Response}
JOB: dict[str, Any] = {"status_code": 202, "response_model": JobStatus}

_STATUSES: dict[type[Exception], int] = {
    InputError: 400,
    NotAllowedError: 403,
    NotFoundError: 404,
    ImageError: 422,
    NoFaceError: 422,
    DamagedIndexError: 500,
}
# Whatever else fails is down to the state of the machine: a lock, a model file, a folder.
_CONFLICT = 409


class Problem(BaseModel):
    """The body of every error."""

    detail: str
    kind: str
    remedy: dict[str, Any] | None = None  # what would mend it, by `action`
    field: str | None = None  # the option that is wrong; `detail` starts with it


class Json(JSONResponse):
    """ASCII only, so a file name that is not UTF-8 is escaped as the command line escapes it."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, separators=(",", ":"), default=plain).encode()


class Jpeg(Response):
    media_type = "image/jpeg"


def listing(name: str, item: Any, **more: Any) -> Any:
    """For the OpenAPI document: the model of an answer that has a list under this name."""
    return make_dataclass(f"ListOf{item.__name__}", {name: list[item], **more}.items())


def so_far(job: Job) -> Json:
    job.wait(PATIENCE_SECONDS)
    return Json(job.status, 202)


def csv_file(name: str, write: Callable[[TextIO], object]) -> Response:
    write(text := io.StringIO(newline=""))
    return Response(text.getvalue(), media_type="text/csv", headers=attachment(name))


def attachment(name: str) -> dict[str, str]:
    return {"content-disposition": f'attachment; filename="{name}"'}


def problem(status: int, detail: str, kind: str = "RequestError", **more: object) -> Json:
    given = {name: value for name, value in more.items() if value}
    return Json({"detail": detail, "kind": kind, **given}, status)


async def _library_error(request: Request, error: Any) -> Response:
    statuses = (status for kind, status in _STATUSES.items() if isinstance(error, kind))
    status, remedy = next(statuses, _CONFLICT), getattr(error, "remedy", None)
    return problem(status, message_of(error), type(error).__name__, remedy=remedy)


async def _invalid_request(request: Request, error: Any) -> Response:
    fault = error.errors()[0]
    names = [part for part in fault["loc"] if isinstance(part, str)]
    if isinstance(fault.get("input"), bytes):
        return problem(415, "send the body as JSON, with 'Content-Type: application/json'")
    cause = "there is no such option" if fault["type"] == "extra_forbidden" else fault["msg"]
    cause = cause.removeprefix("Value error, ")
    name = names[-1] if names else "body"
    return problem(400, f"{name}: {cause}", InputError.__name__, field=name)


async def _refusal(request: Request, error: Any) -> Response:
    response = problem(error.status_code, error.detail)
    response.headers.update(error.headers or {})
    return response


async def _abandoned(request: Request, error: Any) -> Response:
    return problem(400, "the request was cut short")


async def _fault(request: Request, error: Any) -> Response:
    return problem(500, "the server failed; its terminal shows why", type(error).__name__)


ERROR_HANDLERS: dict[Any, Any] = {
    AscIndexError: _library_error,
    OSError: _library_error,
    RequestValidationError: _invalid_request,
    ValidationError: _invalid_request,
    HTTPException: _refusal,
    ClientDisconnect: _abandoned,
    Exception: _fault,
}
