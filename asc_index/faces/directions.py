"""Gradient energy by direction, for a few small pictures.

`gradients` has a compiled kernel with the same result, for searching whole photos. Loading numba
takes as long as this needs for thousands of faces.
"""

import cv2
import numpy as np

DIRECTIONS = 8
CELL = 2  # pixels a side
_TAPS = np.array([1, 2, 3, 3, 2, 1], np.float32)


def small_direction_planes(grey: np.ndarray) -> np.ndarray:
    """See `gradients.direction_planes`."""
    rows, columns = grey.shape[0] // CELL, grey.shape[1] // CELL
    padded = cv2.copyMakeBorder(grey, 3, 3, 3, 3, cv2.BORDER_REPLICATE).astype(np.int16)
    dx, dy = padded[1:-1, 2:] - padded[1:-1, :-2], padded[2:, 1:-1] - padded[:-2, 1:-1]
    parts = np.empty((DIRECTIONS, *dx.shape), np.int16)
    for k in range(0, DIRECTIONS, 2):
        parts[k], parts[k + 1] = 2 * (dx - np.abs(dy)), 3 * np.minimum(dx, dy)
        dx, dy = dy, -dx
    stacked = np.maximum(parts, 0, out=parts).reshape(-1, parts.shape[2])
    sums = cv2.sepFilter2D(stacked, cv2.CV_32F, _TAPS, _TAPS, anchor=(0, 0)).reshape(parts.shape)
    return np.asarray(sums[:, : CELL * rows : CELL, : CELL * columns : CELL] * np.float32(1 / 288))
