"""Faces and photos, always by id."""

import itertools
from dataclasses import dataclass, field
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.responses import FileResponse
from pydantic import Field

from asc_index.collection.annotations.results import Membership
from asc_index.collection.indexing.status import (
    FileStatus,
    ListedPhoto,
    faceless_photos,
    photo_status,
)
from asc_index.collection.lifecycle.erase import Forgotten
from asc_index.collection.media.originals import Original
from asc_index.collection.report import AnnotatedFace
from asc_index.collection.search.hits import Face, FaceLookup
from asc_index.collection.search.sample import fair_order
from asc_index.errors import ImageError, NotFoundError
from asc_index.geometry import Locator, Span
from asc_index.imaging.formats import suffix_of
from asc_index.imaging.page import MAX_PIXELS
from asc_index.web.examples import shrunk
from asc_index.web.fields import Folder, Id, Ids, Strict, Top
from asc_index.web.responses import EMPTY, Jpeg, Json, listing
from asc_index.web.service import Served

router = APIRouter(tags=["faces and photos"])

_Pixels = Annotated[int, Field(ge=-MAX_PIXELS, le=MAX_PIXELS)]
_Seconds = Annotated[float, Field(ge=0, le=10**6, description="Of the frame, in a video.")]
Sides = tuple[_Pixels, _Pixels, _Pixels, _Pixels]
_JPEG: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {"image/jpeg": {}}}},
}
# A browser that is told MP4 plays QuickTime too, and finds out by itself what it cannot play.
_VIDEO_TYPES = {".webm": "video/webm", ".mkv": "video/x-matroska", ".ogv": "video/ogg"}
_VIDEO: dict[str, Any] = {
    "response_class": Response,
    "responses": {status: {"content": {"video/*": {}}} for status in (200, 206)},
}


@dataclass(frozen=True, kw_only=True)
class FaceDetails(Face):
    membership: Membership


class Drawing(Strict):
    box: Sides
    page: int = Field(0, ge=0)
    name: str | None = None
    time: _Seconds | None = None


class Forgetting(Strict):
    face: Id | Ids | None = None
    photo: str | None = None
    person: Id | Ids | None = None
    root: Folder | None = None
    likely: bool = Field(False, description="Also the person's likely faces that are in no group.")
    expect: str | None = Field(None, description="The preview's token: erase that or nothing.")
    confirm: bool = Field(False, description="Without it, only say what would be erased.")


@dataclass(frozen=True, kw_only=True)
class ListedUnplaced(AnnotatedFace):
    summary: str = field()  # or its default would be the property that it stands for
    photo: str | None


class Placing(Strict):
    on: Id | None = Field(None, description="The face that it is now; or else give a box.")
    box: Sides | None = None
    photo: str | None = Field(None, description="By default, the present version of its own.")
    page: int = Field(0, ge=0)
    time: _Seconds | None = None
    overwrite: bool = Field(False, description="Also if that face is confirmed as someone else.")


class Discarding(Strict):
    faces: Ids


@router.get("/faces/{face}/crop", **_JPEG)
def crop(service: Served, face: Id) -> Jpeg:
    """A small picture of a face. It is stored in the index, so the photo may be offline."""
    return Jpeg(service.index.crop(face))


@router.get("/faces", response_model=listing("faces", Face))
def sample(service: Served, top: Top = 50, unsure_of: str | None = None) -> Json:
    """A fair sample of the faces, or those of which an attribute is least sure."""
    service.warm.wait()
    with service.index.catalog() as catalog:
        faces = fair_order(catalog.reader, unsure_of)[:top].tolist()
        return Json({"faces": FaceLookup().look_up(catalog, faces)})


@router.get("/faces/{face}", response_model=FaceDetails)
def face(service: Served, face: Id) -> Json:
    """A face with the id of its photo, its corrected attributes and its person."""
    return _details(service, face)


@router.delete("/faces/{face}", **EMPTY)
def erase_box(service: Served, face: Id) -> None:
    """Take back a box that was drawn."""
    service.index.people.erase_box(face)


@router.get("/photos/faceless", response_model=listing("photos", ListedPhoto))
def faceless(service: Served, top: Top = 50) -> Json:
    """Photos in which no face was found."""
    with service.index.catalog() as catalog:
        return Json({"photos": list(itertools.islice(faceless_photos(catalog), top))})


