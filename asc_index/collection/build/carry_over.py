"""Store a described photo, carrying over the ids, names and tombstones of its earlier self."""

from dataclasses import replace

from asc_index.collection.build.describe import SAME_SPOT, Described
from asc_index.collection.build.face_pairs import (
    Trace,
    fingerprint,
    match_by_likeness,
    match_by_place,
)
from asc_index.collection.catalog.face_store import FaceStore
from asc_index.collection.catalog.records import PhotoEntry, Tombstone
from asc_index.collection.catalog.tables import Catalog
from asc_index.geometry import Box
from asc_index.pipeline.records import FaceRecord

_NOTHING = PhotoEntry((), (), epoch=0)


def is_current(entry: PhotoEntry | None, epoch: int) -> bool:
    """Whether a photo needs no describing."""
    return entry is not None and (entry.forgotten or entry.epoch == epoch)


def annotated_boxes(catalog: Catalog, *photos: bytes) -> tuple[tuple[int, Box], ...]:
    """The places of the faces that must survive even if the detector now misses them."""
    faces = (face for photo in photos for face in (catalog.photos.get(photo) or _NOTHING).faces)
    entries = (
        catalog.faces[face] for face in faces if catalog.is_annotated(face) or catalog.name_of(face)
    )
    return tuple(dict.fromkeys((entry.page, entry.box) for entry in entries))


def tombstone_of(face: FaceRecord) -> Tombstone:
    return Tombstone(face.page, face.box, fingerprint(face.crop))


def store_photo(
    store: FaceStore, photo: bytes, described: Described, epoch: int, predecessor: bytes | None
) -> PhotoEntry:
    """Store a photo's faces. `predecessor` is the content that its file held before."""
    catalog = store.catalog
    own = catalog.photos.get(photo) or _NOTHING
    earlier = (predecessor and catalog.photos.get(predecessor)) or _NOTHING
    sizes = described.record.sizes
    faces = [*described.record.faces, *described.undetected]

    still_forgotten = match_by_likeness([Trace(*each) for each in earlier.tombstones], faces)
    if earlier.forgotten and (still_forgotten or not (faces or earlier.tombstones)):
        return _store_forgotten(store, photo, own, faces)
    tombstones = own.tombstones + tuple(tombstone_of(faces[new]) for new in still_forgotten)
    faces = [face for face in faces if not _is_buried(face, tombstones)]

    same_place = match_by_place([_trace(store, face) for face in own.faces], faces)
    alike = match_by_likeness([_trace(store, face) for face in earlier.faces], faces)
    # An earlier content that still has a copy keeps its ids, and only lends its names.
    hands_over = predecessor is not None and not catalog.has_copies(predecessor)

    kept = []
    for position, record in enumerate(faces):
        own_face = own.faces[same_place[position]] if position in same_place else None
        forerunner = earlier.faces[alike[position]] if position in alike else None
        face = forerunner if hands_over and own_face is None else own_face
        source = own_face if forerunner is None else forerunner
        if source is None and record in described.undetected:
            continue
        drawn = source is not None and catalog.faces[source].drawn
        if face is None:
            face = store.new_id(photo, record)
        if forerunner is not None and forerunner != face:
            _copy_annotations(catalog, forerunner, face)
        store.put(face, photo, record, drawn)
        kept.append(face)

    for face in set(own.faces).difference(kept):
        store.delete(face)
    left = tuple(face for face in earlier.faces if face not in kept)
    if predecessor is not None and left != earlier.faces:
        if left or earlier.tombstones:
            catalog.photos[predecessor] = replace(earlier, faces=left, epoch=0)
        else:
            catalog.photos.discard(predecessor)
    catalog.photos[photo] = entry = PhotoEntry(sizes, tuple(kept), epoch, tombstones)
    return entry


def _store_forgotten(
    store: FaceStore, photo: bytes, own: PhotoEntry, faces: list[FaceRecord]
) -> PhotoEntry:
    for face in own.faces:
        store.delete(face)
    entry = PhotoEntry((), (), 0, tuple(map(tombstone_of, faces)), forgotten=True)
    store.catalog.photos[photo] = entry
    return entry


def _is_buried(face: FaceRecord, tombstones: tuple[Tombstone, ...]) -> bool:
    return any(
        each.page == face.page and each.box.overlap(face.box) >= SAME_SPOT for each in tombstones
    )


def _trace(store: FaceStore, face: int) -> Trace:
    entry = store.catalog.faces[face]
    bits = fingerprint(store.catalog.crops[face])
    return Trace(entry.page, entry.box, bits, store.description(face))


def _copy_annotations(catalog: Catalog, source: int, face: int) -> None:
    if tag := catalog.tags.get(source):
        catalog.set_tag(face, tag)
    if marks := catalog.marks.get(source):
        catalog.marks[face] = marks
