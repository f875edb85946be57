"""From a path, bytes, an open file, a Pillow image or an array to pages."""

import bz2
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import BinaryIO, TypeAlias

import numpy as np
from PIL import Image

from asc_index.errors import ImageError, InputError, NotFoundError
from asc_index.imaging.decoders import orientation_of, single_picture
from asc_index.imaging.embedded import read_embedded
from asc_index.imaging.extras import heic_picture, pdf_pictures
from asc_index.imaging.formats import SIGNATURE_BYTES, identify, is_packed_name, is_video
from asc_index.imaging.jpeg_xl import jpeg_xl_picture
from asc_index.imaging.page import Page, StoredPicture, blaming
from asc_index.imaging.psd import psd_picture
from asc_index.imaging.raster import Raster
from asc_index.imaging.raw import raw_picture
from asc_index.imaging.source import FileSource, Opener, opened
from asc_index.imaging.upright import was_sensed

ImageSource: TypeAlias = str | os.PathLike[str] | bytes | Image.Image | np.ndarray

# Views, crops and the detector's pyramid, besides the decoded picture.
_WORKING_BYTES_PER_PIXEL = 12
_MAX_WORKING_BYTES = 450_000_000
_MAX_UNPACKED_BYTES = 100_000_000
_DECODING_PACKAGES = (
    "asc-index",
    "pillow",
    "pillow-heif",
    "rawpy",
    "tifffile",
    "imagecodecs",
    "pypdfium2",
    "av",
)


def open_pages(
    source: ImageSource | BinaryIO, name: str | None = None, orientation: int | None = None
) -> Iterator[Page]:
    """Every page of a TIFF file or a scanned PDF, or the main picture of any other source.

    Only headers are read until a page is asked for pixels, so an open file must stay open for as
    long as its pages are used. Both steps raise `ImageError`, which calls the source `name`.
    `orientation`, as a sidecar may give it, takes the place of the file's own.
    """
    name = name or name_of(source)
    with blaming(name):
        for number, stored in enumerate(_pictures(source, name)):
            if stored is not None:  # a page of text keeps its number
                yield Page(name, number, stored, orientation)


def open_page(
    source: ImageSource | BinaryIO,
    number: int,
    name: str | None = None,
    orientation: int | None = None,
) -> Page:
    """One of `open_pages`."""
    for page in open_pages(source, name, orientation):
        if page.number == number:
            return page
    name = name or name_of(source)
    raise NotFoundError(f"{name} has no page {number}; pages are counted from 0")


def read_picture(
    source: ImageSource | BinaryIO, longest_side: int | None = None, orientation: int | None = None
) -> np.ndarray:
    """The first page as upright (h, w, 3) uint8, shrunk if need be to `longest_side`."""
    page = next(open_pages(source, orientation=orientation))
    return page.view(min(longest_side / max(page.size), 1.0) if longest_side else 1.0)


def decoding_memory(source: ImageSource | BinaryIO, name: str | None = None) -> int:
    """About the most bytes that indexing a source takes, judged from its headers alone."""
    return max(
        page.memory
        + min(_WORKING_BYTES_PER_PIXEL * page.size[0] * page.size[1], _MAX_WORKING_BYTES)
        for page in open_pages(source, name)
    )


@cache
def installed_decoders() -> str:
    """The versions of everything that decodes, so that an upgrade retries the files that failed."""
    from importlib.metadata import PackageNotFoundError, version

    versions = dict.fromkeys(_DECODING_PACKAGES, "-")
    for package in versions:
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    return " ".join(versions.values())


def name_of(source: object) -> str:
    if isinstance(source, str | os.PathLike):
        return os.fsdecode(source)
    name = getattr(source, "filename", None) or getattr(source, "name", None)
    return name if isinstance(name, str) else "the picture"


def _pictures(source: ImageSource | BinaryIO, name: str) -> Iterator[StoredPicture | None]:
    if isinstance(source, Image.Image):
        source.load()
        yield _in_memory(Raster(source), orientation_of(source))
    elif isinstance(source, np.ndarray):
        yield _in_memory(Raster(_checked_array(source, name)), 1)
    elif isinstance(source, str | os.PathLike | bytes) or hasattr(source, "read"):
        is_sensed = partial(_is_sensed, source, name)
        for stored in _file_pictures(source, name):
            yield stored and replace(stored, is_sensed=is_sensed)
    else:
        kind = type(source).__name__
        raise InputError(f"a picture is a path, bytes, a Pillow image or an array, not {kind}")


def _is_sensed(source: FileSource, name: str) -> bool:
    with opened(source, name) as file:
        return was_sensed(read_embedded(file).tags)


def _in_memory(raster: Raster, orientation: object) -> StoredPicture:
    return StoredPicture(raster.size, orientation, {1: 0}, lambda _: raster)


def _checked_array(array: np.ndarray, name: str) -> np.ndarray:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)) or array.dtype.kind not in "buif":
        raise ImageError(
            name,
            "an array must hold numbers in the shape (height, width) or (height, width, 3 or 4), "
            f"not {array.dtype} in {array.shape}",
        )
    return array


def _file_pictures(
    source: FileSource, name: str, may_be_packed: bool = True
) -> Iterator[StoredPicture | None]:
    opener = partial(opened, source, name)
    with opener() as file:
        start = file.read(SIGNATURE_BYTES)
    kind = identify(start)
    if start.startswith(b"BZh") and may_be_packed and is_packed_name(name):
        yield from _file_pictures(_unpacked(opener, name), name, may_be_packed=False)
    elif start and is_video(name, start):
        raise ImageError(name, "it is a video, not a picture; search takes a frame with --time")
    elif kind is None:
        reason = "not a picture in a format that asc-index reads" if start else "the file is empty"
        raise ImageError(name, reason)
    elif kind == "TIFF":
        from asc_index.imaging.tiff import tiff_pictures  # tifffile is slow to import

        yield from tiff_pictures(opener, name)
    elif kind == "PDF":
        yield from pdf_pictures(opener, name)
    elif kind == "JPEG XL":
        yield jpeg_xl_picture(opener)
    elif kind == "PSD":
        yield psd_picture(opener)
    elif kind == "HEIC":
        yield heic_picture(opener, name)
    elif kind == "RAW":
        yield raw_picture(opener, name)
    else:
        yield single_picture(opener, kind)


def _unpacked(opener: Opener, name: str) -> bytes:
    with opener() as file, bz2.open(file) as packed:
        data = packed.read(_MAX_UNPACKED_BYTES + 1)
    if len(data) > _MAX_UNPACKED_BYTES:
        limit = _MAX_UNPACKED_BYTES // 10**6
        raise ImageError(name, f"it unpacks to more than the limit of {limit} MB; unpack it first")
    return data
