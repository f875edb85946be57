"""Faces that the detector missed, and that the user put a box around."""

from collections.abc import Sequence

from asc_index.collection.arguments import PATH, PathLike, is_finite, is_whole, one_or_many
from asc_index.collection.catalog.catalog import Catalog, reading
from asc_index.collection.catalog.profile import Profile
from asc_index.collection.lifecycle.faces import Lifecycle
from asc_index.collection.media.originals import Original, photo_at
from asc_index.engine import Engine
from asc_index.errors import InputError, NotFoundError
from asc_index.geometry import Box, Locator, Span
from asc_index.pipeline.records import FaceRecord

SMALLEST_SIDE = 8


def find_photo(catalog: Catalog, photo: PathLike | bytes) -> bytes:
    """The digest of a photo that a file holds, which is given by its path or by its digest."""
    if isinstance(photo, bytes):
        digest, name = photo, ""
    else:
        digest, name = photo_at(catalog, PATH(photo, "photo")), f"{photo}: "
    if not catalog.has_copies(digest) or not catalog.has_photo(digest):
        raise NotFoundError(f"{name}that photo is not in the index; 'status' says why")
    return digest


def checked_locator(page: int, box: Sequence[int], time: float | None = None) -> Locator:
    sides = list(one_or_many(box))
    if len(sides) != 4 or not all(map(is_whole, sides)):
        raise InputError(f"a box is four whole numbers (left, top, width, height), not {box!r}")
    if not is_whole(page):
        raise InputError(f"a page is a whole number, not {page!r}")
    if time is not None and not (is_finite(time) and time >= 0):
        raise InputError(f"a time is a number of seconds, not {time!r}")
    span = None if time is None else Span.around(float(time))
    return Locator(int(page), Box(*map(int, sides)), span)


def _free_spot(catalog: Catalog, photo: bytes, locator: Locator) -> Locator:
    """The part of a box that lies on the page, if a new face may go there."""
    entry, (page, box, span) = catalog.photos[find_photo(catalog, photo)], locator
    if entry.epoch != catalog.epoch:
        raise InputError("that photo waits to be described with the new settings: run build first")
    if not 0 <= page < len(entry.sizes):
        raise InputError(f"the photo has no page {page}; pages are counted from 0")
    if entry.duration and not (span and span.time <= entry.duration):
        raise InputError(f"a box in this video needs a time, up to {entry.duration:g} seconds")
    if span and not entry.duration:
        raise InputError("a box has a time only in a video")
    width, height = entry.sizes[page]
    inside = Locator(page, box.intersection(Box(0, 0, width, height)), span)
    if min(inside.box.width, inside.box.height) < SMALLEST_SIDE:
        raise InputError(
            f"the box {list(box)} must cover at least {SMALLEST_SIDE} by {SMALLEST_SIDE} pixels "
            f"of the photo, which is {width} x {height}"
        )
    for face in entry.faces:
        if catalog.faces[face].locator.is_same_spot(inside):
            raise InputError(f"face {face} is already in that place")
    if any(each.locator.is_same_spot(inside) for each in entry.tombstones):
        raise InputError("the face in that place was erased with forget")
    return inside


def describe_box(engine: Engine, profile: Profile, photo: bytes, locator: Locator) -> FaceRecord:
    """Read a new face from the photo itself."""
    with reading(engine) as catalog:
        locator, original = _free_spot(catalog, photo, locator), Original.of(catalog, photo)
    with original.frame(locator) as page:
        found = profile.pipeline.finder.at_box(page, locator.box)
    return profile.pipeline.describe_face(found, locator.page).during(locator.span)


def store_drawn(life: Lifecycle, epoch: int, photo: bytes, record: FaceRecord) -> int:
    """Add a described box, checking again since the index may have changed meanwhile."""
    _free_spot(life.catalog, photo, record.locator)
    entry = life.catalog.photos[photo]
    if entry.epoch != epoch:
        raise InputError("the index's settings changed while the box was read: try again")
    face = life.new_id(photo, record.locator)
    life.put(face, photo, record, drawn=True)
    life.change_photo(photo, faces=(*entry.faces, face))
    return face


def erase_box(catalog: Catalog, face: int) -> None:
    if not catalog.face(face).drawn:
        raise InputError(f"face {face} was found by the detector, not drawn: use forget")
    life = Lifecycle(catalog)
    life.remove(face)
    life.flush()
