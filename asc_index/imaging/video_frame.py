"""A decoded frame as a player shows it: upright, with square pixels, and in ordinary colours."""

from functools import cache
from typing import TYPE_CHECKING

import cv2
import numpy as np
from PIL import Image

from asc_index.imaging.page import Page, StoredPicture
from asc_index.imaging.raster import Edges, Raster

if TYPE_CHECKING:
    from av import VideoFrame

# By the signs of a, b, c and d in a display matrix: the EXIF orientation.
_ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}
_PQ, _HLG = 16, 18  # the two transfer curves of HDR, as ITU-T H.273 numbers them
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)
_WHITE_NITS = 203  # of paper, by ITU-R BT.2408
_KNEE = 0.6  # the share of white above which highlights are compressed
_BRIGHTEST, _LEVELS = 4, 2**14  # whites, and steps, in the table that encodes light


def page_of(frame: "VideoFrame", size: tuple[int, int], name: str) -> Page:
    """`size` is that of the video in square pixels, before any turn."""
    stored = StoredPicture(size, _orientation(frame), {1: 0}, lambda _: _FrameRaster(frame))
    return Page(name, 0, stored)


def _orientation(frame: "VideoFrame") -> int:
    if (data := frame.side_data.get("DISPLAYMATRIX")) is None:
        return 1
    matrix = np.frombuffer(bytes(data), np.int32)[[0, 1, 3, 4]].astype(float)
    signs = np.sign(matrix) * (np.abs(matrix) > np.abs(matrix).max() / 2)
    return _ORIENTATIONS.get(tuple(signs.astype(int).tolist()), 1)


class _FrameRaster(Raster):
    """A video has thousands of frames, so OpenCV resizes them, and only the pieces are toned."""

    def __init__(self, frame: "VideoFrame") -> None:
        self._rgb: np.ndarray = frame.to_ndarray(format="rgb24", threads=1)
        if frame.interlaced_frame:  # one field, as the other shows a later moment
            self._rgb = self._rgb[::2]
        self._curve = frame.color_trc
        super().__init__(self._rgb)

    def resample(self, edges: Edges, size: tuple[int, int]) -> Image.Image:
        left, top, right, bottom = edges
        x, y = max(int(left) - 2, 0), max(int(top) - 2, 0)
        piece, zoom = self._rgb[y : int(bottom) + 3, x : int(right) + 3], np.ones(2)
        steps = np.array([right - left, bottom - top]) / size
        while (halved := (steps / zoom >= 2) & (np.array(piece.shape[1::-1]) > 1)).any():
            fx, fy = np.where(halved, 0.5, 1).tolist()
            piece = cv2.resize(piece, None, fx=fx, fy=fy, interpolation=cv2.INTER_AREA)
            zoom[halved] *= 2
        if piece.shape[1::-1] != size or (left, top) != (x, y):
            shift = (np.array([left - x, top - y]) + steps / 2) / zoom - 0.5
            matrix = np.column_stack([np.diag(steps / zoom), shift])
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            piece = cv2.warpAffine(piece, matrix, size, None, flags, cv2.BORDER_REPLICATE)
        return Image.fromarray(_toned(piece, self._curve) if self._curve in (_PQ, _HLG) else piece)


def _toned(rgb: np.ndarray, curve: int) -> np.ndarray:
    """From HDR, which looks grey and flat as it is, to sRGB."""
    light = cv2.transform(cv2.LUT(rgb, _light_table(curve)), _BT2020_TO_BT709)
    return np.asarray(_display_table()[light.clip(0, _LEVELS - 1).astype(np.uint16)])


@cache
def _light_table(curve: int) -> np.ndarray:
    """Each code's light, in steps of `_display_table`. The formulas are those of ITU-R BT.2100."""
    code = np.linspace(0, 1, 256)
    if curve == _PQ:
        power = code ** (1 / 78.84375)
        ratio = np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)
        nits = 10_000 * ratio ** (1 / 0.1593017578125)
    else:
        upper = (np.exp((code - 0.55991073) / 0.17883277) + 0.28466892) / 12
        nits = 1000 * np.where(code <= 0.5, code**2 / 3, upper) ** 1.2
    return (nits / _WHITE_NITS * _LEVELS / _BRIGHTEST).astype(np.float32)


@cache
def _display_table() -> np.ndarray:
    light, room = np.arange(_LEVELS) * _BRIGHTEST / _LEVELS, 1 - _KNEE
    light = np.where(light < _KNEE, light, _KNEE + room * np.tanh((light - _KNEE) / room))
    return np.rint(255 * light ** (1 / 2.2)).astype(np.uint8)
