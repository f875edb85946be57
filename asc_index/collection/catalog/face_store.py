"""Keep the engine's rows, which are what a search sees, in step with the catalogue's faces."""

import hashlib
import itertools
import math
import struct
from collections.abc import Mapping, Sequence
from datetime import datetime

import numpy as np

from asc_index.collection.catalog.columns import Columns
from asc_index.collection.catalog.records import FaceEntry, Tag
from asc_index.collection.catalog.tables import FACE_ID_LIMIT, Catalog
from asc_index.engine import Contents
from asc_index.pipeline.records import FaceRecord

# The engine's number columns. PHOTO holds the first 48 bits of the photo's digest.
TAKEN, LATITUDE, LONGITUDE, REGION, PHOTO = _NUMBERS = (
    "taken",
    "latitude",
    "longitude",
    "region",
    "photo",
)


def local_seconds(time: datetime) -> float:
    """A local time as the TAKEN column holds it."""
    return (time - datetime(1970, 1, 1)).total_seconds()


def stored_descriptions(transaction: Contents, faces: Sequence[int]) -> list[np.ndarray]:
    """The vectors or codewords of faces that are in the engine."""
    ids = np.array(faces, np.int64)
    return list(
        transaction.vectors(ids) if transaction.spec.holds_vectors else transaction.codewords(ids)
    )


def shelved_description(catalog: Catalog, face: int) -> np.ndarray | None:
    shelved = catalog.shelved.get(face)
    return None if shelved is None else np.frombuffer(shelved, _shelved_type(catalog))


def _shelved_type(catalog: Catalog) -> str:
    return "<f4" if catalog.transaction.spec.holds_vectors else "<u4"


