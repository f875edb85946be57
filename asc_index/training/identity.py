"""Train identity-PRESET.npz: a preset's projection, and its chances of a match."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from asc_index.descriptors.projection import IdentityFeatures
from asc_index.errors import InputError
from asc_index.evaluation import read_dataset
from asc_index.modelfile import ModelArrays, pack_arrays
from asc_index.modelshapes import dequantised, quantised
from asc_index.pipeline import Pipeline, Settings, gather_models
from asc_index.pipeline.finding import FoundFace
from asc_index.pipeline.models import ModelsDir, identity_model_name
from asc_index.presets.resnet.weights_file import VECTOR_LENGTH
from asc_index.ranking.expansion import unit
from asc_index.training.calibration import Fold, calibrate, calibrate_codewords
from asc_index.training.landmarks_labels import write_model
from asc_index.training.sampling import Progress, folds_of, measure_photos, spread_sample
from asc_index.training.subspaces import identity_axes, principal_axes

FEWEST_PEOPLE = 15  # with two photos or more
_LOP_DIM = 384
_KEPT_OF_PATCH = 32
_PATCH_SAMPLE = 1200  # photos from which each patch's axes are learned
_FOLDS = 3

_Linear = tuple[np.ndarray, np.ndarray]  # axes and offset
_Learner = Callable[[np.ndarray, np.ndarray], _Linear]


def train_identity(
    photos: str | os.PathLike[str],
    out: str | os.PathLike[str],
    settings: Settings | None = None,
    *,
    labels: str | os.PathLike[str] | None = None,
    models_dir: ModelsDir = None,
    progress: Progress | None = None,
) -> Path:
    """Write a preset's identity model into `out`, from photos of named people.

    `photos` has a subfolder for each person, unless the table `labels` names them.
    """
    settings = settings or Settings()
    dataset = read_dataset(photos, labels)
    people = np.unique(dataset.people, return_inverse=True)[1]
    _check_enough(people, dataset.folder)
    pipeline = Pipeline(settings, gather_models(settings, models_dir, missing_ok=True), models_dir)

    arrays: dict[str, ArrayLike] = {}
    if settings.preset == "paper":
        places, records = measure_photos(pipeline, dataset.paths, pipeline.describe_face, progress)
        _check_enough(people[places], dataset.folder)
        arrays |= calibrate_codewords(pipeline, records, people[places])
    else:
        patch_axes = None
        if settings.preset == "lop":
            stored = quantised("patch_axes", _learn_patch_axes(pipeline, dataset.paths, progress))
            patch_axes = dequantised(ModelArrays("", stored), "patch_axes", None, None, None)
            arrays |= {**stored, "descriptor": [settings.descriptor]}

        def measure(face: FoundFace) -> np.ndarray:
            return _identity_of(pipeline, face).reduced(patch_axes)

        places, features = measure_photos(pipeline, dataset.paths, measure, progress)
        _check_enough(people[places], dataset.folder)
        arrays |= learn_identity(np.array(features), people[places], settings.preset)
    return write_model(Path(out), identity_model_name(settings.preset), pack_arrays(arrays))


def learn_identity(features: np.ndarray, people: np.ndarray, preset: str) -> dict[str, ArrayLike]:
    """The projection learned from everyone, calibrated on projections that left people out."""
    learn: _Learner = _learn_lop if preset == "lop" else _learn_resnet
    folds, held_out = folds_of(people, _FOLDS), []
    for fold in range(_FOLDS):
        held = folds == fold
        axes, offset = learn(features[~held], people[~held])
        vectors = unit(features @ axes + offset)
        held_out.append(Fold(vectors[held], people[held], vectors[~held], people[~held]))
    axes, offset = learn(features, people)
    stored = {"axes": axes}
    if preset == "lop":
        stored = quantised("axes", axes)
        axes = dequantised(ModelArrays("", stored), "axes", None, None)
        offset = -features.mean(axis=0) @ axes
    calibration = calibrate(held_out, unit(features @ axes + offset), people)
    return {**stored, "offset": offset, **calibration.to_arrays()}


def _learn_lop(features: np.ndarray, people: np.ndarray) -> _Linear:
    mean = features.mean(axis=0)
    axes = identity_axes(features - mean, people, _LOP_DIM, nuisances=2000, shrinkage=1.3)
    # The weaker axes owe more to the training people's own quirks.
    axes *= ((features - mean) @ axes).var(axis=0) ** 0.1
    return axes, -mean @ axes


def _learn_resnet(features: np.ndarray, people: np.ndarray) -> _Linear:
    """The network was trained for distances, and centring alone would make rare faces look alike.

    So the last number is a constant as large as the rest together, and the cosine follows the
    distance. It displaces nothing: the network's vectors span only about 80 dimensions.
    """
    mean = features.mean(axis=0)
    axes = np.zeros((VECTOR_LENGTH, VECTOR_LENGTH), np.float32)
    learned = identity_axes(features - mean, people, VECTOR_LENGTH - 1, VECTOR_LENGTH, shrinkage=3)
    axes[:, : learned.shape[1]] = learned
    axes /= np.sqrt((((features - mean) @ axes) ** 2).sum(axis=1).mean())
    offset = -mean @ axes
    offset[-1] = 1
    return axes, offset


def _learn_patch_axes(
    pipeline: Pipeline, photos: list[Path], progress: Progress | None
) -> np.ndarray:
    """(patches, bins, kept): each patch's principal axes."""

    def measure(face: FoundFace) -> np.ndarray:
        return np.asarray(_identity_of(pipeline, face).patches, np.float16)

    sample = [photos[place] for place in spread_sample(len(photos), _PATCH_SAMPLE)]
    _, faces = measure_photos(pipeline, sample, measure, progress)
    if not faces:
        raise InputError("no face was found in the training photos")
    axes = []
    for patch in range(len(faces[0])):
        histograms = np.array([face[patch] for face in faces], np.float32)
        axes.append(principal_axes(histograms - histograms.mean(axis=0), _KEPT_OF_PATCH)[0])
    return np.array(axes)


def _identity_of(pipeline: Pipeline, face: FoundFace) -> IdentityFeatures:
    identity = pipeline.measurer.measure(face).identity
    assert identity is not None  # only `paper` has none
    return identity


def _check_enough(people: np.ndarray, folder: Path) -> None:
    count = int((np.bincount(people) > 1).sum())
    if count < FEWEST_PEOPLE:
        raise InputError(
            f"{folder} shows {count} people with two photos or more; "
            f"training needs {FEWEST_PEOPLE}, and does well with hundreds"
        )
