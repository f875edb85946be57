"""TIFF's pages and layouts, and the RAW files that are built on it."""

import io

import numpy as np
import pytest
import tifffile
from PIL import Image

from asc_index.errors import ImageError
from asc_index.imaging import (
    open_pages,
    read_picture,
    to_grey,
)
from tests.imaging.writers import STORED, deep, difference, dng, planes, saved, tiff, with_alpha


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("scale", [1, 0.4])
def test_raw_gives_the_sensors_picture_not_the_preview(face, orientation, scale):
    even = face[:210, :172]
    (page,) = open_pages(dng(STORED[orientation](even), orientation), "wrongly named.tif")
    seen, expected = to_grey(page.view(scale)), to_grey(next(open_pages(even)).view(scale))
    assert page.size == (172, 210)
    assert np.corrcoef(seen.ravel(), expected.ravel())[0, 1] > 0.97


def test_tiff_pages_without_thumbnails_and_masks(face):
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        writer.write(face[::8, ::8], subfiletype=1)
        writer.write(face, compression="zlib")
        writer.write(face[..., 0] > 99, subfiletype=4, photometric="mask")
        writer.write(np.float32(face[:100] / 255), photometric="rgb")
        writer.write(np.rot90(face)[..., 1], subfiletype=2, extratags=[(274, "H", 1, 6)])
    pages = list(open_pages(file))
    assert [page.number for page in pages] == [0, 1, 2]
    assert np.array_equal(pages[2].view(1)[..., 0], face[..., 1])
    assert np.array_equal(pages[1].view(1), face[:100])
    assert np.array_equal(pages[0].view(1), face)


def test_a_dng_of_jpeg_xl_gives_its_largest_preview(face):
    header, file = [(50706, "B", 4, (1, 7, 0, 0)), (274, "H", 1, 6)], io.BytesIO()
    stored = np.ascontiguousarray(STORED[6](face))
    with tifffile.TiffWriter(file) as writer:
        writer.write(stored[::8, ::8], subfiletype=1, subifds=2, extratags=header)
        writer.write(deep(stored, 16), photometric="linear_raw", compression=52546, planarconfig=1)
        writer.write(stored, subfiletype=1, compression="jpeg", compressionargs={"level": 95})
    assert difference(read_picture(file), face) < 4


@pytest.mark.parametrize(
    ("mode", "packing"),
    [("1", "group4"), ("1", "group3"), ("1", "packbits"), ("P", "tiff_lzw"), ("PA", None)],
)
def test_tiff_of_few_colours(face, mode, packing):
    data = saved(face, "TIFF", mode, compression=packing, strip_size=900)
    assert np.array_equal(read_picture(data), Image.open(io.BytesIO(data)).convert("RGB"))


def test_a_tiff_cut_between_pages_is_an_error(face):
    data = tiff(np.stack([face, face]), photometric="rgb")
    second = tifffile.TiffFile(io.BytesIO(data)).pages[1].offset
    with pytest.raises(ImageError, match="cut short"):
        list(open_pages(data[:second]))


def test_32_bits_without_a_sign(face):
    grey = to_grey(face)
    assert difference(read_picture(tiff(grey * np.uint32(0x01010101)))[..., 0], grey) < 12


@pytest.mark.parametrize(
    "write",
    [
        lambda a: tiff(a, compression="zlib", predictor=True, rowsperstrip=2),
        lambda a: tiff(deep(a, 12), compression="zlib", rowsperstrip=50, byteorder=">"),
        lambda a: tiff(a, compression="zlib", tile=(32, 48), bigtiff=True),
        lambda a: saved(a, "TIFF", "YCbCr", compression="jpeg", quality=95, strip_size=9000),
        lambda a: planes(with_alpha(deep(a, 12), 65535), extrasamples=["assocalpha"]),
    ],
)
def test_a_long_tiff_is_the_same_in_bands(face, monkeypatch, write):
    data = write(face)
    whole = read_picture(data)
    monkeypatch.setattr("asc_index.imaging.tiff._BAND_PIXELS", 1000)
    assert np.array_equal(read_picture(data), whole)
    assert difference(whole, face) < 4


def test_a_tiff_that_is_only_a_preview_is_still_read(face):
    assert np.array_equal(read_picture(tiff(face, subfiletype=1)), face)
