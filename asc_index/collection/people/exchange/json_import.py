"""Bring annotations into an index of the same photos, whatever its preset."""

import os
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, partial

from asc_index.collection.annotations.editing import in_turns
from asc_index.collection.annotations.results import Imported
from asc_index.collection.annotations.store import drop_if_empty, new_person, set_hidden
from asc_index.collection.annotations.taught import adopt_marks, lessons_of, set_lesson
from asc_index.collection.annotations.value import Annotation, Policy
from asc_index.collection.annotations.verdicts import Names, take_in
from asc_index.collection.catalog.catalog import Catalog, reading, writing
from asc_index.collection.catalog.profile import Profile
from asc_index.collection.catalog.records import (
    FileState,
    Tag,
    Tombstone,
)
from asc_index.collection.lifecycle import erase
from asc_index.collection.lifecycle.carry_over import versions_of
from asc_index.collection.lifecycle.targets import Target
from asc_index.collection.lifecycle.tombstones import keep_out
from asc_index.collection.people.cluster.snapshot import is_dissolved
from asc_index.collection.people.exchange.claims import Claim, Import, MissedFace
from asc_index.collection.people.exchange.json_format import (
    Annotations,
    SavedFace,
    SavedPhoto,
    SavedPlace,
)
from asc_index.collection.tracing.face_pairs import pair_by_likeness, pair_by_place
from asc_index.engine import Engine
from asc_index.progress import Progress

_Claim = Claim[SavedFace]


