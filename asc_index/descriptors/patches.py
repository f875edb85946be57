"""Where the 175 patches of an aligned face lie."""

import numpy as np
from numpy.typing import ArrayLike

from asc_index.errors import InputError

COMPONENTS = ("left eye", "right eye", "nose tip", "left mouth corner", "right mouth corner")
GRID = (7, 5)  # rows and columns of patches at each component
PATCH_COUNT = len(COMPONENTS) * GRID[0] * GRID[1]


def patch_corners(five_points: ArrayLike, patch: int, stride: int = 8) -> np.ndarray:
    """The (left, top) of each patch in a grid centred on each point.

    `five_points` is (5, 2), as (x, y) in the order of `COMPONENTS`, with the viewer's left and
    right. The result is int64, (175, 2): point by point, each in reading order.
    """
    points = np.asarray(five_points, np.float64)
    if points.shape != (len(COMPONENTS), 2) or not np.isfinite(points).all():
        raise InputError(f"expected five finite (x, y) points, not an array of {points.shape}")
    rows, columns = np.indices(GRID).reshape(2, -1)
    steps = np.column_stack([columns - (GRID[1] - 1) / 2, rows - (GRID[0] - 1) / 2])
    corners = points[:, None] + steps * stride - (patch - 1) / 2
    return np.floor(corners + 0.5).astype(np.int64).reshape(-1, 2)
