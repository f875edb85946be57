"""From samples of more than 8 bits, or floats, to bytes."""

from typing import TypeAlias

import numpy as np

Levels: TypeAlias = tuple[float, float]  # the values that stand for black and for white

_USUAL_WHITES = tuple(2**bits - 1 for bits in (8, 10, 12, 14, 16))
_SHORT_VALUES = 1 << 16


def black_and_white(sample: np.ndarray) -> Levels:
    """Files do not say: scanners put 10, 12 or 14 bits into 16, and floats run to 1 or to 255.

    We take the smallest usual range that holds all but a few stray pixels.
    """
    finite = sample[np.isfinite(sample)].astype(np.float64)
    if not finite.size:
        return 0.0, 1.0
    low, high = (float(value) for value in np.quantile(finite, [0.001, 0.999]))
    if low < -0.1 * abs(high):
        return low, max(high, low + 1e-6)
    if high <= 1.1:
        return 0.0, 1.0
    if high < 16:  # floats with highlights above 1
        return 0.0, high
    return 0.0, next((white for white in _USUAL_WHITES if high <= white * 1.02), high)


def alpha_levels(kind: np.dtype, colour: Levels) -> Levels:
    """Opacity uses all 16 bits even where colour does not."""
    return 0.0, 65535 if kind.char == "H" else max(colour)


def to_bytes(samples: np.ndarray, levels: Levels) -> np.ndarray:
    black, white = levels
    if samples.dtype == np.uint8 and levels == (0, 255):
        return samples
    if samples.dtype.char in "BH" and samples.size > _SHORT_VALUES:  # a table is quicker
        return to_bytes(np.arange(_SHORT_VALUES), levels).take(samples)
    with np.errstate(over="ignore", invalid="ignore"):
        shades = (samples.astype(np.float32) - black) * (255 / (white - black))
    return np.rint(np.nan_to_num(shades, copy=False).clip(0, 255)).astype(np.uint8)
