"""Who may ask, and how much they may send. Every request passes through here first."""

import re
import secrets
from urllib.parse import parse_qs

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import cookie_parser
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from asc_index.web.responses import problem

LARGEST_BODY = 256_000_000

# Any port, so that an SSH tunnel works. It is the name that DNS rebinding cannot forge.
_LOCAL_HOST = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\])(?::([0-9]{1,5}))?")
_CONTENT_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "media-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_HEADERS = [
    (b"cache-control", b"no-store"),  # a forgotten face must not live on in a browser's cache
    (b"content-security-policy", _CONTENT_POLICY.encode()),
    (b"cross-origin-opener-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
]
_NO_TOKEN = "the token is missing or wrong: use the address that 'asc-index serve' printed"


class Guard:
    """Admits requests that name this machine, come from no other site and carry the token."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        added = list(_HEADERS)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *added]
            await send(message)

        if refusal := self._refusal(scope, headers):
            return await refusal(scope, receive, send_with_headers)
        if scope["path"] == "/":
            cookie = f"{_cookie_name(headers)}={self._token}; Path=/; HttpOnly; SameSite=Strict"
            added.append((b"set-cookie", cookie.encode()))
        scope = {**scope, "query_string": _without_token(scope["query_string"])}
        await self._app(scope, _limited(receive), send_with_headers)

    def _refusal(self, scope: Scope, headers: Headers) -> Response | None:
        host = headers.get("host", "").lower()
        is_page = scope["path"] == "/"
        if not _LOCAL_HOST.fullmatch(host):
            return problem(403, "this server answers only as 127.0.0.1 or localhost")
        # To a cookie, another port is the same site, and an <img> there sends no Origin.
        is_foreign = headers.get("sec-fetch-site") in ("same-site", "cross-site") and not is_page
        if is_foreign or headers.get("origin", f"http://{host}") != f"http://{host}":
            return problem(403, "requests from other sites are refused")
        if not self._has_token(scope, headers):
            refusal = PlainTextResponse(_NO_TOKEN, 401) if is_page else problem(401, _NO_TOKEN)
            refusal.headers["www-authenticate"] = "Bearer"
            return refusal
        length = headers.get("content-length", "")
        if length.isdecimal() and int(length) > LARGEST_BODY:
            return problem(413, _too_large())
        return None

    def _has_token(self, scope: Scope, headers: Headers) -> bool:
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        offered = [
            bearer.strip() if scheme.lower() == "bearer" else "",
            cookie_parser(headers.get("cookie", "")).get(_cookie_name(headers), ""),
            *parse_qs(scope["query_string"].decode("latin-1")).get("token", ()),
        ]
        return any(secrets.compare_digest(each.encode(), self._token.encode()) for each in offered)


def _cookie_name(headers: Headers) -> str:
    """Browsers share cookies between ports, so two servers would sign each other's user out."""
    host = _LOCAL_HOST.fullmatch(headers["host"].lower())
    return f"asc_index_{(host and host[1]) or 80}"


def _without_token(query: bytes) -> bytes:
    return b"&".join(part for part in query.split(b"&") if not part.startswith(b"token="))


def _too_large() -> str:
    return f"the upload is over the limit of {LARGEST_BODY // 10**6} MB"


def _limited(receive: Receive) -> Receive:
    """Count a body as it arrives, since a chunked one declares no length."""
    received = 0

    async def counted() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > LARGEST_BODY:
            raise HTTPException(413, _too_large())
        return message

    return counted