class FaceStore:
    """One transaction's changes to faces. `flush` hands them to the engine as one segment."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self._writer = catalog.writer
        self._adding: dict[int, np.ndarray] = {}
        self._removing: set[int] = set()
        self._renumbering: set[int] = set()

    def new_id(self, photo: bytes, face: FaceRecord) -> int:
        """An id that depends only on the photo and the place, so that all indexes agree on it."""
        for attempt in itertools.count():
            seed = photo + struct.pack("<6i", face.page, *face.box, attempt)
            number = int.from_bytes(hashlib.sha256(seed).digest()[:8], "big") % FACE_ID_LIMIT
            # It is taken if the face went on to an edited copy and the original came back.
            if number not in self.catalog.faces:
                break
        return number

    def description(self, face: int) -> np.ndarray | None:
        """A face's vector or codewords; None if another preset made it."""
        if face in self._adding:
            return self._adding[face]
        if self._is_in_engine(face):
            return stored_descriptions(self._writer, [face])[0]
        return shelved_description(self.catalog, face)

    def put(self, face: int, photo: bytes, record: FaceRecord, drawn: bool = False) -> None:
        catalog = self.catalog
        if face not in catalog.tags and len(catalog.people):
            catalog.unsorted[face] = b""
        self._take_out(face)
        catalog.unplaced.discard(face)
        if (old := catalog.faces.get(face)) and old[:3] != (photo, record.page, record.box):
            catalog.shelved_words.discard(face)
        catalog.faces[face] = FaceEntry(photo, record.page, record.box, drawn, record.attributes)
        catalog.crops[face] = record.crop
        catalog.appearance[face] = record.appearance
        self._adding[face] = record.description

    def shelve(self, face: int) -> None:
        """Take a face out of the results, keeping what is needed to bring it back."""
        description = self.description(face)
        self._take_out(face)
        if description is not None:
            self.catalog.shelved[face] = description.astype(_shelved_type(self.catalog)).tobytes()

    def restore(self, face: int) -> None:
        self.catalog.unplaced.discard(face)
        if (description := shelved_description(self.catalog, face)) is not None:
            self._adding[face] = description
            self.catalog.shelved.discard(face)

    def delete(self, face: int) -> None:
        """Remove a face and all that is known of it."""
        catalog = self.catalog
        self._take_out(face)
        catalog.set_tag(face, Tag())
        for table in catalog.face_tables:
            table.discard(face)

    def delete_from_photo(self, face: int) -> None:
        """The same for a face that its photo still lists."""
        photo = self.catalog.faces[face].photo
        self.delete(face)
        if entry := self.catalog.photos.get(photo):
            others = tuple(each for each in entry.faces if each != face)
            self.catalog.change_photo(photo, faces=others)

    def copy_annotations(self, source: int, target: int, overrule: bool = False) -> bool:
        """Say of `target` what was said of `source`. Does nothing if they contradict each other."""
        catalog = self.catalog
        theirs, ours = catalog.tag(source), catalog.tag(target)
        new, old = catalog.marks_of(source), catalog.marks_of(target)
        is_denied = ours.confirmed and ours.person in theirs.rejected
        if theirs.confirmed:
            is_denied |= theirs.person in ours.rejected
            is_denied |= ours.confirmed and ours.person != theirs.person
        if not overrule and (is_denied or old | new != new | old):
            return False
        tag = ours if theirs.person is None or ours.confirmed > theirs.confirmed else theirs
        rejected = {*ours.rejected, *theirs.rejected}
        if theirs.confirmed:
            rejected -= {theirs.person}
        if tag.person in rejected:
            tag = Tag()
        catalog.set_tag(target, tag._replace(rejected=tuple(sorted(rejected))))
        if new:
            catalog.marks[target] = old | new
        return True

    def renumber(self, photo: bytes) -> None:
        """Have the engine's columns follow a change in what a photo's copies say."""
        self._renumbering.update(self.catalog.photos[photo].faces)

    def flush(self) -> None:
        if self._removing:
            self._writer.remove(np.array(sorted(self._removing), np.int64))
        if self._adding:
            faces, descriptions = list(self._adding), list(self._adding.values())
            are_vectors = self._writer.spec.holds_vectors
            self._writer.add(
                np.array(faces, np.int64),
                vectors=np.stack(descriptions) if are_vectors else None,
                codewords=None if are_vectors else descriptions,
                probabilities=Columns(self.catalog).probabilities(faces),
                numbers=self._numbers(faces),
            )
            self._restore_words(faces)
        if faces := self.catalog.searchable(self._renumbering - self._adding.keys()).tolist():
            for name, values in self._numbers(faces).items():
                self._writer.set_numbers(name, faces, values)
        self._adding, self._removing, self._renumbering = {}, set(), set()

    def put_words(self, vectors: Mapping[int, np.ndarray]) -> None:
        """Give faces in the engine their vectors for search in words."""
        self._writer.set_side_vectors(np.array(list(vectors), np.int64), list(vectors.values()))
        Columns(self.catalog).refresh(list(vectors))

    def _restore_words(self, faces: Sequence[int]) -> None:
        shelf = self.catalog.shelved_words
        if vectors := {face: shelf[face] for face in faces if face in shelf}:
            self.put_words(vectors)
        for face in vectors:
            shelf.discard(face)

    def _numbers(self, faces: Sequence[int]) -> dict[str, np.ndarray]:
        """The columns' values. One of which nothing is known is not started."""
        table = np.empty((len(faces), len(_NUMBERS)))
        for row, face in enumerate(faces):
            photo = self.catalog.faces[face].photo
            known = self.catalog.metadata_of(photo)
            table[row] = (
                local_seconds(known.taken) if known.taken else math.nan,
                *(known.location or (math.nan, math.nan)),
                known.region or math.nan,
                int.from_bytes(photo[:6], "big"),
            )
        return {
            name: column
            for name, column in zip(_NUMBERS, table.T, strict=True)
            if name in self._writer.number_names or not np.isnan(column).all()
        }

    def _is_in_engine(self, face: int) -> bool:
        if face in self._removing or face not in self.catalog.faces:
            return False
        return bool(self.catalog.searchable([face]).size)

    def _take_out(self, face: int) -> None:
        self._adding.pop(face, None)
        self.catalog.shelved.discard(face)
        if self._is_in_engine(face):
            self._removing.add(face)
            if self._writer.has_side_vector([face])[0]:  # slow to make again
                self.catalog.shelved_words[face] = self._writer.side_vectors([face])[0]
