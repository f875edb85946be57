"""The picture of a face that the model reads: the head, with its hat, collar and background."""

import numpy as np
from PIL import Image

from asc_index.geometry import Box
from asc_index.imaging import Page
from asc_index.words.files import SIDE

FACE_HEIGHTS = 1.9
_HEIGHT_PER_WIDTH = 1.15  # some detectors' square boxes leave the forehead out


def cut_head(page: Page, box: Box) -> np.ndarray:
    """A square around the face in `box`, as (224, 224, 3) RGB bytes."""
    square = head_around(box)
    return fit_head(page.region(square, min(SIDE / square.width, 1)))


def head_around(box: Box) -> Box:
    side = max(round(FACE_HEIGHTS * max(_HEIGHT_PER_WIDTH * box.width, box.height)), 1)
    x, y = box.centre
    return Box(round(x - side / 2), round(y - side / 2), side, side)


def fit_head(pixels: np.ndarray) -> np.ndarray:
    """A picture of a head, resized as the model's own processor does it."""
    return np.asarray(Image.fromarray(pixels).resize((SIDE, SIDE), Image.Resampling.BICUBIC))
