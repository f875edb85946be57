"""SFace's vectors, or those of the user's own network, with each face's quality."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from asc_index.modelstore.cache import remembered_graph
from asc_index.modelstore.sessions import CPU, open_session
from asc_index.pipeline.appearance import head_regions
from asc_index.pipeline.embedder import Linear, Measurements, ProjectedEmbedder
from asc_index.pipeline.face_views import framed
from asc_index.pipeline.projection import IdentityFeatures
from asc_index.pipeline.records import FoundFace
from asc_index.presets.sface.recipe import SFACE, SIDE
from asc_index.ranking.gallery import unit

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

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
_CACHED_AS = "sface-2"  # a new name for each quicker layout that gives the same numbers
_SHRINKAGE = 1
_PROCESSOR_BATCH = 4  # faces that share one reading of the weights; more only take memory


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
        least = self.setup.recipe["mirrored_from"]
        large = [row for row, face in enumerate(faces) if face.inner_box.width >= least]
        both = self._run(np.concatenate([chips, chips[large, :, ::-1]]))
        vectors, maps = (each[: len(faces)] for each in both)
        lengths = np.linalg.norm(vectors, axis=1)
        for each in both:
            each[large] = (each[large] + each[len(faces) :]) / 2
        regions = [
            [*maps[row].mean(axis=1), vectors[row], *head_regions(face)]
            for row, face in enumerate(faces)
        ]
        qualities = np.interp(lengths, self.setup.recipe["lengths"], (0, 1)).tolist()
        directions = map(IdentityFeatures, unit(vectors))
        return list(map(Measurements, directions, regions, qualities))

    def _run(self, chips: np.ndarray) -> list[np.ndarray]:
        """The graph's `vectors` and `maps`, of (n, 112, 112, 3) faces."""
        step = _PROCESSOR_BATCH if self.setup.device == CPU else len(chips)
        batches = np.split(np.ascontiguousarray(chips), range(step, len(chips), step))
        answers = (self._session.run(None, {"faces": batch}) for batch in batches)
        return list(map(np.concatenate, zip(*answers, strict=True)))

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
    def _session(self) -> "InferenceSession":
        """The graph is made once from the maker's file, and cached."""
        path, device = SFACE.verified_path(self.setup.folder), self.setup.device
        ranges = [self.setup.recipe[key] for key in ("reach", "zero")] if device == CPU else []

        def build() -> bytes:
            from asc_index.presets.sface.graph import float_graph, quantised_graph
            from asc_index.presets.sface.weights_file import read_weights

            weights = read_weights(path.read_bytes())
            return quantised_graph(weights, *ranges) if ranges else float_graph(weights)

        sources = SFACE.sha256, self.setup.recipe["graph"], ranges
        return open_session(remembered_graph(_CACHED_AS, sources, build), device)
