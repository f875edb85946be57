"""Pixel binning: trade detail for less noise in a dark picture."""

from collections.abc import Callable
from numbers import Integral

import cv2
import numpy as np

from asc_index.errors import InputError
from asc_index.geometry import Box

_TARGET_LEVEL = 110  # the grey level to which the gain lifts a dark neighbourhood
_DARK_LEVEL = 40  # a brighter face is never binned unasked
_CLEAN_SHARE = 0.05  # noise below this share of the brightness may well be the face's own texture
# Bins across a face whose noise equals its brightness. This, and the square root by which less
# noise takes smaller bins, matched darkened photos best with their clean fellows.
_BINS_ACROSS = 11
_FINEST_FACE = 128  # pixels across, at which faces are described
_WIDEST_SEARCH_BIN = 5
_SECOND_DIFFERENCE = np.array([1, -2, 1], np.float32)


def digital_binning(pixels: np.ndarray, size: int = 3) -> np.ndarray:
    """Sum the `size` x `size` neighbours of every pixel, keeping the resolution.

    `pixels` is uint8, grey or RGB, and `size` is odd. Only as much of the sum's gain is kept as
    brings the surroundings to mid grey without saturating them.
    """
    _check(pixels, size)
    if size % 2 == 0:
        raise InputError(f"digital binning takes an odd size, not {size}")
    return _amplified(cv2.blur(pixels.astype(np.float32), (size, size)), size * size)


def sensor_binning(pixels: np.ndarray, size: int = 2) -> np.ndarray:
    """Sum disjoint `size` x `size` blocks, which divides each side by `size`.

    Rows and columns that fill no block are dropped. The gain is as in `digital_binning`.
    """
    _check(pixels, size)
    rows, columns = pixels.shape[0] // size, pixels.shape[1] // size
    whole = pixels[: rows * size, : columns * size].astype(np.float32)
    return _amplified(cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA), size * size)


def needed_bin_size(pixels: np.ndarray) -> int:
    """The odd size that tames the noise in the picture of a face; 1 unless it is dark and noisy.

    Darkness alone is no reason to bin: descriptors compare pixels, so they ignore the gain, and a
    clean dark face would lose detail that its bright photos keep.
    """
    if min(pixels.shape[:2]) < 3:
        return 1
    brightness = _over_channels(pixels.astype(np.float32), np.mean)
    level = float(brightness.mean())
    if not 0 < level < _DARK_LEVEL:
        return 1
    # This filter cancels smooth shading, and multiplies the deviation of white noise by 6.
    detail = cv2.sepFilter2D(brightness, -1, _SECOND_DIFFERENCE, _SECOND_DIFFERENCE)
    noise = float(np.abs(detail).mean()) * np.sqrt(np.pi / 2) / 6
    if noise < _CLEAN_SHARE * level:
        return 1
    size = min(*brightness.shape, _FINEST_FACE) / _BINS_ACROSS * np.sqrt(min(noise / level, 1))
    return 2 * int(size / 2) + 1


def search_bin_size(pixels: np.ndarray) -> int:
    """As `needed_bin_size`, for a page in which faces are yet to be found.

    Noise hides the faces of a dark page, and binning hides its small ones: search it unbinned too.
    """
    return min(needed_bin_size(pixels), _WIDEST_SEARCH_BIN)


def bin_face(pixels: np.ndarray, face: Box, mode: str) -> np.ndarray:
    """Bin a picture as the face in it needs, keeping its size so that landmarks stay valid.

    `mode` is "off"; "auto", which is digital where `needed_bin_size` asks for it; or "digital" or
    "sensor", which bin every face, and a noisy one more. An unbinned picture is returned itself.
    """
    if mode not in ("auto", "off", "digital", "sensor"):
        raise InputError(f"unknown binning {mode!r}: choose from auto, off, digital, sensor")
    if mode == "off":
        return pixels
    height, width = pixels.shape[:2]
    inside = face.intersection(Box(0, 0, width, height))
    size = needed_bin_size(pixels[inside.top : inside.bottom, inside.left : inside.right])
    if mode == "auto" and size == 1:
        return pixels
    if mode != "sensor":
        return digital_binning(pixels, max(size, 3))
    size = max(size - 1, 2)  # enlarging again smooths too
    padded = cv2.copyMakeBorder(pixels, 0, -height % size, 0, -width % size, cv2.BORDER_REPLICATE)
    enlarged = cv2.resize(sensor_binning(padded, size), None, fx=size, fy=size)
    return np.ascontiguousarray(enlarged[:height, :width])


def _amplified(means: np.ndarray, most_gain: int) -> np.ndarray:
    """Multiply the means of bins by a smooth gain between 1 and the whole sum's."""
    # A narrower window would turn the gain itself into edges for the descriptor to code.
    window = (min(means.shape[:2]) // 2 | 1,) * 2
    level = cv2.blur(_over_channels(means, np.mean), window)
    # Each pixel lies under every maximum that is averaged over it, so none can saturate.
    brightest = np.ceil(_over_channels(means, np.max)).clip(max=255).astype(np.uint8)
    peak = cv2.boxFilter(cv2.dilate(brightest, np.ones(window, np.uint8)), cv2.CV_32F, window)
    gain = np.minimum(_TARGET_LEVEL / level.clip(min=1e-3), 255 / peak.clip(min=1e-3))
    gain = gain.clip(1, most_gain).reshape(gain.shape + (1,) * (means.ndim - 2))
    return np.rint(means * gain).clip(0, 255).astype(np.uint8)


def _over_channels(pixels: np.ndarray, reduce: Callable[..., np.ndarray]) -> np.ndarray:
    return pixels if pixels.ndim == 2 else reduce(cv2.split(pixels), axis=0)


def _check(pixels: np.ndarray, size: int) -> None:
    is_picture = isinstance(pixels, np.ndarray) and pixels.ndim >= 2 and pixels.dtype == np.uint8
    if not is_picture or pixels.shape[2:] not in ((), (3,)):
        raise InputError("binning takes a uint8 array, (height, width) or (height, width, 3)")
    height, width = pixels.shape[:2]
    if not isinstance(size, Integral) or not 1 <= size <= min(height, width):
        raise InputError(f"a bin of {size} pixels does not fit a {width}x{height} picture")
