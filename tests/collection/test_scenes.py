"""Whole photos as hits: their rows, and their vectors by a stand-in model that sees colours."""

import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from asc_index import Index, InputError
from asc_index.collection.catalog.catalog import writing
from asc_index.collection.catalog.numbers import photo_row
from asc_index.collection.media.originals import Original
from asc_index.collection.search.access import search_indexes
from asc_index.collection.search.export import hits_table, save_sheet
from asc_index.collection.words import describe

RED, BLUE = (220, 40, 30), (30, 40, 220)


def save(picture, path, year, caption=""):
    exif = Image.Exif()
    exif.update({0x010E: caption, 0x8769: {0x9003: f"{year}:06:15 12:00:00"}})
    picture.save(path, exif=exif)


@pytest.fixture
def library(tmp_path, portraits):
    """Grace and Eileen against a red or a blue wall, and each wall alone."""
    folder = tmp_path.resolve() / "library"
    folder.mkdir()
    for name, wall, face, year, caption in (
        ("grace-red", RED, "hopper.jpg", 2001, "Admiral at the launch"),
        ("grace-blue", BLUE, "hopper.jpg", 2002, ""),
        ("eileen-red", RED, "collins.jpg", 2003, ""),
        ("red", RED, None, 2002, "Launch pad"),
        ("blue", BLUE, None, 2004, ""),
    ):
        picture = Image.new("RGB", (700, 500), wall)
        if face:
            picture.paste(Image.open(portraits[face]), (20, 20))
        save(picture, folder / f"{name}.png", year, caption)
    return folder


@pytest.fixture
def named(index, build, library, face_in):
    build(library)
    index.people.name_faces([face_in(path) for path in library.glob("grace*")], "Grace")
    return index


def names(hits):
    return sorted(Path(hit.path).stem for hit in hits)


def test_a_scene_finds_whole_photos_with_or_without_a_face(named, colours, build, tmp_path):
    with pytest.raises(InputError, match=r"no photo is described .*build --words"):
        named.search(scene="red")
    report = build(words=True)
    assert (report.described_photos, report.described, colours.described) == (5, 3, 8)
    hits = named.search(scene="red")
    assert names(hits[:3]) == ["eileen-red", "grace-red", "red"]
    assert (hits.matches, hits.matches_end, len(hits), hits.coverage) == (3, 3, 5, 1)
    assert {(hit.face, hit.box, hit.person) for hit in hits} == {(None, None, None)}
    assert [hit.is_match for hit in hits] == [True] * 3 + [False] * 2
    assert names(named.search(not_scene="red", top="all")) == ["blue", "grace-blue"]
    assert names(named.search(scene="red", from_=2002, top="all")) == ["eileen-red", "red"]
    assert names(named.search(scene="red", each_face=True, top="all")) == names(hits[:3])[:2]
    header, rows = hits_table(hits)
    assert {row[header.index("left")] for row in rows} == {None}
    save_sheet(tmp_path / "sheet.png", hits, [named.crop])
    assert (np.asarray(Image.open(tmp_path / "sheet.png").convert("RGB")) == RED).all(axis=2).any()
    assert hits._repr_html_().count("<img") == 5


def test_a_search_within_a_person_describes_only_what_it_needs(named, colours):
    hits = named.search(person="Grace", scene="red", top="all")
    assert [(hit.person, bool(hit.box)) for hit in hits] == [("Grace", True)]
    assert names(hits) == ["grace-red"]
    assert colours.described == named.status().described_photos == 2
    both = named.search(person="Grace", scene="blue", text="blue")
    assert (both.coverage, named.status().described) == (1, 1)  # not the face in the red photo


def test_the_histogram_and_the_pages_count_only_what_meets_every_condition(named, colours):
    held = named.hold_search(person="Grace", scene="blue", others=10)
    summary = held.summary()
    assert (summary["matches"], summary["total"]) == (1, 2)
    assert [(each.period, each.count) for each in summary["histogram"]] == [("2002-06-15", 1)]
    whole = named.hold_search(scene="red", faces=0, others=10)
    assert [Path(hit.path).stem for hit in whole.page(0, 10)] == ["red", "blue"]


