"""The `paper` preset: the published method."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from asc_index.modelstore.arrays import texts
from asc_index.pipeline.preset import (
    FLAWS_FILE,
    Detector,
    Embedder,
    Fitter,
    Preset,
    Setup,
    identity_file,
)
from asc_index.presets.lop import ATTRIBUTES_FILE
from asc_index.presets.paper.describer import PaperDescriber
from asc_index.presets.paper.recipe import DICTIONARIES_FILE, dictionary_recipe
from asc_index.presets.paper.weights import weigh_query
from asc_index.ranking.codeword import CodewordRanker

if TYPE_CHECKING:
    from asc_index.faces.asm import ActiveShapeModel

ASM_FILE = "asm.npz"
_IDENTITY_FILE = identity_file("paper")


def _detector(setup: Setup) -> Detector:
    from asc_index.faces.viola_jones import ViolaJonesDetector
    from asc_index.presets.classic import SlidingDetector

    judge = _shape_model(setup) if setup.recipe.get("second_look") else None
    return SlidingDetector(ViolaJonesDetector(judge))


def _shape_model(setup: Setup) -> "ActiveShapeModel":
    from asc_index.faces.asm import ActiveShapeModel

    return ActiveShapeModel.from_bytes(setup.model_bytes(ASM_FILE), ASM_FILE)


def _fitter(setup: Setup) -> Fitter:
    from asc_index.presets.classic import LandmarkFitter

    return LandmarkFitter(_shape_model(setup))


def _embedder(setup: Setup) -> Embedder:
    from asc_index.presets.paper.patches import AppearanceEmbedder

    return AppearanceEmbedder()


def _attribute_names(setup: Setup) -> tuple[str, ...]:
    names = texts(setup.arrays(ATTRIBUTES_FILE), "names")
    setup.settings.paper.check_attributes(names)
    return names


def _describer(setup: Setup) -> PaperDescriber:
    return PaperDescriber(setup, _attribute_names(setup))


def ranker_for(setup: Setup, attributes: Sequence[str] = ()) -> CodewordRanker:
    """For faces with these `attributes`; by default, those of the index's classifiers."""
    weigh = partial(weigh_query, setup.settings.paper, attributes or _attribute_names(setup))
    return CodewordRanker(weigh, partial(setup.arrays, _IDENTITY_FILE))


def _decisive(setup: Setup) -> Iterator[object]:
    """The attributes choose the atoms, so their classifiers decide the codewords too."""
    paper = setup.settings.paper
    yield dictionary_recipe(setup.settings), paper.lam, paper.softness
    yield from (setup.models.get(name) for name in (ASM_FILE, ATTRIBUTES_FILE, DICTIONARIES_FILE))


PRESET = Preset(
    "paper",
    _detector,
    _embedder,
    ATTRIBUTES_FILE,
    ranker_for,
    (ASM_FILE, _IDENTITY_FILE, DICTIONARIES_FILE),
    fitter=_fitter,
    coder=_describer,
    learner=_describer,
    options=("descriptor", "paper"),
    recipe={"second_look": True},
    decisive=_decisive,
    flaws=FLAWS_FILE,
)
