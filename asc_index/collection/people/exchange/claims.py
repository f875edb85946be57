"""Give faces what a file claims of them, drawing those that the detector missed."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Generic, NamedTuple, TypeVar

from asc_index.collection.build.matching.face_pairs import Place, Placed, match_boxes
from asc_index.collection.build.report import Failure
from asc_index.collection.catalog.face_store import FaceStore
from asc_index.collection.catalog.tables import Catalog
from asc_index.collection.history import Recording
from asc_index.collection.people.commit import JOB_PATIENCE, Result, commit, in_turns
from asc_index.collection.people.drawn_boxes import describe_box, store_drawn
from asc_index.collection.people.edit import Names, confirm
from asc_index.collection.people.results import Imported
from asc_index.collection.profile import Profile
from asc_index.engine import Engine
from asc_index.errors import ImageError, InputError, NotFoundError
from asc_index.geometry import Box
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
    place: Place


class NamedBox(NamedTuple):
    source: str
    box: Box
    name: str


def faces_on(catalog: Catalog, photo: bytes, page: int | None) -> list[tuple[int | None, Box]]:
    """The faces of one page, or of all, with their boxes. A forgotten one has no id."""
    entry = catalog.photos[photo]
    places: list[tuple[int | None, Placed]] = [(face, catalog.faces[face]) for face in entry.faces]
    places += [(None, each) for each in entry.tombstones]
    return [(face, place.box) for face, place in places if page in (None, place.page)]


class Import(Generic[Said]):
    """One import, which is one edit. What the user has said otherwise stays, unless `overwrite`."""

    def __init__(self, engine: Engine, profile: Profile, overwrite: bool) -> None:
        self.engine, self.profile, self.overwrite = engine, profile, overwrite
        self.claims: list[Claim[Said]] = []
        self.missed: dict[MissedFace, Said] = {}
        self.recording = Recording("import")
        self.skipped: dict[Failure, None] = {}  # each once, since a commit may be run again

    def skip(self, source: str, reason: str) -> None:
        self.skipped[Failure(source, reason)] = None

    def commit(self, change: Callable[[Catalog], Result]) -> Result:
        return commit(self.engine, change, self.recording, JOB_PATIENCE)

    def draw_missed(self, on_box: Callable[[], None]) -> int:
        """Turn the missed boxes into faces with their claims, and count them."""
        before, missed = len(self.claims), list(self.missed)
        for start in range(0, len(missed), _BOXES_A_COMMIT):
            records = {}
            for each in missed[start : start + _BOXES_A_COMMIT]:
                on_box()
                try:
                    records[each] = describe_box(self.engine, self.profile, each.photo, each.place)
                except (ImageError, InputError, NotFoundError) as error:
                    self.skip(each.source, str(error))
            self.claims += self.commit(partial(self._store, records))
        if missed:
            self.engine.maintain()
        return len(self.claims) - before

    def _store(self, records: dict[MissedFace, FaceRecord], catalog: Catalog) -> list[Claim[Said]]:
        store, claims = FaceStore(catalog), []
        for missed, record in records.items():
            try:
                face = store_drawn(store, self.profile.epoch, missed.photo, record)
                claims.append(Claim(missed.source, face, self.missed[missed]))
            except (InputError, NotFoundError) as error:
                self.skip(missed.source, str(error))
        store.flush()
        return claims


class NameImport(Import[str]):
    """An import that says only who is who."""

    def add_boxes(
        self, catalog: Catalog, photo: bytes, page: int, boxes: Sequence[NamedBox]
    ) -> None:
        faces = faces_on(catalog, photo, page)
        matches = match_boxes([each.box for each in boxes], [box for _, box in faces])
        for number, (source, box, name) in enumerate(boxes):
            if number not in matches:
                self.missed[MissedFace(source, photo, Place(page, box))] = name
            elif (face := faces[matches[number]][0]) is not None:
                self.claims.append(Claim(source, face, name))
            else:
                self.skip(source, "it names a face that was erased with forget")

    def finish(self, on_step: Callable[[], None]) -> Imported:
        drawn = self.draw_missed(on_step)
        named: set[int] = set()
        for batch in in_turns(self.claims):
            on_step()
            named |= self.commit(partial(self._name, batch, named))
        return Imported(len(named), drawn, skipped=tuple(self.skipped))

    def _name(self, claims: Sequence[Claim[str]], earlier: set[int], catalog: Catalog) -> set[int]:
        names = Names(catalog)
        people: dict[int, int] = {}
        for source, face, name in claims:
            if face not in catalog.faces:
                continue
            tag, person = catalog.tag(face), names.find(name)
            holder = people.get(face, tag.person if tag.confirmed else None)
            other = None if holder in (None, person) else catalog.named.get(holder)
            may_change = self.overwrite and face not in people and face not in earlier
            if (other or person in tag.rejected) and not may_change:
                ours = f"it is {other!r}" if other else "it is not"
                reason = f"it calls face {face} {name!r}, but the index says {ours}; that was kept"
                self.skip(source, reason)
            else:
                people[face] = names.find_or_make(name)
        confirm(catalog, people)
        return set(people)
