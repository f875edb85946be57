"""Give faces the names that a file claims for them, drawing those that the detector missed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from asc_index.collection.build.face_pairs import Placed
from asc_index.collection.build.report import Failure
from asc_index.collection.catalog.tables import Catalog
from asc_index.collection.history import Recording
from asc_index.collection.people.commit import commit_part, in_turns
from asc_index.collection.people.edit import Names, confirm, tag_of
from asc_index.collection.people.exchange.placement import MissedFace, draw_missed, match_boxes
from asc_index.collection.people.results import Imported
from asc_index.collection.profile import Profile
from asc_index.engine import Engine
from asc_index.geometry import Box


class Claim(NamedTuple):
    source: str  # the file, or line, to blame
    face: int
    name: str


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


@dataclass
class Claims:
    """Gathers one import. What the user has said otherwise stays, unless `overwrite`."""

    engine: Engine
    profile: Profile
    overwrite: bool
    faces: list[Claim] = field(default_factory=list)
    skipped: list[Failure] = field(default_factory=list)
    _missed: dict[MissedFace, str] = field(default_factory=dict)  # with its name

    def add_boxes(
        self, catalog: Catalog, photo: bytes, page: int, boxes: Sequence[NamedBox]
    ) -> None:
        faces = faces_on(catalog, photo, page)
        matches = match_boxes([each.box for each in boxes], [box for _, box in faces])
        for number, (source, box, name) in enumerate(boxes):
            if number not in matches:
                self._missed[MissedFace(source, photo, page, box)] = name
            elif (face := faces[matches[number]][0]) is not None:
                self.faces.append(Claim(source, face, name))
            else:
                self.skipped.append(Failure(source, "it names a face that was erased with forget"))

    def commit(self, on_step: Callable[[], None]) -> Imported:
        recording, missed = Recording("import"), list(self._missed)
        drawn = draw_missed(self.engine, self.profile, recording, missed, self.skipped, on_step)
        self.faces += [
            Claim(missed[n].source, f, self._missed[missed[n]]) for n, f in drawn.items()
        ]
        named: set[int] = set()
        for batch in in_turns(self.faces):
            on_step()
            faces, refused = commit_part(self.engine, recording, partial(self._name, batch, named))
            named |= faces
            self.skipped += refused
        return Imported(len(named), len(drawn), skipped=tuple(self.skipped))

    def _name(
        self, claims: Sequence[Claim], earlier: set[int], catalog: Catalog
    ) -> tuple[set[int], list[Failure]]:
        names, refused = Names(catalog), []
        people: dict[int, int] = {}
        for source, face, name in claims:
            if face not in catalog.faces:
                continue
            tag, person = tag_of(catalog, face), names.find(name)
            holder = people.get(face, tag.person if tag.confirmed else None)
            other = None if holder in (None, person) else catalog.named.get(holder)
            may_change = self.overwrite and face not in people and face not in earlier
            if (other or person in tag.rejected) and not may_change:
                ours = f"it is {other!r}" if other else "it is not"
                reason = f"it calls face {face} {name!r}, but the index says {ours}; that was kept"
                refused.append(Failure(source, reason))
            else:
                people[face] = names.find_or_make(name)
        confirm(catalog, people)
        return set(people), refused
