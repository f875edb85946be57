"""SFace's vectors, or those of the user's own network, with each face's quality."""

import hashlib
import json
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from asc_index.descriptors.projection import IdentityFeatures
from asc_index.modelstore.cache import remembered
from asc_index.modelstore.sessions import CPU, open_session
from asc_index.pipeline.embedder import Linear, Measurements, ProjectedEmbedder
from asc_index.pipeline.face_views import framed
from asc_index.pipeline.records import FoundFace
from asc_index.presets.sface.recipe import SFACE, SIDE
from asc_index.presets.sface.regions import INNER_LAYERS, sface_regions
from asc_index.ranking.expansion import unit

# Where ArcFace-style networks expect the eyes, the nose tip and the corners of the mouth.
POINTS = np.array(
    [
        (38.2946, 51.6963),
        (73.5318, 51.5014),
        (56.0252, 71.7366),
        (41.5493, 92.3655),
        (70.7299, 92.2041),
    ]
)
CARRIED = 0.05  # the scale of a vector's last number, which moves a cosine by 0.0025 at most
_SHRINKAGE = 1


def carrying(vectors: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Vectors with one more number, so that whatever stores or sends one has its quality too."""
    last = CARRIED * values[:, np.newaxis]
    return np.hstack([vectors * np.sqrt(1 - last**2), last]).astype(np.float32)


class SFaceEmbedder(ProjectedEmbedder):
    learns_from_poor_faces = True

    def aligned(self, face: FoundFace) -> np.ndarray:
        return framed(face, POINTS, SIDE, blank=0)  # such networks are trained on black borders

    def measure(self, faces: Sequence[FoundFace]) -> list[Measurements]:
        chips = np.stack([self.aligned(face) for face in faces])
        vectors, inner = self.run(chips)
        lengths = np.linalg.norm(vectors, axis=1)
        least = self.setup.recipe["mirrored_from"]
        if large := [row for row, face in enumerate(faces) if face.inner_box.width >= least]:
            mirrored, mirrored_inner = self.run(chips[large, :, ::-1])
            for own, other in zip((vectors, *inner), (mirrored, *mirrored_inner), strict=True):
                own[large] = (own[large] + other) / 2
        regions = [
            sface_regions(face, vectors[row], [maps[row] for maps in inner])
            for row, face in enumerate(faces)
        ]
        qualities = np.interp(lengths, self.setup.recipe["lengths"], (0, 1)).tolist()
        directions = map(IdentityFeatures, unit(vectors))
        return list(map(Measurements, directions, regions, qualities))

    def run(self, chips: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """(n, 128) vectors of (n, 112, 112, 3) faces, and each inner layer's maps."""
        # On a processor, a batch would only overflow the cache.
        batches = np.split(chips, len(chips)) if self.setup.device == CPU else [chips]
        answers = (self._session.run(None, {"faces": np.ascontiguousarray(b)}) for b in batches)
        vectors, *inner = map(np.concatenate, zip(*answers, strict=True))
        return vectors, inner

    def learn_projection(self, features: np.ndarray, people: np.ndarray) -> Linear:
        from asc_index.descriptors.subspaces import identity_axes

        mean, length = features.mean(axis=0), features.shape[1]
        axes = np.zeros((length, length - 1), np.float32)
        learned = identity_axes(features - mean, people, length - 1, length, _SHRINKAGE)
        axes[:, : learned.shape[1]] = learned
        return axes, -mean @ axes

    def finish(self, projected: np.ndarray, qualities: np.ndarray) -> np.ndarray:
        return carrying(projected, 1 - qualities)

    @cached_property
    def _session(self) -> Any:
        """The graph is made once from the maker's file, and cached."""
        path, device = SFACE.verified_path(self.setup.folder), self.setup.device
        ranges = [self.setup.recipe[key] for key in ("reach", "zero")] if device == CPU else []

        def build() -> bytes:
            from asc_index.presets.sface.graph import float_graph, quantised_graph
            from asc_index.presets.sface.weights_file import read_weights

            weights = read_weights(path.read_bytes())
            if ranges:
                return quantised_graph(weights, INNER_LAYERS, *ranges)
            return float_graph(weights, INNER_LAYERS)

        parts = SFACE.sha256, self.setup.recipe["graph"], INNER_LAYERS, ranges
        version = hashlib.sha256(json.dumps(parts).encode()).hexdigest()
        return open_session(remembered(f"sface-{version[:16]}.graph", build), device)
