"""An import that says only who is who: by boxes, and by names that come without one."""

import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from asc_index.collection.annotations.editing import in_turns
from asc_index.collection.annotations.results import Imported
from asc_index.collection.annotations.verdicts import Names, confirm, disband, pin
from asc_index.collection.catalog.catalog import Catalog, reading
from asc_index.collection.catalog.names import comparable_name
from asc_index.collection.catalog.profile import Profile
from asc_index.collection.people.cluster.groups import sort_faces
from asc_index.collection.people.exchange.claims import Claim, Import, MissedFace, faces_on
from asc_index.collection.people.placing import Placement, place_names
from asc_index.collection.tracing.face_pairs import pair_boxes
from asc_index.engine import Engine
from asc_index.geometry import SAME_SPOT, Box, Locator, Span


class NamedBox(NamedTuple):
    source: str
    box: Box
    name: str


class _Mention(NamedTuple):
    """That someone is in a photo."""

    source: str
    name: str


class NameImport(Import[str]):
    """Boxes are committed first, so that their faces help to place the names without boxes."""

    def __init__(self, engine: Engine, profile: Profile, overwrite: bool) -> None:
        super().__init__(engine, profile, overwrite)
        # By photo, then by comparable name.
        self._mentions: dict[bytes, dict[str, _Mention]] = defaultdict(dict)
        self._boxed: dict[bytes, set[str]] = defaultdict(set)
        self._confirmed: set[int] = set()
        self._left: set[int | None] = set()  # whose the faces were that got another tag

    def add_boxes(
        self, catalog: Catalog, photo: bytes, page: int, boxes: Sequence[NamedBox]
    ) -> None:
        faces = faces_on(catalog, photo, page)
        matches = pair_boxes([each.box for each in boxes], [box for _, box in faces])
        for number, (source, box, name) in enumerate(boxes):
            self._boxed[photo].add(comparable_name(name))
            if number not in matches:
                self.missed[MissedFace(source, photo, Locator(page, box))] = name
            else:
                self._claim(boxes[number], faces[matches[number]][0])

    def add_moment(self, catalog: Catalog, photo: bytes, time: float, named: NamedBox) -> None:
        """A box in a frame of a video. It names the appearance that is nearest to it."""
        entry, place = catalog.photo(photo), Locator(0, named.box, Span.around(time))
        known: dict[Locator, int | None] = {catalog.face(f).locator: f for f in entry.faces}
        known |= dict.fromkeys(each.locator for each in entry.tombstones)
        there = [at for at in known if at.span and at.span.start <= time < at.span.end]
        there = [at for at in there if at.box.overlap(named.box) >= SAME_SPOT]
        self._boxed[photo].add(comparable_name(named.name))
        if not there:
            self.missed[MissedFace(named.source, photo, place)] = named.name
        else:
            self._claim(named, known[max(there, key=place.overlap)])

    def _claim(self, named: NamedBox, face: int | None) -> None:
        if face is None:
            self.skip(named.source, "it names a face that was erased with forget")
        else:
            self.claims.append(Claim(named.source, face, named.name))

    def add_name(self, source: str, photo: bytes, name: str) -> None:
        """Note that someone is in a photo, at a place that is not given."""
        self._mentions[photo].setdefault(comparable_name(name), _Mention(source, name))

    def finish(self, on_step: Callable[[], None]) -> Imported:
        drawn = self.draw_missed(on_step)
        with reading(self.engine) as catalog:
            self._claim_disputed(catalog)
        for batch in list(in_turns(self.claims)) or [[]]:  # an import of nothing is an edit too
            on_step()
            self._confirmed |= self.editing.commit(partial(self._name, batch))
        with reading(self.engine) as catalog:
            wanted = self._names_to_place(catalog)
        on_step()
        for placements in in_turns(
            place_names(self.engine, self.profile, wanted) if wanted else []
        ):
            on_step()
            self._confirmed |= self.editing.commit(partial(self._place, placements))
        if self._left:
            on_step()
            self._suggest_elsewhere()
        with reading(self.engine) as catalog:
            suggested = self._count_suggested(catalog)
        skipped = tuple(self.skipped)
        return Imported(len(self._confirmed), drawn, skipped=skipped, suggested=suggested)

    def _claim_disputed(self, catalog: Catalog) -> None:
        """One name for one face is as good as a box, where it contradicts what the user said."""
        names = Names(catalog)
        for photo, mentions in list(self._mentions.items()):
            faces = faces_on(catalog, photo, None) if catalog.has_photo(photo) else []
            if len(mentions) == len(faces) == 1 and photo not in self._boxed:
                ((source, name),), face = mentions.values(), faces[0][0]
                if face is not None and _objection(catalog, face, names.find(name)):
                    self.claims.append(Claim(source, face, name))
                    del self._mentions[photo]

    def _name(self, claims: Sequence[Claim[str]], catalog: Catalog) -> set[int]:
        names = Names(catalog)
        people: dict[int, int] = {}
        for source, face, name in claims:
            if not catalog.has_face(face):
                continue
            objection = _objection(catalog, face, person := names.find(name))
            if face in people:
                other = catalog.person_name(people[face])
                objection = "" if people[face] == person else f"it is {other!r}"
            elif self.overwrite and face not in self._confirmed:
                objection = ""
            if objection:
                said = f"it calls face {face} {name!r}, but the index says {objection}"
                self.skip(source, f"{said}; that was kept")
            else:
                people[face] = names.find_or_make(name)
        return self._confirm(catalog, people)

    def _confirm(self, catalog: Catalog, people: Mapping[int, int]) -> set[int]:
        tags = ((catalog.tag(face), person) for face, person in people.items())
        self._left.update(tag.person for tag, person in tags if tag[:2] != (person, True))
        confirm(catalog, people)
        return set(people)

    def _names_to_place(self, catalog: Catalog) -> dict[bytes, list[str]]:
        """Those that have neither a box nor a confirmed face yet, each in one spelling."""
        spellings = {comparable_name(name): name for name in catalog.names().values()}
        wanted = defaultdict(list)
        for photo, mentions in self._mentions.items():
            if not catalog.has_photo(photo):
                continue
            placed, entry = _placed_in(catalog, photo), catalog.photo(photo)
            for key, (source, name) in mentions.items():
                if key in self._boxed.get(photo, ()):
                    continue
                if key in placed and catalog.tag(placed[key]).confirmed:
                    self._confirmed.add(placed[key])
                elif entry.has_erasures:
                    self.skip(source, "its names may mean a face that was erased with forget")
                else:
                    wanted[photo].append(spellings.setdefault(key, name))
        return dict(wanted)

    def _place(self, placements: Sequence[Placement], catalog: Catalog) -> set[int]:
        """What an earlier import suggested stays as it is, so that a second one changes nothing."""
        names = Names(catalog)
        sure: dict[int, int] = {}
        likely: dict[int, int] = {}
        for photo, name, face, is_sure in placements:
            if not catalog.has_photo(photo):
                continue
            key, placed = comparable_name(name), _placed_in(catalog, photo)
            if key in placed:
                continue
            taken = {placed[each] for each in placed.keys() & self._mentions[photo].keys()}
            is_taken = face in taken or face in sure or face in likely
            if face is not None and not is_taken and catalog.has_face(face):
                tag = catalog.tag(face)
                is_weaker = not is_sure and (tag.confirmed or tag.pinned)
                if not (is_weaker or _objection(catalog, face, names.find(name))):
                    (sure if is_sure else likely)[face] = names.find_or_make(name)
                    continue
            self.skip(self._mentions[photo][key].source, _misfit(catalog, photo, name))
        self._left.update(catalog.tag(face).person for face in likely)
        pin(catalog, likely)
        return self._confirm(catalog, sure)

    def _suggest_elsewhere(self) -> None:
        """Let the faces that have nobody, and the groups that names came to, join the people."""
        self.editing.commit(lambda catalog: disband(catalog, filter(None, self._left)))
        with reading(self.engine) as catalog:
            loose = catalog.ungrouped_faces().tolist()
        if loose:
            sort_faces(self.engine, self.profile, loose, self.editing)

    def _count_suggested(self, catalog: Catalog) -> int:
        keys = {comparable_name(claim.said) for claim in self.claims}.union(
            *self._mentions.values()
        )
        people = (p for p, name in catalog.names().items() if comparable_name(name) in keys)
        faces = (face for p in people for face, is_sure in catalog.members_of(p) if not is_sure)
        return len(catalog.searchable(faces))


def _objection(catalog: Catalog, face: int, person: int | None) -> str:
    """What the user has said against a name for a face. A name says more than an unnamed group."""
    tag = catalog.tag(face)
    if tag.confirmed and tag.person != person and (other := catalog.name_of(face)):
        return f"it is {other!r}"
    return "it is not" if person in tag.rejected else ""


def _placed_in(catalog: Catalog, photo: bytes) -> dict[str, int]:
    """By comparable name, the face that is confirmed as that person, or else pinned to them."""
    tags = ((catalog.tag(face), face) for face in catalog.photo(photo).faces)
    held = sorted((tag.confirmed, face) for tag, face in tags if tag.confirmed or tag.pinned)
    return {comparable_name(name): face for _, face in held if (name := catalog.name_of(face))}


def _misfit(catalog: Catalog, photo: bytes, name: str) -> str:
    file = os.path.basename(next(iter(catalog.paths_of(photo)), "its photo"))
    cause = "" if catalog.photo(photo).faces else ", where no face was found"
    return f"{name!r} fits no face in {file}{cause}"
