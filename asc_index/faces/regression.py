"""Landmarks by cascaded linear regression, after Xiong and De la Torre's supervised descent.

Each stage turns the face upright by the landmarks so far, describes the gradients around some of
them, and adds a learned linear correction. Later stages see the face larger.
"""

from dataclasses import dataclass

import numpy as np

from asc_index.faces.align import transform_points
from asc_index.faces.gradients import POINT_FEATURES, describe_points, direction_planes
from asc_index.faces.shape import LANDMARK_COUNT, read_layout, window_of
from asc_index.faces.window import Fit, Window
from asc_index.modelstore.archive import pack_arrays, unpack_arrays
from asc_index.modelstore.arrays import numbers

# The landmarks whose surroundings are described: jaw, brows, nose, eyes, mouth.
ANCHORS = np.array(
    [
        *(0, 3, 5, 8, 11, 13, 16),
        *(17, 19, 21, 22, 24, 26),
        *(27, 29, 30, 31, 33, 35),
        *(36, 38, 39, 41, 42, 43, 45, 46),
        *(48, 51, 54, 57, 62, 66),
    ]
)
JUDGED_FACE = 48  # the width in pixels at which a fit's quality is judged
_FEATURES = len(ANCHORS) * POINT_FEATURES + 2 * LANDMARK_COUNT + 1
_LONGEST_MOVE = 0.5  # in window units; no sound model comes near it


def observe(
    grey: np.ndarray, landmarks: np.ndarray, window: Window, face: int
) -> tuple[np.ndarray, np.ndarray]:
    """The features of a face seen `face` pixels wide, and its landmarks in window units."""
    side = 2 * round(0.6 * face + 7)
    shape = window.to_units(landmarks)
    planes = direction_planes(window.cut(grey, face, side))
    gradients = describe_points(planes, shape[ANCHORS] * face + (side - 1) / 2)
    return np.concatenate([gradients.ravel(), 4 * shape.ravel(), [1]], dtype=np.float32), shape


@dataclass(frozen=True, eq=False)
class Stage:
    """One correction. Its matrix is kept as two thin factors."""

    face: int
    encoder: np.ndarray  # (rank, features)
    decoder: np.ndarray  # (136, rank)

    def correction(self, features: np.ndarray) -> np.ndarray:
        """(..., 68, 2) moves in window units for (..., features)."""
        return (features @ self.encoder.T @ self.decoder.T).reshape(*features.shape[:-1], -1, 2)


@dataclass(frozen=True, eq=False)
class RegressionLandmarker:
    """Places 68 landmarks. A fit's quality is the log odds that they lie on a face."""

    mean_shape: np.ndarray  # (68, 2) in window units
    stages: tuple[Stage, ...]
    judge: np.ndarray  # (features,)

    def fit(self, grey: np.ndarray, start: Window, close: bool = False) -> Fit:
        window = start
        landmarks = transform_points(window.matrix, self.mean_shape)
        for stage in self.stages[1 if close else 0 :]:
            features, shape = observe(grey, landmarks, window, stage.face)
            moves = stage.correction(features).clip(-_LONGEST_MOVE, _LONGEST_MOVE)
            landmarks = transform_points(window.matrix, shape + moves)
            window = window_of(landmarks, self.mean_shape)
        features, _ = observe(grey, landmarks, window, JUDGED_FACE)
        return Fit(landmarks, window, float(features @ self.judge))

    def to_bytes(self) -> bytes:
        return pack_arrays(
            {
                "mean_shape": self.mean_shape,
                "faces": [stage.face for stage in self.stages],
                "encoders": np.array([stage.encoder for stage in self.stages], np.float16),
                "decoders": np.array([stage.decoder for stage in self.stages], np.float32),
                "judge": self.judge.astype(np.float32),
            }
        )

    @classmethod
    def from_bytes(cls, data: bytes, name: str) -> "RegressionLandmarker":
        arrays = unpack_arrays(data, name)
        mean, faces = read_layout(arrays)
        encoders = numbers(arrays, "encoders", len(faces), None, _FEATURES)
        decoders = numbers(arrays, "decoders", len(faces), 2 * LANDMARK_COUNT, encoders.shape[1])
        stages = tuple(map(Stage, faces, encoders, decoders))
        return cls(mean, stages, numbers(arrays, "judge", _FEATURES))
