"""Patch histograms of a frontal view, with edges and shape, projected to 384 numbers."""

from collections.abc import Sequence

import numpy as np

from asc_index.descriptors import patch_corners, patch_histograms
from asc_index.faces import five_points, similarity_transform, transform_points
from asc_index.pipeline.appearance import appearance_regions, personal_features
from asc_index.pipeline.embedder import Linear, Measurements, ProjectedEmbedder
from asc_index.pipeline.preset import PatchGrid, Setup
from asc_index.pipeline.projection import IdentityFeatures
from asc_index.pipeline.records import FoundFace
from asc_index.presets.lop.frontal import FrontalView

PATCH = 12
RADIUS = 3
_DIM = 384
_EDGES_WEIGHT = 6  # the edges and the shape then vary about three quarters as much as the patches


class PatchEmbedder(ProjectedEmbedder):
    """Histograms of the 175 patches of the frontal view, added to those of its mirror image."""

    def __init__(self, setup: Setup, mean_shape: np.ndarray) -> None:
        super().__init__(setup)
        self.view = FrontalView(mean_shape)
        self._descriptor = setup.settings.descriptor
        self.corners = patch_corners(five_points(self.view.shape), PATCH)
        self.grid = PatchGrid(self.corners, PATCH, RADIUS)
        middle = self.view.shape[:, 0].mean()
        self._leftness = np.clip((middle - self.corners[:, :1] - PATCH / 2) / 24, -1, 1)

    def aligned(self, face: FoundFace) -> np.ndarray:
        return self.view.of(face)

    def measure(self, faces: Sequence[FoundFace]) -> list[Measurements]:
        measured = []
        for face in faces:
            regions = appearance_regions(face)
            edges = _EDGES_WEIGHT * personal_features(regions)
            measured.append(Measurements(IdentityFeatures(edges, self.patches(face)), regions))
        return measured

    def learn_projection(self, features: np.ndarray, people: np.ndarray) -> Linear:
        from asc_index.descriptors.subspaces import identity_axes

        mean = features.mean(axis=0)
        axes = identity_axes(features - mean, people, _DIM, nuisances=2000, shrinkage=1.3)
        # The weaker axes owe more to the training people's own quirks.
        axes *= ((features - mean) @ axes).var(axis=0) ** 0.1
        return axes, -mean @ axes

    def patches(self, face: FoundFace) -> np.ndarray:
        """(175, bins) float32. Of a mirrored pair, the patch facing the camera counts more."""
        frontal = self.view.of(face)
        plain, mirrored = (
            np.sqrt(patch_histograms(grey, self.corners, PATCH, self._descriptor, RADIUS))
            for grey in (frontal, np.ascontiguousarray(frontal[:, ::-1]))
        )
        share = (1 + np.tanh(self._turn(face) * self._leftness).astype(np.float32)) / 2
        plain -= mirrored
        plain *= share
        plain += mirrored
        return plain

    def _turn(self, face: FoundFace) -> float:
        """From -1 to 1: how much wider the viewer's left cheek shows than the right."""
        upright = similarity_transform(face.landmarks, self.view.shape)
        across = transform_points(upright, face.landmarks)[:, 0]
        left, right = across[30] - across[1:4].mean(), across[13:16].mean() - across[30]
        return float(np.clip((left - right) / max(left + right, 1), -1, 1))
