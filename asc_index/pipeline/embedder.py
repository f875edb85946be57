"""An embedder in two stages: measure a face, then apply a projection learned from named people."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from asc_index.modelstore.archive import ModelArrays
from asc_index.modelstore.arrays import numbers
from asc_index.pipeline.preset import Embeddings, PatchGrid, Setup, identity_file
from asc_index.pipeline.projection import IdentityFeatures, Projection
from asc_index.pipeline.records import FoundFace
from asc_index.ranking.calibration import Calibration

Linear = tuple[np.ndarray, np.ndarray]  # axes and offset


class Measurements(NamedTuple):
    identity: IdentityFeatures
    regions: list[np.ndarray]  # what the attribute classifiers read
    quality: float = math.nan  # if it is not measured, training learns to read it off the vector


class ProjectedEmbedder(ABC):
    grid: PatchGrid | None = None
    learns_from_poor_faces = False  # its projection is shown blurred and dark ones too

    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    @abstractmethod
    def aligned(self, face: FoundFace) -> np.ndarray: ...

    @abstractmethod
    def measure(self, faces: Sequence[FoundFace]) -> list[Measurements]:
        """What it sees of prepared faces, before anything learned is applied."""

    @abstractmethod
    def learn_projection(self, features: np.ndarray, people: np.ndarray) -> Linear: ...

    def finish(self, projected: np.ndarray, qualities: np.ndarray) -> np.ndarray:
        """The vectors that an index stores, from projected ones of length 1."""
        return projected

    @property
    def dim(self) -> int:
        length = len(numbers(self._arrays, "offset", None))
        return self.finish(np.zeros((0, length), np.float32), np.zeros(0)).shape[1]

    def embed(self, faces: Sequence[FoundFace]) -> Embeddings:
        measured = self.measure(faces)
        projected = np.array([self._projection.project(each.identity) for each in measured])
        vectors = self.finish(projected, np.array([each.quality for each in measured]))
        return Embeddings(
            vectors, self.calibration.qualities(vectors), [each.regions for each in measured]
        )

    @cached_property
    def calibration(self) -> Calibration:
        return Calibration.from_arrays(self._arrays, self.dim)

    @cached_property
    def _arrays(self) -> ModelArrays:
        return self.setup.arrays(identity_file(self.setup.settings.preset))

    @cached_property
    def _projection(self) -> Projection:
        return Projection(self._arrays)
