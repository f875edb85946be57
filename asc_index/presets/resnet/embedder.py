"""dlib's face network, and the projection after it."""

import hashlib
import json
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from asc_index.descriptors.projection import IdentityFeatures
from asc_index.faces import align_face
from asc_index.modelstore.cache import remembered
from asc_index.pipeline.appearance import appearance_regions, network_regions
from asc_index.pipeline.embedder import Linear, Measurements, ProjectedEmbedder
from asc_index.pipeline.records import FoundFace
from asc_index.presets.resnet.network import CHIP_LANDMARKS, CHIP_POINTS, FaceNetwork
from asc_index.presets.resnet.recipe import NETWORK
from asc_index.presets.resnet.weights_file import INPUT_SIZE, VECTOR_LENGTH, read_network


class ResnetEmbedder(ProjectedEmbedder):
    def aligned(self, face: FoundFace) -> np.ndarray:
        return align_face(face.pixels, face.landmarks[CHIP_LANDMARKS], CHIP_POINTS, INPUT_SIZE)

    def measure(self, faces: Sequence[FoundFace]) -> list[Measurements]:
        return [self._measure(face) for face in faces]

    def _measure(self, face: FoundFace) -> Measurements:
        chip = self.aligned(face)
        vector, inner = self._network.run(chip)
        regions = [*appearance_regions(face), *network_regions(inner), 10 * vector]
        # A second look, in the mirror, steadies the vector. The clearest detections gain little.
        if not self.setup.recipe["unmirrored_above"] < face.confidence < 1:
            vector = (vector + self._network.run(np.ascontiguousarray(chip[:, ::-1]))[0]) / 2
        return Measurements(IdentityFeatures(vector), regions)

    def learn_projection(self, features: np.ndarray, people: np.ndarray) -> Linear:
        """The network was trained for distances, and centring alone makes rare faces look alike.

        So the last number is a constant as large as the rest together, and the cosine follows the
        distance. It displaces nothing: the network's vectors span only about 80 dimensions.
        """
        from asc_index.descriptors.subspaces import identity_axes

        mean = features.mean(axis=0)
        axes = np.zeros((VECTOR_LENGTH, VECTOR_LENGTH), np.float32)
        learned = identity_axes(
            features - mean, people, VECTOR_LENGTH - 1, VECTOR_LENGTH, shrinkage=3
        )
        axes[:, : learned.shape[1]] = learned
        axes /= np.sqrt((((features - mean) @ axes) ** 2).sum(axis=1).mean())
        offset = -mean @ axes
        offset[-1] = 1
        return axes, offset

    @cached_property
    def _network(self) -> FaceNetwork:
        """Its graph is made once from the maker's file, and cached."""
        path, recipe = NETWORK.verified_path(self.setup.folder), self.setup.recipe

        def build() -> bytes:
            from asc_index.presets.resnet.graph import build_graph

            return build_graph(read_network(path.read_bytes(), str(path)), recipe["ranges"])

        version = hashlib.sha256(json.dumps(dict(recipe), sort_keys=True).encode()).hexdigest()
        return FaceNetwork(remembered(f"resnet-{version[:16]}.graph", build), self.setup.device)
