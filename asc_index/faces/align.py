"""Similarity transforms, and pictures resampled through them.

Points are (x, y), with the centre of the top left pixel at (0, 0). A transform is a (2, 3) matrix.
"""

import math

import cv2
import numpy as np

from asc_index.errors import InputError

# Bilinear sampling alone aliases once a picture shrinks by more than this.
_PLAIN_SHRINK = 1.35


def similarity_transform(points: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The rotation, scale and shift that bring (n, 2) `points` nearest `targets`. Never a flip."""
    source, target = _complex(points), _complex(targets)
    if source.shape != target.shape:
        raise InputError(f"cannot align {len(source)} points to {len(target)} targets")
    source_centre, target_centre = source.sum() / len(source), target.sum() / len(target)
    source = source - source_centre
    spread = np.vdot(source, source).real
    if not spread > 0:
        raise InputError("cannot align points that all lie in one place")
    factor = np.vdot(source, target) / spread
    shift = target_centre - factor * source_centre
    return np.array(
        [[factor.real, -factor.imag, shift.real], [factor.imag, factor.real, shift.imag]]
    )


def transform_points(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Apply a transform to (..., 2) points."""
    return points @ matrix[:, :2].T + matrix[:, 2]


def invert(matrix: np.ndarray) -> np.ndarray:
    """The transform that undoes `matrix`."""
    return cv2.invertAffineTransform(matrix)


def compose(second: np.ndarray, first: np.ndarray) -> np.ndarray:
    """The transform that applies `first`, then `second`."""
    matrix = second[:, :2] @ first
    matrix[:, 2] += second[:, 2]
    return matrix


def resizing(x_factor: float, y_factor: float) -> np.ndarray:
    """Where resizing a picture moves its points: corners stay put, so pixel centres shift."""
    return np.array([[x_factor, 0, (x_factor - 1) / 2], [0, y_factor, (y_factor - 1) / 2]])


def resize(pixels: np.ndarray, factor: float) -> tuple[np.ndarray, np.ndarray]:
    """A picture resized by about `factor`, and the exact transform to it."""
    height, width = pixels.shape[:2]
    size = max(round(width * factor), 1), max(round(height * factor), 1)
    method = cv2.INTER_AREA if factor < 0.7 else cv2.INTER_LINEAR
    matrix = resizing(size[0] / width, size[1] / height)
    return cv2.resize(pixels, size, interpolation=method), matrix


def shrink(pixels: np.ndarray, factor: float) -> tuple[np.ndarray, np.ndarray]:
    """As `resize`, several times as fast: by halves, then bilinearly."""
    height, width = pixels.shape[:2]
    size = max(round(width * factor), 1), max(round(height * factor), 1)
    matrix = resizing(size[0] / width, size[1] / height)
    while pixels.shape[1] >= 2 * size[0] and pixels.shape[0] >= 2 * size[1]:
        pixels = cv2.resize(pixels, (pixels.shape[1] // 2, pixels.shape[0] // 2))
    return (pixels if pixels.shape[1::-1] == size else cv2.resize(pixels, size)), matrix


def warp(
    pixels: np.ndarray, matrix: np.ndarray, size: int | tuple[int, int], blank: int | None = None
) -> np.ndarray:
    """Resample a picture into one of `size`, (width, height), without aliasing.

    `matrix` maps the picture's points to the result's. The grey level `blank` fills any gap, or
    else the picture's edge pixels do.
    """
    width, height = _sides(size)
    step = 1 / max(math.hypot(matrix[0, 0], matrix[1, 0]), 1e-6)
    # Sampling more finely than the picture's own pixels would gain nothing.
    samples = min(math.ceil(step / _PLAIN_SHRINK), max(pixels.shape) // max(width, height) + 2)
    if samples > 1:
        matrix = compose(resizing(samples, samples), matrix)
    border = cv2.BORDER_REPLICATE if blank is None else cv2.BORDER_CONSTANT
    sides = width * samples, height * samples
    result = cv2.warpAffine(pixels, matrix, sides, borderMode=border, borderValue=(blank or 0,) * 3)
    if samples > 1:
        result = cv2.resize(result, (width, height), interpolation=cv2.INTER_AREA)
    return result


def align_face(
    pixels: np.ndarray, points: np.ndarray, targets: np.ndarray, size: int | tuple[int, int]
) -> np.ndarray:
    """A grey or colour picture of `size`, (width, height), with `points` brought to `targets`."""
    return warp(pixels, similarity_transform(points, targets), size)


def face_mask(landmarks: np.ndarray, size: int | tuple[int, int]) -> np.ndarray:
    """(height, width) booleans: true inside the outline of 68 landmarks, from brows to jaw."""
    width, height = _sides(size)
    mask = np.zeros((height, width), np.uint8)
    cv2.fillConvexPoly(mask, cv2.convexHull(np.rint(landmarks).astype(np.int32)), (1,))
    return mask.astype(bool)


def _sides(size: int | tuple[int, int]) -> tuple[int, int]:
    return size if isinstance(size, tuple) else (size, size)


def _complex(points: np.ndarray) -> np.ndarray:
    points = np.ascontiguousarray(points, np.float64)
    if points.ndim != 2 or points.shape[1] != 2 or len(points) < 2:
        raise InputError(f"expected two or more (x, y) points, not an array of {points.shape}")
    return points.view(np.complex128)[:, 0]
