"""The pages of a TIFF file. Each is brought to 8 bits a strip at a time, to spare memory."""

import logging
import math
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import BinaryIO, TypeAlias

import numpy as np
from PIL.ExifTags import Base as Tag
from PIL.TiffImagePlugin import TiffImageFile
from tifffile import COMPRESSION, PHOTOMETRIC, TIFF, TiffFile, TiffPage

from asc_index.errors import ImageError
from asc_index.imaging.deep import Levels, alpha_levels, black_and_white, to_bytes
from asc_index.imaging.formats import RAW_SUFFIXES, suffix_of
from asc_index.imaging.page import MAX_PAGES, StoredPicture
from asc_index.imaging.raster import Raster
from asc_index.imaging.raw import raw_picture
from asc_index.imaging.source import Opener

_BAND_PIXELS = 250_000
_SAMPLED_PIECES = 64
_SENSOR_DATA = (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
_JPEG_XL = (COMPRESSION.JPEGXL, COMPRESSION.JPEGXL_DNG)
_MODES: dict[int, str] = {
    PHOTOMETRIC.MINISWHITE: "L",
    PHOTOMETRIC.MINISBLACK: "L",
    PHOTOMETRIC.RGB: "RGB",
    PHOTOMETRIC.PALETTE: "P",
    PHOTOMETRIC.SEPARATED: "CMYK",
    PHOTOMETRIC.YCBCR: "YCbCr",
    PHOTOMETRIC.CIELAB: "LAB",
}

# A strip, a tile or a band: its (rows, columns, samples), and its top, left and first sample.
_Piece: TypeAlias = tuple[np.ndarray, int, int, int]

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # it would print every odd tag


def tiff_pictures(opener: Opener, name: str) -> Iterator[StoredPicture]:
    """Every page, or the first picture if none claims to be one. Of a RAW file, the sensor's."""
    with opener() as file, TiffFile(file, name="picture", is_lsm=False, is_ndpi=False) as tiff:
        first = tiff.pages.first
        if raw := _of_camera(opener, name, first):
            yield raw
            return
        seen: set[int] = set()
        found = False
        for page in tiff.pages:
            if page.offset in seen:
                break
            if len(seen) == MAX_PAGES:
                raise ImageError(name, f"the file is over the limit of {MAX_PAGES:,} pages")
            seen.add(page.offset)
            if _is_page(page := page.aspage()):
                found = True
                yield _picture(opener, page, page.tags.valueof(Tag.Orientation))
        else:
            file.seek(tiff.pages.next_page_offset or 0)
            if any(file.read(tiff.tiff.offsetsize)):  # tifffile stops at a page that is not there
                raise ImageError(name, f"the file is damaged or cut short at page {len(seen) + 1}")
        if not found:
            yield _picture(opener, first, first.tags.valueof(Tag.Orientation))


def _is_page(page: TiffPage) -> bool:
    """Not a thumbnail, a level of a pyramid or a mask."""
    is_thumbnail = Tag.JpegIFOffset in page.tags and Tag.StripOffsets not in page.tags
    return not (page.is_reduced or page.is_mask or is_thumbnail)


def _of_camera(opener: Opener, name: str, first: TiffPage) -> StoredPicture | None:
    """The picture of a camera's RAW file, whose first page is only a preview."""
    if suffix_of(name) in RAW_SUFFIXES and Tag.Make in first.tags and not first.is_dng:
        return raw_picture(opener, name)  # some makers hide the data in their own tags
    others = [*(first.pages or [])[:16], *(first.parent.pages[1:16] if first.is_dng else [])]
    pages = [first, *(page.aspage() for page in others)]
    sensor = [page for page in pages if page.photometric in _SENSOR_DATA]
    if not sensor and not first.is_dng:
        return None
    if not any(page.compression in _JPEG_XL and not page.is_reduced for page in sensor):
        return raw_picture(opener, name)
    previews = [page for page in pages if page.photometric in _MODES and page.subfiletype <= 1]
    if not previews:
        raise ImageError(name, "LibRaw cannot develop JPEG XL data, and the file has no preview")
    largest = max(previews, key=lambda page: page.imagewidth)
    return _picture(opener, largest, first.tags.valueof(Tag.Orientation))


def _picture(opener: Opener, page: TiffPage, orientation: object) -> StoredPicture:
    size = int(page.imagewidth), int(page.imagelength)
    mode = _MODES.get(page.photometric)
    if mode is None or page.dtype is None or _needs_libtiff(page):
        return _by_libtiff(opener, page, orientation)
    if mode == "YCbCr" and page.compression in TIFF.IMAGE_COMPRESSIONS and page.planarconfig == 1:
        mode = "RGB"  # the codec converts it
    colours = 3 if mode == "YCbCr" else len(mode)
    if page.samplesperpixel > colours and mode in ("L", "RGB", "P"):
        mode += {1: "a", 2: "A"}.get((*page.extrasamples, 2)[0], "")
    if page.samplesperpixel < colours:
        raise ValueError(f"{page.samplesperpixel} samples a pixel are too few for {mode}")
    bands = colours + (mode[-1] in "aA")
    # tifffile reads these at their first use, which must come while its file is open.
    profile, colormap, _ = page.iccprofile, page.colormap, page.decode
    palette = colormap.T >> 8 if mode[0] == "P" and colormap is not None else None

    def decode(reduction: int) -> Raster:
        pixels = np.zeros((size[1], size[0], bands), np.uint8)
        with opener() as file:
            _fill(pixels, colours, page, *_pieces(file, page))
        return Raster(pixels, mode, profile, palette)

    piece = math.prod(page.chunks) * page.dtype.itemsize
    copies = 1 if page.parent.byteorder == "<" or page.dtype.itemsize == 1 else 2
    working = 0 if page.is_final else copies * piece + max(page.databytecounts, default=0)
    return StoredPicture(size, orientation, {1: size[0] * size[1] * bands + working}, decode)


def _pieces(file: BinaryIO, page: TiffPage) -> tuple[int, Callable[[int], _Piece]]:
    """How many pieces a page has, and a function that reads one."""
    planes, _, height, width, samples = page.shaped
    assert page.dtype is not None
    kind = page.dtype.newbyteorder(page.parent.byteorder)
    rows = math.ceil(_BAND_PIXELS / width)
    bands = math.ceil(height / rows)

    def read(offset: int, count: int) -> bytes:
        if offset + count > page.parent.filehandle.size:
            raise OSError("its pixels end early")
        file.seek(offset)
        return file.read(count)

    def band(number: int) -> _Piece:
        plane, top = number // bands, number % bands * rows
        row_bytes = width * samples * kind.itemsize
        offset = page.dataoffsets[0] + (plane * height + top) * row_bytes
        data = read(offset, min(rows, height - top) * row_bytes)
        return np.frombuffer(data, kind).reshape(-1, width, samples), top, 0, plane

    def segment(number: int) -> _Piece:
        data = read(page.dataoffsets[number], page.databytecounts[number]) or None
        array, (plane, _, top, left, _), shape = page.decode(
            data, number, jpegtables=page.jpegtables
        )
        array = np.zeros(shape, kind) if array is None else array  # a sparse file leaves it out
        return array[0, : height - top, : width - left], top, left, plane

    if page.is_final:  # uncompressed, and often all in one strip
        return planes * bands, band
    return math.prod(page.chunked), lru_cache(1)(segment)


def _fill(
    pixels: np.ndarray, colours: int, page: TiffPage, count: int, read: Callable[[int], _Piece]
) -> None:
    colour = _levels(page, colours, map(read, range(0, count, math.ceil(count / _SAMPLED_PIECES))))
    for piece, top, left, first in map(read, range(count)):
        if page.photometric == PHOTOMETRIC.CIELAB and piece.dtype.char == "H":
            piece = (piece >> 8).astype(np.uint8)  # two of its samples have a sign
        rows = math.ceil(_BAND_PIXELS / piece.shape[1])
        for y in range(0, len(piece), rows):
            band = piece[y : y + rows, :, : max(pixels.shape[2] - first, 0)]
            height, width, samples = band.shape
            place = pixels[top + y :, left:, first:][:height, :width, :samples]
            place[:] = to_bytes(band, colour)
            if samples and first + samples > colours:
                place[..., -1] = to_bytes(band[..., -1], alpha_levels(band.dtype, colour))


def _levels(page: TiffPage, colours: int, pieces: Iterator[_Piece]) -> Levels:
    if page.photometric in (PHOTOMETRIC.PALETTE, PHOTOMETRIC.CIELAB):
        return 0, 255
    if page.sampleformat == 1 and isinstance(page.bitspersample, int) and page.bitspersample <= 8:
        levels = 0.0, 2.0**page.bitspersample - 1
    else:
        spots = (
            piece[
                :: math.ceil(len(piece) / 64), :: math.ceil(piece.shape[1] / 128), : colours - first
            ]
            for piece, _, _, first in pieces
            if first < colours
        )
        levels = black_and_white(np.concatenate([spot.flatten() for spot in spots]))
    return levels[::-1] if page.photometric == PHOTOMETRIC.MINISWHITE else levels


def _needs_libtiff(page: TiffPage) -> bool:
    """tifffile lacks a few obsolete codecs, and cannot guess the length of a compressed strip."""
    codec = page.compression
    has_lengths = Tag.StripByteCounts in page.tags or Tag.TileByteCounts in page.tags
    return (
        codec == COMPRESSION.OJPEG
        or codec not in TIFF.DECOMPRESSORS
        or (page.is_subsampled and codec not in (COMPRESSION.JPEG, COMPRESSION.JPEG_LOSSY))
        or not (page.is_final or (has_lengths and any(page.databytecounts)))
    )


def _by_libtiff(opener: Opener, page: TiffPage, orientation: object) -> StoredPicture:
    def decode(reduction: int) -> Raster:
        with opener() as file:
            image = TiffImageFile(file)
            image.seek(page.index)
            image.load()
        return Raster(image)

    size = int(page.imagewidth), int(page.imagelength)
    size = size[::-1] if orientation in (5, 6, 7, 8) else size
    costs = {1: 12 * size[0] * size[1]}
    return StoredPicture(size, orientation, costs, decode, is_turned=True)
