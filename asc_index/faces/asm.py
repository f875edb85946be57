"""An active shape model, after Cootes, Taylor, Cooper and Graham.

A point distribution model says which shapes are faces. At each of several resolutions, every
landmark searches its neighbourhood for the look that it learned, and the shape nearest those
proposals that the model allows takes the old one's place. Two departures from the original: the
search covers a square, not a line across the contour, and each proposal counts by how sharply it
is located in each direction.
"""

from dataclasses import dataclass

import numpy as np

from asc_index.faces.align import transform_points
from asc_index.faces.directions import CELL
from asc_index.faces.gradients import POINT_FEATURES, describe_points, direction_planes
from asc_index.faces.shape import LANDMARK_COUNT, read_layout, window_of
from asc_index.faces.window import Fit, Window
from asc_index.modelstore.archive import pack_arrays, unpack_arrays
from asc_index.modelstore.arrays import misfit, numbers

LIMIT = 3.0  # standard deviations that a shape parameter may reach
# The places tried around a landmark, in pixels of its level.
STEPS = CELL * np.array([(x, y) for y in range(-2, 3) for x in range(-2, 3)], np.float64)
_SEARCHES = 2  # at each level


@dataclass(frozen=True, eq=False)
class ShapeModel:
    """Shapes as a mean plus principal components, under any rotation, scale and shift."""

    mean: np.ndarray  # (68, 2) in window units
    modes: np.ndarray  # (count, 68, 2); each is one standard deviation long

    def nearest(self, points: np.ndarray, precisions: np.ndarray) -> np.ndarray:
        """The likeliest allowed shape, given (68, 2) points and their (68, 2, 2) precisions.

        The points are in window units, so they are already near the mean's pose.
        """
        x, y = self.mean.T
        one, zero = np.ones_like(x), np.zeros_like(x)
        pose = np.array([(x, y), (-y, x), (one, zero), (zero, one)]).transpose(0, 2, 1)
        basis = np.concatenate([pose, self.modes]).transpose(1, 2, 0)
        weighted = (precisions @ basis).reshape(points.size, -1)
        basis = basis.reshape(points.size, -1)
        prior = np.diag([0.0] * len(pose) + [1.0] * len(self.modes))
        gaps = (points - self.mean).ravel()
        parameters = np.linalg.solve(weighted.T @ basis + prior, weighted.T @ gaps)
        parameters[len(pose) :] = parameters[len(pose) :].clip(-LIMIT, LIMIT)
        return self.mean + (basis @ parameters).reshape(-1, 2)


@dataclass(frozen=True, eq=False)
class SearchLevel:
    """What each landmark looks like when the face is `face` pixels wide."""

    face: int
    templates: np.ndarray  # (68, 72): its product with a description is a log likelihood
    offsets: np.ndarray  # (68,): makes that the log odds of being at the landmark


def look_around(planes: np.ndarray, shape: np.ndarray, face: int) -> np.ndarray:
    """(68, steps, 72) descriptions around a shape in window units, from its window's planes."""
    points = shape[:, None] * face + (planes.shape[1] * CELL - 1) / 2 + STEPS
    return describe_points(planes, points.reshape(-1, 2)).reshape(*points.shape[:2], -1)


def level_planes(grey: np.ndarray, window: Window, face: int) -> np.ndarray:
    return direction_planes(window.cut(grey, face, 2 * round(0.62 * face + 11)))


@dataclass(frozen=True, eq=False)
class ActiveShapeModel:
    """Places 68 landmarks. A fit's quality is its landmarks' mean log odds of being in place."""

    shapes: ShapeModel
    levels: tuple[SearchLevel, ...]  # coarse to fine

    @property
    def mean_shape(self) -> np.ndarray:
        return self.shapes.mean

    def fit(self, grey: np.ndarray, start: Window, close: bool = False) -> Fit:
        window, shape = start, self.mean_shape
        qualities = []
        for level in self.levels:
            planes = level_planes(grey, window, level.face)
            for _ in range(_SEARCHES):
                looks = look_around(planes, shape, level.face)
                scores = (looks @ level.templates[:, :, None])[:, :, 0]
                moves, precisions = _proposals(scores, level.face)
                shape = self.shapes.nearest(shape + moves, precisions)
            qualities.append(np.mean(scores[:, len(STEPS) // 2] + level.offsets))
            landmarks = transform_points(window.matrix, shape)
            window = window_of(landmarks, self.mean_shape)
            shape = window.to_units(landmarks)
        return Fit(landmarks, window, float(np.mean(qualities)))

    def to_bytes(self) -> bytes:
        return pack_arrays(
            {
                "mean_shape": self.mean_shape,
                "modes": self.shapes.modes,
                "faces": [level.face for level in self.levels],
                "templates": np.array([level.templates for level in self.levels], np.float32),
                "offsets": np.array([level.offsets for level in self.levels], np.float32),
            }
        )

    @classmethod
    def from_bytes(cls, data: bytes, name: str) -> "ActiveShapeModel":
        arrays = unpack_arrays(data, name)
        mean, faces = read_layout(arrays)
        if np.abs(numbers(arrays, "modes", None, LANDMARK_COUNT, 2)).max() > 1:
            raise misfit(arrays, "modes")
        templates = numbers(arrays, "templates", len(faces), LANDMARK_COUNT, POINT_FEATURES)
        levels = map(
            SearchLevel, faces, templates, numbers(arrays, "offsets", *templates.shape[:2])
        )
        return cls(ShapeModel(mean, arrays["modes"]), tuple(levels))


def _proposals(scores: np.ndarray, face: int) -> tuple[np.ndarray, np.ndarray]:
    """Each landmark's expected move and its precision, in window units, from (68, steps) scores."""
    chances = np.exp(scores - scores.max(axis=1, keepdims=True))
    chances /= chances.sum(axis=1, keepdims=True)
    moves = chances @ STEPS
    gaps = STEPS - moves[:, None]
    covariances = (gaps.transpose(0, 2, 1) * chances[:, None]) @ gaps + 0.3 * np.eye(2)
    return moves / face, np.linalg.inv(covariances) * face**2
