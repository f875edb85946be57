"""Train identity-PRESET.npz: a preset's projection, and its chances of a match."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from asc_index.descriptors.subspaces import principal_axes
from asc_index.errors import InputError
from asc_index.evaluation import read_dataset
from asc_index.evaluation.datasets import spread_sample
from asc_index.modelstore.archive import ModelArrays, pack_arrays
from asc_index.modelstore.arrays import dequantised, quantised
from asc_index.pipeline import Pipeline, Settings, gather_models
from asc_index.pipeline.embedder import Linear, ProjectedEmbedder
from asc_index.pipeline.models import ModelsDir
from asc_index.pipeline.records import FoundFace
from asc_index.progress import Progress
from asc_index.ranking.gallery import unit
from asc_index.training.calibration import Fold, calibrate, calibrate_codewords
from asc_index.training.identity_faces import TrainingFaces, measure_faces
from asc_index.training.sampling import folds_of, list_photos, measure_photos, write_model

FEWEST_PEOPLE = 15  # with two photos or more
_KEPT_OF_PATCH = 32
_PATCH_SAMPLE = 1200  # photos from which each patch's axes are learned
_FOLDS = 3


def train_identity(
    photos: Path,
    out: Path,
    settings: Settings,
    *,
    labels: Path | None = None,
    also: Sequence[Path] = (),
    strangers: Path | None = None,
    keep_projection: bool = False,
    models: ModelsDir = None,
    progress: Progress | None = None,
) -> Path:
    """Write a preset's identity model into `out`, from photos of named people.

    `photos` has a subfolder for each person, unless the table `labels` names them; `also` has more
    such folders. `strangers` has photos of unnamed people of all ages. With `keep_projection`, only
    the probabilities are fitted again, so that indexes of the old model stay comparable.
    """
    datasets = [read_dataset(photos, labels), *map(read_dataset, also)]
    people = np.unique(datasets[0].people, return_inverse=True)[1]
    _check_enough(people, datasets[0].folder)
    pipeline = Pipeline(settings, gather_models(settings, models, missing_ok=True), models)
    embedder, name = pipeline.embedder, pipeline.preset.identity_file
    if not isinstance(embedder, ProjectedEmbedder):
        if also or strangers or keep_projection:
            raise InputError(
                f"the {settings.preset} preset has no projection or cohort to learn, "
                "so it takes no --also, --strangers or --keep-projection"
            )
        dataset = datasets[0]
        places, records = measure_photos(pipeline, dataset.paths, pipeline.describe_face, progress)
        _check_enough(people[places], dataset.folder)
        arrays = calibrate_codewords(pipeline, records, people[places])
        return write_model(out, name, pack_arrays(arrays))

    kept = pipeline.setup.arrays(name) if keep_projection else ModelArrays(name, {})
    if embedder.grid is not None and not kept:
        learned = _learn_patch_axes(pipeline, embedder, datasets[0].paths, progress)
        kept |= quantised("patch_axes", learned) | {"descriptor": np.array([settings.descriptor])}
    patch_axes = dequantised(kept, "patch_axes", None, None, None) if embedder.grid else None

    def measure(face: FoundFace) -> tuple[np.ndarray, float]:
        measured = embedder.measure([face])[0]
        return measured.identity.reduced(patch_axes), measured.quality

    unnamed = list_photos(strangers) if strangers else []
    faces = measure_faces(pipeline, datasets, unnamed, measure, progress)
    _check_enough(faces.people[faces.are_plain], datasets[0].folder)
    return write_model(out, name, pack_arrays(learn_identity(faces, embedder, kept)))


def learn_identity(
    faces: TrainingFaces, embedder: ProjectedEmbedder, kept: ModelArrays
) -> dict[str, ArrayLike]:
    """A projection unless `kept` has one, calibrated on projections that left people out."""

    def learn(some: TrainingFaces) -> Linear:
        some = some if embedder.learns_from_poor_faces else some[some.are_plain]
        return embedder.learn_projection(some.features, some.people)

    def projected(axes: np.ndarray, offset: np.ndarray) -> TrainingFaces:
        vectors = embedder.finish(unit(faces.features @ axes + offset), faces.qualities)
        return replace(faces, features=vectors)

    folds, held_out = folds_of(faces.people, _FOLDS), []
    for fold in range(_FOLDS):
        vectors = projected(*learn(faces[folds != fold]))
        held_out.append(Fold(vectors[folds == fold], vectors[folds != fold]))
    arrays = ModelArrays(kept.name, kept)
    if "axes" not in kept:
        axes, offset = learn(faces)
        # Patches have so many features that their axes need the smaller file.
        arrays |= quantised("axes", axes) if embedder.grid else {"axes": axes}
        arrays["offset"] = offset
    axes = dequantised(arrays, "axes", None, None) if embedder.grid else arrays["axes"]
    everyone = projected(axes, arrays["offset"])
    calibration = calibrate(held_out, everyone, embedder.learns_from_poor_faces)
    return {**arrays, **calibration.to_arrays()}


def _learn_patch_axes(
    pipeline: Pipeline, embedder: ProjectedEmbedder, photos: list[Path], progress: Progress | None
) -> np.ndarray:
    """(patches, bins, kept): each patch's principal axes."""

    def measure(face: FoundFace) -> np.ndarray:
        return np.asarray(embedder.measure([face])[0].identity.patches, np.float16)

    _, faces = measure_photos(pipeline, spread_sample(photos, _PATCH_SAMPLE), measure, progress)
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
