"""Give faces what a file claims of them, drawing those that the detector missed."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Generic, NamedTuple, TypeVar, cast

from asc_index.collection.annotations.editing import Editing, in_turns
from asc_index.collection.annotations.results import Imported
from asc_index.collection.annotations.store import annotation_of
from asc_index.collection.annotations.value import Annotation, Policy
from asc_index.collection.annotations.verdicts import Names, confirm
from asc_index.collection.catalog.catalog import Catalog, Result
from asc_index.collection.catalog.profile import Profile
from asc_index.collection.catalog.records import Tag
from asc_index.collection.lifecycle.drawn_boxes import describe_box, store_drawn
from asc_index.collection.lifecycle.faces import Lifecycle
from asc_index.collection.report import Failure
from asc_index.collection.tracing.face_pairs import pair_boxes
from asc_index.engine import Engine
from asc_index.errors import ImageError, InputError, NotFoundError
from asc_index.geometry import Box, Locator
from asc_index.pipeline.records import FaceRecord

Said = TypeVar("Said")

_BOXES_A_COMMIT = 64


class Claim(NamedTuple, Generic[Said]):
    source: str  # the file, or line, to blame
    face: int
    said: Said


class MissedFace(NamedTuple):
    source: str
    photo: bytes
    locator: Locator


class NamedBox(NamedTuple):
    source: str
    box: Box
    name: str


def faces_on(catalog: Catalog, photo: bytes, page: int | None) -> list[tuple[int | None, Box]]:
    """The faces of one page, or of all, with their boxes. A forgotten one has no id."""
    entry = catalog.photo(photo)
    places: list[tuple[int | None, Locator]] = [(f, catalog.face(f).locator) for f in entry.faces]
    places += [(None, each.locator) for each in entry.tombstones]
    return [(face, place.box) for face, place in places if page in (None, place.page)]


class Import(Generic[Said]):
    """One import, which is one edit. What the user has said otherwise stays, unless `overwrite`."""

    def __init__(self, engine: Engine, profile: Profile, overwrite: bool) -> None:
        self.engine, self.profile, self.overwrite = engine, profile, overwrite
        self.claims: list[Claim[Said]] = []
        self.missed: dict[MissedFace, Said] = {}
        self._editing = Editing(engine, "import")
        self.skipped: dict[Failure, None] = {}  # each once, since a commit may be run again

    def skip(self, source: str, reason: str) -> None:
        self.skipped[Failure(source, reason)] = None

    def commit(self, change: Callable[[Catalog], Result]) -> Result:
        return cast(Result, self._editing.commit(change))

    def draw_missed(self, on_box: Callable[[], None]) -> int:
        """Turn the missed boxes into faces with their claims, and count them."""
        before, missed = len(self.claims), list(self.missed)
        for start in range(0, len(missed), _BOXES_A_COMMIT):
            records = {}
            for each in missed[start : start + _BOXES_A_COMMIT]:
                on_box()
                try:
                    records[each] = describe_box(
                        self.engine, self.profile, each.photo, each.locator
                    )
                except (ImageError, InputError, NotFoundError) as error:
                    self.skip(each.source, str(error))
            self.claims += self.commit(partial(self._store, records))
        if missed:
            self.engine.maintain()
        return len(self.claims) - before

    def _store(self, records: dict[MissedFace, FaceRecord], catalog: Catalog) -> list[Claim[Said]]:
        life, claims = Lifecycle(catalog), []
        for missed, record in records.items():
            try:
                face = store_drawn(life, self.profile.epoch, missed.photo, record)
                claims.append(Claim(missed.source, face, self.missed[missed]))
            except (InputError, NotFoundError) as error:
                self.skip(missed.source, str(error))
        life.flush()
        return claims


class NameImport(Import[str]):
    """An import that says only who is who."""

    def add_boxes(
        self, catalog: Catalog, photo: bytes, page: int, boxes: Sequence[NamedBox]
    ) -> None:
        faces = faces_on(catalog, photo, page)
        matches = pair_boxes([each.box for each in boxes], [box for _, box in faces])
        for number, (source, box, name) in enumerate(boxes):
            if number not in matches:
                self.missed[MissedFace(source, photo, Locator(page, box))] = name
            elif (face := faces[matches[number]][0]) is not None:
                self.claims.append(Claim(source, face, name))
            else:
                self.skip(source, "it names a face that was erased with forget")

    def finish(self, on_step: Callable[[], None]) -> Imported:
        drawn = self.draw_missed(on_step)
        named: set[int] = set()
        for batch in list(in_turns(self.claims)) or [[]]:  # an import of nothing is an edit too
            on_step()
            named |= self.commit(partial(self._name, batch, named))
        return Imported(len(named), drawn, skipped=tuple(self.skipped))

    def _name(self, claims: Sequence[Claim[str]], earlier: set[int], catalog: Catalog) -> set[int]:
        names = Names(catalog)
        people: dict[int, int] = {}
        for source, face, name in claims:
            if not catalog.has_face(face):
                continue
            ours, person = annotation_of(catalog, face), names.find(name)
            if face in people:
                ours = Annotation(Tag(people[face], True))
            other = ours.tag.confirmed and catalog.person_name(ours.tag.person or 0)
            if not other:  # a name says more than an unnamed group
                ours = Annotation(Tag(rejected=ours.tag.rejected))
            is_denied = ours.merge(Annotation(Tag(person or 0, True)), Policy.KEEP)[1]
            if is_denied and not (self.overwrite and face not in people and face not in earlier):
                said = f"it is {other!r}" if other else "it is not"
                reason = f"it calls face {face} {name!r}, but the index says {said}; that was kept"
                self.skip(source, reason)
            else:
                people[face] = names.find_or_make(name)
        confirm(catalog, people)
        return set(people)
