"""Bring annotations into an index of the same photos, whatever its preset."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

from asc_index.collection import erase
from asc_index.collection.build.carry_over import versions_of
from asc_index.collection.build.matching.face_pairs import (
    Place,
    match_by_likeness,
    match_by_place,
    same_spot,
)
from asc_index.collection.catalog.columns import attribute_key
from asc_index.collection.catalog.records import FileState, PersonEntry, PhotoEntry, Tag, Tombstone
from asc_index.collection.catalog.tables import Catalog, reading
from asc_index.collection.people.commit import JOB_PATIENCE, commit, in_turns, require_writable
from asc_index.collection.people.edit import Names, confirm, drop_if_empty, new_person
from asc_index.collection.people.exchange.claims import Claim, Import, MissedFace
from asc_index.collection.people.exchange.json_format import (
    Annotations,
    SavedFace,
    SavedPhoto,
    SavedPlace,
)
from asc_index.collection.people.results import Imported
from asc_index.collection.profile import Profile
from asc_index.collection.taught import retrain, set_mark, train
from asc_index.engine import Engine
from asc_index.geometry import Box
from asc_index.progress import Progress

_Claim = Claim[SavedFace]


class JsonImport(Import[SavedFace]):
    def __init__(
        self, engine: Engine, profile: Profile, overwrite: bool, saved: Annotations
    ) -> None:
        super().__init__(engine, profile, overwrite)
        self.saved = saved

    def run(self, forget: bool, progress: Progress) -> Imported:
        require_writable(self.engine)
        total = len(self.saved.photos)
        forgotten = self._forget() if forget else 0
        for done, photo in enumerate(self.saved.photos):
            progress(done, total)
            with reading(self.engine) as catalog:
                self._find_faces(catalog, photo)
        drawn = self.draw_missed(partial(progress, total, total))
        people: dict[int, int] = {}
        faces = 0
        for batch in in_turns(self.claims):
            progress(total, total)
            people, count = self.commit(partial(self._tag, batch, people))
            faces += count
        marks = self.commit(self._mark)
        return Imported(faces, drawn, marks, forgotten, tuple(self.skipped))

    @cached_property
    def _photos_by_path(self) -> dict[str, set[bytes]]:
        photos = defaultdict(set)
        with reading(self.engine) as catalog:
            for file in catalog.files.values():
                if file.state is FileState.PRESENT:
                    photos[os.fsdecode(file.path)].add(file.photo)
        return photos

    def _match(
        self, catalog: Catalog, photo: SavedPhoto, places: Sequence[SavedPlace]
    ) -> dict[int, int]:
        """The face at each place. A photo that was rewritten is known by its path and its faces."""
        digest = bytes.fromhex(photo.digest)
        traces = [_tombstone(place) for place in places]
        is_known = digest in catalog.photos
        by_path = () if is_known else (self._photos_by_path.get(p, set()) for p in photo.paths)
        digests = {digest}.union(*by_path)
        faces = [face for each in versions_of(catalog, sorted(digests)) for face in each.faces]
        match = match_by_place if is_known else match_by_likeness
        return {place: faces[number].face for number, place in match(traces, faces).items()}

    def _find_faces(self, catalog: Catalog, photo: SavedPhoto) -> None:
        digest = bytes.fromhex(photo.digest)
        source = photo.paths[0] if photo.paths else f"photo {photo.digest}"
        faces = self._match(catalog, photo, photo.faces) if photo.faces else {}
        self.claims += [Claim(source, face, photo.faces[n]) for n, face in faces.items()]
        left = [face for number, face in enumerate(photo.faces) if number not in faces]
        if digest in catalog.photos:
            self.missed |= {MissedFace(source, digest, Place(f.page, Box(*f.box))): f for f in left}
        elif left and catalog.takes(digest):
            self.skip(source, "that photo is not in the index, or has changed")

    def _forget(self) -> int:
        """Erase what the file says to forget, and keep it out of later builds too."""
        photos = [each for each in self.saved.photos if each.forgotten or each.forgotten_faces]

        def choose(catalog: Catalog) -> erase.Target:
            faces: set[int] = set()
            digests = set()
            for photo in photos:
                entry = catalog.photos.get(digest := bytes.fromhex(photo.digest))
                if photo.forgotten and entry and not entry.forgotten:
                    digests.add(digest)
                    faces.update(entry.faces)
                faces.update(self._match(catalog, photo, photo.forgotten_faces).values())
            return erase.Target(frozenset(faces), frozenset(digests))

        with reading(self.engine) as catalog:
            target = choose(catalog)
        if target.faces or target.photos:  # erasing rewrites the whole index
            erase.forget(self.engine, choose, dry_run=False)
        commit(self.engine, partial(_keep_out, photos), patience=JOB_PATIENCE)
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
        people = {theirs: ours for theirs, ours in known.items() if ours in catalog.people}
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
                found = _same_dissolved(catalog, [c for c in claims if person.id in c[2].rejected])
            people[person.id] = new_person(catalog) if found is None or found in taken else found
            taken.add(people[person.id])
        return people

    def _tag(
        self, claims: Sequence[_Claim], known: dict[int, int], catalog: Catalog
    ) -> tuple[dict[int, int], int]:
        people = self._find_people(catalog, claims, known)
        tags, confirmed, count = {}, {}, 0
        for source, face, saved in claims:
            if face not in catalog.faces:
                continue
            tag = catalog.tag(face)
            person = None if saved.person is None else people.get(saved.person)
            rejected = {people[each] for each in saved.rejected if each in people} - {person}
            disagrees = tag.confirmed and tag.person in rejected
            if person is not None and saved.confirmed:
                disagrees |= person in tag.rejected or (tag.confirmed and tag.person != person)
            if disagrees and not self.overwrite:
                self.skip(source, f"the index says otherwise of face {face}; that was kept")
                continue
            rejected.update(tag.rejected)
            if tag.person in rejected:
                tag = Tag()
            if person is not None and saved.confirmed:
                confirmed[face], tag = person, Tag(person, True)
                rejected.discard(person)
            elif person is not None and not tag.confirmed and person not in rejected:
                tag = Tag(person)
            count += person is not None and tag.person == person
            tags[face] = tag._replace(rejected=tuple(sorted(rejected)))
        catalog.set_tags(tags)  # at once, since a group that lost its last face would be gone
        confirm(catalog, confirmed)
        drop_if_empty(catalog, people.values())
        return people, count

    def _mark(self, catalog: Catalog) -> int:
        marked = 0
        for source, face, saved in self.claims:
            for name, value in saved.marks.items() if face in catalog.faces else ():
                if catalog.marks_of(face).get(name, value) == value or self.overwrite:
                    set_mark(catalog, face, name, value)
                    marked += 1
                else:
                    reason = f"the index says otherwise of {name} in face {face}; that was kept"
                    self.skip(source, reason)
        taught = sorted(set(self.saved.taught) - set(self.profile.pipeline.attribute_names))
        for name in self.saved.phrases.keys() & taught:
            if self.overwrite or attribute_key(name) not in catalog.phrases:
                self.recording.keep(catalog.phrases, attribute_key(name))
                catalog.phrases[attribute_key(name)] = self.saved.phrases[name].model_dump()
        train(catalog, *(name for name in taught if attribute_key(name) not in catalog.taught))
        if marked or self.saved.phrases:
            retrain(catalog)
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
    return next((each for each in rejected if catalog.people.get(each) == PersonEntry()), None)


def _keep_out(photos: Sequence[SavedPhoto], catalog: Catalog) -> None:
    """Leave tombstones where there was no face to erase: another preset may find one there."""
    for photo in photos:
        digest = bytes.fromhex(photo.digest)
        entry = catalog.photos.get(digest) or PhotoEntry((), (), 0, (), photo.forgotten)
        saved = map(_tombstone, photo.forgotten_faces)
        new = [each for each in saved if not any(same_spot(each, old) for old in entry.tombstones)]
        if catalog.takes(digest):
            catalog.photos[digest] = replace(entry, tombstones=(*entry.tombstones, *new))


def _tombstone(place: SavedPlace) -> Tombstone:
    return Tombstone(
        place.page, Box(*place.box), int(place.fingerprint, 16), bytes.fromhex(place.detail)
    )
