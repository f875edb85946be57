"""An embedder in two stages: measure a face, then apply a projection learned from named people."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from asc_index.descriptors.projection import IdentityFeatures, Projection
from asc_index.modelstore.archive import ModelArrays
from asc_index.modelstore.arrays import numbers
from asc_index.pipeline.preset import Embeddings, PatchGrid, Setup, identity_file
from asc_index.pipeline.records import FoundFace

Linear = tuple[np.ndarray, np.ndarray]  # axes and offset


class Measurements(NamedTuple):
    identity: IdentityFeatures
    regions: list[np.ndarray]  # what the attribute classifiers read
    quality: float = 1.0


class ProjectedEmbedder(ABC):
    grid: PatchGrid | None = None

    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    @abstractmethod
    def aligned(self, face: FoundFace) -> np.ndarray: ...

    @abstractmethod
    def measure(self, faces: Sequence[FoundFace]) -> list[Measurements]:
        """What it sees of prepared faces, before anything learned is applied."""

    @abstractmethod
    def learn_projection(self, features: np.ndarray, people: np.ndarray) -> Linear: ...

    @property
    def dim(self) -> int:
        return len(numbers(self._arrays, "offset", None))

    def embed(self, faces: Sequence[FoundFace]) -> Embeddings:
        measured = self.measure(faces)
        return Embeddings(
            np.array([self._projection.project(each.identity) for each in measured]),
            np.array([each.quality for each in measured]),
            [each.regions for each in measured],
        )

    @cached_property
    def _arrays(self) -> ModelArrays:
        return self.setup.arrays(identity_file(self.setup.settings.preset))

    @cached_property
    def _projection(self) -> Projection:
        return Projection(self._arrays)
