"""A file that would end the process that reads it is an error, outside builds too."""

import io

import numpy as np
import psutil
import pytest

from asc_index import ImageError, Index, describe
from asc_index.imaging import open_pages, tried_pages
from tests.imaging.writers import nested_pdf, saved, tiff

TOO_MUCH = r"reading it took more than 600 MB of memory"


def test_sound_pages_are_those_of_open_pages_and_no_child_stays(face, tmp_path):
    (path := tmp_path / "two.tif").write_bytes(
        tiff(np.stack([face, face[::-1]]), photometric="rgb")
    )
    before = psutil.Process().children()
    for source in (
        path,
        path.read_bytes(),
        io.BytesIO(path.read_bytes()),
        saved(face, "PNG"),
        face,
    ):
        for tried, plain in zip(tried_pages(source), open_pages(source), strict=True):
            assert np.array_equal(tried.view(), plain.view())
    assert next(tried_pages(path)).number == 0
    assert psutil.Process().children() == before


def test_an_ordinary_fault_keeps_its_message(face, tmp_path):
    with pytest.raises(ImageError, match=r"cut\.tif: the file is damaged or cut short"):
        next(tried_pages(tiff(face)[:5000], "cut.tif"))
    with pytest.raises(ImageError, match="no such file"):
        next(tried_pages(tmp_path / "absent.pdf"))


def test_forms_that_call_each_other_end_no_query(tmp_path, hopper):
    (path := tmp_path / "forms.pdf").write_bytes(nested_pdf())
    with pytest.raises(ImageError, match=rf"forms\.pdf: {TOO_MUCH}"):
        describe(path, "lop")
    with Index.create(tmp_path / "faces.asc", "lop") as index:
        with pytest.raises(ImageError, match=TOO_MUCH):
            index.search(path)
        index.add(hopper, workers=1)
        index.people.name_photo(hopper, "Grace Hopper")
        (failure,) = index.identify(path.read_bytes()).failed
        assert failure.reason == TOO_MUCH
