"""The three trainers, on a few ORL people, judged on other people."""

import numpy as np
import pytest
from PIL import Image

from asc_index.errors import InputError, ModelError
from asc_index.faces.asm import ActiveShapeModel
from asc_index.faces.cascade import Cascade
from asc_index.faces.gradients import even_tones
from asc_index.faces.proposals import merge_windows
from asc_index.faces.regression import RegressionLandmarker
from asc_index.faces.shape import window_of
from asc_index.training.classic_faces import asm, detector, landmarks
from asc_index.training.classic_faces.dlib_labels import label_photos, mean_shape_of


@pytest.fixture(scope="module")
def teacher(dlib_models):
    return dlib_models / "shape_predictor_68_face_landmarks.dat"


@pytest.fixture(scope="module")
def labelled(orl_faces, teacher, tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    people = list(orl_faces.values())
    further = [path for paths in people[:-8] for path in paths[1:3]]
    for number, path in enumerate([*further, *(paths[0] for paths in people)]):
        pixels = np.pad(np.array(Image.open(path)), 20, mode="edge")
        Image.fromarray(pixels).save(folder / f"{number:03}.png")
    (folder / "broken.jpg").write_bytes(b"not a picture")
    return [photo for photo in label_photos(folder, teacher, None) if len(photo.faces) == 1]


@pytest.fixture
def train(labelled, teacher, tmp_path, monkeypatch):
    """Run a trainer on all but the last six people, without labelling again."""

    def run(module, trainer):
        monkeypatch.setattr(module, "label_photos", lambda *_: labelled[:-6])
        return trainer(tmp_path, teacher, tmp_path / "models").read_bytes()

    return run


def remaining_error(landmarker, photos):
    """The error after fitting from a shifted start, as a share of the error before."""
    shares = []
    for photo in photos:
        truth = photo.faces[0]
        start = window_of(truth, landmarker.mean_shape).moved(0.07, -0.06, 1.05)
        before = np.abs(start.to_units(truth) - landmarker.mean_shape).mean() * start.size
        fit = landmarker.fit(even_tones(photo.grey), start)
        shares.append(np.abs(fit.landmarks - truth).mean() / before)
    return np.mean(shares)


def test_the_asm_learns_and_is_reproducible(train, labelled):
    data = train(asm, asm.train_asm)
    assert data == train(asm, asm.train_asm)
    assert remaining_error(ActiveShapeModel.from_bytes(data, "asm"), labelled[-6:]) < 0.5


def test_the_regressor_learns(train, labelled, monkeypatch):
    monkeypatch.setattr(landmarks, "STAGE_FACES", (26, 46))
    landmarker = RegressionLandmarker.from_bytes(train(landmarks, landmarks.train_landmarks), "new")
    assert remaining_error(landmarker, labelled[-6:]) < 0.6


def test_the_cascade_learns(train, labelled, monkeypatch):
    monkeypatch.setattr(detector, "ROUNDS", ((32, 0.02), (16, 0.01)))
    cascade = Cascade.from_bytes(train(detector, detector.train_detector), "new")
    mean_shape = mean_shape_of(labelled)
    for photo in labelled[-6:]:
        best = next(merge_windows(*cascade.scan(even_tones(photo.grey), 50)))
        truth = window_of(photo.faces[0], mean_shape)
        assert best.window.box.overlap(truth.box) > 0.5


def test_ridge_regression_equals_scikit_learns():
    from sklearn.linear_model import Ridge

    rng = np.random.default_rng(0)
    features, targets = rng.normal(size=(5000, 6)), rng.normal(size=(5000, 2))
    weights = rng.random(5000)
    expected = Ridge(300, fit_intercept=False).fit(features, targets, weights).coef_.T
    found = landmarks.ridge_regression(features, targets, weights, 300)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_bad_input_is_named_and_nothing_is_written(teacher, dlib_models, tmp_path):
    out = tmp_path / "models"
    with pytest.raises(InputError, match="no such folder"):
        asm.train_asm(tmp_path / "absent", teacher, out)
    for wrong in (tmp_path / "absent.dat", dlib_models / "shape_predictor_5_face_landmarks.dat"):
        with pytest.raises(ModelError, match="68-point"):
            asm.train_asm(tmp_path, wrong, out)
    Image.new("L", (80, 80)).save(tmp_path / "blank.png")
    with pytest.raises(InputError, match="shows 0 faces"):
        asm.train_asm(tmp_path, teacher, out)
    assert not out.exists()
