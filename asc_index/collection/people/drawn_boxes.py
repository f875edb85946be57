"""Faces that the detector missed, and that the user put a box around."""

from collections.abc import Collection, Sequence

from asc_index.collection.arguments import PATH, is_whole, one_or_many
from asc_index.collection.build.matching.face_pairs import Place, same_spot
from asc_index.collection.build.roots import PathLike, file_at
from asc_index.collection.catalog.face_store import FaceStore
from asc_index.collection.catalog.records import FileState
from asc_index.collection.catalog.tables import Catalog, reading
from asc_index.collection.history import undoable
from asc_index.collection.profile import Profile
from asc_index.collection.taught import retrain
from asc_index.engine import Engine
from asc_index.errors import InputError, NotFoundError
from asc_index.geometry import Box
from asc_index.pipeline.records import FaceRecord

SMALLEST_SIDE = 8


def find_photo(catalog: Catalog, photo: PathLike | bytes) -> bytes:
    """The digest of a photo that is given by its path or by its digest."""
    if isinstance(photo, bytes):
        if photo not in catalog.photos or not catalog.has_copies(photo):
            raise NotFoundError("that photo is not in the index")
        return photo
    _, entry = file_at(catalog, PATH(photo, "photo"))
    if entry is None or entry.state is not FileState.PRESENT:
        raise NotFoundError(f"{photo}: that photo is not in the index; 'status' says why")
    return entry.photo


def checked_place(page: int, box: Sequence[int]) -> Place:
    sides = list(one_or_many(box))
    if len(sides) != 4 or not all(map(is_whole, sides)):
        raise InputError(f"a box is four whole numbers (left, top, width, height), not {box!r}")
    if not is_whole(page):
        raise InputError(f"a page is a whole number, not {page!r}")
    return Place(int(page), Box(*map(int, sides)))


def _free_box(catalog: Catalog, photo: bytes, page: int, box: Box) -> Box:
    """The part of a box that lies on the page, if a new face may go there."""
    entry = catalog.photos[find_photo(catalog, photo)]
    if entry.epoch != catalog.meta["epoch"]:
        raise InputError("that photo waits to be described with the new settings: run build first")
    if not 0 <= page < len(entry.sizes):
        raise InputError(f"the photo has no page {page}; pages are counted from 0")
    width, height = entry.sizes[page]
    inside = box.intersection(Box(0, 0, width, height))
    if min(inside.width, inside.height) < SMALLEST_SIDE:
        raise InputError(
            f"the box {list(box)} must cover at least {SMALLEST_SIDE} by {SMALLEST_SIDE} pixels "
            f"of the photo, which is {width} x {height}"
        )
    for face in entry.faces:
        if same_spot(catalog.faces[face], Place(page, inside)):
            raise InputError(f"face {face} is already in that place")
    if any(same_spot(each, Place(page, inside)) for each in entry.tombstones):
        raise InputError("the face in that place was erased with forget")
    return inside


def describe_box(engine: Engine, profile: Profile, photo: bytes, place: Place) -> FaceRecord:
    """Read a new face from the photo itself."""
    from asc_index.collection.build.hashes import open_copy  # loads the decoders

    with reading(engine) as catalog:
        box = _free_box(catalog, photo, *place)
        paths, orientation = catalog.paths_of(photo), catalog.photos[photo].orientation
    with open_copy(photo, paths) as file:
        return profile.pipeline.describe_box(file, place.page, box, orientation)


def store_drawn(store: FaceStore, epoch: int, photo: bytes, record: FaceRecord) -> int:
    """Add a described box, checking again since the index may have changed meanwhile."""
    catalog = store.catalog
    _free_box(catalog, photo, record.page, record.box)
    entry = catalog.photos[photo]
    if entry.epoch != epoch:
        raise InputError("the index's settings changed while the box was read: try again")
    face = store.new_id(photo, record)
    store.put(face, photo, record, drawn=True)
    catalog.change_photo(photo, faces=(*entry.faces, face))
    return face


def erase_box(catalog: Catalog, face: int) -> None:
    if not catalog.face(face).drawn:
        raise InputError(f"face {face} was found by the detector, not drawn: use forget")
    remove_faces(catalog, "erase", [face])


def remove_faces(catalog: Catalog, action: str, faces: Collection[int]) -> None:
    """Delete faces with all that was said of them, as an edit that can be undone."""
    were_examples = any(face in catalog.marks for face in faces)
    with undoable(catalog, action) as edit:
        store = FaceStore(catalog)
        for face in faces:
            edit.remove_face(store, face)
        store.flush()
        if were_examples:
            retrain(catalog)
