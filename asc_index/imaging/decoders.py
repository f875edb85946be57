"""The formats that hold one picture and that Pillow decodes.

Pillow's classes are called directly. `Image.open` would refuse a 200-megapixel photo unless we
lifted its guard for the whole program; `Page` has a limit of its own.
"""

import importlib
import math
import os
import struct
from functools import partial
from typing import Any, BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageFile

from asc_index.imaging.deep import from_opencv, is_dim, load_deep, low_byte_cost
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


def bytes_per_pixel(mode: str) -> int:
    """In Pillow's memory, where RGB is padded to four."""
    return 1 if mode in ("1", "L", "P") else 2 if mode.startswith("I;16") else 4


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
        if kind == "PNG" and "exif" not in image.info:
            image.info["exif"] = _late_png_exif(file)
        orientation = orientation_of(image)
        costs = _costs(file, image, kind)
    return StoredPicture(image.size, orientation, costs, partial(_decode, opener, kind))


def _open(file: BinaryIO, kind: str) -> Any:
    plugin = _PLUGINS[kind][0]
    file.seek(0)
    return getattr(importlib.import_module(f"PIL.{plugin}ImagePlugin"), f"{plugin}ImageFile")(file)


def _costs(file: BinaryIO, image: Any, kind: str) -> dict[int, float]:
    pixels = image.width * image.height
    finished = pixels * bytes_per_pixel(image.mode)
    if kind == "JPEG":
        coefficients = 0.0
        if image.info.get("progressive"):  # all are kept, at any reduction
            samples = [across * down for _, across, down, _ in image.layer]
            coefficients = 2 * pixels * sum(samples) / max(samples)
        return {r: finished / r**2 + coefficients for r in (1, 2, 4, 8)}
    if kind == "JPEG 2000":
        working = _JPEG2000_BYTES_PER_SAMPLE * pixels * len(image.getbands())
        return {
            2**n: (finished + working) / 4**n for n in range(min(_jpeg2000_levels(file), 3) + 1)
        }
    return {1: finished + pixels * _PLUGINS[kind][1] + low_byte_cost(image, finished)}


def _decode(opener: Opener, kind: str, reduction: int) -> Raster:
    with opener() as file:
        image = _open(file, kind)
        if kind == "JPEG" and reduction > 1:
            image.draft(None, tuple(max(side // reduction, 1) for side in image.size))
        elif kind == "JPEG 2000" and reduction > 1:
            _drop_resolutions(image, reduction)
        elif kind == "PNM" and (samples := _deep_pnm_samples(file, image)) is not None:
            return Raster(samples)
        has_room = low_byte_cost(image, 4 * image.width * image.height)
        deep = load_deep(image, partial(_open, file, kind) if has_room else None)
        if kind == "JPEG 2000" and image.mode == "RGB" and is_dim(image):
            deep = _deep_jpeg2000(file, image.width * image.height * reduction**2)
    return deep or Raster(image)


def _deep_jpeg2000(file: BinaryIO, pixels: int) -> Raster | None:
    """All 16 bits at full size, if memory allows; Pillow offers no way to the low bytes here."""
    if _JPEG2000_BYTES_PER_SAMPLE * 4 * pixels > MAX_DECODING_BYTES:
        return None
    import cv2

    file.seek(0)
    samples = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    return None if samples is None else Raster(from_opencv(samples))


def _deep_pnm_samples(file: BinaryIO, image: Any) -> np.ndarray | None:
    """Two-byte samples, as scanners write them. Pillow would read them one by one in Python."""
    tile = image.tile[0]
    if tile.codec_name != "ppm" or tile.args[-1] < 256:
        return None
    shape = (image.height, image.width, *([3] if image.mode == "RGB" else []))
    file.seek(tile.offset)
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


def _drop_resolutions(image: ImageFile.ImageFile, reduction: int) -> None:
    """Pillow's own `reduce` rounds the size where the format rounds up, and then fails."""
    tile = image.tile[0]
    assert isinstance(tile.args, tuple)
    image._size = (math.ceil(image.width / reduction), math.ceil(image.height / reduction))
    arguments = (tile.args[0], reduction.bit_length() - 1, *tile.args[2:])
    image.tile = [tile._replace(extents=(0, 0, *image.size), args=arguments)]


def _late_png_exif(file: BinaryIO) -> bytes | None:
    """EXIF data that follows the pixels, where some programs put it."""
    file.seek(8)
    while len(header := file.read(8)) == 8:
        length, kind = struct.unpack(">I4s", header)
        if kind == b"eXIf":
            return file.read(min(length, 2**20))
        if kind == b"IEND" or not kind.isalpha():
            break
        file.seek(length + 4, os.SEEK_CUR)
    return None
