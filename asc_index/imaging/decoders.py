"""The formats that hold one picture and that Pillow decodes.

Pillow's classes are called directly. `Image.open` would refuse a 200-megapixel photo unless we
lifted its guard for the whole program; `Page` has a limit of its own.
"""

import importlib
import io
import math
import os
import struct
import threading
from functools import partial
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image
from PIL.ImageFile import ImageFile
from PIL.JpegImagePlugin import JpegImageFile

from asc_index.imaging.embedded import read_embedded
from asc_index.imaging.page import MAX_DECODING_BYTES, StoredPicture
from asc_index.imaging.raster import Raster
from asc_index.imaging.source import Opener

# Pillow's plugin, and the bytes a pixel that its decoder needs besides the finished picture.
_PLUGINS = {
    "JPEG": ("Jpeg", 0),
    "PNG": ("Png", 0),
    "WebP": ("WebP", 13),
    "AVIF": ("Avif", 9),
    "JPEG 2000": ("Jpeg2K", 0),
    "GIF": ("Gif", 1),
    "BMP": ("Bmp", 0),
    "PNM": ("Ppm", 2),
    "PSD": ("Psd", 0),
    "QOI": ("Qoi", 8),
}
_JPEG2000_BYTES_PER_SAMPLE = 7
_GUARD = threading.Lock()
_JPEG_END = b"\xff\xd9"
# Noise for a decoder that still wants data, also after each restart marker.
_JPEG_FILLER = b"".join(bytes([*range(1, 250, 3), 0xFF, marker]) for marker in range(0xD0, 0xD8))


class _HighBytes(Raster):
    """Dim 16-bit colour whose low bytes there was no room for."""

    def _cut(self, edges: tuple[int, int, int, int]) -> np.ndarray:
        return np.asarray(super()._cut(edges)).astype(np.uint16) << 8 | 128


def orientation_of(image: Image.Image) -> object:
    """The EXIF or XMP orientation. Broken metadata does not cost the picture."""
    try:
        return Image.Image.getexif(image).get(ExifTags.Base.Orientation)  # PNG's own would decode
    except (SyntaxError, ValueError, TypeError, OSError, struct.error):
        return None


def single_picture(opener: Opener, kind: str) -> StoredPicture:
    """The main picture of a file: an animation's first frame, a stereo pair's first view."""
    with opener() as file:
        image = _open(file, kind)
        orientation = orientation_of(image)
        if kind == "PNG" and orientation is None:  # its EXIF data may follow the pixels
            orientation = read_embedded(file).tags.get(ExifTags.Base.Orientation, (1,))[0]
        costs = _costs(file, image, kind)
    return StoredPicture(image.size, orientation, costs, partial(_decode, opener, kind))


def _open(file: BinaryIO, kind: str) -> ImageFile:
    plugin = _PLUGINS[kind][0]
    file.seek(0)
    if kind == "JPEG":
        return open_jpeg(file)
    return getattr(importlib.import_module(f"PIL.{plugin}ImagePlugin"), f"{plugin}ImageFile")(file)


def open_jpeg(file: BinaryIO) -> JpegImageFile:
    """Only its header is read. Newer Pillows would refuse a phone's 200 megapixels there.

    Their guard has no switch but a global one. `MAX_PIXELS` takes its place.
    """
    with _GUARD:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return JpegImageFile(file)
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _costs(file: BinaryIO, image: ImageFile, kind: str) -> dict[int, float]:
    pixels = image.width * image.height
    # In Pillow's memory, RGB is padded to four bytes.
    finished = pixels * (1 if image.mode in ("1", "L", "P") else 2 if ";16" in image.mode else 4)
    if isinstance(image, JpegImageFile):
        coefficients = 0.0
        if image.info.get("progressive"):  # all are kept, at any reduction
            samples = [across * down for _, across, down, _ in image.layer]
            coefficients = 2 * pixels * sum(samples) / max(samples)
        return {r: finished / r**2 + coefficients for r in (1, 2, 4, 8)}
    if kind == "JPEG 2000":
        working = _JPEG2000_BYTES_PER_SAMPLE * pixels * len(image.getbands())
        reductions = (2**n for n in range(min(_jpeg2000_levels(file), 3) + 1))
        # Pillow rounds a reduced size where the format rounds it up, and fails if they differ.
        return {
            r: (finished + working) / r**2
            for r in reductions
            if not any(0 < side % r < r / 2 for side in image.size)
        }
    deep = _deep_cost(file, image, kind)
    return {1: max(finished + pixels * _PLUGINS[kind][1], deep * (deep <= MAX_DECODING_BYTES))}


