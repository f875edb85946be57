"""Poor conditions to put a training photo in. Strangers who share one look more alike."""

from collections.abc import Callable

import cv2
import numpy as np

from asc_index.geometry import Box
from asc_index.imaging import to_grey

Condition = Callable[[np.ndarray, Box, np.random.Generator], np.ndarray]


def blurred(rgb: np.ndarray, face: Box, rng: np.random.Generator) -> np.ndarray:
    return cv2.GaussianBlur(rgb, (0, 0), face.width * rng.uniform(0.02, 0.065))


def shrunk(rgb: np.ndarray, face: Box, rng: np.random.Generator) -> np.ndarray:
    """To a face of a dozen or two pixels, and enlarged again so that any detector may find it."""
    factor = min(rng.uniform(12, 28) / face.width, 1)
    small = cv2.resize(rgb, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
    return cv2.resize(small, rgb.shape[1::-1])


def studio(rgb: np.ndarray, face: Box, rng: np.random.Generator) -> np.ndarray:
    """A small grey print, cropped to the head, with one photographer's tones."""
    head = _around(to_grey(rgb), face, 1.25)
    factor = min(110 / len(head), 1)
    head = cv2.resize(head, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
    return (255 * (cv2.equalizeHist(head) / 255) ** 0.8 * 0.75 + 20).astype(np.uint8)


def harshly_lit(rgb: np.ndarray, face: Box, rng: np.random.Generator) -> np.ndarray:
    """A grey crop under one lamp, which may leave most of it in the dark."""
    grey = _around(to_grey(rgb), face, 0.95).astype(np.float32)
    rows, columns = np.indices(grey.shape) / np.reshape(grey.shape, (2, 1, 1)) * 2 - 1
    # A face is taken for a dome, with its own shading as further relief.
    relief = cv2.GaussianBlur(grey, (0, 0), face.width / 40) / 255
    slopes = np.gradient(relief * face.width / 8)
    azimuth, elevation = rng.uniform(-1.9, 1.9), rng.uniform(-0.7, 0.9)
    towards = np.sqrt((1.6 - rows**2 - columns**2).clip(min=0.05))
    light = (columns - slopes[1]) * np.sin(azimuth) + towards * np.cos(azimuth)
    light = light * np.cos(elevation) - (rows - slopes[0]) * np.sin(elevation)
    lit = grey * (light.clip(0, 1.4) + 0.03) + rng.normal(0, 1, grey.shape)
    return np.rint(lit).clip(0, 255).astype(np.uint8)


CONDITIONS: tuple[Condition, ...] = (blurred, shrunk, studio, harshly_lit)


def _around(pixels: np.ndarray, face: Box, zoom: float) -> np.ndarray:
    size = (
        max(round(zoom * face.width), 8),
        max(round(zoom * max(face.height, 1.15 * face.width)), 8),
    )
    return cv2.getRectSubPix(pixels, size, face.centre)
