"""Faces as a caller sees them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from asc_index.collection.catalog.tables import Catalog
from asc_index.geometry import Box
from asc_index.ranking.calibration import MATCH, SAMPLE


@dataclass(frozen=True, slots=True)
class Face:
    face: int  # its id
    path: str
    paths: tuple[str, ...]  # every identical copy, `path` first
    page: int  # counted from 0
    box: Box
    person: str | None
    attributes: dict[str, float | None]  # None where unknown

    def to_dict(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


@dataclass(frozen=True, slots=True)
class Hit(Face):
    rank: int  # counted from 1
    score: float
    chance: float | None  # of being the example's person; None in a search without an example

    @classmethod
    def of(cls, face: Face, rank: int, score: float, chance: float | None) -> "Hit":
        place = face.path, face.paths, face.page, face.box
        return cls(face.face, *place, face.person, dict(face.attributes), rank, score, chance)

    @property
    def is_match(self) -> bool:
        return self.chance is not None and self.chance >= MATCH

    def to_dict(self) -> dict[str, Any]:
        return {"rank": self.rank} | Face.to_dict(self)


class Placed(NamedTuple):
    """A face with the digest of its photo, by which a search keeps one hit a photo."""

    photo: bytes
    face: Face


class FaceLookup:
    """Reads faces from one version of an index, remembering the latest for the next search."""

    _CAPACITY = 8192

    def __init__(self, version: object = None) -> None:
        self.version = version
        self._known: dict[int, Placed] = {}
        self._sample: tuple[np.ndarray, np.ndarray] | None = None
        # The folder last searched in, as parts of roots, and its faces.
        self.last_folder: tuple[dict[int, bytes], np.ndarray] = {}, np.empty(0, np.int64)

    def sample(self, catalog: Catalog) -> tuple[np.ndarray, np.ndarray]:
        """The ids and vectors of the faces that stand for the index. Codewords have none."""
        if self._sample is None:
            reader = catalog.reader
            if reader.spec.holds_vectors:
                ids, _ = reader.rank_by_attributes(SAMPLE)  # all tie, and ties break by a hash
                self._sample = ids, reader.vectors(ids)
            else:
                self._sample = np.empty(0, np.int64), np.empty((0, 0), np.float32)
        return self._sample

    def faces(self, catalog: Catalog, ids: Sequence[int]) -> list[Placed]:
        """Look up faces that are in the engine."""
        known = self._known
        if len(known) > self._CAPACITY:
            known = self._known = {}  # replaced, not cleared: other threads may be reading it
        if new := [face for face in ids if face not in known]:
            reader = catalog.transaction
            table = reader.probabilities(np.array(new, np.int64)).astype(float).round(4).tolist()
            for face, row in zip(new, table, strict=True):
                entry = catalog.faces[face]
                paths = tuple(catalog.paths_of(entry.photo))
                attributes = {
                    name: None if math.isnan(value) else value
                    for name, value in zip(reader.attribute_names, row, strict=True)
                }
                name = catalog.name_of(face)
                found = Face(face, paths[0], paths, entry.page, entry.box, name, attributes)
                known[face] = Placed(entry.photo, found)
        return [known[face] for face in ids]
