"""Photos that no file holds any more: find what they became, or set their annotations aside."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

import numpy as np

from asc_index.collection import history
from asc_index.collection.build.matching.fingerprints import (
    SAME_FILE,
    Likeness,
    picture_distances,
    tombstone_of,
    turn_between,
)
from asc_index.collection.build.report import AnnotatedFace
from asc_index.collection.build.roots import is_online
from asc_index.collection.catalog import census
from asc_index.collection.catalog.face_store import FaceStore, shelved_description
from asc_index.collection.catalog.records import FileEntry, PhotoEntry, root_key
from asc_index.collection.catalog.tables import Catalog
from asc_index.engine import CodewordQuery

MOST_CANDIDATES = 4
_FACES_ASKED = 3  # of each orphan
_NEAREST = 3


def annotated_orphans(catalog: Catalog) -> dict[bytes, PhotoEntry]:
    entries = ((photo, catalog.photos[photo]) for photo, _ in catalog.census.listed(census.ORPHANS))
    return {photo: each for photo, each in entries if any(map(catalog.is_annotated, each.faces))}


def absent_files(catalog: Catalog) -> dict[bytes, list[bytes]]:
    """For each photo that may come back, the missing and unreadable files that last held it."""
    files = defaultdict(list)
    for kind in (census.MISSING, census.UNREADABLE):
        for key, _ in catalog.census.listed(kind):
            files[catalog.files[key].photo].append(key)
    return dict(files)


def likely_successors(catalog: Catalog, new: Collection[bytes]) -> dict[bytes, list[bytes]]:
    """For each orphan with annotations, photos that may be its edited version. Pixels then decide.

    `new` are the photos added since the last search.
    """
    orphans = annotated_orphans(catalog)
    guesses = defaultdict(list, {photo: [catalog.latest_version(photo)] for photo in orphans})
    for orphan, photo in _by_names(catalog, orphans, new):
        guesses[orphan].append(photo)
    for guess in (_by_pictures, _by_faces) if orphans else ():
        for orphan, photo in guess(catalog, orphans, new):
            guesses[orphan].append(photo)
    return {
        orphan: [
            photo
            for photo in dict.fromkeys(photos)
            if photo not in catalog.photos[orphan].searched and catalog.has_copies(photo)
        ][:MOST_CANDIDATES]
        for orphan, photos in guesses.items()
    }


def _by_names(
    catalog: Catalog, orphans: Collection[bytes], new: Collection[bytes]
) -> Iterator[tuple[bytes, bytes]]:
    """New photos with the file name of an orphan, or of a photo in a root that now is empty."""
    offline = [root for root in catalog.roots.values() if new and not is_online(catalog, root)]
    if not (offline or (new and orphans)):
        return

    def name(file: FileEntry) -> bytes:
        return file.path.rpartition(b"/")[2]

    named = {name(catalog.files[key]): photo for photo in new for key in catalog.copies_of(photo)}
    absent = absent_files(catalog)
    missing = (catalog.files[key] for orphan in orphans for key in absent.get(orphan, ()))
    away = (file for root in offline for file in catalog.files.values(root_key(root.number)))
    for file in itertools.chain(missing, away):
        entry = catalog.photos.get(file.photo) if name(file) in named else None
        is_annotated = entry and any(map(catalog.is_annotated, entry.faces))
        if is_annotated and file.photo != named[name(file)]:
            yield file.photo, named[name(file)]


def _by_pictures(
    catalog: Catalog, orphans: dict[bytes, PhotoEntry], new: Collection[bytes]
) -> Iterator[tuple[bytes, bytes]]:
    """New photos that look the same or, for an orphan without a hash, the few of its size."""
    entries = {photo: entry for photo in new if (entry := catalog.photos.get(photo))}
    hashed = [photo for photo, entry in entries.items() if entry.picture]
    pictures = b"".join(entries[photo].picture for photo in hashed)
    by_size = defaultdict(list)
    for photo, entry in entries.items():
        by_size[entry.sizes].append(photo)
    for orphan, entry in orphans.items():
        if entry.picture:
            distances = picture_distances(entry.picture, pictures).min(axis=1)
            yield from ((orphan, hashed[row]) for row in np.flatnonzero(distances <= SAME_FILE))
        elif len(by_size[entry.sizes]) <= MOST_CANDIDATES:
            yield from ((orphan, photo) for photo in by_size[entry.sizes])


def _by_faces(
    catalog: Catalog, orphans: dict[bytes, PhotoEntry], new: Collection[bytes]
) -> Iterator[tuple[bytes, bytes]]:
    """Photos with a face that is near one of the orphan's, and has nearly the same crop."""
    entries = filter(None, map(catalog.photos.get, new))
    new_faces = catalog.searchable(face for entry in entries for face in entry.faces)
    near: list[tuple[float, int, int]] = []
    for entry in orphans.values():
        within = new_faces if entry.searched else None
        largest = sorted(entry.faces, key=lambda face: -catalog.faces[face].box.area)
        for face in largest[:_FACES_ASKED] if within is None or within.size else ():
            near += [(score, face, other) for other, score in _nearest(catalog, face, within)]
    tries: Counter[int] = Counter()
    for _, face, other in sorted(near, reverse=True):
        old, found = catalog.faces[face], catalog.faces[other].photo
        pictures = orphans[old.photo].picture, catalog.photos[found].picture
        # A photo that was there all along may be the next shot of a burst.
        may_be = found in new or not all(pictures) or turn_between(*pictures) is not None
        tries[other] += may_be
        if may_be and tries[other] <= _NEAREST:
            crops = catalog.sound_crop(face), catalog.sound_crop(other)
            if all(crops) and Likeness(crops[1]).margin(tombstone_of(0, old.box, crops[0])) >= 0:
                yield old.photo, found


