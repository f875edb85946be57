"""Erase photos, faces and people, leaving only what stops a build from adding them again."""

import hashlib
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace
from typing import Any

from asc_index.collection import history
from asc_index.collection.arguments import FACE, PATH, one_or_many
from asc_index.collection.build import orphans
from asc_index.collection.build.commit import Recorder
from asc_index.collection.build.hashes import identify
from asc_index.collection.build.matching.fingerprints import tombstone_of
from asc_index.collection.build.report import AsDict
from asc_index.collection.build.roots import PathLike, file_at, find_root, roots_by_path
from asc_index.collection.catalog import census
from asc_index.collection.catalog.names import require_person
from asc_index.collection.catalog.records import (
    NO_PHOTO,
    FileEntry,
    FileState,
    Tombstone,
    key_root,
    root_key,
)
from asc_index.collection.catalog.tables import Catalog, reading
from asc_index.collection.taught import retrain
from asc_index.engine import Engine, Writer
from asc_index.errors import InputError, NotFoundError

Paths = PathLike | Iterable[PathLike] | None
Faces = int | Iterable[int] | None
People = str | int | Iterable[str | int] | None


@dataclass(frozen=True)
class Forgotten(AsDict):
    """What `forget` erased, or would erase."""

    faces: tuple[int, ...]
    paths: tuple[str, ...]  # of the photos that it touches
    likely: tuple[int, ...] = ()  # faces in no group that probably show one of the people
    token: str = ""  # as `expect`, it allows the erasure of just this


@dataclass(frozen=True)
class Target:
    faces: frozenset[int] = frozenset()
    photos: frozenset[bytes] = frozenset()
    people: frozenset[int] = frozenset()
    files: frozenset[bytes] = frozenset()  # unreadable ones, which have a path but no photo
    roots: frozenset[int] = frozenset()

    @classmethod
    def union(cls, targets: Iterable["Target"]) -> "Target":
        parts = list(targets)
        sets = ([getattr(part, field.name) for part in parts] for field in fields(cls))
        return cls(*(frozenset().union(*each) for each in sets))


def chooser(photo: Paths, face: Faces, person: People, root: Paths) -> Callable[[Catalog], Target]:
    """Each argument is one subject or several."""
    kinds: list[tuple[Callable[[Catalog, Any], Target], object]] = [
        (_photo_target, photo),
        (_face_target, face),
        (_person_target, person),
        (_root_target, root),
    ]
    subjects = [
        (find, each) for find, given in kinds if given is not None for each in one_or_many(given)
    ]
    if not subjects:
        raise InputError("forget needs at least one photo, face, person or root")
    return lambda catalog: Target.union(find(catalog, subject) for find, subject in subjects)


def _photo_target(catalog: Catalog, path: PathLike) -> Target:
    key, entry = file_at(catalog, PATH(path, "photo"))
    if entry and entry.photo == NO_PHOTO and entry.state is FileState.UNREADABLE:
        return Target(files=frozenset([key]))
    # A photo that has moved since the last build is still known by its content.
    photo = entry.photo if entry and entry.photo != NO_PHOTO else identify(os.fspath(path), 0).photo
    if not isinstance(photo, bytes) or photo not in catalog.photos:
        raise NotFoundError(f"{path}: that photo is not in the index")
    return Target(photos=frozenset([photo]))


def _face_target(catalog: Catalog, face: int) -> Target:
    catalog.face(face := FACE(face, "face"))
    return Target(frozenset([face]))


def _person_target(catalog: Catalog, person: str | int) -> Target:
    number = require_person(catalog, person)
    return Target(frozenset(catalog.faces_of(number)), people=frozenset([number]))


def _root_target(catalog: Catalog, path: PathLike) -> Target:
    found = find_root(roots_by_path(catalog), PATH(path, "root"))
    if found is None or found[1]:
        raise NotFoundError(f"{path}: not a folder that was given to build; see 'status'")
    return Target(roots=frozenset([found[0].number]))


def forget(
    engine: Engine,
    choose: Callable[[Catalog], Target],
    dry_run: bool = False,
    expect: str | None = None,
    find_likely: Callable[[Catalog, int], Iterable[int]] = lambda catalog, person: (),
    with_likely: bool = False,
) -> Forgotten:
    """Erase in one rewrite of the index, and report what that rewrite found to erase."""
    with reading(engine) as catalog:
        first = choose(catalog)
        likely = {face for person in first.people for face in find_likely(catalog, person)}
        preview = _Erasure(catalog, first, likely, with_likely).report(expect)

    def erase(writer: Writer) -> Forgotten:
        catalog = Catalog(writer)
        # Chosen again: a build or an edit may have come in between.
        erasure = _Erasure(catalog, choose(catalog), likely, with_likely)
        report = erasure.report(expect)
        erasure.carry_out()
        catalog.count_up("erasures")  # by which a server knows to drop what it holds
        return report

    return preview if dry_run else engine.rewrite(erase)


