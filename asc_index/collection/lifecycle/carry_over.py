"""Store a described photo, with the ids, annotations and tombstones of its earlier selves."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from asc_index.collection.annotations.store import inherit, retract
from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.records import (
    OUTDATED,
    PhotoEntry,
    Removal,
    Tombstone,
)
from asc_index.collection.describing.described import Described, Version
from asc_index.collection.lifecycle.faces import Lifecycle
from asc_index.collection.lifecycle.tombstones import Tombstones
from asc_index.collection.tracing.face_pairs import EarlierFace, pair_by_place
from asc_index.collection.tracing.fingerprints import mapped, tombstone_of
from asc_index.geometry import SAME_SPOT, Locator
from asc_index.pipeline.records import FaceRecord

_NOTHING = PhotoEntry((), (), OUTDATED)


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
        entry, crop = catalog.faces[face], catalog.sound_crop(face)
        return EarlierFace(face, entry.locator, entry.drawn, crop, _must_survive(catalog, face))

    entries = ((photo, catalog.photos.get(photo) or _NOTHING) for photo in photos)
    return tuple(
        Version(photo, entry, tuple(map(earlier, entry.faces)))
        for photo, entry in entries
        if entry.faces
    )


def has_new_survivors(catalog: Catalog, versions: Iterable[Version]) -> bool:
    """Whether the user has said something of a face since a worker was told which to keep."""
    for version in versions:
        told = {each.face for each in version.faces if each.must_survive}
        faces = (catalog.photos.get(version.photo) or _NOTHING).faces
        if any(_must_survive(catalog, face) for face in faces if face not in told):
            return True
    return False


def _must_survive(catalog: Catalog, face: int) -> bool:
    return catalog.is_annotated(face) or catalog.name_of(face) is not None


def store_photo(
    life: Lifecycle,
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
    catalog, sizes = life.catalog, described.record.sizes
    own = catalog.photos.get(photo) or _NOTHING
    is_same = own.orientation == described.orientation and own.sizes in ((), sizes)
    forgotten = Tombstones(described, own.tombstones if is_same else ())
    forgotten.inherit(photo, replace(own, tombstones=()) if is_same else own)
    for other in (*earlier, *alike):
        forgotten.inherit(other, catalog.photos[other], is_predecessor=other in earlier)
    entry = PhotoEntry(
        sizes, (), OUTDATED, picture=described.picture, orientation=described.orientation
    )
    entry = replace(entry, duration=described.duration)
    if forgotten.is_whole and not own.faces:
        faces = (tombstone_of(face.locator, face.crop) for face in described.record.faces)
        kept = tuple(dict.fromkeys((*faces, *forgotten.tombstones)))
        entry = replace(entry, tombstones=kept, adrift=forgotten.adrift, forgotten=True)
    else:
        faces_now = _Faces(life, photo, described, bool(forgotten.tombstones))
        faces_now.keep_own(own, is_same)
        for other in earlier:
            faces_now.take_from(other)
        ids = faces_now.add_new(forgotten.tombstones)
        live = [catalog.faces[face].locator for face in ids]
        kept = tuple(
            each
            for each in forgotten.tombstones
            if each in own.tombstones or not any(map(each.locator.is_same_spot, live))
        )
        entry = replace(entry, faces=ids, epoch=epoch, tombstones=kept, adrift=forgotten.adrift)
        entry = replace(entry, sharpness=described.sharpness)
    catalog.photos[photo] = entry
    if own is not _NOTHING and not (is_same and own.tombstones == entry.tombstones):
        life.photo_rows.drop_scene(photo)
    if not (entry.forgotten or entry.has_erasures):
        life.photo_rows.keep_overview(photo, described.overview)
    return entry


@dataclass(eq=False)
class _Slot:
    record: FaceRecord
    is_detected: bool = True
    face: int | None = None


class _Faces:
    """Gives ids to the faces of one description."""

    def __init__(
        self, life: Lifecycle, photo: bytes, described: Described, has_tombstones: bool
    ) -> None:
        self._life, self._catalog = life, life.catalog
        self._photo, self._described = photo, described
        self._slots = [_Slot(record) for record in described.record.faces]
        # A box that fills a page would show its forgotten face, so nobody's face becomes that box.
        self._sizes = () if has_tombstones else described.record.sizes

    def keep_own(self, own: PhotoEntry, is_same: bool) -> None:
        """Deal with the faces that the same content had under other settings."""
        catalog = self._catalog
        stored = {face: catalog.faces[face].locator for face in own.faces if is_same}
        slots = self._claim(own.faces, stored | self._described.places)
        for face in own.faces:
            if face in slots:
                self._put(slots[face], face, face)
            elif catalog.is_annotated(face):
                self._life.unplace(face)
            else:
                self._life.delete(face)
        for face in () if is_same else self._removed():  # their boxes are of another frame
            catalog.removed[face] = Removal(was_listed=False, was_unplaced=True)

    def take_from(self, source: bytes) -> None:
        """An earlier content hands over its faces. While a file holds it, it only lends."""
        catalog, life = self._catalog, self._life
        entry, hands_over = catalog.photos[source], not catalog.has_copies(source)
        taken = set()
        for face, slot in self._claim(entry.faces, self._described.places).items():
            ours = slot.face
            is_due = ours is None or (catalog.is_annotated(face) and not catalog.is_annotated(ours))
            if hands_over and is_due:
                if ours is not None:
                    life.delete(ours)
                self._put(slot, face, face)
            elif ours is None:
                ours = life.new_id(self._photo, slot.record.locator)
                inherit(catalog, face, ours)
                self._put(slot, ours, face)
            elif not inherit(catalog, face, ours):
                continue
            else:
                self._put(slot, ours, face if catalog.faces[face].drawn else ours)
                if hands_over:
                    life.delete(face)
            taken.add(face)
        if hands_over and taken:
            left = tuple(face for face in entry.faces if face not in taken)
            life.change_photo(source, faces=left, successor=self._photo, was_edited=True)
            life.outdate(source)
            if (matrix := self._described.maps.get((source, 0))) is not None:
                boxes = [mapped(matrix, box) for box in catalog.retracted_boxes(source)]
                retract(catalog, self._photo, boxes)

    def add_new(self, tombstones: Sequence[Tombstone]) -> tuple[int, ...]:
        """Store the detected faces that nobody claimed, unless forgotten. Returns all the ids.

        One in the place of a removed face is that face, so an undo gives it back its annotations.
        """
        catalog, sizes = self._catalog, self._described.record.sizes
        for slot in self._slots:
            at = slot.record.locator
            is_forgotten = any(
                shared >= SAME_SPOT or each.locator.fills_page(sizes) or at.fills_page(sizes)
                for each in tombstones
                if (shared := slot.record.overlap(each.locator))
            )
            if slot.face is None and slot.is_detected and not is_forgotten:
                removed = (face for face in self._removed() if catalog.removed[face].was_listed)
                there = (face for face in removed if catalog.faces[face].locator.is_same_spot(at))
                slot.face = next(there, None) or self._life.new_id(self._photo, at)
                self._life.put(slot.face, self._photo, slot.record)
        return tuple(slot.face for slot in self._slots if slot.face is not None)

    def _removed(self) -> list[int]:
        aside = self._life.aside.get(self._photo, ())
        return [face for face in aside if face in self._catalog.removed]

    def _claim(self, faces: Sequence[int], places: dict[int, Locator]) -> dict[int, _Slot]:
        """Pair faces with slots. Those that must survive choose first, and may add a slot."""
        placed = [face for face in faces if face in places]
        kept = [face for face in placed if _must_survive(self._catalog, face)]
        claims: dict[int, _Slot] = {}
        for group in (kept, [face for face in placed if face not in kept]):
            free = [slot for slot in self._slots if slot not in claims.values()]
            found = [slot.record.locator for slot in free]
            pairs = pair_by_place([places[face] for face in group], found, self._sizes)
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
        self._life.put(face, self._photo, slot.record, is_drawn)
