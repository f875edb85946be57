"""Who may ask, and how much they may send. Every request passes through here first."""

import secrets
from contextlib import suppress
from urllib.parse import parse_qs

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import cookie_parser
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from asc_index.collection.sharing.shares import Share
from asc_index.errors import AscIndexError
from asc_index.web.addresses import LOCAL_NAMES, plain_address, split_host
from asc_index.web.gate import Gate
from asc_index.web.responses import problem
from asc_index.web.service import Service

LARGEST_BODY = 256_000_000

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
_NO_TOKEN = (
    "the token is missing or wrong: use the address that 'asc-index serve' printed, "
    "or ask for a new link"
)
_NOT_FROM_HERE = "the owner's address works only on the server itself, as 127.0.0.1: use a link"
_LINK_COOKIE_SECONDS = 400 * 86_400  # the most that browsers allow; each visit renews it


class _RevokedError(Exception):
    pass


class Guard:
    """Admits requests that name this machine, come from no other site and carry a token.

    The owner's go straight to the application, and those of a link's holder through the gate.
    """

    def __init__(self, app: ASGIApp, gate: Gate, token: str, service: Service) -> None:
        self._app, self._gate, self._token, self._service = app, gate, token, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return  # nothing else is served, and it would pass unchecked
        headers = Headers(scope=scope)
        added = list(_HEADERS)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *added]
            await send(message)

        try:
            self._check_site(scope, headers)
            token, share = await self._identify(scope, headers)
            _check_length(headers)
        except HTTPException as refusal:
            return await _refusing(scope, refusal)(scope, receive, send_with_headers)
        if scope["path"] == "/":
            added.append((b"set-cookie", _cookie(scope, headers, token, share).encode()))
        scope = {**scope, "query_string": _without_token(scope["query_string"])}
        if share is None:
            return await self._app(scope, _limited(receive), send_with_headers)
        with suppress(_RevokedError):
            sending = self._until_revoked(token, send_with_headers)
            await self._gate.admit(share, scope, _limited(receive), sending)

    def _check_site(self, scope: Scope, headers: Headers) -> None:
        host = headers.get("host", "").lower()
        # Any port, so that a tunnel works.
        names = {*LOCAL_NAMES, *self._service.reach.names, plain_address(scope["server"][0])}
        if split_host(host)[0] not in names:
            raise HTTPException(403, "this server does not answer to that name: see --allow-host")
        # To a cookie, another port is the same site, and an <img> there sends no Origin.
        is_foreign = headers.get("sec-fetch-site") in ("same-site", "cross-site")
        own = (None, f"{scope['scheme']}://{host}", f"https://{host}")  # a proxy may add TLS
        if (is_foreign and scope["path"] != "/") or headers.get("origin") not in own:
            raise HTTPException(403, "requests from other sites are refused")

    async def _identify(self, scope: Scope, headers: Headers) -> tuple[str, Share | None]:
        """The request's token, and its link unless it is the owner's."""
        token = _token_in(scope, headers)
        if secrets.compare_digest(token.encode(), self._token.encode()):
            if not _is_from_here(scope, headers):
                raise HTTPException(401, _NOT_FROM_HERE)
            return token, None
        if share := token and await self._share_of(token):
            return token, share
        raise HTTPException(401, _NO_TOKEN)

    async def _share_of(self, token: str) -> Share | None:
        try:
            return await run_in_threadpool(self._service.share_of, token)
        except (AscIndexError, OSError):
            raise HTTPException(503, "the index cannot be read; its owner can see why") from None

    def _until_revoked(self, token: str, send: Send) -> Send:
        """A long download ends with its link."""

        async def checked(message: Message) -> None:
            if message.get("more_body") and not await self._share_of(token):
                raise _RevokedError
            await send(message)

        return checked


def _token_in(scope: Scope, headers: Headers) -> str:
    """One that is given outright counts, whoever this browser's cookie says it was before."""
    scheme, _, bearer = headers.get("authorization", "").partition(" ")
    offered = [
        *parse_qs(scope["query_string"].decode("latin-1")).get("token", ()),
        bearer.strip() if scheme.lower() == "bearer" else "",
        cookie_parser(headers.get("cookie", "")).get(_cookie_name(headers), ""),
    ]
    return next(filter(None, offered), "")


def _is_from_here(scope: Scope, headers: Headers) -> bool:
    """A proxy on this machine connects from here too, but passes on its own name."""
    peer = plain_address(scope["client"][0]) if scope.get("client") else ""
    return peer in LOCAL_NAMES and split_host(headers["host"])[0] in LOCAL_NAMES


def _refusing(scope: Scope, refusal: HTTPException) -> Response:
    status, cause = refusal.status_code, refusal.detail
    response = PlainTextResponse(cause, status) if scope["path"] == "/" else problem(status, cause)
    if status == 401:
        response.headers["www-authenticate"] = "Bearer"
    return response


def _cookie(scope: Scope, headers: Headers, token: str, share: Share | None) -> str:
    cookie = f"{_cookie_name(headers)}={token}; Path=/; HttpOnly; SameSite=Strict"
    cookie += f"; Max-Age={_LINK_COOKIE_SECONDS}" if share else ""
    return cookie + ("; Secure" if scope["scheme"] == "https" else "")


def _cookie_name(headers: Headers) -> str:
    """Browsers share cookies between ports, so two servers would sign each other's user out."""
    return f"asc_index_{split_host(headers['host'])[1] or 80}"


def _check_length(headers: Headers) -> None:
    length = headers.get("content-length", "")
    if length.isdecimal() and int(length) > LARGEST_BODY:
        raise HTTPException(413, _too_large())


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
