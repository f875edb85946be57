"""Questions about uploaded pictures, which need not be indexed and are not kept."""

from functools import partial
from typing import Any, BinaryIO

from fastapi import APIRouter, Request

from asc_index.collection import unindexed
from asc_index.collection.people.identify import Identification
from asc_index.collection.search.filters import seconds_in
from asc_index.collection.search.query_text import parse_point
from asc_index.collection.search.requests import with_frames
from asc_index.collection.unindexed import Comparison
from asc_index.web.examples import QueryPhoto, first_page, read_query
from asc_index.web.responses import Json
from asc_index.web.service import Served
from asc_index.web.uploads import FILES_BODY, received

router = APIRouter(tags=["pictures"])


@router.post("/describe", response_model=QueryPhoto, openapi_extra=FILES_BODY)
async def describe(request: Request, service: Served, time: str | None = None) -> Json:
    """Every face of one picture, or of a video at a `time`, each with an `example` to search by."""

    def work(pictures: list[BinaryIO]) -> QueryPhoto:
        (picture,) = with_frames(pictures, None if time is None else seconds_in(time))
        return read_query(service.index.profile, picture)

    async with received(request, service) as upload:
        return Json(await service.decode(partial(work, upload.exactly(1))))


@router.post("/identify", response_model=Identification, openapi_extra=FILES_BODY)
async def identify(request: Request, service: Served, preview: bool = False) -> Json:
    """The likeliest named people for each face. `preview` adds the first picture as a JPEG."""

    def work(pictures: list[BinaryIO]) -> dict[str, Any]:
        shown = first_page(pictures[0]) if preview else {}
        pictures[0].seek(0)
        found = service.index.people.identify(pictures, workers=service.workers)
        return vars(found) | shown | {"faces": [vars(face) for face in found]}

    async with received(request, service) as upload:
        return Json(await service.decode(partial(work, upload.exactly(len(upload.pictures) or 1))))


@router.post("/compare", response_model=Comparison, openapi_extra=FILES_BODY)
async def compare(
    request: Request,
    service: Served,
    preset: str | None = None,
    at_first: str | None = None,
    at_second: str | None = None,
) -> Json:
    """Do the two pictures of a form show one person? By default, by the index's preset."""

    def work(first: BinaryIO, second: BinaryIO) -> Comparison:
        index = None if preset else service.opened()
        return unindexed.compare(
            first.read(),
            second.read(),
            preset,
            at_first=parse_point(at_first),
            at_second=parse_point(at_second),
            models=service.models,
            settings=None if index is None else index.settings,
        )

    async with received(request, service) as upload:
        return Json(await service.decode(partial(work, *upload.exactly(2))))
