"""Faces that the detector missed, and that the user put a box around."""

import numbers
from collections.abc import Sequence
from dataclasses import replace

from asc_index.collection.build.face_pairs import SAME_SPOT
from asc_index.collection.build.roots import PathLike, find_root, roots_by_path
from asc_index.collection.build.walk import cause_of
from asc_index.collection.catalog.face_store import FaceStore
from asc_index.collection.catalog.records import FileState, PhotoEntry, file_key
from asc_index.collection.catalog.tables import Catalog
from asc_index.collection.history import undoable
from asc_index.collection.profile import Profile
from asc_index.collection.taught import retrain
from asc_index.errors import ImageError, InputError, NotFoundError
from asc_index.geometry import Box
from asc_index.pipeline.records import FaceRecord

SMALLEST_SIDE = 8


def find_photo(catalog: Catalog, photo: PathLike | bytes) -> bytes:
    """The digest of a photo that is given by its path or by its digest."""
    if isinstance(photo, bytes):
        if photo not in catalog.photos or not catalog.has_copies(photo):
            raise NotFoundError("that photo is not in the index")
        return photo
    found = find_root(roots_by_path(catalog), photo)
    entry = catalog.files.get(file_key(found[0].number, found[1])) if found else None
    if entry is None or entry.state is not FileState.PRESENT:
        raise NotFoundError(f"{photo}: that photo is not in the index; 'status' says why")
    return entry.photo


def free_box(catalog: Catalog, photo: bytes, page: int, box: Sequence[int]) -> Box:
    """The part of a box that lies on the page, if a new face may go there."""
    if len(box) != 4 or not all(isinstance(each, numbers.Integral) for each in (page, *box)):
        raise InputError(f"a box is four whole numbers (left, top, width, height), not {box!r}")
    entry = _current_photo(catalog, photo)
    if not 0 <= page < len(entry.sizes):
        raise InputError(f"the photo has no page {page}; pages are counted from 0")
    width, height = entry.sizes[page]
    inside = Box(*map(int, box)).intersection(Box(0, 0, width, height))
    if min(inside.width, inside.height) < SMALLEST_SIDE:
        raise InputError(
            f"the box {list(box)} must cover at least {SMALLEST_SIDE} by {SMALLEST_SIDE} pixels "
            f"of the photo, which is {width} x {height}"
        )
    for face in entry.faces:
        there = catalog.faces[face]
        if there.page == page and there.box.overlap(inside) >= SAME_SPOT:
            raise InputError(f"face {face} is already in that place")
    if any(t.page == page and t.box.overlap(inside) >= SAME_SPOT for t in entry.tombstones):
        raise InputError("the face in that place was erased with forget")
    return inside


def describe_box(
    profile: Profile,
    photo: bytes,
    paths: Sequence[str],
    page: int,
    box: Box,
    orientation: int | None = None,
) -> FaceRecord:
    """Read the face from the first copy that still holds the photo."""
    from asc_index.collection.build.hashes import digest_of, open_regular  # loads the decoders

    failure = ImageError("the photo", "its file is gone")
    for path in paths:
        try:
            with open_regular(path) as file:
                if digest_of(file) == photo:
                    return profile.pipeline.describe_box(file, page, box, orientation)
            failure = ImageError(path, "it has changed since it was indexed: run build first")
        except OSError as error:
            failure = ImageError(path, f"a box needs the photo itself: {cause_of(error)}")
    raise failure


def store_drawn(store: FaceStore, epoch: int, photo: bytes, record: FaceRecord) -> int:
    """Add a described box, checking again since the index may have changed meanwhile."""
    catalog = store.catalog
    free_box(catalog, photo, record.page, record.box)
    entry = catalog.photos[photo]
    if entry.epoch != epoch:
        raise InputError("the index's settings changed while the box was read: try again")
    face = store.new_id(photo, record)
    store.put(face, photo, record, drawn=True)
    catalog.photos[photo] = replace(entry, faces=(*entry.faces, face))
    return face


def erase_box(catalog: Catalog, face: int) -> None:
    if not catalog.face(face).drawn:
        raise InputError(f"face {face} was found by the detector, not drawn: use forget")
    was_example = face in catalog.marks
    with undoable(catalog, "erase") as edit:
        store = FaceStore(catalog)
        edit.remove_face(store, face)
        store.flush()
        if was_example:
            retrain(catalog)


def _current_photo(catalog: Catalog, photo: bytes) -> PhotoEntry:
    entry = catalog.photos[find_photo(catalog, photo)]
    if entry.epoch != catalog.meta["epoch"]:
        raise InputError("that photo waits to be described with the new settings: run build first")
    return entry