def _nearest(catalog: Catalog, face: int, within: np.ndarray | None) -> list[tuple[int, float]]:
    reader, description = catalog.reader, shelved_description(catalog, face)
    if description is None:
        return []
    if reader.spec.holds_vectors:
        ids, scores = reader.search(description, _NEAREST, within=within)
    else:
        query = CodewordQuery(description, np.ones(description.size, np.float32))
        ids, scores = reader.search_codewords(query, _NEAREST, within=within)
    return list(zip(ids.tolist(), scores.tolist(), strict=True))


def set_aside(store: FaceStore) -> None:
    """Of photos that will not come back, list the annotated faces as unplaced; drop the rest."""
    catalog = store.catalog
    awaited = absent_files(catalog)
    for photo, _ in list(catalog.census.listed(census.ORPHANS)):
        entry = catalog.photos[photo]
        if photo in awaited and not entry.successor:
            continue
        kept = tuple(filter(catalog.is_annotated, entry.faces))
        for face in entry.faces:
            if face in kept:
                catalog.unplaced[face] = b""
            else:
                store.delete(face)
        if kept != entry.faces:
            catalog.photos[photo] = replace(entry, faces=kept, epoch=0)


def delete_photos(store: FaceStore, photos: Iterable[bytes]) -> None:
    """Delete photos that no file holds. What was forgotten stays forgotten."""
    catalog, photos = store.catalog, set(photos)
    for photo, _ in list(catalog.census.listed(census.ORPHANS)):
        if (entry := catalog.photos[photo]).successor in photos:  # keep the way to its path
            catalog.photos[photo] = replace(entry, successor=catalog.latest_version(photo))
    faces = [face for photo in photos for face in catalog.photos[photo].faces]
    for face in faces:
        store.delete(face)
    for photo in photos:
        entry = catalog.photos[photo]
        if entry.forgotten or entry.tombstones:
            catalog.photos[photo] = replace(entry, faces=(), epoch=0, searched=())
        else:
            catalog.photos.discard(photo)
    if photos:
        history.wipe(catalog, faces=faces, photos=photos)


def unplaced_faces(catalog: Catalog) -> list[AnnotatedFace]:
    faces = list(filter(catalog.is_annotated, catalog.unplaced.keys()))
    absent = absent_files(catalog) if faces else {}
    listed = []
    for face in faces:
        photo = catalog.latest_version(catalog.faces[face].photo)
        paths = catalog.paths_of(photo) or map(catalog.path_of, absent.get(photo, ()))
        listed.append(annotations_of(catalog, face, next(iter(paths), None)))
    return sorted(listed, key=lambda each: (each.path or "", each.page, each.box))


def annotations_of(catalog: Catalog, face: int, path: str | None) -> AnnotatedFace:
    def name(person: int) -> str:
        return catalog.named.get(person) or f"group {person}"

    entry, tag = catalog.faces[face], catalog.tag(face)
    person = name(tag.person) if tag.confirmed and tag.person is not None else None
    said = person, tuple(map(name, tag.rejected)), catalog.marks_of(face)
    return AnnotatedFace(face, path, entry.page, entry.box, *said, entry.drawn)
