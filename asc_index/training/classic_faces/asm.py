"""Train the active shape model."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from asc_index.faces.asm import (
    STEPS,
    ActiveShapeModel,
    SearchLevel,
    ShapeModel,
    level_planes,
    look_around,
)
from asc_index.faces.shape import LANDMARK_COUNT, mirror_landmarks
from asc_index.presets.paper import ASM_FILE
from asc_index.progress import Progress, counted
from asc_index.training.classic_faces.dlib_labels import (
    LabelledPhoto,
    in_window_units,
    label_photos,
    mean_shape_of,
)
from asc_index.training.classic_faces.varied_faces import VariedFace, jittered, varied_samples
from asc_index.training.sampling import write_model

LEVEL_FACES = (28, 44, 72)
_VARIANCE_KEPT = 0.98
_AROUND_EVERY = 4  # the surroundings' statistics settle on a quarter of the faces


def train_asm(folder: Path, teacher: Path, out: Path, progress: Progress | None = None) -> Path:
    """Write asm.npz into `out`, given a folder of photos and dlib's 68-point predictor."""
    photos, rng = label_photos(folder, teacher, progress), np.random.default_rng(0)
    shapes = _learn_shapes(photos)
    samples = list(varied_samples(photos, shapes.mean, 1, rng))
    faces = counted(LEVEL_FACES, progress, len(LEVEL_FACES))
    levels = tuple(_learn_level(samples, face, rng) for face in faces)
    return write_model(out, ASM_FILE, ActiveShapeModel(shapes, levels).to_bytes())


def _learn_shapes(photos: Sequence[LabelledPhoto]) -> ShapeModel:
    """The principal components of the Procrustes-aligned shapes and their mirror images."""
    mean = mean_shape_of(photos)
    shapes = np.array([in_window_units(face, mean) for photo in photos for face in photo.faces])
    shapes = np.concatenate([shapes, mirror_landmarks(shapes, 1)])
    gaps = (shapes - mean).reshape(len(shapes), -1)
    variances, directions = np.linalg.eigh(gaps.T @ gaps / len(gaps))
    variances, directions = variances[::-1], directions.T[::-1]
    count = np.searchsorted(np.cumsum(variances), _VARIANCE_KEPT * variances.sum()) + 1
    modes = directions[:count] * np.sqrt(variances[:count, None])
    return ShapeModel(mean, modes.reshape(count, LANDMARK_COUNT, 2))


def _learn_level(samples: Sequence[VariedFace], face: int, rng: np.random.Generator) -> SearchLevel:
    """For each landmark, the linear discriminant between its look and that of its surroundings."""
    at, around, scatter = np.zeros(()), np.zeros(()), np.zeros(())
    for index, sample in enumerate(samples):
        window = jittered(sample.window, 0.4, rng)
        planes = level_planes(sample.grey, window, face)
        looks = look_around(planes, window.to_units(sample.landmarks), face)
        at = at + looks[:, len(STEPS) // 2]
        around = around + looks.mean(axis=1)
        if index % _AROUND_EVERY == 0:
            looks -= looks.mean(axis=1, keepdims=True)
            scatter = scatter + looks.transpose(0, 2, 1) @ looks
    at, around = at / len(samples), around / len(samples)
    covariance = scatter / (len(samples[::_AROUND_EVERY]) * len(STEPS))
    covariance += 1e-4 * np.eye(covariance.shape[1])
    templates = np.linalg.solve(covariance, (at - around)[:, :, None])[:, :, 0]
    offsets = -np.sum(templates * (at + around) / 2, axis=1)
    return SearchLevel(face, templates.astype(np.float32), offsets.astype(np.float32))
