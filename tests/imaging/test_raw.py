"""RAW files whose sensor data LibRaw cannot unpack."""

import io

import numpy as np
import pytest
import tifffile

from asc_index import ImageError
from asc_index.imaging import open_pages, read_picture
from tests.imaging.writers import STORED, difference, dng, saved


def with_previews(raw, pixels):
    """A thumbnail, the preview, and a larger JPEG that is cut short."""
    large = saved(pixels.repeat(2, axis=0), "JPEG")
    return raw + saved(pixels[::8, ::8], "JPEG") + saved(pixels, "JPEG", quality=95) + large[:2000]


def unpackable(pixels, orientation):
    """Its header is sound, and names a compression that LibRaw has no decoder for."""
    file = io.BytesIO(dng(np.zeros_like(pixels), orientation))
    with tifffile.TiffFile(file) as tiff:
        tiff.pages.first.pages[0].tags["Compression"].overwrite(9)
    return file.getvalue()


@pytest.fixture
def large(face):
    return face[:210, :172].repeat(2, axis=0).repeat(2, axis=1)


@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize("scale", [1, 0.5])
def test_the_preview_stands_in_for_data_that_cannot_be_unpacked(large, orientation, scale):
    stored = STORED[orientation](large)
    (page,) = open_pages(with_previews(unpackable(stored, orientation), stored))
    assert page.size == (344, 420)
    assert difference(page.view(scale), next(open_pages(large)).view(scale)) < 4


def test_and_for_a_camera_that_libraw_does_not_know(large):
    file = io.BytesIO()
    tags = [(271, "s", 0, "Newcomer"), (274, "H", 1, 6)]
    tifffile.imwrite(file, np.zeros((8, 8, 3), np.uint8), extratags=tags)
    (page,) = open_pages(with_previews(file.getvalue(), STORED[6](large)), "a.nef")
    assert difference(page.view(), large) < 4
    with pytest.raises(ImageError, match="does not know this kind of RAW file"):
        next(open_pages(file.getvalue() + saved(large[::8, ::8], "JPEG"), "a.nef"))


def test_a_message_of_libraw_is_plain_text(large):
    with pytest.raises(ImageError, match=r"cut short \(Input/output error\)$"):
        read_picture(dng(large)[:-100_000])
