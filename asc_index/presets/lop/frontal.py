"""A face bent towards the mean shape."""

import cv2
import numpy as np

from asc_index.faces import FIVE_POINT_TEMPLATE, five_points, similarity_transform, transform_points
from asc_index.imaging import to_grey
from asc_index.pipeline.records import FoundFace

_FRONTAL_SIDE = 128
_FRONTAL_EYES = 48
_FRONTAL_POINTS = FIVE_POINT_TEMPLATE * _FRONTAL_EYES + (63.5, 44)
# A slacker spline would also flatten the differences between people's faces.
_STIFFNESS = 3.0
_GRID = 32  # the spline is computed at this many places a side, and interpolated between them


class FrontalView:
    """Bends a face towards the mean shape by a thin-plate spline, to undo pose and expression."""

    def __init__(self, mean_shape: np.ndarray) -> None:
        placing = similarity_transform(five_points(mean_shape), _FRONTAL_POINTS)
        self.shape = transform_points(placing, mean_shape)
        steps = (np.arange(_GRID) + 0.5) * _FRONTAL_SIDE / _GRID - 0.5
        places = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
        self._spline = _spline_weights(self.shape / _FRONTAL_EYES, places / _FRONTAL_EYES)

    def of(self, face: FoundFace) -> np.ndarray:
        """A (128, 128) grey picture whose landmarks lie near `shape`."""
        sources = (self._spline @ face.landmarks).astype(np.float32).reshape(_GRID, _GRID, 2)
        sources = cv2.resize(sources, (_FRONTAL_SIDE, _FRONTAL_SIDE))
        grey = to_grey(face.pixels)
        return cv2.remap(grey, sources, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]


def _spline_weights(knots: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(places, knots): the smoothing spline's value at each place, from its values at the knots."""

    def basis(points: np.ndarray) -> np.ndarray:
        squares = ((points[:, np.newaxis] - knots) ** 2).sum(axis=2)
        return np.column_stack([squares * np.log(squares + 1e-12), np.ones(len(points)), points])

    count = len(knots)
    system = np.zeros((count + 3, count + 3))
    system[:count] = basis(knots)
    system[count:, :count] = system[:count, count:].T
    system[:count, :count] += _STIFFNESS * np.eye(count)
    return (basis(places) @ np.linalg.inv(system)[:, :count]).astype(np.float32)
