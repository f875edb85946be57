"""What a preset is: the stages that turn a picture into face records, and the files they need."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from asc_index.errors import InputError, ModelError
from asc_index.geometry import Box
from asc_index.modelstore.archive import ModelArrays, unpack_arrays
from asc_index.modelstore.fetched import FetchedFile
from asc_index.pipeline.records import FoundFace
from asc_index.pipeline.registry import module_of, preset_names
from asc_index.pipeline.settings import Settings
from asc_index.ranking.ranker import Ranker

if TYPE_CHECKING:
    from asc_index.imaging import Page

FLAWS_FILE = "flaws.npz"  # it reads crops, which are alike in every preset


class Detection(NamedTuple):
    """A face in the full-size pixels of a page."""

    box: Box
    score: float  # from 0 to 1; it orders detections and is not a calibrated probability
    five_points: np.ndarray  # (5, 2): the viewer's left eye, right eye, nose tip, mouth corners


class Detector(Protocol):
    def detect(self, picture: "Page", min_face: int | None) -> list[Detection]:
        """The faces of about `min_face` pixels and up; with None, of the detector's own choice."""


class Fitter(Protocol):
    """Places a face's landmarks, and cuts it out with its surroundings."""

    def detected(self, page: "Page", detections: Sequence[Detection]) -> list[FoundFace]:
        """Those of the detections that are faces on a closer look, largest first."""

    def in_box(self, page: "Page", box: Box) -> FoundFace:
        """The face in a box that a user drew, tightly or loosely."""

    def in_crop(self, page: "Page") -> FoundFace:
        """The one upright face that a page was cropped to."""


class Embeddings(NamedTuple):
    vectors: np.ndarray  # (faces, dim) float32, of length 1
    qualities: np.ndarray  # (faces,) from 0, which tells nobody apart, to 1
    regions: Sequence[Sequence[np.ndarray]] = ()  # of each face, for the attribute classifiers


class PatchGrid(NamedTuple):
    corners: np.ndarray
    patch: int
    radius: int


class Embedder(Protocol):
    @property
    def dim(self) -> int: ...

    @property
    def grid(self) -> PatchGrid | None:
        """Where its patches lie in an aligned face, if it reads patches."""

    def aligned(self, face: FoundFace) -> np.ndarray:
        """The picture that it reads."""

    def embed(self, faces: Sequence[FoundFace]) -> Embeddings: ...


class Coder(Protocol):
    """Describes a face by sparse codewords, which then stand in for a vector."""

    @property
    def codeword_count(self) -> int: ...

    def codewords(self, face: FoundFace, probabilities: np.ndarray) -> np.ndarray: ...

    def patches_of(self, words: np.ndarray) -> np.ndarray: ...


class Learner(Protocol):
    """Makes from a collection's own photos what no bundled model holds for its settings."""

    @property
    def learned_file(self) -> str: ...

    @property
    def needs_learning(self) -> bool: ...

    def learn(self, faces: Iterable[tuple[FoundFace, np.ndarray]]) -> dict[str, bytes]:
        """Model files, from prepared faces with their attribute probabilities."""


@dataclass(frozen=True)
class Setup:
    """All that a preset's stages are made from."""

    settings: Settings
    models: Mapping[str, bytes]  # the index's own files
    recipe: Mapping[str, Any]  # see `Preset.recipe`
    folder: Path | None = None  # where fetched files are looked for first
    device: str = "cpu"

    def model_bytes(self, name: str) -> bytes:
        if name not in self.models:
            raise missing_model(name)
        return self.models[name]

    def arrays(self, name: str) -> ModelArrays:
        return unpack_arrays(self.model_bytes(name), name)


@dataclass(frozen=True)
class Preset:
    """Stages are given as functions that make them, so that naming a preset loads nothing."""

    name: str
    detector: Callable[[Setup], Detector]
    embedder: Callable[[Setup], Embedder]
    attributes: str | None  # the file of its attribute classifiers
    ranker: Callable[[Setup], Ranker]
    files: tuple[str | FetchedFile, ...] = ()  # ours by name, and others' by hash
    fitter: Callable[[Setup], Fitter] | None = None  # without one, the five points are enough
    coder: Callable[[Setup], Coder] | None = None
    learner: Callable[[Setup], Learner | None] = lambda setup: None
    options: tuple[str, ...] = ()  # the fields of `Settings` that only some presets read
    # Numbers that decide its vectors. An index keeps a copy, so a release may change these.
    recipe: Mapping[str, Any] = field(default_factory=dict)
    format1_recipe: Mapping[str, Any] = field(default_factory=dict)  # those kept no copy
    # Adds to the recipe what depends on the settings, and refuses models that do not suit them.
    pin: Callable[[Setup], Mapping[str, Any]] = lambda setup: {}
    pinned_files: Callable[[Setup], tuple[FetchedFile, ...]] = lambda setup: ()  # the user's own
    # What else decides its vectors: bytes, arrays and JSON values. Equal in comparable indexes.
    decisive: Callable[[Setup], Iterable[object]] = lambda setup: ()
    nonhuman: str | None = None  # the file of its classifiers of animals and artworks
    flaws: str | None = None  # the file of its classifiers of shut eyes and blur

    @property
    def model_names(self) -> tuple[str, ...]:
        """The project's own files, of which an index keeps a copy."""
        named = (*self.files, self.attributes, self.nonhuman, self.flaws)
        return tuple(name for name in named if isinstance(name, str))

    @property
    def fetched_files(self) -> tuple[FetchedFile, ...]:
        return tuple(file for file in self.files if isinstance(file, FetchedFile))

    @property
    def identity_file(self) -> str:
        return identity_file(self.name)


def find_preset(name: str) -> Preset:
    preset: Preset = import_module(module_of(name)).PRESET
    return preset


def require_option(name: str, option: str, flag: str) -> None:
    """Refuse a setting that a preset would pass over, and name those that read it."""
    if option not in find_preset(name).options:
        others = (each for each in preset_names() if option in find_preset(each).options)
        advice = " or ".join(f"--preset {each}" for each in others)
        raise InputError(f"the {name} preset takes no {flag}: add {advice}")


def identity_file(preset: str) -> str:
    """The file with a preset's projection, if it has one, and its calibration."""
    return f"identity-{preset}.npz"


def kinship_file(preset: str) -> str:
    """The file with what a preset has learned of relatives and of ageing."""
    return f"kinship-{preset}.npz"


def missing_model(name: str) -> ModelError:
    return ModelError(f"{name} is missing: reinstall asc-index, or make it with 'asc-index train'")
