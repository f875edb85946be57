"""What a user asks to forget, and all that goes with it."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from asc_index.collection.annotations import history
from asc_index.collection.annotations.store import heirs_of
from asc_index.collection.arguments import FACE, PATH, PathLike, one_or_many
from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.names import require_person
from asc_index.collection.catalog.records import NO_PHOTO, FileState, Tombstone
from asc_index.collection.media.originals import photo_at
from asc_index.collection.media.roots import file_at, find_root, roots_by_path
from asc_index.collection.tracing.fingerprints import (
    SAME_FILE,
    Likeness,
    picture_distances,
    tombstone_of,
)
from asc_index.errors import InputError, NotFoundError

Paths = PathLike | Iterable[PathLike] | None


Photos = PathLike | bytes | Iterable[PathLike | bytes] | None
Faces = int | Iterable[int] | None


Whos = str | int | Iterable[str | int] | None


@dataclass(frozen=True)
class Target:
    faces: frozenset[int] = frozenset()
    photos: frozenset[bytes] = frozenset()
    people: frozenset[int] = frozenset()
    files: frozenset[bytes] = frozenset()  # unreadable ones, which have a path but no photo
    roots: frozenset[int] = frozenset()
    moved: frozenset[tuple[bytes, str]] = frozenset()  # photos, with where they have been found

    @classmethod
    def union(cls, targets: Iterable["Target"]) -> "Target":
        parts = list(targets)
        sets = ([getattr(part, field.name) for part in parts] for field in fields(cls))
        return cls(*(frozenset().union(*each) for each in sets))


def chooser(photo: Photos, face: Faces, person: Whos, root: Paths) -> Callable[[Catalog], Target]:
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


def _photo_target(catalog: Catalog, subject: PathLike | bytes) -> Target:
    if isinstance(subject, bytes):
        catalog.photo(subject)
        return Target(photos=frozenset([subject]))
    key, entry = file_at(catalog, PATH(subject, "photo"))
    if entry and entry.photo == NO_PHOTO and entry.state is FileState.UNREADABLE:
        return Target(files=frozenset([key]))
    photo = photo_at(catalog, subject)
    moved = [(photo, os.path.abspath(subject))] if entry and entry.photo != photo else []
    return Target(photos=frozenset([photo]), moved=frozenset(moved))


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


def earlier_versions(
    catalog: Catalog, photos: Collection[bytes], aside: Iterable[bytes]
) -> set[bytes]:
    """The photos that no file holds and that surely are these before an edit.

    That one had the same file name proves nothing. Either a build found its faces again, or the
    picture and its faces are the same, or one side was cut off with them. `aside` are the
    photos of `Catalog.faces_aside`.
    """
    if not photos:
        return set()
    others = {*catalog.orphans(), *catalog.absent_files(), *aside} - {NO_PHOTO}
    left = [
        p for p in others if p not in photos and catalog.has_photo(p) and not catalog.has_copies(p)
    ]
    found = {photo for photo in left if not _edits_of(catalog, photo).isdisjoint(photos)}
    found.update(photo for photo in left if _was_trimmed(catalog, photo, photos))
    hashed = [photo for photo in left if catalog.photos[photo].picture]
    pictures = b"".join(catalog.photos[photo].picture for photo in hashed)
    for photo in photos if hashed else ():
        if picture := catalog.photos[photo].picture:
            rows = np.flatnonzero(picture_distances(picture, pictures).min(axis=1) <= SAME_FILE)
            found.update(
                hashed[row] for row in rows if _have_same_faces(catalog, hashed[row], photo)
            )
    return found


def _edits_of(catalog: Catalog, photo: bytes) -> set[bytes]:
    edits: set[bytes] = set()
    while (
        (entry := catalog.photos.get(photo)) and entry.was_edited and entry.successor not in edits
    ):
        edits.add(photo := entry.successor)
    return edits


def _was_trimmed(catalog: Catalog, old: bytes, photos: Container[bytes]) -> bool:
    """Whether its file now holds a strip of it, from which all the faces were cut off."""
    entry = catalog.photos[old]
    if entry.successor not in photos or (new := catalog.photos[entry.successor]).faces:
        return False
    sides = (zip(*sizes, strict=True) for sizes in zip(entry.sizes, new.sizes, strict=False))
    return any(sorted(np.sign(now - was) for was, now in each) == [-1, 0] for each in sides)


def _have_same_faces(catalog: Catalog, old: bytes, new: bytes) -> bool:
    ours, theirs = _traces(catalog, catalog.photos[new].faces), catalog.photos[old].faces
    crops = filter(None, map(catalog.sound_crop, theirs))
    same = sum(any(each.margin(trace) >= 0 for trace in ours) for each in map(Likeness, crops))
    return 2 * same > len(theirs) or not (ours or theirs)


def removed_twins(catalog: Catalog, faces: Collection[int], people: Container[int]) -> set[int]:
    """The removed faces by which an undo would bring back one of these faces or people."""
    by_photo = defaultdict(list)
    for face in faces if len(catalog.removed) else ():
        by_photo[catalog.latest_version(catalog.faces[face].photo)].append(face)
    owners, twins = history.faces_to_bring_back(catalog), set()
    for face, removal in catalog.removed.items():
        entry, crop = catalog.faces[face], catalog.sound_crop(face)
        near = by_photo[catalog.latest_version(entry.photo)]
        # An unplaced face was sought in the later version, so what is in its place is another.
        is_there = any(
            other.locator.is_same_spot(entry.locator)
            and (other.photo == entry.photo or not removal.was_unplaced)
            for other in map(catalog.faces.__getitem__, near)
        )
        is_alike = crop and any(Likeness(crop).margin(t) >= 0 for t in _traces(catalog, near))
        is_theirs = owners.get(face) in people or not heirs_of(catalog, face).isdisjoint(faces)
        if is_there or is_alike or is_theirs:
            twins.add(face)
    return twins


def _traces(catalog: Catalog, faces: Iterable[int]) -> list[Tombstone]:
    return [tombstone_of(catalog.faces[face].locator, catalog.sound_crop(face)) for face in faces]
