"""Code images and their histograms, for any descriptor of the catalogue."""

from itertools import pairwise, product
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from asc_index.descriptors import kernels
from asc_index.descriptors.catalogue import Descriptor, find_descriptor
from asc_index.descriptors.patterns import Picture
from asc_index.errors import InputError

_STRIP = 65_536  # pixels


def code_images(
    grey: ArrayLike, descriptor: str = "lop", radius: int = 1, threshold: int | None = None
) -> np.ndarray:
    """The code of every window that lies wholly inside the picture.

    `grey` is (height, width), or (n, height, width) for a batch, of grey levels 0 to 255. The
    result is uint8, (..., images, height - window + 1, width - window + 1). `radius` is the
    distance in pixels between a window's samples. `threshold` is for LBP, CSLBP and CSLTP.

    LOP's images are the pattern of each direction besides the centre's, in ascending order of
    direction, then the magnitude pattern, then the centre's direction.
    """
    kind = find_descriptor(descriptor)
    pictures = _checked_pictures(grey, kind, radius)
    level = _checked_threshold(kind, threshold)
    *batch, height, width = pictures.shape
    codes = np.empty((*batch, kind.images, height, width), np.uint8)
    for number in np.ndindex(*batch):
        _encode(pictures[number], kind, radius, level, codes[number])
    reach = kind.span * radius
    return codes[..., : height - reach, : width - reach]


def histograms(
    grey: ArrayLike,
    descriptor: str = "lop",
    grid: tuple[int, int] = (1, 1),
    radius: int = 1,
    threshold: int | None = None,
) -> np.ndarray:
    """Count the codes in each cell of a (rows, columns) grid over the code images.

    `grey` is as for `code_images`. The result is float32 counts, (..., rows * columns * bins),
    with the cells in reading order.
    """
    kind = find_descriptor(descriptor)
    pictures = _checked_pictures(grey, kind, radius)
    level = _checked_threshold(kind, threshold)
    *batch, height, width = pictures.shape
    reach = kind.span * radius
    boxes = _grid_boxes(height - reach, width - reach, grid)
    counts = np.zeros((*batch, len(boxes), *kind.shape), np.int32)
    codes = np.empty((kind.images, height, width), np.uint8)
    for number in np.ndindex(*batch):
        _encode(pictures[number], kind, radius, level, codes)
        _count(codes, kind, boxes, counts[number])
    return counts.reshape(*batch, len(boxes) * kind.bins).astype(np.float32)


def patch_histograms(
    grey: ArrayLike, corners: ArrayLike, patch: int, descriptor: str = "lop", radius: int = 2
) -> np.ndarray:
    """Count the codes of the pixels in square patches of one picture.

    `corners` is (patches, 2): each patch's left and top. A patch that would reach outside is moved
    inside, and the picture's edge is repeated for the windows there, so that every patch counts
    `patch` x `patch` pixels. The result is float32 counts, (patches, bins).
    """
    kind = find_descriptor(descriptor)
    picture = _checked_pictures(grey, kind, radius)
    places = np.asarray(corners)
    if picture.ndim != 2:
        raise InputError(f"patches are cut from one picture, not from {picture.shape}")
    if places.ndim != 2 or places.shape[1] != 2 or not np.isfinite(places).all():
        raise InputError("patch corners must be finite (left, top) pairs, one a row")
    height, width = picture.shape
    if not 1 <= patch <= min(height, width):
        raise InputError(f"a patch of {patch} pixels does not fit a {width}x{height} picture")
    places = np.rint(places).clip(0, (width - patch, height - patch)).astype(np.int64)
    reach = kind.span * radius
    rows, columns = (np.arange(size + reach) - reach // 2 for size in picture.shape)
    padded = picture.take(rows, 0, mode="clip").take(columns, 1, mode="clip")
    codes = np.empty((kind.images, *padded.shape), np.uint8)
    _encode(padded, kind, radius, kind.threshold or 0, codes)
    counts = np.zeros((len(places), *kind.shape), np.int32)
    _count(codes, kind, np.ascontiguousarray(np.hstack([places, places + patch])), counts)
    return counts.reshape(len(places), kind.bins).astype(np.float32)


def _encode(
    picture: np.ndarray, kind: Descriptor, radius: int, threshold: int, codes: np.ndarray
) -> None:
    """Fill `codes` strip by strip, so that a formula's working arrays stay in the cache."""
    pixels, flat_codes, width = picture.reshape(-1), codes.reshape(len(codes), -1), picture.shape[1]
    reach = kind.span * radius * (width + 1)
    positions, step = len(pixels) - reach, max(_STRIP, 8 * reach)
    for start in range(0, positions, step):
        stop = min(start + step, positions)
        strip = Picture(pixels[start : stop + reach], width, radius, threshold)
        kind.formula(strip, flat_codes[:, start:stop])


def _count(codes: np.ndarray, kind: Descriptor, boxes: np.ndarray, counts: np.ndarray) -> None:
    classes = codes[-1] if kind.has_classes else np.zeros(codes.shape[1:], np.uint8)
    kernels.count_codes(codes, classes, kind.histogram_of, kind.bin_of_code, boxes, counts)


def _grid_boxes(height: int, width: int, grid: tuple[int, int]) -> np.ndarray:
    rows, columns = grid
    if not (1 <= rows <= height and 1 <= columns <= width):
        raise InputError(
            f"a grid of {rows} rows and {columns} columns does not fit "
            f"the {height} rows and {width} columns of codes that this picture gives"
        )
    down = pairwise(height * row // rows for row in range(rows + 1))
    across = pairwise(width * column // columns for column in range(columns + 1))
    cells = product(down, across)
    return np.array([(left, top, right, bottom) for (top, bottom), (left, right) in cells])


def _checked_pictures(grey: ArrayLike, kind: Descriptor, radius: int) -> np.ndarray:
    if not isinstance(radius, Integral) or radius < 1:
        raise InputError(f"the radius must be a whole number of pixels, 1 or more, not {radius}")
    try:
        pictures = np.asarray(grey)
    except ValueError as error:
        raise InputError("the pictures of a batch must all have one size") from error
    if pictures.ndim not in (2, 3):
        raise InputError(
            f"expected a grey picture (height, width) or a batch of them, not {pictures.shape}"
        )
    height, width = pictures.shape[-2:]
    if pictures.ndim == 3 and width in (3, 4) and height > 4:
        raise InputError(f"{pictures.shape} looks like a colour picture: convert it to grey first")
    window = kind.window(radius)
    if min(height, width) < window:
        raise InputError(
            f"a {width}x{height} picture is smaller than the {window}x{window} window "
            f"of {kind.name.upper()} at radius {radius}"
        )
    if pictures.dtype != np.uint8 and not (
        pictures.dtype.kind in "biuf" and np.array_equal(pictures, pictures.clip(0, 255).round())
    ):
        raise InputError("grey levels must be whole numbers from 0 to 255")
    # A read-only array would make numba compile every kernel a second time.
    ready = pictures.dtype == np.uint8 and pictures.flags.c_contiguous and pictures.flags.writeable
    return pictures if ready else pictures.astype(np.uint8, order="C")


def _checked_threshold(kind: Descriptor, threshold: int | None) -> int:
    if threshold is None:
        return kind.threshold or 0
    if kind.threshold is None:
        raise InputError(f"{kind.name.upper()} has no threshold")
    if not isinstance(threshold, Integral) or not 0 <= threshold <= 255:
        raise InputError(f"the threshold must be a whole number from 0 to 255, not {threshold}")
    return int(threshold)