class _Erasure:
    """All that goes with a target."""

    def __init__(
        self, catalog: Catalog, target: Target, likely: Iterable[int], with_likely: bool
    ) -> None:
        self._catalog, self._target, self._with_likely = catalog, target, with_likely
        self._root_files = {
            key: file
            for root in target.roots
            for key, file in catalog.files.items(root_key(root))
            if file.path or file.state is FileState.PRESENT
        }
        # A root's photos are not kept out, so that it can be added again.
        self._removed = self._with_earlier_versions(
            file.photo
            for file in self._root_files.values()
            if file.photo in catalog.photos
            and all(key_root(key) in target.roots for key in catalog.copies_of(file.photo))
        )
        self._faces = target.faces | self._faces_in(self._with_earlier_versions(target.photos))
        there = (face for face in likely if face in catalog.faces and face not in self._faces)
        self._likely = {face for face in there if not catalog.tag(face).confirmed}

    def report(self, expect: str | None) -> Forgotten:
        catalog, target = self._catalog, self._target
        faces = self._faces | self._faces_in(self._removed)
        sure = _digest(faces, target.photos, target.people, target.files, self._root_files)
        token = sure + _digest(self._likely)
        compared = len(token) if self._with_likely else len(token) // 2
        if expect is not None and str(expect)[:compared] != token[:compared]:
            raise InputError(
                "what would be erased has changed since it was shown: look at it again"
            )
        if self._with_likely:
            faces |= self._likely
        touched = self._faces | (self._likely & faces)
        photos = target.photos | {catalog.faces[face].photo for face in touched}
        paths = {path for photo in photos for path in catalog.paths_of(photo)}
        paths.update(map(catalog.path_of, (*target.files, *self._root_files)))
        return Forgotten(
            tuple(sorted(faces)), tuple(sorted(paths)), tuple(sorted(self._likely)), token
        )

    def carry_out(self) -> None:
        catalog, target = self._catalog, self._target
        recorder = Recorder(catalog, epoch=0)
        faces = self._faces | (self._likely if self._with_likely else set())
        for face in faces:
            self._leave_tombstone(face)
            recorder.store.delete_from_photo(face)
        if target.photos or target.files:
            self._erase_paths()
        for root in target.roots:
            recorder.drop_root(root)
        orphans.delete_photos(recorder.store, self._removed)
        orphans.set_aside(recorder.store)  # which drops what edits have left of earlier versions
        recorder.store.flush()
        for person in target.people:
            self._erase_person(person)
        history.wipe(catalog, faces=faces, people=target.people, photos=target.photos)
        retrain(catalog)  # a taught classifier is made of its examples' features

    def _with_earlier_versions(self, photos: Iterable[bytes]) -> set[bytes]:
        catalog, latest = self._catalog, set(photos)
        others = (photo for photo, _ in catalog.census.listed(census.ORPHANS)) if latest else ()
        return latest | {photo for photo in others if catalog.latest_version(photo) in latest}

    def _faces_in(self, photos: Iterable[bytes]) -> frozenset[int]:
        return frozenset(face for photo in photos for face in self._catalog.photos[photo].faces)

    def _leave_tombstone(self, face: int) -> None:
        catalog = self._catalog
        entry, crop = catalog.faces[face], catalog.sound_crop(face)
        place, others = (entry.page, entry.box), catalog.photos[entry.photo].tombstones
        tombstone = tombstone_of(*place, crop) if crop else Tombstone(*place, 0)
        catalog.change_photo(entry.photo, tombstones=(*others, tombstone))

    def _erase_paths(self) -> None:
        catalog, target = self._catalog, self._target
        for photo in target.photos:
            catalog.change_photo(photo, epoch=0, forgotten=True)
        files = catalog.files.items()
        erased = [(k, f) for k, f in files if f.photo in target.photos or k in target.files]
        for key, file in erased:
            catalog.copies.discard(file.photo + key)
            catalog.files[key] = FileEntry(FileState.FORGOTTEN, file.photo, file.stamp)
            root, path = catalog.roots[key_root(key)], os.fsdecode(file.path)
            others = tuple(each for each in root.unlisted if each[0] != path)
            catalog.roots[root.number] = replace(root, unlisted=others)

    def _erase_person(self, person: int) -> None:
        catalog = self._catalog
        catalog.set_person(person, None)
        for face in catalog.faces_rejected_as(person):
            tag = catalog.tags[face]
            rejected = tuple(each for each in tag.rejected if each != person)
            catalog.set_tag(face, tag._replace(rejected=rejected))


def _digest(*sets: Iterable[Any]) -> str:
    return hashlib.sha256(repr(list(map(sorted, sets))).encode()).hexdigest()[:8]
