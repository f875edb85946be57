"""YuNet, the face detector of Wu, Peng and Yu. It finds upright faces of 10 to 300 pixels."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import cv2
import numpy as np

from asc_index.faces.align import compose, invert, shrink, transform_points, warp
from asc_index.faces.window import Window

_STRIDES = (8, 16, 32)
_OUTPUTS = [f"{kind}_{stride}" for stride in _STRIDES for kind in ("cls", "obj", "bbox", "kps")]
_BLANK = 128
_DIM = 70  # a mean level
_MOST_SPARE = 2.7  # pixels of a picture for one of a look
_REACH = (-1.5, 1.5)  # of a look at any angle, in faces
_SAME_FACE = 0.3  # intersection over union
_INSIDE = 0.7  # a box with this share inside a surer one shows a part of that face


class Sighting(NamedTuple):
    """A face in a picture. It may be turned: `width` and `height` follow its own sides."""

    score: float
    centre: np.ndarray
    width: float
    height: float
    points: np.ndarray  # (5, 2)

    @property
    def angle(self) -> float:
        """From the line between the eyes and the mouth, which a profile has too."""
        x, y = (self.points[3] + self.points[4] - self.points[0] - self.points[1]).tolist()
        return math.atan2(-x, y)

    @property
    def window(self) -> Window:
        """The square around it that is as high as it is."""
        return Window(self.centre[0], self.centre[1], self.height, self.angle)

    @property
    def edges(self) -> np.ndarray:
        """Left, top, right and bottom of its box, whose sides follow the picture's."""
        on_its_side = round(self.angle / (math.pi / 2)) % 2
        half = np.array((self.height, self.width) if on_its_side else (self.width, self.height)) / 2
        return np.concatenate([self.centre - half, self.centre + half])

    def transformed(self, matrix: np.ndarray) -> "Sighting":
        zoom = math.hypot(matrix[0, 0], matrix[1, 0])
        centre, points = (transform_points(matrix, each) for each in (self.centre, self.points))
        return Sighting(self.score, centre, zoom * self.width, zoom * self.height, points)


