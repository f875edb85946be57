"""Store a described photo, with the ids, annotations and tombstones of its earlier selves."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from asc_index.collection.build.describe import Described, Version
from asc_index.collection.build.matching.face_pairs import (
    SAME_SPOT,
    EarlierFace,
    Place,
    fills_page,
    match_by_place,
    overlap,
    same_spot,
)
from asc_index.collection.build.matching.fingerprints import mapped, tombstone_of
from asc_index.collection.build.tombstones import Tombstones
from asc_index.collection.catalog.face_store import FaceStore
from asc_index.collection.catalog.records import DIGEST_SIZE, PhotoEntry, Tombstone, number_key
from asc_index.collection.catalog.tables import Catalog
from asc_index.geometry import Box
from asc_index.pipeline.records import FaceRecord

_NOTHING = PhotoEntry((), (), epoch=0)


def is_current(entry: PhotoEntry | None, epoch: int, orientation: int | None) -> bool:
    """Whether a photo needs no describing."""
    return entry is not None and (
        entry.forgotten or (entry.epoch, entry.orientation) == (epoch, orientation)
    )


def predecessors(catalog: Catalog, photo: bytes, previous: bytes) -> list[bytes]:
    """What a content's file held before, and what it became if it has come back since an edit."""
    others = dict.fromkeys((previous, catalog.latest_version(photo)))
    return [other for other in others if other != photo and other in catalog.photos]


def versions_of(catalog: Catalog, photos: Iterable[bytes]) -> tuple[Version, ...]:
    """What a worker needs to find these photos' faces again."""

    def earlier(face: int) -> EarlierFace:
        _, page, box, drawn, _ = catalog.faces[face]
        crop = catalog.sound_crop(face)
        return EarlierFace(face, page, box, drawn, crop, _must_survive(catalog, face))

    entries = ((photo, catalog.photos.get(photo) or _NOTHING) for photo in photos)
    return tuple(
        Version(photo, entry, tuple(map(earlier, entry.faces)))
        for photo, entry in entries
        if entry.faces
    )


def _must_survive(catalog: Catalog, face: int) -> bool:
    return catalog.is_annotated(face) or catalog.name_of(face) is not None


def store_photo(
    store: FaceStore,
    photo: bytes,
    described: Described,
    epoch: int,
    earlier: Sequence[bytes],
    alike: Sequence[bytes] = (),
) -> PhotoEntry:
    """Store a photo's faces.

    `earlier` are its predecessors. `alike` are photos elsewhere that look the same, and that only
    pass on what was forgotten.
    """
    catalog, sizes = store.catalog, described.record.sizes
    own = catalog.photos.get(photo) or _NOTHING
    is_same = own.orientation == described.orientation and own.sizes in ((), sizes)
    forgotten = Tombstones(described, own.tombstones if is_same else ())
    forgotten.inherit(photo, replace(own, tombstones=()) if is_same else own)
    for other in (*earlier, *alike):
        forgotten.inherit(other, catalog.photos[other], is_predecessor=other in earlier)
    entry = PhotoEntry(sizes, (), 0, picture=described.picture, orientation=described.orientation)
    if forgotten.is_whole and not own.faces:
        faces = (tombstone_of(face.page, face.box, face.crop) for face in described.record.faces)
        kept = tuple(dict.fromkeys((*faces, *forgotten.tombstones)))
        entry = replace(entry, tombstones=kept, adrift=forgotten.adrift, forgotten=True)
    else:
        faces_now = _Faces(store, photo, described, bool(forgotten.tombstones))
        faces_now.keep_own(own, is_same)
        for other in earlier:
            faces_now.take_from(other)
        ids = faces_now.add_new(forgotten.tombstones)
        live = [catalog.faces[face] for face in ids]
        kept = tuple(
            each
            for each in forgotten.tombstones
            if each in own.tombstones or not any(same_spot(each, face) for face in live)
        )
        entry = replace(entry, faces=ids, epoch=epoch, tombstones=kept, adrift=forgotten.adrift)
    catalog.photos[photo] = entry
    return entry


@dataclass(eq=False)
class _Slot:
    record: FaceRecord
    is_detected: bool = True
    face: int | None = None


