"""Annotated faces that a build could not find again after their photo was edited."""

from collections.abc import Callable, Iterable, Sequence
from numbers import Integral

from asc_index.collection.build.face_pairs import Place, match_by_place
from asc_index.collection.build.orphans import unplaced_faces
from asc_index.collection.build.report import AnnotatedFace
from asc_index.collection.build.roots import PathLike
from asc_index.collection.catalog.face_store import FaceStore
from asc_index.collection.catalog.tables import Catalog
from asc_index.collection.history import undoable
from asc_index.collection.people import drawn_boxes
from asc_index.collection.people.commit import commit
from asc_index.collection.people.edit import confirm, tag_of
from asc_index.collection.profile import Profile
from asc_index.collection.taught import retrain, train
from asc_index.engine import Engine
from asc_index.errors import InputError, NotFoundError
from asc_index.geometry import Box


class Unplaced:
    """`index.unplaced`. Placing and discarding are edits that `people.undo` takes back."""

    def __init__(self, engine: Engine, profile: Callable[[], Profile]) -> None:
        self._engine = engine
        self._profile = profile

    def discard(self, faces: int | Iterable[int]) -> None:
        """Delete unplaced faces with all that was said of them."""
        given = dict.fromkeys(faces if isinstance(faces, Iterable) else [faces])

        def delete(catalog: Catalog) -> None:
            with undoable(catalog, "discard") as edit:
                store, ids = FaceStore(catalog), [_unplaced(catalog, face) for face in given]
                were_examples = any(face in catalog.marks for face in ids)
                for face in ids:
                    edit.remove_face(store, face)
                if were_examples:
                    retrain(catalog)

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
        profile, record = self._profile(), None
        with self._engine.read() as reader:
            catalog = Catalog(reader)
            face = _unplaced(catalog, face)
            digest = catalog.latest_version(catalog.faces[face].photo)
            if box is not None:
                if photo is None and not catalog.has_copies(digest):
                    raise InputError(f"the photo of face {face} is gone: say which photo is meant")
                digest = drawn_boxes.find_photo(catalog, photo or digest)
                if (on := _face_at(catalog, digest, page, box)) is None:
                    inside = drawn_boxes.free_box(catalog, digest, page, box)
                    paths, turn = catalog.paths_of(digest), catalog.photos[digest].orientation
        if on is None:
            record = drawn_boxes.describe_box(profile, digest, paths, page, inside, turn)

        def move(catalog: Catalog) -> int:
            with undoable(catalog, "place") as edit:
                store, target = FaceStore(catalog), on
                if record is not None:
                    target = drawn_boxes.store_drawn(store, profile.epoch, digest, record)
                    store.flush()
                if not isinstance(target, Integral) or not catalog.searchable([int(target)]).size:
                    raise NotFoundError(f"no photo in the index has a face {target}")
                target = int(target)
                store.copy_annotations(_unplaced(catalog, face), target, overrule=True)
                if (tag := tag_of(catalog, target)).confirmed and tag.person is not None:
                    confirm(catalog, {target: tag.person})
                marked = catalog.marks.get(target) or {}
                train(catalog, *marked.keys() & catalog.writer.attribute_names)
                edit.remove_face(store, face)
                return target

        return commit(self._engine, move)

    def list(self) -> list[AnnotatedFace]:
        """By photo. `index.crop` still shows each."""
        with self._engine.read() as reader:
            return unplaced_faces(Catalog(reader))


def _unplaced(catalog: Catalog, face: object) -> int:
    if not isinstance(face, Integral):
        raise InputError(f"a face is given by its id, a whole number, not {face!r}")
    catalog.face(int(face))
    if int(face) not in catalog.unplaced:
        raise NotFoundError(f"face {face} is not unplaced")
    return int(face)


def _face_at(catalog: Catalog, photo: bytes, page: int, box: Sequence[int]) -> int | None:
    if len(box) != 4 or not all(isinstance(each, Integral) for each in box):
        return None  # `free_box` says what is wrong
    faces = catalog.photos[photo].faces
    pairs = match_by_place([catalog.faces[face] for face in faces], [Place(page, Box(*box))])
    return faces[pairs[0]] if pairs else None
