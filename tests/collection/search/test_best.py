"""Quality, and the choice of a few good and varied photos."""

import io
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageFilter

from asc_index import Index, InputError
from asc_index.collection.search import ordering
from asc_index.collection.search.album import copy_photos, link_photos, zip_photos
from asc_index.collection.search.best import Look, choose


@pytest.fixture(scope="module")
def versions(tmp_path_factory, orl_faces, hopper, astronaut, new_runner):
    """Four photos, each with a blurred twin, a small copy and a cut-down one; and a view."""
    folder, random = tmp_path_factory.mktemp("best") / "photos", np.random.default_rng(0)
    folder.mkdir()
    sitters = [Image.open(paths[0]).resize((184, 224)) for paths in list(orl_faces.values())[:2]]
    sitters += [
        Image.open(hopper).resize((256, 300)),
        Image.open(astronaut).crop((100, 0, 356, 300)),
    ]
    for number, sitter in enumerate([*sitters, None]):
        blocks = Image.fromarray(random.integers(255, size=(9, 12, 3), dtype=np.uint8))
        photo = blocks.resize((640, 480), Image.Resampling.NEAREST)
        if sitter:
            photo.paste(sitter, (60 + 60 * number, 60))
            photo.crop((40, 30, 560, 400)).resize((416, 296)).save(folder / f"{number}-cut.jpg")
        photo.save(folder / f"{number}-original.jpg", quality=92)
        photo.filter(ImageFilter.GaussianBlur(4)).save(folder / f"{number}-blurred.jpg")
        photo.resize((320, 240)).save(folder / f"{number}-small.jpg")
    with Index.create(folder.with_name("faces.asc"), "lop") as index:
        index.add(folder, runner=new_runner())
        yield index


def stems(hits):
    return [Path(hit.path).stem for hit in hits]


@pytest.mark.parametrize("pool", [1, 400])
def test_the_best_are_the_originals_each_once(versions, monkeypatch, pool):
    monkeypatch.setattr(ordering, "_FEWEST_COMPARED", pool)
    hits = versions.search(best=9)
    assert sorted(stems(hits)) == [f"{number}-original" for number in range(5)]
    assert (hits.matches, hits.remaining) == (5, 0)
    assert hits.notes == ["Chose 5 of 19 matches: the others repeat these."]
    assert stems(versions.search(best=1)) == stems(hits)[:1]
    assert sorted(stems(versions.search(best=9, prefer={"smiling": 1}))) == sorted(stems(hits))[:4]


def test_quality_orders_faces_and_photos(versions):
    for options in ({"each_face": True, "faces": 1}, {"faces": "0-9"}):
        quality = [hit.quality for hit in versions.search(**options, sort="quality", top="all")]
        assert quality == sorted(quality, reverse=True) and 0 < quality[-1] < quality[0] < 1


def test_shut_eyes_cost_quality(versions):
    face = versions.search(best=1, prefer={"smiling": 1})[0]
    versions.correct(face.face, "eyes_open", False)
    assert versions.face(face.face).quality < face.quality / 2
    versions.people.undo()


def chosen(count, *photos):
    quality, dates = zip(*photos, strict=True)
    moments = np.array(dates, "datetime64[s]")
    seconds = np.where(np.isnat(moments), np.nan, moments.astype(float))
    return choose(count, np.array(quality), seconds, [Look(b"", b"", None)] * len(photos))


def test_a_good_photo_of_another_year_beats_a_second_of_the_same():
    rich = [(0.9, f"2020-0{month}") for month in range(1, 6)]
    assert chosen(3, *rich, (0.6, "1990"), (0.5, "NaT"), (0.05, "2005")) == [0, 5, 6]


def test_one_holiday_is_spread_over_its_days():
    assert chosen(2, (0.9, "2020-07-01T10"), (0.9, "2020-07-01T11"), (0.8, "2020-07-09")) == [0, 2]


def test_a_burst_gives_one_photo_but_a_box_of_scans_many():
    assert chosen(3, *((0.9, f"2020-07-01T10:00:0{n}") for n in range(3))) == [0]
    assert chosen(3, *[(0.9, "1975-01-01T12:00")] * 3) == [0, 1, 2]


def test_a_small_copy_loses_to_its_original_even_if_its_faces_score_higher():
    picture, undated = np.random.default_rng(0).bytes(32), np.full(2, np.nan)
    for detail, expected in ((40, [1]), (110, [0])):
        looks = [Look(picture, b"", None, detail), Look(picture, b"", None, 120)]
        assert choose(2, np.array([0.6, 0.4]), undated, looks) == expected


def test_portraits_on_one_backdrop_are_no_copies(tmp_path, orl_faces, new_runner):
    sitter = max(orl_faces.values(), key=len)[:8]
    (folder := tmp_path / "school").mkdir()
    for number, path in enumerate(sitter):
        photo = Image.new("RGB", (380, 420), (60, 70, 80))
        photo.paste(Image.open(path).resize((184, 224)), (90, 70 + 7 * number))
        photo.save(folder / f"IMG_{2001 + number}0615_101500.jpg")
    with Index.create(tmp_path / "faces.asc", "lop") as index:
        index.add(folder, runner=new_runner())
        assert len(index.search(best=8)) == 8


@pytest.mark.parametrize("put", [copy_photos, link_photos])
def test_numbered_names_keep_the_order(versions, tmp_path, put):
    hits = versions.search(best=3)
    expected = [f"00{number}_{stem}.jpg" for number, stem in enumerate(stems(hits), start=1)]
    put(hits, tmp_path, numbered=True)
    assert put(hits, tmp_path, numbered=True).present == 3
    with pytest.raises(InputError, match="under another name"):
        put(hits[::-1], tmp_path, numbered=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == expected
    archive = io.BytesIO(b"".join(zip_photos(hits, numbered=True)))
    assert zipfile.ZipFile(archive).namelist() == expected
