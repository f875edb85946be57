"""What each preset measures of a prepared face, before anything learned is applied."""

from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from asc_index.descriptors import patch_corners, patch_histograms
from asc_index.descriptors.projection import IdentityFeatures
from asc_index.faces import align_face, five_points, similarity_transform, transform_points
from asc_index.modelstore.cache import read_cached, write_cached
from asc_index.modelstore.fetched import NETWORK
from asc_index.pipeline.appearance import appearance_regions, network_regions, personal_features
from asc_index.pipeline.finding import FaceFinder, FoundFace
from asc_index.pipeline.settings import Settings
from asc_index.pipeline.views import FrontalView
from asc_index.presets.resnet.network import CHIP_LANDMARKS, CHIP_POINTS, GRAPH_VERSION, FaceNetwork
from asc_index.presets.resnet.weights_file import INPUT_SIZE, read_network

PATCH = 12
RADIUS = 3
_CLEAREST = 0.998  # a detector's confidence, which half of the training faces pass
_EDGES_WEIGHT = 6  # the edges and the shape then vary about three quarters as much as the patches


class Measurements(NamedTuple):
    identity: IdentityFeatures | None  # `paper` codes patches of its own
    regions: list[np.ndarray]  # what the attribute classifiers read
    monochrome: bool


class Measurer(Protocol):
    def measure(self, face: FoundFace) -> Measurements: ...


def make_measurer(settings: Settings, finder: FaceFinder, models_dir: Path | None) -> Measurer:
    if settings.preset == "resnet":
        return NetworkMeasurer(load_network(models_dir))
    if settings.preset == "lop":
        return PatchMeasurer(FrontalView(finder.landmarker.mean_shape), settings.descriptor)
    return AppearanceMeasurer()


class AppearanceMeasurer:
    def measure(self, face: FoundFace) -> Measurements:
        return Measurements(None, appearance_regions(face), _is_grey(face))


class PatchMeasurer:
    """Histograms of the 175 patches of the frontal view, added to those of its mirror image."""

    def __init__(self, view: FrontalView, descriptor: str) -> None:
        self.view = view
        self._descriptor = descriptor
        self.corners = patch_corners(five_points(view.shape), PATCH)
        middle = view.shape[:, 0].mean()
        self._leftness = np.clip((middle - self.corners[:, :1] - PATCH / 2) / 24, -1, 1)

    def measure(self, face: FoundFace) -> Measurements:
        regions = appearance_regions(face)
        identity = IdentityFeatures(_EDGES_WEIGHT * personal_features(regions), self.patches(face))
        return Measurements(identity, regions, _is_grey(face))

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


class NetworkMeasurer:
    def __init__(self, network: FaceNetwork) -> None:
        self._network = network

    def measure(self, face: FoundFace) -> Measurements:
        chip = network_chip(face)
        vector, inner = self._network.run(chip)
        regions = [*appearance_regions(face), *network_regions(inner), 10 * vector]
        # A second look, in the mirror, steadies the vector. The clearest detections gain little.
        if not _CLEAREST < face.confidence < 1:
            vector = (vector + self._network.run(np.ascontiguousarray(chip[:, ::-1]))[0]) / 2
        return Measurements(IdentityFeatures(vector), regions, _is_grey(face))


def network_chip(face: FoundFace) -> np.ndarray:
    """The (150, 150, 3) picture that the network reads."""
    return align_face(face.pixels, face.landmarks[CHIP_LANDMARKS], CHIP_POINTS, INPUT_SIZE)


def load_network(models_dir: Path | None) -> FaceNetwork:
    """dlib's network. Its graph is made once from the maker's file, and cached."""
    path = NETWORK.verified_path(models_dir)
    name = f"network-{NETWORK.sha256[:16]}-{GRAPH_VERSION}.graph"
    graph = read_cached(name)
    if graph is None:
        from asc_index.presets.resnet.graph import build_graph
        from asc_index.presets.resnet.ranges import RANGES

        graph = build_graph(read_network(path.read_bytes(), str(path)), RANGES)
        write_cached(name, graph)
    return FaceNetwork(graph)


def _is_grey(face: FoundFace) -> bool:
    """Preparing a monochrome face leaves its channels equal."""
    sample = face.pixels[::4, ::4]
    return bool((sample[:, :, 0] == sample[:, :, 2]).all())
