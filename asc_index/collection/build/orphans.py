"""Photos that no file holds any more: find what they became, or set their annotations aside."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

import numpy as np

from asc_index.collection import history
from asc_index.collection.build.fingerprints import (
    SAME_FILE,
    Likeness,
    picture_distances,
    tombstone_of,
    turn_between,
)
from asc_index.collection.build.report import AnnotatedFace
from asc_index.collection.catalog import census
from asc_index.collection.catalog.face_store import FaceStore, shelved_description
from asc_index.collection.catalog.records import PhotoEntry, Tag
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


def likely_successors(catalog: Catalog, new: Collection[bytes] | None) -> dict[bytes, list[bytes]]:
    """For each orphan with annotations, photos that may be its edited version. Pixels then decide.

    `new` are the photos added since the last search, or None if that is not known.
    """
    if not (orphans := annotated_orphans(catalog)):
        return {}
    guesses = {photo: [catalog.latest_version(photo)] for photo in orphans}
    for orphan, photo in (
        *_by_pictures(catalog, orphans, new or ()),
        *_by_faces(catalog, orphans, new),
    ):
        guesses[orphan].append(photo)
    return {
        orphan: [
            photo
            for photo in dict.fromkeys(photos)
            if photo not in orphans[orphan].searched and catalog.has_copies(photo)
        ][:MOST_CANDIDATES]
        for orphan, photos in guesses.items()
    }


def _by_pictures(
    catalog: Catalog, orphans: dict[bytes, PhotoEntry], new: Iterable[bytes]
) -> Iterator[tuple[bytes, bytes]]:
    """New photos that look the same, have the same file name or, lacking a hash, the same size."""
    entries = {photo: entry for photo in new if (entry := catalog.photos.get(photo))}
    hashed = [photo for photo, entry in entries.items() if entry.picture]
    pictures = b"".join(entries[photo].picture for photo in hashed)
    by_name, by_size = defaultdict(list), defaultdict(list)
    for photo, entry in entries.items():
        by_size[entry.sizes].append(photo)
        for key in catalog.copies_of(photo):
            by_name[catalog.files[key].path.rpartition(b"/")[2]].append(photo)
    files = absent_files(catalog) if entries else {}
    for orphan, entry in orphans.items():
        photos = []
        if entry.picture:
            distances = picture_distances(entry.picture, pictures).min(axis=1)
            photos = [hashed[row] for row in np.flatnonzero(distances <= SAME_FILE)]
        for key in files.get(orphan, ()):
            photos += by_name[catalog.files[key].path.rpartition(b"/")[2]][:1]
        if not entry.picture and len(by_size[entry.sizes]) <= MOST_CANDIDATES:
            photos += by_size[entry.sizes]
        yield from ((orphan, photo) for photo in photos)


def _by_faces(
    catalog: Catalog, orphans: dict[bytes, PhotoEntry], new: Collection[bytes] | None
) -> Iterator[tuple[bytes, bytes]]:
    """Photos with a face that is near one of the orphan's, and has nearly the same crop."""
    entries = filter(None, map(catalog.photos.get, new or ()))
    new_faces = catalog.searchable(face for entry in entries for face in entry.faces)
    near: list[tuple[float, int, int]] = []
    for entry in orphans.values():
        within = new_faces if entry.searched and new is not None else None
        largest = sorted(entry.faces, key=lambda face: -catalog.faces[face].box.area)
        for face in largest[:_FACES_ASKED] if within is None or within.size else ():
            near += [(score, face, other) for other, score in _nearest(catalog, face, within)]
    tries: Counter[int] = Counter()
    for _, face, other in sorted(near, reverse=True):
        old, found = catalog.faces[face], catalog.faces[other].photo
        pictures = orphans[old.photo].picture, catalog.photos[found].picture
        # A photo that was there all along may be the next shot of a burst.
        may_be = (
            new is None or found in new or not all(pictures) or turn_between(*pictures) is not None
        )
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

    entry, tag = catalog.faces[face], catalog.tags.get(face) or Tag()
    person = name(tag.person) if tag.confirmed and tag.person is not None else None
    said = person, tuple(map(name, tag.rejected)), catalog.marks.get(face) or {}
    return AnnotatedFace(face, path, entry.page, entry.box, *said, entry.drawn)
