"""Gradient energy by direction: what the cascade and the landmarkers see of a picture."""

import cv2
import numpy as np

from asc_index.compiled import kernel
from asc_index.faces.directions import CELL, DIRECTIONS

POINT_FEATURES = 9 * DIRECTIONS  # from `describe_points`


def even_tones(grey: np.ndarray) -> np.ndarray:
    """Stretch a uint8 picture to the full range and lift its shadows, so exposure hardly counts."""
    counts = np.cumsum(np.bincount(grey[::3, ::3].ravel(), minlength=256))
    darkest, brightest = np.searchsorted(counts, [0.002 * counts[-1], 0.998 * counts[-1]])
    levels = np.clip((np.arange(256) - darkest) / max(brightest - darkest, 8), 0, 1)
    return cv2.LUT(grey, np.rint(255 * levels**0.7).astype(np.uint8))


def direction_planes(grey: np.ndarray) -> np.ndarray:
    """(8, height // 2, width // 2) float32: the smoothed gradient energy of each 2x2 cell.

    Plane k holds gradients that point k eighths of a turn clockwise from the x axis. A gradient
    between two directions is split between them as the sides of a parallelogram.
    """
    rows, columns = grey.shape[0] // CELL, grey.shape[1] // CELL
    planes = np.empty((DIRECTIONS, rows, columns), np.float32)
    # One pixel for the derivative, and two for the reach of the smoothing.
    _fill_planes(cv2.copyMakeBorder(grey, 3, 3, 3, 3, cv2.BORDER_REPLICATE), planes)
    return planes


@kernel(fastmath=True)
def _fill_planes(padded: np.ndarray, planes: np.ndarray) -> None:
    """Split each gradient, then filter by [1 2 3 3 2 1] both ways, keeping every second value."""
    _, rows, columns = planes.shape
    width = 2 * columns + 4
    recent = np.empty((6, DIRECTIONS, width), np.int16)
    summed = np.empty(width, np.int16)
    for y in range(2 * rows + 4):
        above, here, below, split = padded[y], padded[y + 1], padded[y + 2], recent[y % 6]
        for sign in range(2):
            flip = np.int16(1 - 2 * sign)
            across, falling = split[4 * sign], split[4 * sign + 1]
            down, rising = split[4 * sign + 2], split[4 * sign + 3]
            zero = np.int16(0)
            for x in range(width):
                dx = np.int16(flip * (np.int16(here[x + 2]) - np.int16(here[x])))
                dy = np.int16(flip * (np.int16(below[x + 1]) - np.int16(above[x + 1])))
                # 2 and 3 stand for 1 and the square root of 2.
                across[x] = 2 * max(np.int16(dx - abs(dy)), zero)
                falling[x] = 3 * max(min(dx, dy), zero)
                down[x] = 2 * max(np.int16(dy - abs(dx)), zero)
                rising[x] = 3 * max(min(np.int16(-dx), dy), zero)
        if y < 5 or y % 2 == 0:
            continue
        for k in range(DIRECTIONS):
            a, b, c = recent[(y + 1) % 6, k], recent[(y + 2) % 6, k], recent[(y + 3) % 6, k]
            d, e, f = recent[(y + 4) % 6, k], recent[(y + 5) % 6, k], recent[y % 6, k]
            for x in range(width):
                summed[x] = a[x] + f[x] + 2 * (b[x] + e[x]) + 3 * (c[x] + d[x])
            line = planes[k, (y - 5) // 2]
            for x in range(columns):
                outer = summed[2 * x] + summed[2 * x + 5]
                middle = summed[2 * x + 1] + summed[2 * x + 4]
                inner = summed[2 * x + 2] + summed[2 * x + 3]
                line[x] = np.float32(np.int32(outer + 2 * middle + 3 * inner)) * np.float32(1 / 288)


def describe_points(planes: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(n, 72) float32 for (n, 2) points in pixels: 3x3 direction histograms, 4 pixels apart.

    Each row holds square roots of shares, so that contrast does not count.
    """
    features = np.empty((len(points), 9 * DIRECTIONS), np.float32)
    _fill_descriptions(planes, np.ascontiguousarray((points - 0.5) / CELL, np.float32), features)
    return features


@kernel(fastmath=True)
def _fill_descriptions(planes: np.ndarray, cells: np.ndarray, features: np.ndarray) -> None:
    _, rows, columns = planes.shape
    one = np.float32(1)
    for point in range(len(cells)):
        feature = features[point]
        whole_x, whole_y = np.floor(cells[point, 0]), np.floor(cells[point, 1])
        right, down = cells[point, 0] - whole_x, cells[point, 1] - whole_y
        total = np.float32(8)  # keeps noise in flat areas from being blown up
        for place in range(9):
            x = np.uint32(min(max(int(whole_x) + 2 * (place % 3 - 1), 0), columns - 2))
            y = np.uint32(min(max(int(whole_y) + 2 * (place // 3 - 1), 0), rows - 2))
            next_x, next_y = x + np.uint32(1), y + np.uint32(1)
            for k in range(DIRECTIONS):
                upper = planes[k, y, x] * (one - right) + planes[k, y, next_x] * right
                lower = planes[k, next_y, x] * (one - right) + planes[k, next_y, next_x] * right
                value = upper * (one - down) + lower * down
                feature[place * DIRECTIONS + k] = value
                total += value
        for index in range(len(feature)):
            feature[index] = np.sqrt(max(feature[index], np.float32(0)) / total)
