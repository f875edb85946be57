"""A boosted cascade that scores every place, size and angle at which a face could lie.

It is a soft cascade of small decision trees over gradient channels, after Dollar's aggregate
channel features. The first trees run on all windows at once, in vector instructions; the few
windows that survive them go through the rest one by one.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from asc_index.compiled import kernel
from asc_index.errors import ModelError
from asc_index.faces.align import resize, transform_points
from asc_index.faces.channels import FACE, FEATURES, REACH, TURNS, channels_of, feature_offsets
from asc_index.faces.gradients import CELL
from asc_index.modelstore.archive import pack_arrays, unpack_arrays

DEPTH = 3
NODES = 2**DEPTH - 1
DENSE_TREES = 32
SCORE_UNIT = 48  # leaves are whole numbers; this many make 1
REJECTED = -32768

_LEVELS_PER_OCTAVE = 3
_HEADROOM = 0.9  # the smallest face gets a level on each side of it, as any other does
_MARGIN = 11  # pixels of repeated edge, so that a face may fill the picture or be cut by its edge
_SMALLEST_LEVEL = 15  # pixels
_BAND = 1024  # rows scanned at a time, which bounds memory
_RUN = 2048  # windows in the dense pass at a time, which keeps their scores in the fastest cache
_STRIDE = 64  # runs are rounded up to this, so that vector loops leave no slow remainder


class Level(NamedTuple):
    """A picture, or a band of it, at the scale where one size of face fills a window."""

    channels: np.ndarray
    to_picture: np.ndarray  # from the top left cell of a window to its centre in the picture

    def windows(self, turns: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """(n, 4): x, y, size and angle of the windows at these turns and flat cell indices."""
        rows, columns = np.divmod(cells, self.channels.shape[2])
        centres = transform_points(self.to_picture, np.column_stack([columns, rows]))
        sizes = np.full(len(cells), self.to_picture[0, 0] * FACE / CELL)
        return np.column_stack([centres, sizes, turns * (2 * math.pi / TURNS)])


def pyramid(grey: np.ndarray, smallest: float) -> Iterator[Level]:
    """The levels that hold every face from about `smallest` pixels to more than the picture."""
    base, _ = resize(grey, FACE / (_HEADROOM * smallest))
    for step in range(_LEVELS_PER_OCTAVE):
        picture, factor = base, 0.5 ** (step / _LEVELS_PER_OCTAVE)
        while min(picture.shape) * factor >= _SMALLEST_LEVEL:
            height, width = (round(side * factor) for side in picture.shape)
            picture, factor = cv2.resize(picture, (width, height)), 0.5
            yield from _bands(picture, grey.shape[1] / width, grey.shape[0] / height)


def _bands(picture: np.ndarray, x_shrink: float, y_shrink: float) -> Iterator[Level]:
    padded = cv2.copyMakeBorder(picture, _MARGIN, _MARGIN, _MARGIN, _MARGIN, cv2.BORDER_REPLICATE)
    span = 2 * REACH * CELL
    centre = (span + CELL) / 2 - _MARGIN  # of the first window, from the picture's corner
    for top in range(0, len(padded) - span - 1, _BAND):
        x, y = centre * x_shrink - 0.5, (centre + top) * y_shrink - 0.5
        to_picture = np.array([[CELL * x_shrink, 0, x], [0, CELL * y_shrink, y]])
        yield Level(channels_of(padded[top : top + _BAND + span]), to_picture)


@dataclass(frozen=True, eq=False)
class Cascade:
    """Trees in heap order: node n goes to 2n + 2 if its feature is over its threshold, else 2n + 1.

    After each tree, a window whose sum so far is under that tree's floor is rejected. The dense
    trees have only one floor, their last.
    """

    features: np.ndarray  # (trees, 7) uint16
    thresholds: np.ndarray  # (trees, 7) int8
    leaves: np.ndarray  # (trees, 8) int8
    floors: np.ndarray  # (trees,) int16

    def survivors(self, channels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The turns, flat top left cells and whole-number scores of the windows not rejected."""
        _, rows, columns = channels.shape
        count = (rows - 2 * REACH) * columns - 2 * REACH
        scores = np.full((TURNS, count), REJECTED, np.int16)
        flat = np.concatenate([channels.ravel(), np.zeros(_STRIDE, np.int8)])
        trees = self.features, self.thresholds, self.leaves, self.floors
        _score(flat, columns, feature_offsets(rows, columns), *trees, scores)
        found = np.flatnonzero(scores != REJECTED)
        turns, cells = np.divmod(found, count)
        return turns, cells, scores.ravel()[found]

    def scan(self, grey: np.ndarray, smallest: float) -> tuple[np.ndarray, np.ndarray]:
        """The (n, 4) surviving windows of a picture with even tones, and their (n,) scores."""
        windows, scores = [np.empty((0, 4))], [np.empty(0)]
        for level in pyramid(grey, smallest):
            turns, cells, sums = self.survivors(level.channels)
            if len(cells):
                windows.append(level.windows(turns, cells))
                scores.append(sums / SCORE_UNIT)
        return np.concatenate(windows), np.concatenate(scores)

    def to_bytes(self) -> bytes:
        return pack_arrays(vars(self))

    @classmethod
    def from_bytes(cls, data: bytes, name: str) -> "Cascade":
        arrays = unpack_arrays(data, name)
        trees = arrays["floors"].size
        layout = {
            "features": (np.uint16, (trees, NODES)),
            "thresholds": (np.int8, (trees, NODES)),
            "leaves": (np.int8, (trees, NODES + 1)),
            "floors": (np.int16, (trees,)),
        }
        # The kernel checks no bounds.
        sound = all((arrays[key].dtype, arrays[key].shape) == form for key, form in layout.items())
        if not sound or trees < DENSE_TREES or arrays["features"].max() >= FEATURES:
            raise ModelError(f"{name} is not a cascade: remake it with 'asc-index train detector'")
        return cls(*(np.array(arrays[key], order="C") for key in layout))


