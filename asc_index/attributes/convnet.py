"""A convolutional network small enough for NumPy: grey pictures in, one logit each out."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

STRIDES = (2, 2, 1, 1)
_SIDES, _CHANNELS = (4, 3, 3, 3), (1, 16, 32, 48, 48)
# Of the parameters: each layer's weights and biases in turn, and then those of the output.
SHAPES = (
    *(
        shape
        for side, (before, after) in zip(_SIDES, pairwise(_CHANNELS), strict=True)
        for shape in ((side, side, before, after), (after,))
    ),
    (2 * _CHANNELS[-1],),
    (1,),
)


def windows(maps: np.ndarray, side: int, stride: int) -> np.ndarray:
    """From (n, rows, columns, channels) to (n, fewer rows, fewer columns, side² x channels)."""
    count, height, width, channels = maps.shape
    places = _window_places(height, width, side, stride)
    seen = maps.reshape(count, height * width, channels).take(places, axis=1)
    return seen.reshape(count, *places.shape[:2], -1)


@cache
def _window_places(height: int, width: int, side: int, stride: int) -> np.ndarray:
    places = np.arange(height * width).reshape(height, width)
    return sliding_window_view(places, (side, side))[::stride, ::stride].copy()


def forward(
    parameters: Sequence[np.ndarray], pictures: np.ndarray, trace: list[np.ndarray] | None = None
) -> np.ndarray:
    """The output reads each last channel's mean and maximum, so an eye may lie anywhere.

    `trace` collects each layer's windows and maps, for training.
    """
    maps = pictures[..., np.newaxis]
    for layer, stride in enumerate(STRIDES):
        weights, biases = parameters[2 * layer : 2 * layer + 2]
        seen = windows(maps, len(weights), stride)
        flat = seen.reshape(-1, seen.shape[-1]) @ weights.reshape(-1, len(biases))
        maps = np.maximum(flat + biases, 0).reshape(*seen.shape[:3], -1)
        if trace is not None:
            trace += seen, maps
    return np.asarray(pooled(maps) @ parameters[-2] + parameters[-1])


def pooled(maps: np.ndarray) -> np.ndarray:
    return np.hstack([maps.mean(axis=(1, 2)), maps.max(axis=(1, 2))])
