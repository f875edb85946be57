"""What attribute classifiers read: edges, colours and shape, region by region.

No attribute depends on which side of the face shows it, so each map is folded onto its left half.
That halves the features and their noise.
"""

import cv2
import numpy as np

from asc_index.attributes.hidden import PART_HEIGHTS
from asc_index.faces import (
    FIVE_POINT_TEMPLATE,
    MIRRORED,
    align_face,
    similarity_transform,
    transform_points,
)
from asc_index.faces.directions import CELL, DIRECTIONS, small_direction_planes
from asc_index.imaging import to_grey
from asc_index.pipeline.records import FoundFace

# Where the five points lie in each view, and the view's width and height.
_FACE = FIVE_POINT_TEMPLATE * 42 + (47.5, 28), (96, 96)
_HEAD = FIVE_POINT_TEMPLATE * 24 + (47.5, 56), (96, 128)  # with the hat, the hair and the collar
_EYES = FIVE_POINT_TEMPLATE[:2] * 47 + (47.5, 20), (96, 48)
_PARTS = np.array([[(x, y) for x in (-0.4, 0, 0.4)] for y in PART_HEIGHTS.values()])
_BANDS = 4
_MIRRORED_PLANES = [*((DIRECTIONS // 2 - np.arange(DIRECTIONS)) % DIRECTIONS), DIRECTIONS]
# These give the means and deviations of luma and chroma about the same spread.
_COLOUR_SCALES = 1 / np.array([90, 18, 16, 25, 5, 5], np.float32)


def appearance_regions(found: FoundFace) -> list[np.ndarray]:
    """A flat float32 array for each region."""
    points = found.five_points
    face, head = (align_face(found.pixels, points, *view) for view in (_FACE, _HEAD))
    eyes = _edges(to_grey(align_face(found.pixels, points[:2], *_EYES)), cell=4)
    maps = (_edges(to_grey(face), 8), _edges(to_grey(head), 8), _colours(face), _colours(head))
    brow, eye, cheek, bridge = eyes[:, :3, :9], eyes[:, 3:7, :9], eyes[:, 7:, :9], eyes[:, :, 9:]
    return [
        *(band for planes in maps for band in _bands(planes)),
        *(region.ravel() for region in (brow, eye, cheek, bridge)),
        _shape(found),
    ]


def head_regions(found: FoundFace) -> list[np.ndarray]:
    """What a face network's crop leaves out or ignores: hair, hat, collar and colours."""
    face, head = (align_face(found.pixels, found.five_points, *view) for view in (_FACE, _HEAD))
    maps = _edges(to_grey(head), 8), _colours(head)
    return [*(half for planes in maps for half in _bands(planes, 2)), _colours(face).ravel()]


def cut_off(found: FoundFace) -> list[str]:
    """The parts of a head that lie mostly beyond the photo's edge."""
    placing = similarity_transform(FIVE_POINT_TEMPLATE, found.five_points)
    points = transform_points(placing, _PARTS)
    left, top, width, height = found.visible
    inside = (points >= (left, top)) & (points < (left + width, top + height))
    seen = np.asarray(inside.all(axis=2))
    return [part for part, shown in zip(PART_HEIGHTS, seen, strict=True) if shown.mean() < 0.5]


def personal_features(regions: list[np.ndarray]) -> np.ndarray:
    """The part of `appearance_regions` that stays with a person: the face's edges and shape.

    Hair, clothes and colours change from one year or one print to the next.
    """
    return np.concatenate([*regions[:_BANDS], *regions[4 * _BANDS :]])


def network_regions(inner: np.ndarray) -> list[np.ndarray]:
    """More regions, from the (channels, rows, columns) map inside the face network."""
    roots = np.sqrt(inner) / 2
    return _bands(_left_half(roots + roots[:, :, ::-1]))


def _edges(grey: np.ndarray, cell: int) -> np.ndarray:
    """(9, rows, columns / 2): each direction's share of nearby gradients, and their strength."""
    planes = small_direction_planes(grey)
    planes = _pooled(planes.reshape(-1, planes.shape[2]), cell // CELL)
    planes = planes.reshape(DIRECTIONS, -1, planes.shape[1])
    strength = planes.sum(axis=0)
    typical = strength.mean() + 1e-3
    shares = planes / (cv2.blur(strength, (3, 3)) + typical / 10)
    roots = np.sqrt(np.concatenate([shares, strength[np.newaxis] / (4 * typical)]))
    return _left_half(roots + roots[_MIRRORED_PLANES, :, ::-1])


def _colours(rgb: np.ndarray) -> np.ndarray:
    """(6, rows, columns / 2): the mean and deviation of luma and chroma in cells of 8 pixels."""
    pixels = cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb).astype(np.float32) - 128
    means = _pooled(pixels, 8)
    deviations = np.sqrt((_pooled(pixels * pixels, 8) - means * means).clip(min=0))
    planes = (np.concatenate([means, deviations], axis=2) * _COLOUR_SCALES).transpose(2, 0, 1)
    return _left_half(planes + planes[:, :, ::-1])


def _shape(found: FoundFace) -> np.ndarray:
    placing = similarity_transform(found.five_points, FIVE_POINT_TEMPLATE)
    shape = transform_points(placing, found.landmarks)
    return 10 * (shape + shape[MIRRORED] * (-1, 1)).astype(np.float32).ravel()


def _pooled(planes: np.ndarray, side: int) -> np.ndarray:
    size = planes.shape[1] // side, planes.shape[0] // side
    return cv2.resize(planes, size, interpolation=cv2.INTER_AREA)


def _left_half(planes: np.ndarray) -> np.ndarray:
    return planes[:, :, : planes.shape[2] // 2]


def _bands(planes: np.ndarray, count: int = _BANDS) -> list[np.ndarray]:
    return list(planes.transpose(1, 0, 2).reshape(count, -1))
