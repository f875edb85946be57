"""Pictures of a found face, each as one of its readers wants it."""

from dataclasses import replace

import cv2
import numpy as np

from asc_index.attributes.monochrome import is_monochrome
from asc_index.faces import FIVE_POINT_TEMPLATE
from asc_index.faces.align import similarity_transform, warp
from asc_index.imaging import encode_jpeg, to_grey
from asc_index.imaging.binning import bin_face
from asc_index.pipeline.records import FoundFace

THUMBNAIL_SIDE = 128
THUMBNAIL_POINTS = FIVE_POINT_TEMPLATE * 32 + (63.5, 55)
_ONE_PAGE = 4072  # bytes; a larger crop takes twice the room in an index


def prepare(found: FoundFace, binning: str) -> FoundFace:
    """Make a toned print plain grey, and bin a dark face."""
    pixels = found.pixels
    if is_monochrome(pixels):
        pixels = without_colour(pixels)
    return replace(found, pixels=bin_face(pixels, found.inner_box, binning))


def is_grey(prepared: FoundFace) -> bool:
    """Preparing a monochrome face leaves its channels equal."""
    sample = prepared.pixels[::4, ::4]
    return bool((sample[:, :, 0] == sample[:, :, 2]).all())


def without_colour(rgb: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(to_grey(rgb), cv2.COLOR_GRAY2RGB)


def framed(found: FoundFace, targets: np.ndarray, side: int, blank: int) -> np.ndarray:
    """The face with its five points at `targets`, and the level `blank` beyond the photo's edge."""
    left, top, width, height = found.visible if found.visible.area else (0, 0, 1, 1)
    matrix = similarity_transform(found.five_points - (left, top), targets)
    return warp(found.pixels[top : top + height, left : left + width], matrix, side, blank)


def thumbnail(found: FoundFace) -> bytes:
    """A small upright JPEG of the head."""
    head = framed(found, THUMBNAIL_POINTS, THUMBNAIL_SIDE, 128)
    for quality in (80, 65, 50):
        if len(jpeg := encode_jpeg(head, quality)) <= _ONE_PAGE:
            break
    return jpeg
