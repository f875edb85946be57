import dlib
import numpy as np
import pytest
from PIL import Image

from asc_index.errors import ModelError
from asc_index.faces import align_face
from asc_index.geometry import Box
from asc_index.pipeline import Pipeline, Settings, gather_models
from asc_index.presets.resnet.embedder import CHIP_POINTS, FaceNetwork
from asc_index.presets.resnet.graph import build_graph
from asc_index.presets.resnet.recipe import RANGES
from asc_index.presets.resnet.weights_file import read_network

NAME = "dlib_face_recognition_resnet_model_v1.dat"


@pytest.fixture(scope="module")
def weights(dlib_models):
    return (dlib_models / NAME).read_bytes()


@pytest.fixture(scope="module")
def marked_face(astronaut, dlib_models):
    pixels = np.array(Image.open(astronaut).convert("RGB"))
    predictor = dlib.shape_predictor(str(dlib_models / "shape_predictor_5_face_landmarks.dat"))
    return pixels, predictor(pixels, dlib.rectangle(175, 76, 265, 166))


def test_vectors_equal_dlibs(weights, marked_face, dlib_models):
    network = FaceNetwork(build_graph(read_network(weights)))
    oracle = dlib.face_recognition_model_v1(str(dlib_models / NAME))
    noise = np.random.default_rng(0).integers(0, 256, (150, 150, 3), np.uint8)
    for chip in (dlib.get_face_chip(*marked_face), noise):
        vector, inner = network.run(chip)
        assert np.abs(vector - oracle.compute_face_descriptor(chip)).max() < 1e-5
        assert inner.shape == (128, 8, 8)


def test_the_network_in_bytes_stays_near_that_in_floats(weights, marked_face):
    """Two photos of one person lie about 0.4 apart."""
    floats, whole = (FaceNetwork(build_graph(read_network(weights), r)) for r in (None, RANGES))
    chip = dlib.get_face_chip(*marked_face)
    for variant in (chip, chip // 3, chip[:, ::-1].copy()):
        assert 0 < np.linalg.norm(floats.run(variant)[0] - whole.run(variant)[0]) < 0.08


def test_our_chip_is_dlibs(marked_face):
    pixels, shape = marked_face
    points = np.array([(point.x, point.y) for point in shape.parts()])
    theirs = dlib.get_face_chip(pixels, shape).astype(int)

    def difference(targets):
        return np.abs(align_face(pixels, points, targets, 150) - theirs).mean()

    assert difference(CHIP_POINTS) < min(difference(CHIP_POINTS + shift) for shift in (-1.5, 1.5))


def test_a_damaged_file_never_reaches_the_reader(weights, tmp_path):
    pipeline = Pipeline(Settings("resnet"), gather_models(Settings("resnet")), tmp_path)
    damaged = weights[:352] + np.float32("nan").tobytes() + weights[356:]
    for data in (weights[:20_000], weights + b"\0", damaged):
        (tmp_path / NAME).write_bytes(data)
        with pytest.raises(ModelError, match=f"{NAME}.*models fetch"):
            pipeline.describe_box(np.zeros((64, 64, 3), np.uint8), 0, Box(8, 8, 48, 48))
