"""The faces being searched, and what is known of each besides its looks."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple, Protocol

import numpy as np

from asc_index.engine import tie_order
from asc_index.ranking.calibration import SAMPLE, Sample

UNNAMED = 0


@dataclass(frozen=True, eq=False)
class Facts:
    """Each array has a row a face."""

    ids: np.ndarray  # negative for a face that no index holds
    vectors: np.ndarray
    pictures: np.ndarray  # equal for faces that are seen together; negative if there is none
    people: np.ndarray  # a positive number for the person that the user confirmed, or UNNAMED
    years: np.ndarray  # when the photo was taken, with its fraction; NaN if unknown
    oldest: np.ndarray  # the greatest age that a child can have; infinite for anyone else

    @classmethod
    def of(cls, vectors: np.ndarray) -> "Facts":
        """Of faces from nowhere."""
        count = len(vectors)
        unknown = np.full(count, np.nan), np.full(count, np.inf)
        none = np.full(count, -1)
        return cls(none, vectors, none, np.full(count, UNNAMED), *unknown)

    @classmethod
    def joined(cls, parts: Sequence["Facts"]) -> "Facts":
        return cls(*(np.concatenate([getattr(p, each.name) for p in parts]) for each in _COLUMNS))

    def __len__(self) -> int:
        return len(self.vectors)

    def __getitem__(self, rows: np.ndarray | slice) -> "Facts":
        return Facts(*(getattr(self, each.name)[rows] for each in _COLUMNS))

    def beside(self, others: "Facts") -> np.ndarray:
        """Which of these faces are in one picture with which of the others."""
        pictures = self.pictures[:, np.newaxis]
        return np.asarray((pictures == others.pictures) & (pictures >= 0))


_COLUMNS = fields(Facts)


class Nearest(NamedTuple):
    """Faces, the likest first."""

    ids: np.ndarray
    cosines: np.ndarray
    photos: np.ndarray  # equal for the faces of one photo


class Gallery(Protocol):
    """One index or many."""

    @property
    def size(self) -> int: ...

    def nearest(self, vector: np.ndarray, top: int) -> Nearest: ...

    def facts(self, ids: np.ndarray) -> Facts: ...

    def sample(self) -> Sample: ...


@dataclass(frozen=True, eq=False)
class ArrayGallery:
    """Some rows of faces in memory, searched exactly."""

    faces: Facts
    rows: np.ndarray
    elsewhere: int = 0  # the index's other faces, if these are a part of it

    @property
    def size(self) -> int:
        return len(self.rows) + self.elsewhere

    def nearest(self, vector: np.ndarray, top: int) -> Nearest:
        vectors, pictures = self.faces.vectors, self.faces.pictures
        cosines = (vectors @ vector.astype(vectors.dtype))[self.rows]
        best = np.argsort(-cosines, kind="stable")[:top]
        ids = self.rows[best]
        return Nearest(ids, cosines[best], np.where(pictures[ids] < 0, ids, pictures[ids]))

    def facts(self, ids: np.ndarray) -> Facts:
        return self.faces[ids]

    def sample(self) -> Sample:
        faces = self.faces.vectors[self.rows[np.argsort(tie_order(self.rows))[:SAMPLE]]]
        return Sample(faces, np.zeros_like(faces))


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale the last axis to length 1."""
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., np.newaxis]
    return vectors / lengths.clip(min=1e-12)


def originals(vectors: np.ndarray, copy: float) -> np.ndarray:
    """Which faces are no copy of an earlier one."""
    return np.asarray(~np.tril(vectors @ vectors.T > copy, -1).any(axis=1))