def test_a_search_says_what_it_could_not_judge(named, colours, library, monkeypatch):
    monkeypatch.setattr(describe, "MOST_FOR_A_SEARCH", 2)
    hits = named.search(scene="red", from_=2000)
    assert hits.coverage == 2 / 5
    assert any(n.startswith("Left out 3 photos that are not described in") for n in hits.notes)
    monkeypatch.setattr(describe, "MOST_FOR_A_SEARCH", 10)
    library.rename(library.with_name("away"))
    offline = "Left out 3 photos that are not described, and offline or changed."
    assert offline in named.search(scene="red", from_=2000).notes


def test_a_phrase_that_fits_no_face_suggests_the_scene(named, colours):
    hits = named.search(person="Grace", text="red", not_text="red")
    assert hits.matches == 0 and len(hits) == 2
    assert hits.notes[0].startswith("2 photos match; none fits") and "--scene" in hits.notes[0]


def test_a_saved_phrase_says_how_many_faces_it_could_not_judge(named, colours, build):
    named.search(person="Grace", text="red")
    named.teach("ruddy", text="red")
    for wanted in (True, False):
        assert "Left out 1 face that 'ruddy'" in named.search(require={"ruddy": wanted}).notes[-1]
    assert "Left out" not in str(named.search(person="Grace", require={"ruddy": True}).notes)
    build(words=True)
    assert "Left out" not in str(named.search(require={"ruddy": True}).notes)


def test_a_new_build_describes_scenes_without_decoding_again(
    index, colours, build, library, monkeypatch
):
    monkeypatch.setattr(Original, "frame", None)
    assert build(library, words=True).described_photos == 5
    with index.catalog() as catalog:
        assert len(catalog.overviews) == 0


def test_dates_and_folders_find_photos_without_a_face_too(named, library, build):
    hits = named.search(from_=2002, to=2002)
    assert {Path(h.path).stem: h.face is None for h in hits} == {"grace-blue": False, "red": True}
    assert hits.matches == named.search(from_=2002, to=2002, top=1).matches == 2
    assert names(named.search(from_=2002, to=2002, each_face=True)) == ["grace-blue"]
    (library / "sub").mkdir()
    (library / "red.png").rename(library / "sub" / "red.png")
    (library / "blue.png").unlink()
    build()
    assert names(named.search(under=library / "sub")) == names(named.search(faces=0)) == ["red"]


@pytest.mark.parametrize("place", ["Lisbon", "Portugal"])
def test_a_place_finds_photos_without_a_face(index, build, tmp_path, place):
    for name, east, side in (("lisbon", (9, 8, 0), "W"), ("sicily", (15, 30, 0), "E")):
        exif = Image.Exif()
        exif[0x8825] = {1: "N", 2: (38, 43, 0), 3: side, 4: east}
        Image.new("RGB", (64, 64), RED).save(tmp_path / f"{name}.jpg", exif=exif)
        build(tmp_path / f"{name}.jpg")
    assert (
        names(index.search(place=place)) == names(index.search(place=place, faces=0)) == ["lisbon"]
    )


def is_on_disk(index, data):
    return any(data in path.read_bytes() for path in index.folder.rglob("*.mdb"))


def stored_vector(index, path):
    """Its coarse plane, as the file holds it."""
    row = photo_row(bytes.fromhex(index.file_status(path).photo))
    with index.engine.read() as reader:
        [(segment, _, rows)] = reader.annex.side.find(np.array([row]))
        return segment.vectors(rows)[0].tobytes()


@pytest.mark.parametrize("what", ["photo", "person"])
def test_forget_erases_the_vector_and_the_caption(named, colours, build, library, what):
    seen = colours.describe
    noise = np.random.default_rng(0).normal  # so that each vector is unlike any other bytes
    colours.describe = lambda pictures: seen(pictures) + noise(0, 0.02, (len(pictures), 768))
    build(words=True)
    path = library / "grace-red.png"
    traces = [stored_vector(named, path), b"Admiral"]
    assert all(is_on_disk(named, each) for each in traces)
    named.forget(**{what: path if what == "photo" else "Grace"})
    assert not any(is_on_disk(named, each) for each in traces)
    colours.seen.clear()
    path.touch()
    build()
    assert not is_on_disk(named, b"Admiral") and names(named.search(caption="launch")) == ["red"]
    for options in ({"scene": "red"}, {"faces": 0}, {"to": 2004}, {"best": 9}):
        assert "grace-red" not in names(named.search(**options))
    assert not colours.seen and named.check() == []


