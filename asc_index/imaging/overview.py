"""A small picture of a whole page, and how sharp a small picture is."""

import io

import numpy as np
from PIL import Image

from asc_index.imaging.page import Page

OVERVIEW_SIDE = 224
_LONGEST_VIEW = 4096  # of a strip, whose short side would otherwise ask for all of its pixels
_FAR = 4  # pixels
_CROP_MARGIN = 0.25


def small_view(page: Page) -> np.ndarray:
    """The page with as many pixels as an overview needs."""
    return page.view(min(OVERVIEW_SIDE / min(page.size), _LONGEST_VIEW / max(page.size), 1))


def overview(page: Page) -> bytes:
    """All of the page, squeezed into a square, as a JPEG file."""
    return squeezed(small_view(page))


def squeezed(view: np.ndarray) -> bytes:
    """The overview, from the `small_view`."""
    square = Image.fromarray(view).resize((OVERVIEW_SIDE, OVERVIEW_SIDE), Image.Resampling.BICUBIC)
    square.save(file := io.BytesIO(), "JPEG", quality=92, subsampling=0)
    return file.getvalue()


def face_sharpness(crop: bytes) -> float:
    """Of the face alone, without a background that may be the part in focus."""
    return sharpness(crop, _CROP_MARGIN)


def sharpness(jpeg: bytes, margin: float = 0.0) -> float:
    """From 0, where all edges are ramps, to 1 for noise, whatever the contrast.

    Across a ramp, pixels that lie four times as far apart differ four times as much. The worse
    direction counts, as a shake blurs only one. `margin` is the share to leave out on each side.
    """
    with Image.open(io.BytesIO(jpeg), formats=["JPEG"]) as picture:
        picture.draft("L", picture.size)
        grey = np.asarray(picture.convert("L"), np.float32)
    rows, columns = (round(margin * length) for length in grey.shape)
    grey = grey[rows : len(grey) - rows, columns : grey.shape[1] - columns]
    ratios = []
    for lines in (grey, grey.T):
        near, far = (np.square(lines[step:] - lines[:-step]).sum() for step in (1, _FAR))
        ratios.append(np.sqrt(near / far) if far else 0)
    return float(np.clip((_FAR * min(ratios) - 1) / (_FAR - 1), 0, 1))