class YuNet:
    """Threads may share it."""

    def __init__(self, session: Any) -> None:
        self._session = session

    def scan(self, rgb: np.ndarray, least: float, margin: int = 0) -> list[Sighting]:
        """The faces that score `least` or more. A `margin` helps with those that the frame cuts."""
        height, width = rgb.shape[:2]
        sides = (-(-(side + 2 * margin) // 32) * 32 for side in (height, width))
        canvas = np.full((1, 3, *sides), _BLANK, np.float32)
        canvas[0, ::-1, margin : margin + height, margin : margin + width] = cv2.split(rgb)
        back = np.array([[1.0, 0, -margin], [0, 1.0, -margin]])
        return [face.transformed(back) for face in self._run(canvas, least)[0]]

    def look_at(
        self, rgb: np.ndarray, guesses: Sequence[Window], face: int, least: float = 0.2
    ) -> list[Sighting | None]:
        """For each guess, the face there, seen upright and `face` pixels high."""
        side = 2 * face
        matrices = [guess.to_patch(face, side) for guess in guesses]
        rgb, back = _no_finer_than_needed(rgb, guesses, face)
        # A face in shadow is brightened, whatever the light around it.
        middle = slice(side // 3, 2 * side // 3)
        canvas = np.empty((len(guesses), 3, side, side), np.float32)
        for planes, matrix in zip(canvas, matrices, strict=True):
            patch = warp(rgb, compose(matrix, back), side, _BLANK)
            gain = _DIM / max(sum(cv2.mean(patch[middle, middle])) / 3, _DIM / 8)
            planes[::-1] = cv2.split(cv2.convertScaleAbs(patch, alpha=max(gain, 1)))
        found: list[Sighting | None] = []
        for faces, matrix in zip(self._run(canvas, least), matrices, strict=True):
            there = (
                each
                for each in faces
                if math.dist(each.centre, (face, face)) < 0.4 * face and each.height > 0.45 * face
            )
            best = next(there, None)
            found.append(best and best.transformed(invert(matrix)))
        return found

    def _run(self, canvas: np.ndarray, least: float) -> list[list[Sighting]]:
        outputs = self._session.run(_OUTPUTS, {"input": canvas})
        kinds = (np.concatenate(outputs[kind::4], axis=1) for kind in range(4))
        classes, objects, boxes, points = kinds
        scores, grid = np.sqrt(classes * objects)[..., 0], _grid(*canvas.shape[2:])
        found = []
        for picture, cells in enumerate(map(np.flatnonzero, scores >= least)):
            box, places, strides = boxes[picture, cells], grid[cells, :10], grid[cells, 10:]
            shapes = box[:, :2] + places[:, :2], np.exp(box[:, 2:]), points[picture, cells] + places
            table = np.hstack([scores[picture, cells, None], strides * np.hstack(shapes)])
            found.append(_vote(table) if len(cells) else [])
        return found


def _no_finer_than_needed(
    rgb: np.ndarray, guesses: Sequence[Window], face: int
) -> tuple[np.ndarray, np.ndarray]:
    """Pixels for these looks, and the way back. Each look would smooth a large face all over again."""
    if (spare := min(guess.size for guess in guesses) / face) < _MOST_SPARE:
        return rgb, np.eye(2, 3)
    block = 2 ** int(math.log2(spare))
    corners = [(x + side * size, y + side * size) for x, y, size, _ in guesses for side in _REACH]
    height, width = rgb.shape[:2]
    (left, top), far = np.clip([np.min(corners, 0), np.max(corners, 0)], 0, (width, height)).astype(
        int
    )
    right, bottom = far - (far - (left, top)) % block
    if right <= left or bottom <= top:
        return rgb, np.eye(2, 3)
    small, to_small = shrink(rgb[top:bottom, left:right], 1 / block)
    return small, invert(to_small) + [(0, 0, left), (0, 0, top)]


@lru_cache(maxsize=16)
def _grid(height: int, width: int) -> np.ndarray:
    """For each of the network's cells: its column and row five times, then its stride."""
    levels = []
    for stride in _STRIDES:
        rows, columns = np.indices((height // stride, width // stride), np.float32).reshape(2, -1)
        levels.append(np.column_stack([columns, rows] * 5 + [np.full_like(rows, stride)]))
    return np.concatenate(levels)


def _vote(table: np.ndarray) -> list[Sighting]:
    """One face for each cluster of cells, placed by their weighted mean."""
    halves = table[:, 3:5] / 2
    faces = []
    for cluster in _clusters(
        table[:, 0], np.hstack([table[:, 1:3] - halves, table[:, 1:3] + halves])
    ):
        weights = (table[cluster, 0] / table[cluster[0], 0]) ** 16
        mean = weights @ table[cluster] / weights.sum()
        points = mean[5:].reshape(5, 2)
        faces.append(Sighting(float(table[cluster[0], 0]), mean[1:3], mean[3], mean[4], points))
    return faces


def surest(faces: Sequence[Sighting]) -> list[Sighting]:
    """The surest sighting of each face, surest first."""
    if len(faces) < 2:
        return list(faces)
    scores, edges = np.array([each.score for each in faces]), np.array([f.edges for f in faces])
    return [faces[cluster[0]] for cluster in _clusters(scores, edges, _INSIDE)]


def _clusters(scores: np.ndarray, edges: np.ndarray, inside: float = 1.0) -> list[np.ndarray]:
    """Greedy suppression. Each cluster begins with its surest box."""
    areas = (edges[:, 2:] - edges[:, :2]).prod(axis=1)
    left, clusters = np.argsort(-scores, kind="stable"), []
    while len(left):
        first, rest = edges[left[0]], edges[left]
        sides = np.minimum(first[2:], rest[:, 2:]) - np.maximum(first[:2], rest[:, :2])
        shared, area = sides.clip(min=0).prod(axis=1), areas[left[0]]
        same = shared >= _SAME_FACE * (area + areas[left] - shared)
        same |= shared > inside * np.minimum(area, areas[left])
        same[0] = True
        clusters.append(left[same])
        left = left[~same]
    return clusters
