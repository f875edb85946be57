import io
import os
import zipfile

import pytest

from asc_index import Box, Face, copy_photos, link_photos, zip_photos
from asc_index.collection.media.files import digest_of


@pytest.fixture
def hits(tmp_path):
    """Three photos of one name and size, and one that is gone. The first has two faces."""
    paths = [tmp_path / folder / "IMG.jpg" for folder in "abcd"]
    for path in paths[:3]:
        path.parent.mkdir()
        path.write_text(path.parent.name)
    copies = [(paths[0],), (paths[0],), (paths[1],), (paths[3], paths[2]), (paths[3],)]
    copies = [tuple(map(str, each)) for each in copies]
    photos = [digest_of(io.BytesIO(content.encode())).hex() for content in "aabcd"]
    return [
        Face(n, each[0], each, 0, Box(0, 0, 1, 1), None, {}, photo=photos[n])
        for n, each in enumerate(copies)
    ]


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize("fill", [copy_photos, link_photos])
def test_nothing_is_overwritten_and_a_second_run_adds_only_what_is_new(fill, hits, tmp_path):
    (album := tmp_path / "album").mkdir()
    (album / "IMG.jpg").write_text("z")
    assert len(fill(hits[:3], album).added) == 2
    (album / "IMG (2).jpg").rename(album / "first.jpg")
    again = fill(hits, album)
    assert (len(again.added), again.present) == (1, 2)
    assert [each.path for each in again.failed] == [hits[-1].path]
    expected = {"IMG.jpg": "z", "first.jpg": "a", "IMG (3).jpg": "b", "IMG (2).jpg": "c"}
    assert contents(album) == expected
    assert (album / "first.jpg").is_symlink() == (fill is link_photos)
    assert (album / "first.jpg").stat().st_mtime_ns == os.stat(hits[0].path).st_mtime_ns


def test_an_interrupted_copy_leaves_nothing(hits, tmp_path, monkeypatch):
    def interrupted(source, target):
        target.write_text("half")
        raise KeyboardInterrupt

    monkeypatch.setattr("shutil.copyfile", interrupted)
    with pytest.raises(KeyboardInterrupt):
        copy_photos(hits, tmp_path / "album")
    assert contents(tmp_path / "album") == {}


def test_a_zip_holds_each_photo_once_and_names_the_missing(hits):
    archive = zipfile.ZipFile(io.BytesIO(b"".join(zip_photos(hits))))
    files = {name: archive.read(name).decode() for name in archive.namelist()}
    assert hits[-1].path in files.pop("missing photos.txt")
    assert files == {"IMG.jpg": "a", "IMG (2).jpg": "b", "IMG (3).jpg": "c"}


def test_a_file_that_is_no_longer_the_hit_is_left_out_and_named(hits, tmp_path):
    os.replace(hits[2].path, hits[0].path)
    for fill in (copy_photos, link_photos):
        album = fill(hits[:1], tmp_path / fill.__name__)
        assert album.added == ()
        assert [(each.path, "changed" in each.reason) for each in album.failed] == [
            (hits[0].path, True)
        ]
    archive = zipfile.ZipFile(io.BytesIO(b"".join(zip_photos(hits[:1]))))
    assert archive.namelist() == ["missing photos.txt"]


def twins(folder, name):
    paths = [folder / each / name for each in "ab"]
    for path in paths:
        path.parent.mkdir()
        path.write_text(path.parent.name)
    photos = (digest_of(io.BytesIO(path.read_bytes())).hex() for path in paths)
    return [
        Face(0, str(path), (str(path),), 0, Box(0, 0, 1, 1), None, {}, photo=photo)
        for path, photo in zip(paths, photos, strict=True)
    ]


@pytest.mark.parametrize("name", ["x" * 251 + ".jpg", "é" * 125 + ".jpg", "Dr. " + "x" * 251])
def test_two_equal_names_of_the_greatest_length_are_both_copied(name, tmp_path):
    copy_photos(twins(tmp_path, name), tmp_path / "album")
    copies = contents(tmp_path / "album")
    assert copies.pop(name) == "a" and list(copies.values()) == ["b"]
    assert next(iter(copies)).endswith(" (2).jpg" if name.endswith(".jpg") else "x (2)")


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX file names")
def test_a_name_in_a_zip_is_no_path_on_any_system(tmp_path):
    data = b"".join(zip_photos(twins(tmp_path, "..\\..\\C:a?.jpg")))
    assert zipfile.ZipFile(io.BytesIO(data)).namelist() == [".._.._C_a_.jpg", ".._.._C_a_ (2).jpg"]
