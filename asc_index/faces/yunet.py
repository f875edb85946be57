"""YuNet, the face detector of Wu, Peng and Yu. It finds upright faces of 10 to 300 pixels."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import cv2
import numpy as np

from asc_index.faces.align import compose, invert, shrink, transform_points, warp
from asc_index.faces.window import Window

_STRIDES = (8, 16, 32)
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
    """Its session runs `yunet_graph.joined_graph`. Threads may share it."""

    def __init__(self, session: Any) -> None:
        self._session = session

    def scan(self, rgb: np.ndarray, least: float, margin: int = 0) -> list[Sighting]:
        """The faces that score `least` or more. A `margin` helps with those that the frame cuts."""
        height, width = rgb.shape[:2]
        sides = (-(-(side + 2 * margin) // 32) * 32 for side in (height, width))
        canvas = np.full((1, 3, *sides), _BLANK, np.float32)
        canvas[0, ::-1, margin : margin + height, margin : margin + width] = cv2.split(rgb)
        back = np.array([[1.0, 0, -margin], [0, 1.0, -margin]])
        return [face.transformed(back) for face in next(self._run(canvas, least))]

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

    def _run(self, canvas: np.ndarray, least: float) -> Iterator[Iterator[Sighting]]:
        """Each picture's faces, surest first."""
        (outputs,) = self._session.run(None, {"input": canvas})
        odds = 1 + np.exp(np.minimum(-outputs[..., :2].transpose(2, 0, 1), 40, order="C"))
        scores, grid = (odds[0] * odds[1]) ** -0.5, _grid(*canvas.shape[2:])
        for picture, cells in enumerate(map(np.flatnonzero, scores >= least)):
            shapes, places = outputs[picture, cells, 2:], grid[cells]
            shapes[:, 2:4] = np.exp(shapes[:, 2:4])
            yield _vote(scores[picture, cells], (shapes + places[:, 1:]) * places[:, :1])


def _no_finer_than_needed(
    rgb: np.ndarray, guesses: Sequence[Window], face: int
) -> tuple[np.ndarray, np.ndarray]:
    """Pixels for these looks, and the way back. A large face is shrunk once for all of them."""
    if (spare := min(guess.size for guess in guesses) / face) < _MOST_SPARE:
        return rgb, np.eye(2, 3)
    block = 2 ** int(math.log2(spare))
    corners = [(x + side * size, y + side * size) for x, y, size, _ in guesses for side in _REACH]
    inside = np.clip(corners, 0, rgb.shape[1::-1]).astype(int)
    left, top = inside.min(axis=0)
    width, height = np.ptp(inside, axis=0) // block * block
    if not (width and height):
        return rgb, np.eye(2, 3)
    small, to_small = shrink(rgb[top : top + height, left : left + width], 1 / block)
    back = invert(to_small)
    back[:, 2] += left, top
    return small, back


@lru_cache(maxsize=16)
def _grid(height: int, width: int) -> np.ndarray:
    """For each of the network's cells: its stride, then the origin of its box and of its points."""
    levels = []
    for stride in _STRIDES:
        rows, columns = np.indices((height // stride, width // stride), np.float32).reshape(2, -1)
        zeros = np.zeros_like(rows)
        levels.append([zeros + stride, columns, rows, zeros, zeros, *[columns, rows] * 5])
    return np.hstack(levels).T


def _vote(scores: np.ndarray, shapes: np.ndarray) -> Iterator[Sighting]:
    """One face for each cluster of cells, placed by their weighted mean."""
    if not len(scores):
        return
    centres, halves = shapes[:, :2], shapes[:, 2:4] / 2
    for cluster in _clusters(scores, np.concatenate([centres - halves, centres + halves], 1)):
        weights = (scores[cluster] / scores[cluster[0]]) ** 16
        mean = weights @ shapes[cluster] / weights.sum()
        points = mean[4:].reshape(5, 2)
        yield Sighting(float(scores[cluster[0]]), mean[:2], mean[2], mean[3], points)


def surest(faces: Sequence[Sighting]) -> list[Sighting]:
    """The surest sighting of each face, surest first."""
    if len(faces) < 2:
        return list(faces)
    scores, edges = np.array([each.score for each in faces]), np.array([f.edges for f in faces])
    return [faces[cluster[0]] for cluster in _clusters(scores, edges, _INSIDE)]


def _clusters(scores: np.ndarray, edges: np.ndarray, inside: float = 1.0) -> Iterator[np.ndarray]:
    """Greedy suppression. Each cluster begins with its surest box."""
    areas = (edges[:, 2] - edges[:, 0]) * (edges[:, 3] - edges[:, 1])
    left = np.argsort(-scores, kind="stable")
    while len(left):
        rest, sizes = edges[left], areas[left]
        sides = np.minimum(rest[0, 2:], rest[:, 2:]) - np.maximum(rest[0, :2], rest[:, :2])
        shared = np.multiply(*np.maximum(sides, 0).T)
        same = shared >= _SAME_FACE * (sizes[0] + sizes - shared)
        same |= shared > inside * np.minimum(sizes[0], sizes)
        same[0] = True
        yield left[same]
        left = left[~same]
