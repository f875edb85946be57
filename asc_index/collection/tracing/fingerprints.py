"""Small hashes that know a picture again after an edit, and cannot know a person."""

import io
from functools import cache

import numpy as np

from asc_index.collection.catalog.records import Tombstone
from asc_index.geometry import Box, Locator

PICTURE_SIDE = 16
# The greatest distance between two hashes of one picture: to take it for that picture wherever it
# lies; after an edit in place; and between a RAW file and its JPEG.
SAME_FILE, SAME_PICTURE, SAME_SHOT = 0.12, 0.16, 0.35
_FEWEST_BITS = 16  # with fewer, a picture is too plain to be told from others

# The least share of equal bits in two renderings of one face: anywhere, and where it is expected.
# On ORL, edited copies had 0.855 or more, and of 10,000 pairs of two sitters none reached 0.88.
_DETAIL_AGREEMENT = (0.88, 0.85)
_FINGERPRINT_AGREEMENT = (0.92, 0.86)


def grey_crop(crop: bytes) -> np.ndarray:
    from PIL import Image

    with Image.open(io.BytesIO(crop), formats=["JPEG"]) as image:
        return np.asarray(image.convert("L"))


def fingerprint(crop: bytes) -> int:
    """64 bits that say where a crop, shrunk to 9 by 8 pixels, brightens to the right."""
    return _gradient_bits(grey_crop(crop))


def tombstone_of(locator: Locator, crop: bytes) -> Tombstone:
    """A crop that is damaged, and so empty, leaves only its place."""
    if not crop:
        return Tombstone(locator, 0)
    grey = grey_crop(crop)
    return Tombstone(locator, _gradient_bits(grey), _detail_bits(grey, _grids()[:1])[0].tobytes())


class Likeness:
    """Compares tombstones with one crop, which may be mirrored and aligned a little otherwise."""

    def __init__(self, crop: bytes) -> None:
        grey = grey_crop(crop)
        self._fingerprints = _gradient_bits(grey), _gradient_bits(grey[:, ::-1])
        self._details = _detail_bits(grey, _grids())

    def margin(self, tombstone: Tombstone, is_expected: bool = False) -> float:
        """At least 0 if it is the same picture of a face."""
        if tombstone.detail:
            differing = np.bitwise_count(self._details ^ np.frombuffer(tombstone.detail, np.uint64))
            return 1 - int(differing.sum(axis=1).min()) / 256 - _DETAIL_AGREEMENT[is_expected]
        fewest = min((tombstone.fingerprint ^ bits).bit_count() for bits in self._fingerprints)
        return 1 - fewest / 64 - _FINGERPRINT_AGREEMENT[is_expected]


def _gradient_bits(grey: np.ndarray) -> int:
    from PIL import Image

    small = np.asarray(Image.fromarray(grey).resize((9, 8), Image.Resampling.BOX))
    return int.from_bytes(np.packbits(small[:, 1:] > small[:, :-1]).tobytes(), "big")


def _detail_bits(grey: np.ndarray, grids: np.ndarray) -> np.ndarray:
    """For each grid, 256 bits that say which of its points are brighter than their surroundings."""
    import cv2

    pixels = cv2.resize(grey, (128, 128)).astype(np.float32)
    is_bright = cv2.GaussianBlur(pixels, (0, 0), 2) > cv2.GaussianBlur(pixels, (0, 0), 5)
    return np.packbits(is_bright.ravel()[grids], axis=1).view(np.uint64)


@cache
def _grids() -> np.ndarray:
    """Offsets of 16 by 16 points in a crop: first as they are, then moved, zoomed and mirrored."""
    line = np.arange(16) * 5.0 - 37.5
    points = (line + 1j * line[:, None]).ravel()
    steps = np.array([0, -1, 1, -2, 2, -3, 3, -4, 4])
    zooms = np.exp(0.04 * steps[:7] + 0.05j * steps[:5, None]).ravel()
    shifts = 2 * (steps + 1j * steps[:, None]).ravel()
    moved = (zooms[:, None, None] * points + shifts[:, None]).reshape(-1, points.size)
    x, y = (np.floor(part + 64).astype(np.int16) for part in (moved.real, moved.imag))
    return np.concatenate([128 * y + x, 128 * y + 127 - x])


def picture_hash(rgb: np.ndarray) -> bytes:
    """256 bits that say which parts of a picture are brighter than their surroundings."""
    import cv2

    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
    cells = cv2.resize(grey, (PICTURE_SIDE, PICTURE_SIDE), interpolation=cv2.INTER_AREA)
    bits = cells > cv2.blur(cells, (3, 3)) + 0.02 * cells.std() + 0.1
    return np.packbits(bits).tobytes() if bits.sum() >= _FEWEST_BITS else b""


def picture_distances(picture: bytes, others: bytes) -> np.ndarray:
    """From a hash, in each of the eight turns, to some joined hashes: (others, 8), from 0 to 1."""
    bits = np.unpackbits(np.frombuffer(picture, np.uint8)).reshape(PICTURE_SIDE, PICTURE_SIDE)
    turns = [
        (bits.T if turn & 4 else bits)[:: -1 if turn & 2 else 1, :: -1 if turn & 1 else 1]
        for turn in range(8)
    ]
    ours = np.packbits(np.reshape(turns, (8, -1)), axis=1).view(np.uint64)
    theirs = np.frombuffer(others, np.uint64).reshape(-1, 1, 4)
    return np.bitwise_count(ours ^ theirs).sum(axis=2) / np.bitwise_count(ours | theirs).sum(axis=2)


def turn_between(old: bytes, new: bytes) -> int | None:
    """How one whole picture was turned into another, if it was. See `turned`."""
    if not (old and new):
        return None
    distances = picture_distances(old, new)[0]
    return int(distances.argmin()) if distances.min() <= SAME_PICTURE else None


def turned(turn: int, old: tuple[int, int], new: tuple[int, int]) -> np.ndarray:
    """The (2, 3) map from a page of one size to all of another.

    In `turn`, 4 swaps the axes; then 1 mirrors left and right, and 2 top and bottom.
    """
    unit = np.eye(2)[::-1] if turn & 4 else np.eye(2)
    mirrored = np.array([turn & 1, turn >> 1 & 1])
    linear = (np.multiply(new, 1 - 2 * mirrored))[:, None] * unit / np.array(old)
    return np.column_stack([linear, mirrored * new])


def mapped(matrix: np.ndarray, box: Box) -> Box:
    """A box in another version of its page. A slight tilt does not make it larger."""
    x, y = matrix[:, :2] @ box.centre + matrix[:, 2]
    width, height = np.hypot(matrix[:, 0] * box.width, matrix[:, 1] * box.height)
    return Box(round(x - width / 2), round(y - height / 2), round(width), round(height))
