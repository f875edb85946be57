"""The API and the page as one ASGI application."""

from importlib.resources import files
from typing import Any

from fastapi import FastAPI
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp

from asc_index.web.gate import Gate
from asc_index.web.guard import Guard
from asc_index.web.responses import ERROR_HANDLERS, Json, Problem
from asc_index.web.routes import (
    attributes,
    exchange,
    faces,
    people,
    pictures,
    search,
    searches,
    setup,
    shares,
    status,
)
from asc_index.web.service import Service

# Not `mimetypes`, which reads the Windows registry, where .js may be text/plain.
_MEDIA_TYPES = {
    "css": "text/css",
    "html": "text/html",
    "js": "text/javascript",
    "svg": "image/svg+xml",
}
_PARTS = faces, search, searches, pictures, status, setup, exchange, people, attributes, shares
_NO_TELEMETRY: Any = dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False)


def create_app(service: Service, token: str) -> ASGIApp:
    app = FastAPI(
        title="asc-index",
        version="1",
        summary="Search one index by example face, by attributes, or both.",
        openapi_url="/api/openapi.json",
        docs_url=None,  # both of these pages load their scripts from another site
        redoc_url=None,
        default_response_class=Json,
        exception_handlers=ERROR_HANDLERS,
        responses={"4XX": {"model": Problem, "description": "The cause, in one line."}},
        generate_unique_id_function=lambda route: route.name,
        telemetry=_NO_TELEMETRY,
    )
    app.state.service = service
    for part in _PARTS:
        app.include_router(part.router, prefix="/api")
    _add_page(app)
    _declare_token(app)
    routes = [each for part in _PARTS for each in part.router.routes if isinstance(each, APIRoute)]
    return Guard(app, Gate(app, routes), token, service)


def _add_page(app: FastAPI) -> None:
    """The page's files are read once, so no path from a request reaches the file system."""
    assets = {
        file.name: (file.read_bytes(), media_type)
        for file in (files("asc_index.web") / "static").iterdir()
        if (media_type := _MEDIA_TYPES.get(file.name.rpartition(".")[2]))
    }

    async def asset(request: Request) -> Response:
        name = request.path_params.get("name", "index.html")
        if name not in assets:
            raise HTTPException(404)
        content, media_type = assets[name]
        return Response(content, media_type=media_type)

    app.add_route("/", asset, include_in_schema=False)
    app.add_route("/static/{name}", asset, include_in_schema=False)


def _declare_token(app: FastAPI) -> None:
    """The guard stands outside of FastAPI, which therefore cannot describe it."""
    generate = app.openapi

    def described() -> dict[str, Any]:
        document = generate()
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}]
        return document

    app.openapi = described  # type: ignore[method-assign]
