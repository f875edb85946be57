"""Photos labelled by dlib's detector and 68-point predictor, the teachers of the face models."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from asc_index.errors import ImageError, InputError, ModelError
from asc_index.evaluation.datasets import spread_sample
from asc_index.faces.align import similarity_transform, transform_points
from asc_index.faces.shape import (
    FIVE_POINTS_IN_WINDOW,
    LANDMARK_COUNT,
    five_points,
    mirror_landmarks,
    window_of,
)
from asc_index.imaging import read_picture, to_grey
from asc_index.progress import Progress, counted
from asc_index.training.sampling import list_photos

LONGEST_SIDE = 640
MOST_PHOTOS = 8_000  # more would only cost memory; a larger folder is sampled evenly
FEWEST_FACES = 20
SMALLEST_TAUGHT = 50  # pixels; on smaller faces the teacher's own landmarks are rough
_DOUBTFUL = -0.5  # detections from this score up to 0 are neither faces nor background


@dataclass(frozen=True, eq=False)
class LabelledPhoto:
    grey: np.ndarray
    landmarks: np.ndarray  # (n, 68, 2), for every detection
    scores: np.ndarray  # (n,); a face is above 0

    @property
    def faces(self) -> np.ndarray:
        return self.landmarks[self.scores > 0]


def label_photos(photos: Path, teacher: Path, progress: Progress | None) -> list[LabelledPhoto]:
    """Label the photos in and under a folder. Files that cannot be read are left out."""
    import dlib

    try:
        predictor = dlib.shape_predictor(str(teacher))
    except RuntimeError as error:
        raise _wrong_teacher(teacher) from error
    trial = predictor(np.zeros((8, 8), np.uint8), dlib.rectangle(0, 0, 7, 7))
    if trial.num_parts != LANDMARK_COUNT:
        raise _wrong_teacher(teacher)

    detector = dlib.get_frontal_face_detector()
    paths, labelled = spread_sample(list_photos(photos), MOST_PHOTOS), []
    for path in counted(paths, progress, len(paths)):
        try:
            rgb = read_picture(path, LONGEST_SIDE)
        except ImageError:
            continue
        boxes, scores, _ = detector.run(rgb, 1, _DOUBTFUL)
        points = [[(part.x, part.y) for part in predictor(rgb, box).parts()] for box in boxes]
        landmarks = np.array(points, np.float32).reshape(-1, LANDMARK_COUNT, 2)
        labelled.append(LabelledPhoto(to_grey(rgb), landmarks, np.array(scores)))

    faces = [face for photo in labelled for face in photo.faces]
    mean_shape = mean_shape_of(labelled) if faces else np.empty(0)
    count = sum(window_of(face, mean_shape).size >= SMALLEST_TAUGHT for face in faces)
    if count < FEWEST_FACES:
        raise InputError(
            f"{photos} shows {count} faces of {SMALLEST_TAUGHT} pixels or more, once shrunk to "
            f"{LONGEST_SIDE} pixels a side; training needs at least {FEWEST_FACES}"
        )
    return labelled


def _wrong_teacher(teacher: Path) -> ModelError:
    return ModelError(
        f"{teacher} is missing or is not dlib's 68-point predictor: unpack "
        "shape_predictor_68_face_landmarks.dat.bz2 from github.com/davisking/dlib-models"
    )


def in_window_units(landmarks: np.ndarray, mean_shape: np.ndarray) -> np.ndarray:
    """The shape that is left once position, size and angle are taken out."""
    return window_of(landmarks, mean_shape).to_units(landmarks)


def mean_shape_of(photos: Sequence[LabelledPhoto]) -> np.ndarray:
    """The faces' symmetric mean shape in window units, by generalised Procrustes analysis."""
    shapes = np.concatenate([photo.faces for photo in photos])
    mean = shapes[0]
    for _ in range(3):
        mean = np.mean([in_window_units(shape, mean) for shape in shapes], axis=0)
        mean = _placed_in_window(mean)
    return _placed_in_window((mean + mirror_landmarks(mean, 1)) / 2)


def _placed_in_window(shape: np.ndarray) -> np.ndarray:
    return transform_points(similarity_transform(five_points(shape), FIVE_POINTS_IN_WINDOW), shape)
