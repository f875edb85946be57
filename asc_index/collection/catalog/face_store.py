"""Keep the engine's rows, which are what a search sees, in step with the catalogue's faces."""

import hashlib
import itertools
import struct
from collections.abc import Sequence

import numpy as np

from asc_index.collection.catalog.columns import attribute_probabilities
from asc_index.collection.catalog.records import FaceEntry, Tag
from asc_index.collection.catalog.tables import FACE_ID_LIMIT, Catalog
from asc_index.engine import Contents
from asc_index.pipeline.records import FaceRecord


def stored_descriptions(transaction: Contents, faces: Sequence[int]) -> list[np.ndarray]:
    """The vectors or codewords of faces that are in the engine."""
    ids = np.array(faces, np.int64)
    return list(
        transaction.vectors(ids) if transaction.spec.holds_vectors else transaction.codewords(ids)
    )


class FaceStore:
    """One transaction's changes to faces. `flush` hands them to the engine as one segment."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self._writer = catalog.writer
        self._dtype = "<f4" if self._writer.spec.holds_vectors else "<u4"
        self._adding: dict[int, np.ndarray] = {}
        self._removing: set[int] = set()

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
        shelved = self.catalog.shelved.get(face)
        return None if shelved is None else np.frombuffer(shelved, self._dtype)

    def put(self, face: int, photo: bytes, record: FaceRecord, drawn: bool = False) -> None:
        catalog = self.catalog
        if face not in catalog.tags and len(catalog.people):
            catalog.unsorted[face] = b""
        self._take_out(face)
        catalog.faces[face] = FaceEntry(photo, record.page, record.box, drawn, record.attributes)
        catalog.crops[face] = record.crop
        catalog.appearance[face] = record.appearance
        self._adding[face] = record.description

    def shelve(self, face: int) -> None:
        """Take a face out of the results, keeping what is needed to bring it back."""
        description = self.description(face)
        self._take_out(face)
        if description is not None:
            self.catalog.shelved[face] = description.astype(self._dtype).tobytes()

    def restore(self, face: int) -> None:
        if face in self.catalog.shelved:
            self._adding[face] = np.frombuffer(self.catalog.shelved[face], self._dtype)
            self.catalog.shelved.discard(face)

    def delete(self, face: int) -> None:
        """Remove a face and all that is known of it."""
        catalog = self.catalog
        self._take_out(face)
        catalog.set_tag(face, Tag())
        for table in catalog.face_tables:
            table.discard(face)

    def flush(self) -> None:
        if self._removing:
            self._writer.remove(np.array(sorted(self._removing), np.int64))
        if self._adding:
            faces, descriptions = list(self._adding), list(self._adding.values())
            compact = self._writer.spec.holds_vectors
            self._writer.add(
                np.array(faces, np.int64),
                vectors=np.stack(descriptions) if compact else None,
                codewords=None if compact else descriptions,
                probabilities=attribute_probabilities(self.catalog, faces),
            )
        self._adding, self._removing = {}, set()

    def _is_in_engine(self, face: int) -> bool:
        if face in self._removing or face not in self.catalog.faces:
            return False
        return bool(self.catalog.searchable([face]).size)

    def _take_out(self, face: int) -> None:
        self._adding.pop(face, None)
        self.catalog.shelved.discard(face)
        if self._is_in_engine(face):
            self._removing.add(face)


Rows = FaceStore  # until its callers have moved
