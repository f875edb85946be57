"""Annotated faces that a build could not find again after their photo was edited."""

from collections.abc import Callable, Iterable, Sequence

from asc_index.collection.arguments import FACE, each, optional
from asc_index.collection.build.matching.face_pairs import match_by_place
from asc_index.collection.build.orphans import unplaced_faces
from asc_index.collection.build.report import AnnotatedFace
from asc_index.collection.build.roots import PathLike
from asc_index.collection.catalog.face_store import FaceStore
from asc_index.collection.catalog.tables import Catalog, reading
from asc_index.collection.history import undoable
from asc_index.collection.people import drawn_boxes
from asc_index.collection.people.commit import commit
from asc_index.collection.people.edit import confirm
from asc_index.collection.profile import Profile
from asc_index.collection.taught import train
from asc_index.engine import Engine
from asc_index.errors import InputError, NotFoundError


class Unplaced:
    """`index.unplaced`. Placing and discarding are edits that `people.undo` takes back."""

    def __init__(self, engine: Engine, profile: Callable[[], Profile]) -> None:
        self._engine = engine
        self._profile = profile

    def discard(self, faces: int | Iterable[int]) -> None:
        """Delete unplaced faces with all that was said of them."""
        ids = dict.fromkeys(each(FACE)(faces, "faces"))

        def delete(catalog: Catalog) -> None:
            drawn_boxes.remove_faces(catalog, "discard", [_unplaced(catalog, face) for face in ids])

        commit(self._engine, delete)

    def place(
        self,
        face: int,
        *,
        on: int | None = None,
        box: Sequence[int] | None = None,
        photo: PathLike | None = None,
        page: int = 0,
    ) -> int:
        """Give an unplaced face's annotations to the face `on`, or to a box; return that face's id.

        The box lies in the photo as it is now, unless `photo` names another.
        """
        if (on is None) == (box is None):
            raise InputError("placing takes either a face to put it on, or a box")
        face, on = FACE(face, "face"), optional(FACE)(on, "on")
        profile, record = self._profile(), None
        if box is not None:
            place = drawn_boxes.checked_place(page, box)
            with reading(self._engine) as catalog:
                digest = catalog.latest_version(catalog.faces[_unplaced(catalog, face)].photo)
                if photo is None and not catalog.has_copies(digest):
                    raise InputError(f"the photo of face {face} is gone: say which photo is meant")
                digest = drawn_boxes.find_photo(catalog, photo or digest)
                there = catalog.photos[digest].faces
                pairs = match_by_place([catalog.faces[other] for other in there], [place])
            if pairs:
                on = there[pairs[0]]
            else:
                record = drawn_boxes.describe_box(self._engine, profile, digest, place)

        def move(catalog: Catalog) -> int:
            with undoable(catalog, "place") as edit:
                store, target = FaceStore(catalog), on
                _unplaced(catalog, face)
                if record is not None:
                    target = drawn_boxes.store_drawn(store, profile.epoch, digest, record)
                    store.flush()
                if target is None or not catalog.searchable([target]).size:
                    raise NotFoundError(f"no photo in the index has a face {target}")
                store.copy_annotations(face, target, overrule=True)
                if (tag := catalog.tag(target)).confirmed and tag.person is not None:
                    confirm(catalog, {target: tag.person})
                train(catalog, *catalog.marks_of(target).keys() & catalog.writer.attribute_names)
                edit.remove_face(store, face)
                return target

        return commit(self._engine, move)

    def list(self) -> list[AnnotatedFace]:
        """By photo. `index.crop` still shows each."""
        with reading(self._engine) as catalog:
            return unplaced_faces(catalog)


def _unplaced(catalog: Catalog, face: int) -> int:
    catalog.face(face)
    if face not in catalog.unplaced:
        raise NotFoundError(f"face {face} is not unplaced")
    return face
