"""Real faces for every test: from installed packages, and from the research data if present."""

import os
import shutil
from pathlib import Path

import pytest

from asc_index import samples
from asc_index.modelstore.cache import cache_folder
from asc_index.pipeline.models import models_folder
from asc_index.presets.sface.recipe import SFACE, YUNET

pytest_plugins = ["tests.studio", "tests.colours", "tests.completeness"]

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

_SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"
# Read before the tests hide the user's own.
_MODEL_FOLDERS = models_folder(None), cache_folder(), _SHARED_DATA / "models"


def pytest_addoption(parser):
    parser.addoption("--fuzz", type=int, default=0, help="run only the fuzzers, with so many seeds")


def pytest_generate_tests(metafunc):
    if "fuzz_seed" in metafunc.fixturenames:
        metafunc.parametrize("fuzz_seed", range(metafunc.config.getoption("fuzz") or 1))


def pytest_collection_modifyitems(config, items):
    if config.getoption("fuzz"):
        items[:] = [item for item in items if "fuzz_seed" in item.fixturenames]


@pytest.fixture(scope="session", autouse=True)
def isolated_user(tmp_path_factory):
    """Keep the user's own index, models and caches out of the tests."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("ASC_INDEX", raising=False)
        patch.delenv("ASC_INDEX_MODELS", raising=False)
        patch.setenv("ASC_INDEX_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def impatient(monkeypatch):
    """A commit gives up on a lock that is never released, without its ten minutes' wait."""
    monkeypatch.setattr("asc_index.engine.storage.locks.COMMIT_PATIENCE", 0.2)


@pytest.fixture(scope="session")
def shared_data():
    if not _SHARED_DATA.is_dir():
        pytest.skip("needs the research data in ../shared/data")
    return _SHARED_DATA


@pytest.fixture(scope="session")
def astronaut():
    return samples.astronaut()


@pytest.fixture(scope="session")
def hopper():
    return samples.hopper()


@pytest.fixture(scope="session")
def orl_faces():
    return samples.orl_faces()


@pytest.fixture(scope="session")
def dlib_models():
    """A folder with dlib's network and shape predictors."""
    return samples.package_folder("face_recognition_models") / "models"


@pytest.fixture(scope="session")
def fetched():
    """Finds the folder that holds some fetched model files, or skips the test."""

    def find(files, command):
        for folder in filter(None, _MODEL_FOLDERS):
            if all(file.locate(folder) for file in files):
                return folder
        pytest.skip(f"needs '{command}'")

    return find


@pytest.fixture(scope="session")
def sface_models(fetched, tmp_path_factory):
    """A folder with YuNet and SFace."""
    source, folder = (
        fetched([YUNET, SFACE], "asc-index models fetch"),
        tmp_path_factory.mktemp("sface"),
    )
    for file in (YUNET, SFACE):
        shutil.copyfile(file.locate(source), folder / file.name)
    return folder


@pytest.fixture(scope="session")
def orl_folder(orl_faces, tmp_path_factory):
    """Makes a folder of so many ORL people, with a subfolder each."""

    def make(people, photos):
        top = tmp_path_factory.mktemp("people")
        enough = [pair for pair in orl_faces.items() if len(pair[1]) >= photos]
        for person, paths in enough[:people]:
            (top / person).mkdir()
            for path in paths[:photos]:
                shutil.copy(path, top / person)
        return top

    return make