@router.get("/photos/{photo}", response_model=FileStatus)
def photo(service: Served, photo: str) -> Json:
    """A photo's path, state, page sizes and faces."""
    with service.index.catalog() as catalog:
        return Json(photo_status(catalog, catalog.photo_by_id(photo)))


@router.get("/photos/{photo}/picture", **_JPEG)
async def picture(
    service: Served,
    photo: str,
    page: Annotated[int, Query(ge=0)] = 0,
    side: Annotated[int, Query(ge=16, le=4096, description="The longest, in pixels.")] = 1600,
    time: _Seconds | None = None,
) -> Jpeg:
    """A photo's page or a video's frame, upright. 404 if the file is offline or has changed."""

    def read() -> bytes:
        with service.index.catalog() as catalog:
            original = Original.of(catalog, digest := catalog.photo_by_id(photo))
            span = catalog.photo(digest).whole.span
        span = Span.around(time) if span and time is not None else span
        try:
            with original.frame(Locator(page, span=span)) as frame:
                return shrunk(frame, side)
        except ImageError as error:
            raise NotFoundError(str(error)) from None

    return Jpeg(await service.decode(read))


@router.get("/photos/{photo}/video", **_VIDEO)
def video(service: Served, photo: str) -> FileResponse:
    """A video's file as it is, whole or by ranges. 404 if it is offline or has changed."""
    with service.index.catalog() as catalog:
        original = Original.of(catalog, digest := catalog.photo_by_id(photo))
        if not catalog.photo(digest).duration:
            raise NotFoundError(f"photo {photo} is not a video")
    try:
        path = original.path()
    except ImageError as error:
        raise NotFoundError(str(error)) from None
    return FileResponse(path, media_type=_VIDEO_TYPES.get(suffix_of(path), "video/mp4"))


@router.post("/photos/{photo}/faces", response_model=FaceDetails, status_code=201)
async def draw(service: Served, photo: str, drawing: Drawing) -> Json:
    """Add a face that was missed. `box` is left, top, width and height at full size."""

    def add() -> Json:
        digest = _digest(service, photo)
        face = service.index.people.draw(
            digest, drawing.box, drawing.page, drawing.name, drawing.time
        )
        return _details(service, face, 201)

    return await service.decode(add)


@router.post("/forget", response_model=Forgotten)
def forget(service: Served, what: Forgetting) -> Json:
    """Erase faces, a photo, people or a folder from every byte of the index, and keep it out."""
    index = service.index
    service.warm.wait()
    photo = None if what.photo is None else _digest(service, what.photo)
    options = what.model_dump(exclude={"photo", "confirm"})
    forgotten = index.forget(photo=photo, dry_run=not what.confirm, **options)
    service.follow_erasures()
    return Json(forgotten)


@router.get("/unplaced", response_model=listing("faces", ListedUnplaced))
def unplaced(service: Served) -> Json:
    """Faces with a name or a mark, which a build could not find again in their edited photos."""
    index = service.index
    faces = [
        vars(each)
        | {"summary": each.summary, "photo": each.path and index.file_status(each.path).photo}
        for each in index.unplaced.list()
    ]
    return Json({"faces": faces})


@router.post("/unplaced/{face}/place", response_model=FaceDetails)
async def place(service: Served, face: Id, placing: Placing) -> Json:
    """Give all that was entered for an unplaced face to a present one, or to a new box."""

    def work() -> Json:
        photo = None if placing.photo is None else _digest(service, placing.photo)
        options = placing.model_dump(exclude={"photo"})
        return _details(service, service.index.unplaced.place(face, photo=photo, **options))

    return await service.decode(work)


@router.post("/unplaced/discard", **EMPTY)
def discard(service: Served, discarding: Discarding) -> None:
    """Give up unplaced faces, with what was entered for them."""
    service.index.unplaced.discard(discarding.faces)


def _digest(service: Served, photo: str) -> bytes:
    with service.index.catalog() as catalog:
        return catalog.photo_by_id(photo)


def _details(service: Served, face: int, status: int = 200) -> Json:
    index = service.index
    found = index.face(face).to_dict() | {"membership": index.people.of(face)}
    return Json(found, status)