class JsonImport(Import[SavedFace]):
    def __init__(
        self, engine: Engine, profile: Profile, overwrite: bool, saved: Annotations
    ) -> None:
        super().__init__(engine, profile, overwrite)
        self.saved = saved
        self._policy = Policy.OVERRULE if overwrite else Policy.KEEP

    def run(self, forget: bool, progress: Progress) -> Imported:
        total = len(self.saved.photos)
        erased = self.forget() if forget else 0
        for done, photo in enumerate(self.saved.photos):
            progress(done, total)
            with reading(self.engine) as catalog:
                self._find_faces(catalog, photo)
        drawn = self.draw_missed(partial(progress, total, total))
        people: dict[int, int] = {}
        faces = 0
        for batch in in_turns(self.claims):
            progress(total, total)
            people, count = self.editing.commit(partial(self._tag, batch, people))
            faces += count
        marks = self.editing.commit(self._mark)
        with reading(self.engine) as catalog:
            spared = len(self._to_forget(catalog).faces) + sum(
                len(photo.forgotten_faces) or photo.forgotten
                for photo in self.saved.photos
                if catalog.takes(digest := bytes.fromhex(photo.digest))
                and not catalog.has_photo(digest)  # a later build may meet it
            )
        return Imported(faces, drawn, marks, erased, tuple(self.skipped), spared)

    @cached_property
    def _photos_by_path(self) -> dict[str, set[bytes]]:
        photos = defaultdict(set)
        with reading(self.engine) as catalog:
            for _, file in catalog.files_under():
                if file.state is FileState.PRESENT:
                    photos[os.fsdecode(file.path)].add(file.photo)
        return photos

    def _match(
        self, catalog: Catalog, photo: SavedPhoto, places: Sequence[SavedPlace]
    ) -> dict[int, int]:
        """The face at each place. A photo that was rewritten is known by its path and its faces."""
        digest = bytes.fromhex(photo.digest)
        traces = [_tombstone(place) for place in places]
        is_known = catalog.has_photo(digest)
        by_path = () if is_known else (self._photos_by_path.get(p, set()) for p in photo.paths)
        digests = {digest}.union(*by_path)
        faces = [face for each in versions_of(catalog, sorted(digests)) for face in each.faces]
        if is_known:
            pairs = pair_by_place([each.locator for each in traces], [f.locator for f in faces])
        else:
            pairs = pair_by_likeness(traces, faces)
        return {place: faces[number].face for number, place in pairs.items()}

    def _find_faces(self, catalog: Catalog, photo: SavedPhoto) -> None:
        digest = bytes.fromhex(photo.digest)
        source = photo.paths[0] if photo.paths else f"photo {photo.digest}"
        faces = self._match(catalog, photo, photo.faces) if photo.faces else {}
        self.claims += [Claim(source, face, photo.faces[n]) for n, face in faces.items()]
        left = [face for number, face in enumerate(photo.faces) if number not in faces]
        if catalog.has_photo(digest):
            self.missed |= {MissedFace(source, digest, f.locator): f for f in left}
        elif left and catalog.takes(digest):
            self.skip(source, "that photo is not in the index, or has changed")

    def _to_forget(self, catalog: Catalog) -> Target:
        """What the index holds of that which the file says to forget."""
        faces: set[int] = set()
        digests = set()
        for photo in self.saved.photos:
            digest = bytes.fromhex(photo.digest)
            if (
                photo.forgotten
                and catalog.has_photo(digest)
                and not catalog.photo(digest).forgotten
            ):
                digests.add(digest)
                faces.update(catalog.photo(digest).faces)
            if photo.forgotten_faces:
                faces.update(self._match(catalog, photo, photo.forgotten_faces).values())
        return Target(frozenset(faces), frozenset(digests))

    def forget(self) -> int:
        """Erase that, and keep it out of later builds too: another preset may find a face there."""

        def keep_all_out(catalog: Catalog) -> None:
            for photo in self.saved.photos:
                digest = bytes.fromhex(photo.digest)
                if (photo.forgotten or photo.forgotten_faces) and catalog.takes(digest):
                    keep_out(
                        catalog, digest, map(_tombstone, photo.forgotten_faces), photo.forgotten
                    )

        with reading(self.engine) as catalog:
            target = self._to_forget(catalog)
        if target.faces or target.photos:  # erasing rewrites the whole index
            erase.forget(self.engine, self._to_forget)
        writing(self.engine, keep_all_out)
        return len(target.faces)

    @cached_property
    def _members(self) -> dict[int | None, list[_Claim]]:
        members = defaultdict(list)
        for claim in self.claims:
            members[claim.said.person].append(claim)
        return members

    def _find_people(
        self, catalog: Catalog, claims: Sequence[_Claim], known: dict[int, int]
    ) -> dict[int, int]:
        """The index's id for each of the file's people, with those added whom the claims need."""
        names = Names(catalog)
        people = {theirs: ours for theirs, ours in known.items() if catalog.has_person(ours)}
        needed = {each for _, _, face in claims for each in (face.person, *face.rejected)}
        taken = set(people.values())
        for person in self.saved.people:
            if person.id not in needed or person.id in people:
                continue
            if person.name:
                people[person.id] = names.find_or_make(person.name)
                continue
            if own := self._members.get(person.id):
                found = _same_group(catalog, own)
            else:
                found = _same_dissolved(
                    catalog, [c for c in claims if person.id in c.said.rejected]
                )
            people[person.id] = new_person(catalog) if found is None or found in taken else found
            taken.add(people[person.id])
        return people

    def _tag(
        self, claims: Sequence[_Claim], known: dict[int, int], catalog: Catalog
    ) -> tuple[dict[int, int], int]:
        people = self._find_people(catalog, claims, known)
        said, claims = {}, [claim for claim in claims if catalog.has_face(claim.face)]
        for _, face, saved in claims:
            person = None if saved.person is None else people.get(saved.person)
            rejected = tuple(sorted({people[p] for p in saved.rejected if p in people} - {person}))
            tag = Tag() if person is None else Tag(person, saved.confirmed, (), saved.pinned)
            said[face] = Annotation(tag._replace(rejected=rejected))
        conflicts = take_in(catalog, said, self._policy)
        for source, face, _ in claims:
            if conflicts[face]:
                self.skip(source, f"the index says otherwise of face {face}; that was kept")
        strangers = (people[p.id] for p in self.saved.people if p.hidden and p.id in people)
        # A group that the file calls strangers may have got a name here since.
        named = {people[p.id] for p in self.saved.people if p.name and p.id in people}
        there = filter(catalog.has_person, strangers)
        set_hidden(catalog, [p for p in there if p in named or not catalog.person_name(p)], True)
        shown = (people[p.id] for p in self.saved.people if p.shown and p.id in people)
        set_hidden(catalog, filter(catalog.has_person, shown), False)
        drop_if_empty(catalog, people.values())
        taken = (f for f, each in said.items() if each.tag.person is not None and not conflicts[f])
        return people, sum(catalog.tag(face).person == said[face].tag.person for face in taken)

    def _mark(self, catalog: Catalog) -> int:
        marked = 0
        for source, face, saved in self.claims:
            if saved.marks and catalog.has_face(face):
                said = {face: Annotation(marks=saved.marks)}
                denied = take_in(catalog, said, self._policy)[face].marks
                marked += len(saved.marks) - len(denied)
                for name in denied:
                    self.skip(
                        source, f"the index says otherwise of {name} in face {face}; that was kept"
                    )
        lessons = lessons_of(catalog)
        for name in sorted(set(self.saved.taught) - set(self.profile.pipeline.attribute_names)):
            phrase = self.saved.phrases.get(name)
            if name not in lessons or (phrase and (self.overwrite or not lessons[name])):
                set_lesson(catalog, name, phrase.model_dump() if phrase else {})
        if marked:
            adopt_marks(catalog)
        return marked


def _same_group(catalog: Catalog, claims: Sequence[_Claim]) -> int | None:
    """The person that an unnamed group of the file already is here, as after an earlier import."""
    for _, face, saved in sorted(claims, key=lambda claim: not claim.said.confirmed):
        tag = catalog.tag(face)
        is_alike = tag.person is not None and tag.confirmed == saved.confirmed
        if is_alike and (tag.confirmed or not catalog.name_of(face)):
            return tag.person
    return None


def _same_dissolved(catalog: Catalog, claims: Sequence[_Claim]) -> int | None:
    """The same for a group of which every face was rejected."""
    rejected = (person for claim in claims for person in catalog.tag(claim.face).rejected)
    return next((each for each in rejected if is_dissolved(catalog, each)), None)


def _tombstone(place: SavedPlace) -> Tombstone:
    return Tombstone(
        place.locator,
        int(place.fingerprint, 16),
        bytes.fromhex(place.detail),
    )
