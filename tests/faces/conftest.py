import pytest

from asc_index.faces.asm import ActiveShapeModel
from asc_index.faces.cascade import Cascade
from asc_index.faces.gradients import even_tones
from asc_index.faces.regression import RegressionLandmarker
from asc_index.imaging import read_picture, to_grey
from asc_index.modelstore.archive import bundled_models_folder


def bundled(kind, name):
    return kind.from_bytes((bundled_models_folder() / name).read_bytes(), name)


@pytest.fixture(scope="session")
def cascade():
    return bundled(Cascade, "detector.npz")


@pytest.fixture(scope="session")
def regressor():
    return bundled(RegressionLandmarker, "landmarks.npz")


@pytest.fixture(scope="session")
def asm():
    return bundled(ActiveShapeModel, "asm.npz")


@pytest.fixture(scope="session")
def portrait(astronaut):
    """A grey picture whose one face is about 95 pixels wide, at about (122, 120)."""
    return even_tones(to_grey(read_picture(astronaut))[:250, 100:350].copy())
