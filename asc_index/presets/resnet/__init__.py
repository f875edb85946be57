"""The `resnet` preset: dlib's face network."""

from functools import partial

from asc_index.pipeline.preset import (
    FLAWS_FILE,
    Embedder,
    Preset,
    Setup,
    identity_file,
    kinship_file,
)
from asc_index.presets.lop import (
    DETECTOR_FILE,
    LANDMARKS_FILE,
    finder_and_projection,
    hog_detector,
    regression_fitter,
)
from asc_index.presets.projected import trained_calibration, trained_kinship
from asc_index.presets.resnet.recipe import FIRST_RECIPE, NETWORK
from asc_index.ranking.vector import VectorRanker


def _embedder(setup: Setup) -> Embedder:
    from asc_index.presets.resnet.embedder import ResnetEmbedder

    return ResnetEmbedder(setup)


PRESET = Preset(
    "resnet",
    hog_detector,
    _embedder,
    "attributes-resnet.npz",
    lambda setup: VectorRanker(
        lambda: trained_calibration(setup, format1_gain=0.5),
        preference_step=0.03,
        kinship=partial(trained_kinship, setup),
    ),
    (DETECTOR_FILE, LANDMARKS_FILE, identity_file("resnet"), kinship_file("resnet"), NETWORK),
    fitter=regression_fitter,
    recipe=FIRST_RECIPE,
    format1_recipe=FIRST_RECIPE,
    decisive=finder_and_projection,
    nonhuman="nonhuman-resnet.npz",
    flaws=FLAWS_FILE,
)
