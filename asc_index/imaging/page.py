"""One picture of a file, as a viewer displays it, decoded no finer than each request needs."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image

from asc_index.errors import AscIndexError, ImageError, InputError
from asc_index.geometry import Box
from asc_index.imaging.raster import Edges, Raster

MAX_PIXELS = 500_000_000
MAX_PAGES = 10_000
MAX_DECODING_BYTES = 3_000_000_000

# For each EXIF orientation: Pillow's turn from stored to displayed, and the way back for
# coordinates (mirror x, mirror y, then swap the axes).
_ORIENTATIONS = {
    1: (None, False, False, False),
    2: (Image.Transpose.FLIP_LEFT_RIGHT, True, False, False),
    3: (Image.Transpose.ROTATE_180, True, True, False),
    4: (Image.Transpose.FLIP_TOP_BOTTOM, False, True, False),
    5: (Image.Transpose.TRANSPOSE, False, False, True),
    6: (Image.Transpose.ROTATE_270, True, False, True),
    7: (Image.Transpose.TRANSVERSE, True, True, True),
    8: (Image.Transpose.ROTATE_90, False, True, True),
}


@dataclass(frozen=True)
class StoredPicture:
    """What a header says of a picture, and the way to its pixels."""

    size: tuple[int, int]  # as decoded
    orientation: object  # the EXIF value; anything but 1 to 8 means upright
    costs: Mapping[int, float]  # peak bytes of a decode, for each reduction that the format offers
    decode: Callable[[int], Raster]  # given a reduction
    is_turned: bool = False  # the decoder applies the orientation, and `size` allows for that
    is_sensed: Callable[[], bool] = lambda: False  # asks if a camera knew which way was up


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Turn whatever a decoder raises for a bad file, which is nearly anything, into ImageError."""
    try:
        yield
    except AscIndexError:
        raise
    except MemoryError as error:
        raise ImageError(name, "there is not enough memory to decode it") from error
    except Image.DecompressionBombError as error:  # some plugins ask Pillow's guard themselves
        raise ImageError(name, "the picture is over the limit for its format") from error
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise ImageError(name, error.strerror.lower()) from error
        raise ImageError(name, f"the file is damaged or cut short ({detail_of(error)})") from error


def detail_of(error: Exception) -> str:
    """A library's message as one line. Some give theirs as bytes."""
    first = error.args[0] if len(error.args) == 1 else None
    text = first.decode(errors="replace") if isinstance(first, bytes) else str(error)
    return " ".join(text.split()) or type(error).__name__


