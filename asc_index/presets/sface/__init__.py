"""The `sface` preset: YuNet finds the faces, and SFace describes them."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from asc_index.modelstore.cache import remembered_graph
from asc_index.modelstore.sessions import open_session
from asc_index.pipeline.preset import (
    FLAWS_FILE,
    Detector,
    Embedder,
    Fitter,
    Preset,
    Setup,
    identity_file,
    kinship_file,
)
from asc_index.presets.projected import projection_arrays, trained_calibration, trained_kinship
from asc_index.presets.sface.recipe import RECIPE, SFACE, YUNET
from asc_index.presets.sface.recognizer_file import pin_recognizer, pinned_file
from asc_index.ranking.calibration import Calibration
from asc_index.ranking.kinship import Kinship
from asc_index.ranking.vector import VectorRanker

if TYPE_CHECKING:
    from asc_index.faces.yunet import YuNet
    from asc_index.presets.sface.recognizer import RecognizerEmbedder


def _detector(setup: Setup) -> Detector:
    from asc_index.presets.sface.detector import YuNetDetector

    return YuNetDetector(_yunet(YUNET.verified_path(setup.folder), setup.device))


def _fitter(setup: Setup) -> Fitter:
    from asc_index.presets.sface.detector import YuNetFitter

    return YuNetFitter(_yunet(YUNET.verified_path(setup.folder), setup.device))


@lru_cache(maxsize=1)  # two stages share it
def _yunet(path: Path, device: str) -> "YuNet":
    from asc_index.faces.yunet import YuNet

    def build() -> bytes:
        from asc_index.faces.yunet_graph import joined_graph  # onnx is slow to import

        return joined_graph(path.read_bytes())

    return YuNet(open_session(remembered_graph("yunet", YUNET.sha256, build), device))


def _embedder(setup: Setup) -> Embedder:
    from asc_index.presets.sface.embedder import SFaceEmbedder

    return _recognizer(setup) or SFaceEmbedder(setup)


def _recognizer(setup: Setup) -> "RecognizerEmbedder | None":
    if setup.settings.recognizer is None:
        return None
    from asc_index.presets.sface.recognizer import RecognizerEmbedder

    return RecognizerEmbedder(setup)


def _ranker(setup: Setup) -> VectorRanker:
    def calibration() -> Calibration:
        own = _recognizer(setup)
        return own.calibration if own else trained_calibration(setup, spare=1)

    def kinship(calibration: Calibration) -> Kinship | None:
        return None if setup.settings.recognizer else trained_kinship(setup, calibration)

    return VectorRanker(calibration, preference_step=0.06, kinship=kinship)


def _decisive(setup: Setup) -> Iterable[object]:
    """A recognizer's vector carries a penalty, which SFace's calibration decides."""
    if setup.settings.recognizer:
        return [setup.model_bytes(identity_file("sface"))]
    return projection_arrays(setup)


PRESET = Preset(
    "sface",
    _detector,
    _embedder,
    "attributes-sface.npz",
    _ranker,
    (identity_file("sface"), kinship_file("sface"), YUNET, SFACE),
    fitter=_fitter,
    learner=_recognizer,
    options=("recognizer",),
    recipe=RECIPE,
    pin=pin_recognizer,
    pinned_files=pinned_file,
    decisive=_decisive,
    nonhuman="nonhuman-sface.npz",
    flaws=FLAWS_FILE,
)