class _Faces:
    """Gives ids to the faces of one description."""

    def __init__(
        self, store: FaceStore, photo: bytes, described: Described, has_tombstones: bool
    ) -> None:
        self._store, self._catalog = store, store.catalog
        self._photo, self._described = photo, described
        self._slots = [_Slot(record) for record in described.record.faces]
        # A box that fills a page would show its forgotten face, so nobody's face becomes that box.
        self._sizes = () if has_tombstones else described.record.sizes

    def keep_own(self, own: PhotoEntry, is_same: bool) -> None:
        """Deal with the faces that the same content had under other settings."""
        catalog = self._catalog
        stored = {face: Place(*catalog.faces[face][1:3]) for face in own.faces if is_same}
        slots = self._claim(own.faces, stored | self._described.places)
        for face, slot in slots.items():
            self._put(slot, face, face)
        lost = [face for face in own.faces if face not in slots]
        if aside := tuple(filter(catalog.is_annotated, lost)):
            # They wait in a photo of their own, like those that an edit left behind.
            holder = hashlib.sha256(self._photo + number_key(aside[0])).digest()[:DIGEST_SIZE]
            waiting = (catalog.photos.get(holder) or _NOTHING).faces
            catalog.photos[holder] = PhotoEntry(
                own.sizes, waiting + aside, 0, successor=self._photo
            )
            for face in aside:
                self._store.shelve(face)
                catalog.faces[face] = catalog.faces[face]._replace(photo=holder)
        for face in set(lost).difference(aside):
            self._store.delete(face)

    def take_from(self, source: bytes) -> None:
        """An earlier content hands over its faces. While a file holds it, it only lends."""
        catalog, store = self._catalog, self._store
        entry, hands_over = catalog.photos[source], not catalog.has_copies(source)
        taken = set()
        for face, slot in self._claim(entry.faces, self._described.places).items():
            ours = slot.face
            is_due = ours is None or (catalog.is_annotated(face) and not catalog.is_annotated(ours))
            if hands_over and is_due:
                if ours is not None:
                    store.delete(ours)
                self._put(slot, face, face)
            elif ours is None:
                ours = store.new_id(self._photo, slot.record)
                store.copy_annotations(face, ours)
                self._put(slot, ours, face)
            elif not store.copy_annotations(face, ours):
                continue
            else:
                self._put(slot, ours, face if catalog.faces[face].drawn else ours)
                if hands_over:
                    store.delete(face)
            taken.add(face)
        if hands_over and taken:
            left = tuple(face for face in entry.faces if face not in taken)
            catalog.photos[source] = replace(entry, faces=left, epoch=0, successor=self._photo)
            self._take_retractions(source)

    def add_new(self, tombstones: Sequence[Tombstone]) -> tuple[int, ...]:
        """Store the detected faces that nobody claimed, unless forgotten. Returns all the ids."""
        sizes = self._described.record.sizes
        for slot in self._slots:
            is_forgotten = any(
                shared >= SAME_SPOT or fills_page(each, sizes) or fills_page(slot.record, sizes)
                for each in tombstones
                if (shared := overlap(each, slot.record))
            )
            if slot.face is None and slot.is_detected and not is_forgotten:
                slot.face = self._store.new_id(self._photo, slot.record)
                self._store.put(slot.face, self._photo, slot.record)
        return tuple(slot.face for slot in self._slots if slot.face is not None)

    def _claim(self, faces: Sequence[int], places: dict[int, Place]) -> dict[int, _Slot]:
        """Pair faces with slots. Those that must survive choose first, and may add a slot."""
        placed = [face for face in faces if face in places]
        kept = [face for face in placed if _must_survive(self._catalog, face)]
        claims: dict[int, _Slot] = {}
        for group in (kept, [face for face in placed if face not in kept]):
            free = [slot for slot in self._slots if slot not in claims.values()]
            records = [slot.record for slot in free]
            pairs = match_by_place([places[face] for face in group], records, self._sizes)
            claims |= {group[old]: free[new] for new, old in pairs.items()}
            for face in group:
                if face not in claims and (record := self._described.undetected.get(face)):
                    claims[face] = _Slot(record, is_detected=False)
                    self._slots.append(claims[face])
        return claims

    def _put(self, slot: _Slot, face: int, source: int) -> None:
        """An annotated face that the detector now misses becomes a drawn box."""
        is_missed = not slot.is_detected and self._catalog.is_annotated(source)
        slot.face, is_drawn = face, is_missed or self._catalog.faces[source].drawn
        self._store.put(face, self._photo, slot.record, is_drawn)

    def _take_retractions(self, source: bytes) -> None:
        retracted, matrix = self._catalog.retracted, self._described.maps.get((source, 0))
        if matrix is not None and (old := retracted.get(source)):
            boxes = [list(mapped(matrix, Box(*box))) for box in old]
            retracted[self._photo] = (retracted.get(self._photo) or []) + boxes
