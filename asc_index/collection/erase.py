"""Erase photos, faces and people, leaving only what stops a build from adding them again."""

import hashlib
import os
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, fields, replace
from numbers import Integral
from typing import Any

from asc_index.collection import history
from asc_index.collection.build import orphans
from asc_index.collection.build.commit import Recorder
from asc_index.collection.build.fingerprints import tombstone_of
from asc_index.collection.build.hashes import identify
from asc_index.collection.build.roots import PathLike, find_root, roots_by_path
from asc_index.collection.catalog import census
from asc_index.collection.catalog.names import require_person
from asc_index.collection.catalog.records import (
    NO_PHOTO,
    FileEntry,
    FileState,
    Tag,
    Tombstone,
    file_key,
    key_root,
    root_key,
)
from asc_index.collection.catalog.tables import Catalog
from asc_index.collection.taught import retrain
from asc_index.engine import Engine, Writer
from asc_index.errors import InputError, NotFoundError

Paths = PathLike | Iterable[PathLike] | None
Faces = int | Iterable[int] | None
People = str | int | Iterable[str | int] | None


@dataclass(frozen=True)
class Forgotten:
    """What `forget` erased, or would erase."""

    faces: tuple[int, ...]
    paths: tuple[str, ...]  # of the photos that it touches
    likely: tuple[int, ...] = ()  # faces in no group that probably show one of the people
    token: str = ""  # as `expect`, it allows the erasure of just this

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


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
    kinds = (photo_target, photo), (face_target, face), (person_target, person), (root_target, root)
    subjects: list[tuple[Callable[[Catalog, Any], Target], object]] = []
    for find, given in kinds:
        if isinstance(given, Iterable) and not isinstance(given, str | bytes):
            subjects += [(find, each) for each in given]
        elif given is not None:
            subjects.append((find, given))
    if not subjects:
        raise InputError("forget needs at least one photo, face, person or root")
    return lambda catalog: Target.union(find(catalog, subject) for find, subject in subjects)


def photo_target(catalog: Catalog, path: PathLike) -> Target:
    found = find_root(roots_by_path(catalog), _checked_path(path))
    key = file_key(found[0].number, found[1]) if found else None
    entry = catalog.files.get(key) if key else None
    if key and entry and entry.photo == NO_PHOTO and entry.state is FileState.UNREADABLE:
        return Target(files=frozenset([key]))
    # A photo that has moved since the last build is still known by its content.
    photo = entry.photo if entry and entry.photo != NO_PHOTO else identify(str(path), 0).photo
    if not isinstance(photo, bytes) or photo not in catalog.photos:
        raise NotFoundError(f"{path}: that photo is not in the index")
    return Target(photos=frozenset([photo]))


def face_target(catalog: Catalog, face: int) -> Target:
    if not isinstance(face, Integral):
        raise InputError(f"a face is given by its id, a whole number, not {face!r}")
    catalog.face(int(face))
    return Target(frozenset([int(face)]))


def person_target(catalog: Catalog, person: str | int) -> Target:
    number = require_person(catalog, person)
    return Target(frozenset(catalog.faces_of(number)), people=frozenset([number]))


def root_target(catalog: Catalog, path: PathLike) -> Target:
    found = find_root(roots_by_path(catalog), _checked_path(path))
    if found is None or found[1]:
        raise NotFoundError(f"{path}: not a folder that was given to build; see 'status'")
    return Target(roots=frozenset([found[0].number]))


def _checked_path(path: PathLike) -> PathLike:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"a photo or root is given by its path, not {path!r}")
    return path


def forget(
    engine: Engine,
    choose: Callable[[Catalog], Target],
    dry_run: bool = False,
    expect: str | None = None,
    find_likely: Callable[[Catalog, int], Iterable[int]] = lambda catalog, person: (),
    with_likely: bool = False,
) -> Forgotten:
    """Erase in one rewrite of the index, and report what that rewrite found to erase."""
    with engine.read() as reader:
        catalog = Catalog(reader)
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
        self._likely = {face for face in there if not (catalog.tags.get(face) or Tag()).confirmed}

    def report(self, expect: str | None) -> Forgotten:
        catalog, target = self._catalog, self._target
        faces = self._faces | self._faces_in(self._removed)
        sure: list[Iterable[Any]] = [
            faces,
            target.photos,
            target.people,
            target.files,
            self._root_files,
        ]
        token = _digest([sorted(each) for each in sure]) + _digest(sorted(self._likely))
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
            recorder.store.delete(face)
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
        photo, place = catalog.photos[entry.photo], (entry.page, entry.box)
        tombstone = tombstone_of(*place, crop) if crop else Tombstone(*place, 0)
        faces = tuple(each for each in photo.faces if each != face)
        catalog.photos[entry.photo] = replace(
            photo, faces=faces, tombstones=(*photo.tombstones, tombstone)
        )

    def _erase_paths(self) -> None:
        catalog, target = self._catalog, self._target
        for photo in target.photos:
            catalog.photos[photo] = replace(catalog.photos[photo], epoch=0, forgotten=True)
        files = catalog.files.items()
        for key, file in [
            (k, f) for k, f in files if f.photo in target.photos or k in target.files
        ]:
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


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:8]
