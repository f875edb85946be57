"""What the holder of a shared link may ask. A route that is not listed here is closed to them."""

from collections.abc import Callable, Sequence

from fastapi.routing import APIRoute
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from asc_index.collection.sharing.shares import Share
from asc_index.errors import NotAllowedError
from asc_index.web.holder import acting_for
from asc_index.web.redaction import redacted_json
from asc_index.web.responses import problem
from asc_index.web.routes import attributes, faces, people, pictures, search, searches, status

LOOKING: set[Callable[..., object]] = {
    status.activity,
    attributes.attributes,
    *(faces.sample, faces.face, faces.crop, faces.photo, faces.picture, faces.video),
    *(pictures.describe, pictures.identify),
    *(search.search, search.search_by_upload, search.explain),
    *(searches.hold, searches.page, searches.explain_held, searches.release),
    *(people.people, people.named, people.person, people.members),
}
NAMING: set[Callable[..., object]] = {
    *(people.questions, people.ungrouped, people.history),
    *(people.name_faces, people.rename, people.confirm, people.reject, people.split, people.answer),
    *(people.undo, people.redo),  # these refuse another's edit
}


class Gate:
    """It stands before the routes, so a closed one never reads a body or checks an option."""

    def __init__(self, app: ASGIApp, routes: Sequence[APIRoute]) -> None:
        """`routes` are those under /api, in the order in which the application tries them."""
        self._app, self._routes = app, routes

    async def admit(self, share: Share, scope: Scope, receive: Receive, send: Send) -> None:
        if refusal := self._refusal(share, scope["method"], scope["path"]):
            return await problem(403, refusal, NotAllowedError.__name__)(scope, receive, send)
        with acting_for(share):
            await self._app(scope, receive, _redacting(send))

    def _refusal(self, share: Share, method: str, path: str) -> str | None:
        if path == "/" or path.startswith("/static/"):
            return None
        endpoint = self._endpoint(method, path[4:]) if path.startswith("/api/") else None
        if endpoint in NAMING:
            return None if share.can_name else "this link is for looking, and not for naming"
        return None if endpoint in LOOKING else "only the library's owner can do that"

    def _endpoint(self, method: str, path: str) -> object:
        fitting = (
            r for r in self._routes if method in (r.methods or ()) and r.path_regex.match(path)
        )
        return next((route.endpoint for route in fitting), None)


def _redacting(send: Send) -> Send:
    """All JSON is redacted here, errors too, so that no route can forget to."""
    start: Message | None = None
    body = bytearray()

    async def redacted(message: Message) -> None:
        nonlocal start
        is_start = message["type"] == "http.response.start"
        if is_start and "json" in MutableHeaders(scope=message).get("content-type", ""):
            start = message
        elif start is None:
            await send(message)
        else:
            body.extend(message.get("body", b""))
            if not message.get("more_body"):
                content = await run_in_threadpool(redacted_json, bytes(body))
                MutableHeaders(scope=start)["content-length"] = str(len(content))
                await send(start)
                await send({"type": "http.response.body", "body": content})

    return redacted
