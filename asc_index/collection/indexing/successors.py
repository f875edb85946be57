"""Photos that no file holds any more: guess what they have become."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

import numpy as np

from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.records import FileEntry, PhotoEntry, root_key
from asc_index.collection.media.roots import is_online
from asc_index.collection.tracing.fingerprints import (
    SAME_FILE,
    Likeness,
    picture_distances,
    tombstone_of,
    turn_between,
)
from asc_index.engine import CodewordQuery

MOST_CANDIDATES = 4
_FACES_ASKED = 3  # of each orphan
_NEAREST = 3


def annotated_orphans(catalog: Catalog) -> dict[bytes, PhotoEntry]:
    entries = ((photo, catalog.photos[photo]) for photo in catalog.orphans())
    return {photo: each for photo, each in entries if any(map(catalog.is_annotated, each.faces))}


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
    absent = catalog.absent_files()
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
        largest = sorted(entry.faces, key=lambda face: -catalog.faces[face].locator.box.area)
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
            if all(crops) and Likeness(crops[1]).margin(tombstone_of(old.locator, crops[0])) >= 0:
                yield old.photo, found


def _nearest(catalog: Catalog, face: int, within: np.ndarray | None) -> list[tuple[int, float]]:
    reader, description = catalog.reader, catalog.shelved_description(face)
    if description is None:
        return []
    if reader.spec.holds_vectors:
        ids, scores = reader.search(description, _NEAREST, within=within)
    else:
        query = CodewordQuery(description, np.ones(description.size, np.float32))
        ids, scores = reader.search_codewords(query, _NEAREST, within=within)
    return list(zip(ids.tolist(), scores.tolist(), strict=True))
