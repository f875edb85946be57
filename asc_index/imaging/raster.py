"""Decoded pixels of any mode and depth, shown as 8-bit grey or RGB a piece at a time.

A giant scan fits in memory once but not twice, so nothing here converts a whole picture.
"""

import io
import math
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from asc_index.imaging.deep import Levels, alpha_levels, black_and_white, to_bytes

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

Edges = tuple[float, float, float, float]  # left, top, right, bottom

BAND_PIXELS = 4_000_000
_SAMPLED_ROWS = 256
_DEEP_MODES = ("I", "F", "I;16", "I;16L", "I;16B", "I;16N")
_MODE_OF_BANDS = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}


class Raster:
    """A Pillow image, or an array of shape (h, w) or (h, w, 1 to 4), in its stored orientation.

    An array is grey or RGB, with or without alpha, unless `mode` names another of Pillow's.
    """

    def __init__(
        self,
        pixels: Image.Image | np.ndarray,
        mode: str | None = None,
        profile: bytes | None = None,
        palette: np.ndarray | None = None,
    ) -> None:
        self._pixels, self._palette = pixels, palette
        if isinstance(pixels, Image.Image):
            self.size, self._mode = pixels.size, "L" if pixels.mode in _DEEP_MODES else pixels.mode
            self._profile = pixels.info.get("icc_profile")
        else:
            self.size, self._profile = pixels.shape[1::-1], profile
            self._mode = mode or _MODE_OF_BANDS[math.prod(pixels.shape[2:])]

    def resample(self, edges: Edges, size: tuple[int, int]) -> Image.Image:
        """The part within `edges`, which need not be whole numbers, resized to `size`."""
        left, top, right, bottom = edges
        width, height = size
        step = (bottom - top) / height
        rows = max(int(BAND_PIXELS / max((right - left) * step, width)), 1)
        if rows >= height:
            return self._resample_band(edges, size)
        whole = Image.new(self._piece((0, 0, 1, 1)).mode, size)
        for first in range(0, height, rows):
            last = min(first + rows, height)
            band = (left, top + first * step, right, min(top + last * step, bottom))
            whole.paste(self._resample_band(band, (width, last - first)), (0, first))
        return whole

    def _resample_band(self, edges: Edges, size: tuple[int, int]) -> Image.Image:
        left, top, right, bottom = edges
        steps = (right - left) / size[0], (bottom - top) / size[1]
        # Averaging blocks, as a reduced decode does, is several times as fast as any filter.
        block = 2 ** max(int(math.log2(min(steps) * 1.01)), 0)
        if steps == (block, block) and left == int(left) and top == int(top):
            return _reduced(self._piece((int(left), int(top), int(right), int(bottom))), block)
        # Bands join without a seam if they share the blocks, and hold all that the filter reaches.
        reach = math.ceil(max(steps)) + 3 * block
        x, y = (max(int(edge) - reach, 0) // block * block for edge in (left, top))
        piece = self._piece(
            (x, y, min(int(right) + reach, self.size[0]), min(int(bottom) + reach, self.size[1]))
        )
        method = Image.Resampling.HAMMING if max(steps) > 1.2 * block else Image.Resampling.BICUBIC
        inside = (left - x) / block, (top - y) / block, (right - x) / block, (bottom - y) / block
        return _reduced(piece, block).resize(size, method, inside)

    def _cut(self, edges: tuple[int, int, int, int]) -> Image.Image | np.ndarray:
        if isinstance(self._pixels, Image.Image):
            piece = self._pixels if edges == (0, 0, *self.size) else self._pixels.crop(edges)
            return np.asarray(piece) if piece.mode in _DEEP_MODES else piece
        left, top, right, bottom = edges
        return self._pixels[top:bottom, left:right]

    def _piece(self, edges: tuple[int, int, int, int]) -> Image.Image:
        """A rectangle in mode L or RGB."""
        piece = self._cut(edges)
        if isinstance(piece, np.ndarray):
            shades = piece if piece.dtype == np.uint8 else self._narrow(piece)
            piece = Image.frombytes(self._mode, piece.shape[1::-1], shades.tobytes())
            if self._palette is not None:
                piece.putpalette(self._palette.astype(np.uint8).tobytes())
        if piece.has_transparency_data:
            # Viewers show white there, and the colours under transparency are often noise.
            piece = (piece.convert("LA") if piece.mode == "La" else piece).convert("RGBA")
            white = Image.new("RGB", piece.size, "white")
            white.paste(piece, mask=piece)
            return white
        if piece.mode == "CMYK" and self._ink_transform:
            return self._ink_transform.apply(piece)
        if piece.mode in ("L", "RGB"):
            return piece
        return piece.convert("L" if piece.mode == "1" else "RGB")

    def _narrow(self, deep: np.ndarray) -> np.ndarray:
        shades = to_bytes(deep, self._levels)
        if self._mode.endswith("A"):
            shades[..., -1] = to_bytes(deep[..., -1], alpha_levels(deep.dtype, self._levels))
        return shades

    @cached_property
    def _levels(self) -> Levels:
        width, height = self.size
        rows = range(0, height, math.ceil(height / _SAMPLED_ROWS))
        sample = np.concatenate([np.asarray(self._cut((0, y, width, y + 1))) for y in rows])
        sample = sample[:, :: math.ceil(width / 1024)]
        return black_and_white(sample[..., :-1] if self._mode.endswith("A") else sample)

    @cached_property
    def _ink_transform(self) -> "ImageCmsTransform | None":
        """From the file's own CMYK profile to sRGB; None if it has no usable one."""
        from PIL import ImageCms

        if not isinstance(self._profile, bytes):
            return None
        try:
            screen = ImageCms.createProfile("sRGB")
            return ImageCms.buildTransform(io.BytesIO(self._profile), screen, "CMYK", "RGB")
        except ImageCms.PyCMSError:
            return None


def _reduced(picture: Image.Image, block: int) -> Image.Image:
    # A JPEG 2000 picture hides this method behind a setting of the same name.
    return Image.Image.reduce(picture, block) if block > 1 else picture