def _deep_cost(file: BinaryIO, image: ImageFile, kind: str) -> int:
    """The memory for all 16 bits of a colour picture that may have them; else 0."""
    file.seek(24)
    is_deep = kind == "JPEG 2000" or (kind == "PNG" and file.read(1) == b"\x10")
    if not is_deep or image.mode not in ("RGB", "RGBA"):
        return 0
    per_sample = 2 if kind == "PNG" else _JPEG2000_BYTES_PER_SAMPLE
    return per_sample * len(image.mode) * image.width * image.height + file.seek(0, os.SEEK_END)


def _decode(opener: Opener, kind: str, reduction: int) -> Raster:
    with opener() as file:
        if kind == "JPEG":
            return Raster(_jpeg(file, reduction))
        image = _open(file, kind)
        if kind == "PNM" and (samples := _deep_pnm_samples(file, image)) is not None:
            return Raster(samples)
        deep_cost = _deep_cost(file, image, kind)
        if kind == "JPEG 2000":
            image.reduce = reduction.bit_length() - 1  # type: ignore[method-assign, assignment]
        image.load()
        # Of 16-bit colour, Pillow keeps the high byte, in which 12-bit data is nearly black.
        if not deep_cost or np.max(image.getextrema()[:3]) >= 64:
            return Raster(image)
        if deep_cost > MAX_DECODING_BYTES:
            return _HighBytes(image) if kind == "PNG" else Raster(image)
        del image
        from imagecodecs import jpeg2k_decode, png_decode

        file.seek(0)
        return Raster(png_decode(file.read()) if kind == "PNG" else jpeg2k_decode(file.read()))


def _jpeg(file: BinaryIO, reduction: int) -> ImageFile:
    def load(file: BinaryIO) -> ImageFile:
        image = _open(file, "JPEG")
        image.draft(None, (max(image.width // reduction, 1), max(image.height // reduction, 1)))
        image.load()
        return image

    try:
        return load(file)
    except OSError as error:
        cause = str(error)
    # Given an end marker, libjpeg paints whatever is missing grey. Nothing is missing if bytes
    # before the marker change nothing.
    file.seek(0)
    data = file.read().removesuffix(b"\xff")
    padded = load(io.BytesIO(data + _JPEG_FILLER + _JPEG_END)).histogram()
    if (image := load(io.BytesIO(data + _JPEG_END))).histogram() != padded:
        raise OSError(cause)
    return image


def _deep_pnm_samples(file: BinaryIO, image: ImageFile) -> np.ndarray | None:
    """Two-byte samples, as scanners write them. Pillow would read them one by one in Python."""
    codec, _, offset, arguments = image.tile[0]
    if codec != "ppm" or not isinstance(arguments, tuple) or arguments[-1] < 256:
        return None
    shape = (image.height, image.width, *([3] if image.mode == "RGB" else []))
    file.seek(offset)
    return np.frombuffer(file.read(2 * math.prod(shape)), ">u2").reshape(shape)


def _jpeg2000_levels(file: BinaryIO) -> int:
    """How often the picture can be halved, by the coding style segment; 0 if we see none."""
    file.seek(0)
    start = file.read(2**20)
    at = start.find(b"\xff\x4f\xff\x51") + 2
    while at > 1 and at + 10 <= len(start):
        marker, length = struct.unpack_from(">HH", start, at)
        if marker == 0xFF52:
            return start[at + 9]
        at += 2 + length
    return 0
