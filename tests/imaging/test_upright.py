import numpy as np
import pytest

from asc_index.imaging import open_pages
from tests.imaging.writers import camera_exif, heic, saved

PIXELS = np.zeros((64, 96, 3), np.uint8)


def is_upright(source):
    return next(open_pages(source)).is_upright


@pytest.mark.parametrize("orientation", [1, 6])
def test_a_phone_is_believed_in_any_format(orientation):
    tags = camera_exif(orientation)
    for kind in ("JPEG", "PNG", "WEBP"):
        assert is_upright(saved(PIXELS, kind, exif=tags))
    assert is_upright(heic(PIXELS, exif=tags))


@pytest.mark.parametrize(
    "tags",
    [
        pytest.param(b"", id="no tags"),
        pytest.param(camera_exif(exposure=None), id="a scanner"),
        pytest.param(camera_exif(orientation=None), id="no orientation"),
        pytest.param(camera_exif(taken="2004:08:01 10:00:00"), id="an old camera"),
        pytest.param(camera_exif(taken="0000:00:00 00:00:00"), id="an unset clock"),
        pytest.param(camera_exif(taken="    :  :     :  :  "), id="a blank date"),
    ],
)
def test_other_files_may_lie_any_way(tags):
    assert not is_upright(saved(PIXELS, "JPEG", exif=tags))


def test_an_old_camera_that_says_it_was_turned_had_a_sensor():
    assert is_upright(saved(PIXELS, "JPEG", exif=camera_exif(6, taken="2004:08:01 10:00:00")))


def test_pixels_in_memory_may_lie_any_way():
    assert not is_upright(PIXELS)
