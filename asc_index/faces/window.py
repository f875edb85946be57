"""Where a face lies, and what the detectors and landmarkers say of it."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Protocol

import numpy as np

from asc_index.faces.align import compose, invert, transform_points, warp
from asc_index.geometry import Box


class Window(NamedTuple):
    """A square around a face, from the brows to the chin, which may be turned."""

    x: float  # of its centre
    y: float
    size: float
    angle: float = 0.0  # radians, clockwise on the screen

    @classmethod
    def from_box(cls, box: Box) -> "Window":
        x, y = box.centre
        return cls(x - 0.5, y - 0.5, math.sqrt(box.area))

    @classmethod
    def from_matrix(cls, matrix: np.ndarray) -> "Window":
        (cosine, _, x), (sine, _, y) = matrix.tolist()
        return cls(x, y, math.hypot(cosine, sine), math.atan2(sine, cosine))

    @property
    def matrix(self) -> np.ndarray:
        """Maps window units (an upright square of side 1 around the origin) to the picture."""
        cosine, sine = self.size * math.cos(self.angle), self.size * math.sin(self.angle)
        return np.array([[cosine, -sine, self.x], [sine, cosine, self.y]])

    @property
    def box(self) -> Box:
        """The square with the same centre and size whose sides follow the picture's."""
        side = max(round(self.size), 1)
        return Box(round(self.x + 0.5 - side / 2), round(self.y + 0.5 - side / 2), side, side)

    def transformed(self, matrix: np.ndarray) -> "Window":
        return Window.from_matrix(compose(matrix, self.matrix))

    def moved(self, right: float, down: float, zoom: float = 1.0, turn: float = 0.0) -> "Window":
        """Shifted along its own sides, in window units, then resized and turned."""
        return Window(right, down, zoom, turn).transformed(self.matrix)

    def to_units(self, points: np.ndarray) -> np.ndarray:
        """Points of the picture in window units."""
        return transform_points(invert(self.matrix), points)

    def to_patch(self, face: float, side: int) -> np.ndarray:
        """Maps the picture to a square patch with this window upright in it, `face` pixels wide."""
        centre = (side - 1) / 2
        return compose(Window(centre, centre, face).matrix, invert(self.matrix))

    def cut(self, pixels: np.ndarray, face: float, side: int) -> np.ndarray:
        """The patch that `to_patch` describes."""
        return warp(pixels, self.to_patch(face, side), side)

    def covers(self, other: "Window") -> bool:
        """Whether the two are too close to be different faces."""
        return math.hypot(self.x - other.x, self.y - other.y) < 0.42 * max(self.size, other.size)


class ScoredWindow(NamedTuple):
    window: Window
    confidence: float  # from 0 to 1; it orders detections and is not a calibrated probability


def distinct(detections: Iterable[ScoredWindow]) -> list[ScoredWindow]:
    """The surest detection of each face, surest first."""
    kept: list[ScoredWindow] = []
    for detection in sorted(detections, key=lambda face: (-face.confidence, face.window)):
        if not any(detection.window.covers(other.window) for other in kept):
            kept.append(detection)
    return kept


class Fit(NamedTuple):
    """A landmarker's answer."""

    landmarks: np.ndarray  # (68, 2)
    window: Window  # the window that these landmarks imply
    quality: float  # higher where the picture looks more like a face at these landmarks

    def transformed(self, matrix: np.ndarray) -> "Fit":
        landmarks = transform_points(matrix, self.landmarks)
        return Fit(landmarks, self.window.transformed(matrix), self.quality)


class WindowDetector(Protocol):
    def detect(self, grey: np.ndarray, smallest: float) -> list[ScoredWindow]:
        """The faces of about `smallest` pixels and up in a uint8 picture."""


class Landmarker(Protocol):
    @property
    def mean_shape(self) -> np.ndarray:
        """The mean landmarks, in window units."""

    def fit(self, grey: np.ndarray, start: Window, close: bool = False) -> Fit:
        """The landmarks of the face near `start`, in a uint8 picture with even tones.

        `close` promises a start as good as a detector's, which may save work.
        """