class Page:
    """A picture whose pixels are decoded at first use. Not for sharing between threads.

    `number` counts from 0, `size` is the full (width, height) as displayed, `orientation` is the
    EXIF value in use, 1 to 8, and `memory` is the most bytes that decoding it can take.
    """

    is_frame = False  # for a detector: it is one of a video's many frames

    def __init__(
        self, name: str, number: int, stored: StoredPicture, orientation: int | None = None
    ) -> None:
        width, height = stored.size
        if width < 1 or height < 1:
            raise ImageError(name, "the picture has no pixels")
        if width * height > MAX_PIXELS:
            limit = f"{MAX_PIXELS // 10**6} megapixels"
            raise ImageError(name, f"{width} x {height} pixels is over the limit of {limit}")
        self._reductions = sorted(r for r, c in stored.costs.items() if c <= MAX_DECODING_BYTES)
        if not self._reductions:
            raise ImageError(
                name,
                f"decoding {width} x {height} pixels in this format is over the limit of "
                f"{MAX_DECODING_BYTES // 10**9} GB; save it as an 8-bit TIFF or a JPEG",
            )
        own = next((known for known in _ORIENTATIONS if known == stored.orientation), 1)
        self.orientation = orientation if orientation in _ORIENTATIONS else own
        rest = _remaining_turn(own, self.orientation) if stored.is_turned else self.orientation
        self._turn, *self._way_back = _ORIENTATIONS[rest]
        self.name = name
        self.number = number
        self.size = (height, width) if self._way_back[2] else (width, height)
        self.memory = int(stored.costs[self._reductions[0]])
        self._stored = stored
        self._raster: Raster | None = None
        self._reduction = 1

    @cached_property
    def is_upright(self) -> bool:
        """Whether it is known to be displayed the right way up. A scan may lie any way."""
        with blaming(self.name):
            return self._stored.is_sensed()

    def view(self, scale: float = 1.0) -> np.ndarray:
        """The whole page resized by `scale`, as (h, w, 3) uint8."""
        return self.region(Box(0, 0, *self.size), scale)

    def region(self, box: Box, scale: float = 1.0) -> np.ndarray:
        """A full-size box resized by `scale`, as (h, w, 3) uint8.

        Each side is the box's times `scale`, rounded, and at least 1. Where the box reaches
        outside the page, the page's edge is repeated.
        """
        if box.width <= 0 or box.height <= 0 or not 0 < scale < math.inf:
            raise InputError(f"cannot cut {tuple(box)} at scale {scale} from {self.name}")
        left, right, columns, pad_x = _span(box.left, box.width, self.size[0], scale)
        top, bottom, rows, pad_y = _span(box.top, box.height, self.size[1], scale)
        size = (rows, columns) if self._way_back[2] else (columns, rows)
        with blaming(self.name):
            raster = self._decoded(scale)
            picture = raster.resample(self._in_raster((left, top, right, bottom), raster), size)
        if self._turn is not None:
            picture = picture.transpose(self._turn)
        pixels = np.asarray(picture if picture.mode == "RGB" else picture.convert("RGB"))
        if any(pad_x + pad_y):
            return np.pad(pixels, (pad_y, pad_x, (0, 0)), mode="edge")
        return pixels.copy()  # Pillow's arrays are read-only

    @property
    def decoded_scale(self) -> float:
        """The finest scale that can be read without decoding again; 0 before the first decode."""
        return 0 if self._raster is None else 1 / self._reduction

    def _decoded(self, scale: float) -> Raster:
        enough = [r for r in self._reductions if r * scale <= 1 + 1e-9]
        reduction = enough[-1] if enough else self._reductions[0]
        if self._raster is None or self._reduction > reduction:
            self._raster = None  # free it before the finer one is made
            self._raster, self._reduction = self._stored.decode(reduction), reduction
        return self._raster

    def _in_raster(self, edges: Edges, raster: Raster) -> Edges:
        left, top, right, bottom = edges
        mirror_x, mirror_y, swap = self._way_back
        if mirror_x:
            left, right = self.size[0] - right, self.size[0] - left
        if mirror_y:
            top, bottom = self.size[1] - bottom, self.size[1] - top
        if swap:
            left, top, right, bottom = top, left, bottom, right
        # A reduced decode rounds its size up, so its last pixel reaches past the picture.
        x, y = (
            self._reduction if decoded == math.ceil(full / self._reduction) else full / decoded
            for full, decoded in zip(self._stored.size, raster.size, strict=True)
        )
        return left / x, top / y, min(right / x, raster.size[0]), min(bottom / y, raster.size[1])


def _remaining_turn(done: int, wanted: int) -> int:
    """The orientation that leads on from one that a decoder has applied to another."""

    def turned(picture: Image.Image, orientation: int) -> Image.Image:
        turn = _ORIENTATIONS[orientation][0]
        return picture if turn is None else picture.transpose(turn)

    probe = Image.frombytes("L", (2, 2), b"abcd")
    return next(o for o in _ORIENTATIONS if turned(turned(probe, done), o) == turned(probe, wanted))


def _span(
    start: int, length: int, limit: int, scale: float
) -> tuple[float, float, int, tuple[int, int]]:
    """Along one axis: the source interval inside the page, its output pixels, and the padding."""
    count = max(round(length * scale), 1)
    step = length / count
    first = min(max(math.ceil(-start / step - 1e-9), 0), count)
    last = max(min(math.floor((limit - start) / step + 1e-9), count), 0)
    if last <= first:  # no output pixel lies wholly inside
        low = min(max(start, 0), limit - 1)
        return low, min(max(start + length, low + 1), limit), 1, (0, count - 1)
    low_edge, high_edge = max(start + first * step, 0), min(start + last * step, limit)
    return low_edge, high_edge, last - first, (first, count - last)