@kernel()
def _score(
    channels: np.ndarray,
    columns: int,
    offsets: np.ndarray,
    features: np.ndarray,
    thresholds: np.ndarray,
    leaves: np.ndarray,
    floors: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Set the (turns, windows) `scores` of survivors. Windows are counted along whole rows."""
    one = np.uint64(1)  # unsigned indices spare numba its check for negative ones
    gains, sums = np.empty((4, _RUN), np.int8), np.empty(_RUN, np.int16)
    for first in range(0, scores.shape[1], _RUN):
        wanted = min(_RUN, scores.shape[1] - first)
        length = np.uint64(-(-wanted // _STRIDE) * _STRIDE)
        pixels = channels[first:]
        for turn in range(TURNS):
            where = offsets[turn]
            for i in range(length):
                sums[i] = 0
            for tree in range(DENSE_TREES):
                f, t, leaf, gain = features[tree], thresholds[tree], leaves[tree], gains[tree % 4]
                a, b, c, d = where[f[0]], where[f[1]], where[f[2]], where[f[3]]
                e, g, h = where[f[4]], where[f[5]], where[f[6]]
                t0, t1, t2, t3, t4, t5, t6 = t[0], t[1], t[2], t[3], t[4], t[5], t[6]
                v0, v1, v2, v3 = leaf[0], leaf[1], leaf[2], leaf[3]
                v4, v5, v6, v7 = leaf[4], leaf[5], leaf[6], leaf[7]
                # Only bytes, and every node is read: no branch, and 32 windows an instruction.
                for i in range(length):
                    n3 = v1 if pixels[d + i] > t3 else v0
                    n4 = v3 if pixels[e + i] > t4 else v2
                    n5 = v5 if pixels[g + i] > t5 else v4
                    n6 = v7 if pixels[h + i] > t6 else v6
                    n1 = n4 if pixels[b + i] > t1 else n3
                    n2 = n6 if pixels[c + i] > t2 else n5
                    gain[i] = n2 if pixels[a + i] > t0 else n1
                if tree % 4 == 3:
                    for i in range(length):
                        sums[i] += gains[0, i] + gains[1, i] + gains[2, i] + gains[3, i]

            floor = floors[DENSE_TREES - 1]
            for i in range(np.uint64(wanted)):
                if sums[i] < floor:
                    continue
                if (first + np.int64(i)) % columns >= columns - 2 * REACH:
                    continue  # this window would wrap around the end of a row
                total = np.int64(sums[i])
                for later in range(np.uint64(DENSE_TREES), np.uint64(len(floors))):
                    node = np.uint64(0)
                    for _ in range(DEPTH):
                        over = pixels[where[features[later, node]] + i] > thresholds[later, node]
                        node = node + node + one + np.uint64(over)
                    total += leaves[later, node - np.uint64(NODES)]
                    if total < floors[later]:
                        break
                else:
                    scores[turn, first + np.int64(i)] = min(total, 32767)