def test_a_photo_with_someone_else_is_described_again_without_the_forgotten_head(
    index, colours, build, library, portraits
):
    picture = Image.new("RGB", (1400, 500), RED)
    for left, name in ((20, "hopper.jpg"), (800, "collins.jpg")):
        picture.paste(Image.open(portraits[name]), (left, 20))
    save(picture, path := library / "both.png", 2005)
    build(library, words=True)
    gone, kept = index.file_status(path).faces
    index.forget(face=gone.face)
    colours.seen.clear()
    build()
    assert "both" in names(index.search(scene="red"))
    edges = np.divide([*gone.box[:2], gone.box.right, gone.box.bottom], picture.size * 2)
    (left, top, right, bottom), [seen] = np.rint(edges * 224).astype(int), colours.seen
    assert (seen[top:bottom, left:right] == 128).all()
    index.forget(face=kept.face)
    assert "both" not in names(index.search(scene="red")) and index.check() == []
    index.people.draw(path, (600, 300, 100, 100))
    assert "both" in names(index.search(to=2005, faces=1)) and index.check() == []


def test_forget_erases_a_picture_that_waited_to_be_described(index, colours, build, library):
    colours.describe = lambda pictures: 1 / 0
    with pytest.raises(ZeroDivisionError):
        build(library, words=True)
    with index.catalog() as catalog:
        status = index.file_status(library / "grace-red.png")
        waiting = catalog.overview(bytes.fromhex(status.photo))[-2000:]
    assert is_on_disk(index, waiting)
    index.forget(face=status.faces[0].face)
    assert not is_on_disk(index, waiting)
    build(words=False)
    with index.catalog() as catalog:
        assert len(catalog.overviews) == 0


def test_backups_and_shards_answer_as_the_index(
    named, colours, build, library, tmp_path, new_runner
):
    build(words=True)
    named.compact()
    named.backup(tmp_path / "copy")
    shards = [Index.create(tmp_path / str(n), "lop", shard=(n, 2)) for n in range(2)]
    for shard in shards:
        shard.add(library, runner=new_runner(), words=True)
    with Index.open(tmp_path / "copy") as copy:
        for options in (
            {"scene": "red", "to": 2003},
            {"caption": "launch"},
            {"best": 2},
            {"to": 2002},
        ):
            expected = [(hit.path, hit.face, hit.quality) for hit in named.search(**options)]
            for hits in (copy.search(**options), search_indexes(shards, **options)):
                assert [(hit.path, hit.face, hit.quality) for hit in hits] == expected != []
        assert copy.check() == []


def test_check_misses_a_photo_s_row_and_repair_makes_it_again(named):
    writing(named.engine, lambda c: c.writer.annex.remove(c.writer.annex.ids()[:1]))
    assert ["has no row" in line for line in named.check()] == [True]
    assert named.repair().lost == []
    assert named.search(faces="0-9").matches == 5


def test_an_older_index_gains_rows_without_describing_a_face(
    tmp_path, colours, new_runner, library
):
    with tarfile.open(Path(__file__).parents[1] / "format2" / "indexes.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(old := tmp_path.resolve() / "old")
    with Index.open(old / "lop.asc") as index:
        before = index.search(best=3)
        assert before and "until the index's next build" in before.notes[-1]
        assert "Left out photos without a face" in str(index.search(to=2100).notes)
        unread = f"Left out the captions of {index.status().photos} photos until"
        assert index.search(caption="pad").notes[-1].startswith(unread)
        shutil.copy(library / "red.png", old / "photos")
        assert index.add(old / "photos", runner=new_runner()).faces == 0
        assert index.search(caption="pad").notes == []
        assert [index.face(hit.face).quality for hit in before] == [hit.quality for hit in before]
        report = index.add(old / "photos", runner=new_runner(), words=True)
        assert report.described_photos == index.status().photos - 1  # a forgotten face's
        assert names(index.search(scene="red", caption="pad")) == ["red"]
        assert index.check() == []
