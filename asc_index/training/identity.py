"""Train identity-PRESET.npz: a preset's projection, and its chances of a match."""

import os
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from asc_index.descriptors.subspaces import principal_axes
from asc_index.errors import InputError
from asc_index.evaluation import read_dataset
from asc_index.evaluation.datasets import Dataset
from asc_index.modelstore.archive import ModelArrays, pack_arrays
from asc_index.modelstore.arrays import dequantised, quantised
from asc_index.pipeline import Pipeline, Settings, gather_models
from asc_index.pipeline.embedder import ProjectedEmbedder
from asc_index.pipeline.models import ModelsDir
from asc_index.pipeline.records import FoundFace
from asc_index.ranking.expansion import unit
from asc_index.training.calibration import Fold, calibrate, calibrate_codewords
from asc_index.training.landmarks_labels import write_model
from asc_index.training.sampling import Progress, folds_of, measure_photos, spread_sample

FEWEST_PEOPLE = 15  # with two photos or more
_KEPT_OF_PATCH = 32
_PATCH_SAMPLE = 1200  # photos from which each patch's axes are learned
_FOLDS = 3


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

    if isinstance(pipeline.embedder, ProjectedEmbedder):
        arrays = _train_projection(pipeline, pipeline.embedder, dataset, people, progress)
    else:
        places, records = measure_photos(pipeline, dataset.paths, pipeline.describe_face, progress)
        _check_enough(people[places], dataset.folder)
        arrays = calibrate_codewords(pipeline, records, people[places])
    return write_model(Path(out), pipeline.preset.identity_file, pack_arrays(arrays))


def _train_projection(
    pipeline: Pipeline,
    embedder: ProjectedEmbedder,
    dataset: Dataset,
    people: np.ndarray,
    progress: Progress | None,
) -> dict[str, ArrayLike]:
    arrays: dict[str, ArrayLike] = {}
    patch_axes = None
    if embedder.grid is not None:
        learned = _learn_patch_axes(pipeline, embedder, dataset.paths, progress)
        stored = quantised("patch_axes", learned)
        patch_axes = dequantised(ModelArrays("", stored), "patch_axes", None, None, None)
        arrays |= {**stored, "descriptor": [pipeline.settings.descriptor]}

    def measure(face: FoundFace) -> np.ndarray:
        return embedder.measure([face])[0].identity.reduced(patch_axes)

    places, features = measure_photos(pipeline, dataset.paths, measure, progress)
    _check_enough(people[places], dataset.folder)
    return arrays | learn_identity(np.array(features), people[places], embedder)


def learn_identity(
    features: np.ndarray, people: np.ndarray, embedder: ProjectedEmbedder
) -> dict[str, ArrayLike]:
    """The projection learned from everyone, calibrated on projections that left people out."""
    folds, held_out = folds_of(people, _FOLDS), []
    for fold in range(_FOLDS):
        held = folds == fold
        axes, offset = embedder.learn_projection(features[~held], people[~held])
        vectors = unit(features @ axes + offset)
        held_out.append(Fold(vectors[held], people[held], vectors[~held], people[~held]))
    axes, offset = embedder.learn_projection(features, people)
    stored = {"axes": axes}
    if embedder.grid is not None:  # so many features need the smaller file
        stored = quantised("axes", axes)
        axes = dequantised(ModelArrays("", stored), "axes", None, None)
        offset = -features.mean(axis=0) @ axes
    calibration = calibrate(held_out, unit(features @ axes + offset), people)
    return {**stored, "offset": offset, **calibration.to_arrays()}


def _learn_patch_axes(
    pipeline: Pipeline, embedder: ProjectedEmbedder, photos: list[Path], progress: Progress | None
) -> np.ndarray:
    """(patches, bins, kept): each patch's principal axes."""

    def measure(face: FoundFace) -> np.ndarray:
        return np.asarray(embedder.measure([face])[0].identity.patches, np.float16)

    sample = [photos[place] for place in spread_sample(len(photos), _PATCH_SAMPLE)]
    _, faces = measure_photos(pipeline, sample, measure, progress)
    if not faces:
        raise InputError("no face was found in the training photos")
    axes = []
    for patch in range(len(faces[0])):
        histograms = np.array([face[patch] for face in faces], np.float32)
        axes.append(principal_axes(histograms - histograms.mean(axis=0), _KEPT_OF_PATCH)[0])
    return np.array(axes)


def _check_enough(people: np.ndarray, folder: Path) -> None:
    count = int((np.bincount(people) > 1).sum())
    if count < FEWEST_PEOPLE:
        raise InputError(
            f"{folder} shows {count} people with two photos or more; "
            f"training needs {FEWEST_PEOPLE}, and does well with hundreds"
        )
