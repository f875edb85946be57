"""The `sface` preset: YuNet finds the faces, and SFace describes them."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from asc_index.modelstore.sessions import open_session
from asc_index.pipeline.preset import Detector, Embedder, Fitter, Preset, Setup, identity_file
from asc_index.presets.projected import projection_arrays, trained_calibration
from asc_index.presets.sface.recipe import RECIPE, SFACE, YUNET
from asc_index.ranking.vector import VectorRanker

if TYPE_CHECKING:
    from asc_index.faces.yunet import YuNet


def _detector(setup: Setup) -> Detector:
    from asc_index.presets.sface.detector import YuNetDetector

    return YuNetDetector(_yunet(YUNET.verified_path(setup.folder), setup.device))


def _fitter(setup: Setup) -> Fitter:
    from asc_index.presets.sface.detector import YuNetFitter

    return YuNetFitter(_yunet(YUNET.verified_path(setup.folder), setup.device))


@lru_cache(maxsize=1)  # two stages share it
def _yunet(path: Path, device: str) -> "YuNet":
    from asc_index.faces.yunet import YuNet

    return YuNet(open_session(path.read_bytes(), device))


def _embedder(setup: Setup) -> Embedder:
    from asc_index.presets.sface.embedder import SFaceEmbedder

    return SFaceEmbedder(setup)


PRESET = Preset(
    "sface",
    _detector,
    _embedder,
    "attributes-sface.npz",
    lambda setup: VectorRanker(lambda: trained_calibration(setup, spare=1), preference_step=0.06),
    (identity_file("sface"), YUNET, SFACE),
    fitter=_fitter,
    options=("recognizer",),
    recipe=RECIPE,
    decisive=projection_arrays,
)
