"""The `lop` preset: local patterns, with no download. `resnet` finds faces in the same way."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from asc_index.errors import ModelError
from asc_index.modelstore.arrays import texts
from asc_index.modelstore.cache import remembered
from asc_index.pipeline.preset import (
    FLAWS_FILE,
    Detector,
    Embedder,
    Fitter,
    Preset,
    Setup,
    identity_file,
)
from asc_index.presets.projected import projection_arrays, trained_calibration
from asc_index.ranking.vector import VectorRanker

if TYPE_CHECKING:
    from asc_index.faces.hog import HogFilters
    from asc_index.faces.regression import RegressionLandmarker

DETECTOR_FILE = "detector.npz"
LANDMARKS_FILE = "landmarks.npz"
ATTRIBUTES_FILE = "attributes-lop.npz"
_IDENTITY_FILE = identity_file("lop")


def hog_detector(setup: Setup) -> Detector:
    from asc_index.faces.cascade import Cascade
    from asc_index.faces.hog import HogDetector
    from asc_index.presets.classic import SlidingDetector

    cascade = Cascade.from_bytes(setup.model_bytes(DETECTOR_FILE), DETECTOR_FILE)
    landmarker = _landmarker(setup.model_bytes(LANDMARKS_FILE))
    return SlidingDetector(HogDetector(cascade, landmarker, _hog_filters()))


def regression_fitter(setup: Setup) -> Fitter:
    from asc_index.presets.classic import LandmarkFitter

    return LandmarkFitter(_landmarker(setup.model_bytes(LANDMARKS_FILE)))


def finder_and_projection(setup: Setup) -> Iterator[object]:
    yield from map(setup.model_bytes, (DETECTOR_FILE, LANDMARKS_FILE))
    yield from projection_arrays(setup)


@lru_cache(maxsize=1)  # three stages share it
def _landmarker(data: bytes) -> "RegressionLandmarker":
    from asc_index.faces.regression import RegressionLandmarker

    return RegressionLandmarker.from_bytes(data, LANDMARKS_FILE)


@lru_cache(maxsize=1)
def _hog_filters() -> "HogFilters":
    from asc_index.faces.hog import HogFilters

    return HogFilters(remembered)


def _embedder(setup: Setup) -> Embedder:
    from asc_index.presets.lop.embedder import PatchEmbedder

    return PatchEmbedder(setup, _landmarker(setup.model_bytes(LANDMARKS_FILE)).mean_shape)


def _check_descriptor(setup: Setup) -> dict[str, Any]:
    """A projection is learned from named people, so a first build's photos cannot supply one."""
    if _IDENTITY_FILE in setup.models:
        (learned,) = texts(setup.arrays(_IDENTITY_FILE), "descriptor", 1)
        if learned != (wanted := setup.settings.descriptor):
            raise ModelError(
                f"{_IDENTITY_FILE} was learned for the descriptor {learned}, not {wanted}: make "
                f"one with 'asc-index train identity PHOTOS --descriptor {wanted} --out DIR', "
                "then pass --models DIR"
            )
    return {}


PRESET = Preset(
    "lop",
    hog_detector,
    _embedder,
    ATTRIBUTES_FILE,
    lambda setup: VectorRanker(
        lambda: replace(trained_calibration(setup, format1_gain=2.2), rounds=3, reach=0.35),
        preference_step=0.06,
    ),
    (DETECTOR_FILE, LANDMARKS_FILE, _IDENTITY_FILE),
    fitter=regression_fitter,
    options=("descriptor",),
    pin=_check_descriptor,
    decisive=lambda setup: (setup.settings.descriptor, *finder_and_projection(setup)),
    nonhuman="nonhuman-lop.npz",
    flaws=FLAWS_FILE,
)
