"""Annotated faces that a build could not find again after their photo was edited."""

from collections.abc import Callable, Iterable, Sequence

from asc_index.collection.annotations.editing import edit
from asc_index.collection.annotations.store import annotation_of, note_heir
from asc_index.collection.annotations.value import Policy
from asc_index.collection.annotations.verdicts import take_in
from asc_index.collection.arguments import FACE, PathLike, each, optional
from asc_index.collection.catalog.catalog import Catalog, reading
from asc_index.collection.catalog.profile import Profile
from asc_index.collection.lifecycle import drawn_boxes
from asc_index.collection.lifecycle.faces import Lifecycle
from asc_index.collection.lifecycle.photos import unplaced_faces
from asc_index.collection.report import AnnotatedFace
from asc_index.collection.tracing.face_pairs import pair_by_place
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
            life = Lifecycle(catalog)
            for face in ids:
                life.remove(_unplaced(catalog, face))

        edit(self._engine, "discard", delete)

    def place(
        self,
        face: int,
        *,
        on: int | None = None,
        box: Sequence[int] | None = None,
        photo: PathLike | bytes | None = None,
        page: int = 0,
        time: float | None = None,
        overwrite: bool = False,
    ) -> int:
        """Give an unplaced face's annotations to the face `on`, or to a box; return that face's id.

        The box lies in the photo as it is now, unless `photo` names another. A face that is
        confirmed as someone else is refused, unless you `overwrite` that. In a video, `time`
        gives the box's frame.
        """
        if (on is None) == (box is None):
            raise InputError("placing takes either a face to put it on, or a box")
        face, on = FACE(face, "face"), optional(FACE)(on, "on")
        profile, record = self._profile(), None
        if box is not None:
            place = drawn_boxes.checked_locator(page, box, time)
            with reading(self._engine) as catalog:
                digest = catalog.latest_version(catalog.faces[_unplaced(catalog, face)].photo)
                if photo is None and not catalog.has_copies(digest):
                    raise InputError(f"the photo of face {face} is gone: say which photo is meant")
                digest = drawn_boxes.find_photo(catalog, photo or digest)
                there = catalog.photos[digest].faces
                pairs = pair_by_place([catalog.faces[other].locator for other in there], [place])
            if pairs:
                on = there[pairs[0]]
            else:
                record = drawn_boxes.describe_box(self._engine, profile, digest, place)

        def move(catalog: Catalog) -> int:
            life, target = Lifecycle(catalog), on
            said = annotation_of(catalog, _unplaced(catalog, face))
            if record is not None:
                target = drawn_boxes.store_drawn(life, profile.epoch, digest, record)
                life.flush()
            if target is None or not catalog.searchable([target]).size:
                raise NotFoundError(f"no photo in the index has a face {target}")
            tag, name = catalog.tag(target), catalog.name_of(target)
            is_rival = said.tag.confirmed and tag.confirmed and said.tag.person != tag.person
            if is_rival and name and not overwrite:
                raise InputError(
                    f"that face is confirmed as {name}: give --overwrite to replace the name"
                ).mended_by("overwrite")
            take_in(catalog, {target: said}, Policy.OVERRULE)
            note_heir(catalog, face, target)
            life.remove(face)
            return target

        return edit(self._engine, "place", move)

    def list(self) -> list[AnnotatedFace]:
        """By photo. `index.crop` still shows each."""
        with reading(self._engine) as catalog:
            return unplaced_faces(catalog)


def _unplaced(catalog: Catalog, face: int) -> int:
    catalog.face(face)
    if face not in catalog.unplaced:
        raise NotFoundError(f"face {face} is not unplaced")
    return face
