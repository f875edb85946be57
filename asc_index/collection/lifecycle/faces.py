"""Every step that a face can take between its states."""

import hashlib
import itertools
import struct
from dataclasses import replace
from functools import cached_property
from typing import Any

from asc_index.collection.annotations import history
from asc_index.collection.annotations.store import await_sorting, clear_annotations
from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.records import FACE_ID_LIMIT, OUTDATED, FaceEntry, Removal
from asc_index.collection.catalog.stamps import NO_STAMP
from asc_index.collection.lifecycle.photo_rows import WholePhotoRows
from asc_index.collection.lifecycle.rows import FaceRows
from asc_index.collection.tracing.fingerprints import tombstone_of
from asc_index.geometry import Locator
from asc_index.pipeline.records import FaceRecord


class Lifecycle:
    """The steps of one transaction. Searches see them once `flush` has been called."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.rows = FaceRows(catalog)
        self.photo_rows = WholePhotoRows(catalog)

    def flush(self) -> None:
        self.rows.flush()
        self.photo_rows.flush()

    def new_id(self, photo: bytes, locator: Locator) -> int:
        """An id that depends only on the photo and the place, so that all indexes agree on it."""
        for attempt in itertools.count():
            seed = photo + struct.pack("<6i", locator.page, *locator.box, attempt)
            seed += struct.pack("<d", locator.span.time) if locator.span else b""
            number = int.from_bytes(hashlib.sha256(seed).digest()[:8], "big") % FACE_ID_LIMIT
            # It is taken if the face went on to an edited copy and the original came back.
            holder = self.catalog.faces.get(number)
            if holder is None or (
                holder[:2] == (photo, locator) and number in self.catalog.removed
            ):
                break
        return number

    def put(self, face: int, photo: bytes, record: FaceRecord, drawn: bool = False) -> None:
        """Make a face live, as it was just described. The caller lists it in its photo."""
        catalog = self.catalog
        if face not in catalog.tags and len(catalog.people):
            await_sorting(catalog, face)
        self.rows.take_out(face)
        if old := catalog.faces.get(face):
            for table in (catalog.shelved, catalog.unplaced, catalog.removed):
                table.discard(face)
            if (old.photo, old.locator) != (photo, record.locator):
                catalog.shelved_words.discard(face)
        catalog.faces[face] = FaceEntry(
            photo, record.locator, drawn, record.attributes, record.moment
        )
        catalog.crops[face] = record.crop
        catalog.appearance[face] = record.appearance
        self.rows.add(face, record.description, record.sharpness)

    def shelve(self, face: int) -> None:
        """Take a face out of the results, keeping what is needed to bring it back."""
        if (description := self.rows.take_out(face)) is not None:
            self.catalog.shelved[face] = description.astype(self.catalog.description_type).tobytes()

    def restore(self, face: int) -> None:
        """A face's photo is back."""
        self.catalog.unplaced.discard(face)
        if (description := self.catalog.shelved_description(face)) is not None:
            self.rows.add(face, description)
            self.catalog.shelved.discard(face)

    def unplace(self, face: int) -> None:
        """Let a face that was not found again wait for the user."""
        self.shelve(face)
        self.catalog.unplaced[face] = b""

    def remove(self, face: int) -> None:
        """Take a face away as part of an edit. Its records stay while that can be undone."""
        catalog, entry = self.catalog, self.catalog.faces[face]
        was_listed = self._unlist(face)
        if was_listed and not entry.drawn:
            self.outdate(entry.photo)
        catalog.removed[face] = Removal(was_listed, face in catalog.unplaced)
        self.shelve(face)
        catalog.unplaced.discard(face)
        clear_annotations(catalog, face)

    def revive(self, face: int) -> None:
        """Bring a removed face back: to its place if that is still free, and else as unplaced."""
        catalog, entry = self.catalog, self.catalog.faces[face]
        removal, photo = catalog.removed[face], catalog.photos[entry.photo]
        catalog.removed.discard(face)
        taken = [catalog.faces[other].locator for other in photo.faces]
        taken += [each.locator for each in photo.tombstones]
        if not removal.was_listed or any(map(entry.locator.is_same_spot, taken)):
            self.unplace(face)
            return
        self.change_photo(entry.photo, faces=(*photo.faces, face))
        if face not in catalog.shelved:  # the settings have changed since
            self.outdate(entry.photo)
        if catalog.has_copies(entry.photo):
            self.restore(face)
        elif removal.was_unplaced:
            self.unplace(face)

    def delete(self, face: int) -> None:
        """Drop all that is known of a face. A build would find it again."""
        catalog = self.catalog
        self._unlist(face)
        self.rows.take_out(face)
        clear_annotations(catalog, face)
        for table in (*catalog.description_tables, *catalog.state_tables):
            table.discard(face)

    def erase(self, face: int) -> None:
        """Delete a face, and leave a tombstone that keeps it out."""
        catalog, entry = self.catalog, self.catalog.faces[face]
        photo = catalog.photos[entry.photo]
        tombstone = tombstone_of(entry.locator, catalog.sound_crop(face))
        if face in photo.faces or (catalog.removed.get(face) or Removal(False, True)).was_listed:
            self.change_photo(entry.photo, tombstones=(*photo.tombstones, tombstone))
        else:
            self.change_photo(entry.photo, adrift=(*photo.adrift, tombstone))
        self.delete(face)
        # The photo's vector was made with the face in view, and its caption may name the person.
        self.photo_rows.drop_scene(entry.photo)
        for key, copy in list(catalog.copies.items(entry.photo)):
            catalog.copies[key] = copy._replace(caption=None)

    def delete_unneeded(self) -> None:
        """Delete the removed faces that no undo or redo can bring back."""
        if removed := set(self.catalog.removed.keys()):
            for face in removed - history.faces_to_bring_back(self.catalog).keys():
                self.delete(face)

    def outdate(self, photo: bytes) -> None:
        """Have a photo described again when it is next met, as it lacks a face that it shows."""
        self.change_photo(photo, epoch=OUTDATED)
        self.read_again(photo)

    def read_again(self, photo: bytes) -> None:
        files = self.catalog.files
        for key in list(self.catalog.copies_of(photo)):
            files[key] = files[key]._replace(stamp=NO_STAMP, companions=None)

    def change_photo(self, photo: bytes, **changes: Any) -> None:
        before = self.catalog.photos[photo]
        self.catalog.photos[photo] = after = replace(before, **changes)
        if before.shows_only_the_forgotten != after.shows_only_the_forgotten:
            self.photo_rows.renew(photo)

    @cached_property
    def aside(self) -> dict[bytes, list[int]]:
        """`Catalog.faces_aside`, as it was when a step first needed it."""
        return self.catalog.faces_aside()

    def _unlist(self, face: int) -> bool:
        photo = self.catalog.faces[face].photo
        listed = self.catalog.photos[photo].faces
        if face in listed:
            self.change_photo(photo, faces=tuple(each for each in listed if each != face))
        return face in listed
