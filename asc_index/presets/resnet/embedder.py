"""dlib's face network, and the projection after it."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from asc_index.faces import align_face
from asc_index.modelstore.cache import remembered_graph
from asc_index.modelstore.sessions import open_session
from asc_index.pipeline.appearance import appearance_regions, network_regions
from asc_index.pipeline.embedder import Linear, Measurements, ProjectedEmbedder
from asc_index.pipeline.projection import IdentityFeatures
from asc_index.pipeline.records import FoundFace
from asc_index.presets.resnet.recipe import NETWORK
from asc_index.presets.resnet.weights_file import INPUT_SIZE, VECTOR_LENGTH, read_network

_MARGIN = 0.25
# Where the network expects the points of dlib's five-point predictor, in a unit face: the outer
# and inner corners of the viewer's right eye, those of the left eye, and the base of the nose.
_UNIT_POINTS = np.array(
    [
        [0.8595674595992, 0.2134981538014],
        [0.6460604764104, 0.2289674387677],
        [0.1205750620789, 0.2137274526848],
        [0.3340850613712, 0.2290642403242],
        [0.4901123135679, 0.6277975316475],
    ]
)
CHIP_POINTS = (_UNIT_POINTS + _MARGIN) / (1 + 2 * _MARGIN) * INPUT_SIZE - 0.5  # pixel centres
CHIP_LANDMARKS = [45, 42, 36, 39, 33]  # the same points among the 68


class FaceNetwork:
    """One object serves many threads."""

    def __init__(self, graph: bytes, device: str = "cpu") -> None:
        self._session = open_session(graph, device)

    def run(self, chip: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """dlib's 128 numbers for a (150, 150, 3) uint8 RGB face, and a (128, 8, 8) inner map."""
        vector, inner = self._session.run(None, {"chip": chip[np.newaxis]})
        return vector[0], inner[0]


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

            return build_graph(read_network(path.read_bytes()), recipe["ranges"])

        return FaceNetwork(remembered_graph("resnet", recipe, build), self.setup.device)
