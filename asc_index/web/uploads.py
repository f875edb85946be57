"""Read a request's pictures and options into memory. Nothing here touches the disk."""

import io
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, BinaryIO, NamedTuple

import anyio
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from asc_index.errors import InputError
from asc_index.web.service import Service

MOST_PICTURES = 20
UPLOAD_SECONDS = 120.0

_BINARY = {"type": "string", "format": "binary"}
PICTURE_BODIES = {
    "application/octet-stream": {"schema": _BINARY},
    "multipart/form-data": {"schema": {"type": "object", "properties": {"image": _BINARY}}},
}
FILES_BODY = {"requestBody": {"required": True, "content": PICTURE_BODIES}}


class Upload(NamedTuple):
    pictures: list[BinaryIO]
    options: list[tuple[str, Any]]

    def exactly(self, count: int) -> list[BinaryIO]:
        if self.options:
            raise InputError(f"{self.options[0][0]}: this takes its options in the address")
        if len(self.pictures) != count:
            amount = (
                "one file, as the body or in a form" if count == 1 else f"{count} files in a form"
            )
            raise InputError(f"send exactly {amount}")
        return self.pictures


class _InMemoryParser(MultiPartParser):
    spool_max_size = 0  # never roll over to a temporary file; the guard limits the size


@asynccontextmanager
async def received(request: Request, service: Service) -> AsyncIterator[Upload]:
    """A body that is one picture, a form with pictures and options, or options as JSON."""
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind == "application/json":
        yield Upload([], _json_options(await request.body()))
        return
    async with service.uploads:  # held until the pictures are let go, so it bounds their memory
        try:
            with anyio.fail_after(UPLOAD_SECONDS):
                upload = await (_form if kind == "multipart/form-data" else _picture)(request)
        except TimeoutError:
            raise HTTPException(408, f"the upload took over {UPLOAD_SECONDS:.0f} seconds") from None
        yield upload


def _json_options(body: bytes) -> list[tuple[str, Any]]:
    try:
        options = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the body is not JSON: {error}") from None
    if not isinstance(options, dict):
        raise InputError("the body must be a JSON object of options")
    return list(options.items())


async def _picture(request: Request) -> Upload:
    data = await request.body()
    return Upload([_named(data, None)] if data else [], [])


async def _form(request: Request) -> Upload:
    parser = _InMemoryParser(request.headers, request.stream(), max_files=MOST_PICTURES)
    try:
        form = await parser.parse()
    except MultiPartException as error:
        raise InputError(f"the form cannot be read: {error.message}") from None
    upload = Upload([], [])
    for name, value in form.multi_items():
        if isinstance(value, str):
            upload.options.append((name, value))
        else:
            upload.pictures.append(_named(await value.read(), value.filename))
            await value.close()
    return upload


def _named(data: bytes, name: str | None) -> BinaryIO:
    """The name goes into messages, and tells some RAW files from TIFF. It is never opened."""
    file: Any = io.BytesIO(data)
    file.name = name or "the request's body"
    return file
