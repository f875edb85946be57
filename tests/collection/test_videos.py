"""An appearance in a video is a face like any other."""

import csv
import shutil
from itertools import count

import numpy as np
import pytest
from PIL import Image

from asc_index import Index, InputError, NoFaceError, Settings
from asc_index.collection.indexing import discover, recorder
from asc_index.collection.search.company import Presence
from asc_index.collection.search.export import hits_table, save_sheet
from asc_index.collection.search.sample import draw_sample
from asc_index.errors import ImageError
from asc_index.pipeline.tracking import Tracker
from tests.films import scene, write_film, write_sound, write_story


@pytest.fixture(scope="session")
def story_file(tmp_path_factory):
    return write_story(tmp_path_factory.mktemp("story") / "story.mp4")


@pytest.fixture
def story(photos, story_file, build):
    shutil.copy(story_file, photos)
    build(photos)
    return photos / "story.mp4"


def cast(index, story):
    """Grace alone, Eileen alone, and then Eileen and Grace side by side."""
    faces = sorted(index.file_status(story).faces, key=lambda face: (face.start, face.box))
    return [face.face for face in faces]


def spans(faces):
    return sorted((face.start, face.end) for face in faces)


def name_all(index, story):
    grace, eileen, eileen_again, grace_again = cast(index, story)
    index.people.name_faces([grace, grace_again], "Grace")
    index.people.name_faces([eileen, eileen_again], "Eileen")


def names(index, story):
    return [index.face(face).person for face in cast(index, story)]


def test_a_video_is_one_hit_with_its_appearances(index, story, photos, tmp_path):
    assert spans(index.file_status(story).faces) == [(0, 2.5), (2.5, 5.5), (8.5, 12), (8.5, 12)]
    hits = index.search(photos / "hopper.jpg", top="all")
    by_path = {hit.path: hit for hit in hits}
    film, still = by_path[str(story)], by_path[str(photos / "hopper.jpg")]
    assert len(hits) == 2 and spans(film.appearances) == [(0, 2.5), (8.5, 12)]
    assert film.start <= film.time < film.end and film.to_dict()["appearances"][0]["start"] == 0
    assert (still.start, still.end, still.time, still.appearances) == (None, None, None, ())
    each = index.search(photos / "hopper.jpg", top="all", media="video", each_face=True)
    assert spans(each) == spans(film.appearances)
    assert [hit.path for hit in index.search(face=film.face, top="all", media="photo")] == [
        still.path
    ]
    header, [row] = hits_table([film])
    assert row[header.index("appearances")] == "0.0-2.5 8.5-12.0"
    assert "(+1 more)" in "".join(hits.captions())
    save_sheet(tmp_path / "sheet.png", hits, [index.crop], whole_photos=True)


def test_a_frame_is_a_query(index, story, photos):
    for time, still in ((1, "hopper.jpg"), ("0:04.5", "collins.jpg")):
        [hit] = index.search(story, time=time, media="photo", top="all")
        assert hit.path == str(photos / still)
    with pytest.raises(NoFaceError, match=r"story\.mp4 at 7 seconds"):
        index.search(story, time=7)
    with pytest.raises(ImageError, match=r"story\.mp4: it is a video"):
        index.search(story)
    with pytest.raises(InputError, match="no video was given"):
        index.search(photos / "hopper.jpg", time=1)


def test_a_long_take_is_one_face_across_a_hand(index, build, photos):
    clear, covered = scene("grace"), scene("grace")
    covered[40:140, 50:150] = (200, 150, 130)
    path = write_film(photos / "take.mp4", [(8, clear), (2, covered), (10, clear)], keys=10)
    build(photos)
    assert spans(index.file_status(path).faces) == [(0, 20)]


def test_a_track_ends_at_a_cut_and_when_the_person_changes(index, build, photos):
    night = (scene("grace", wall="navy") * (1, 0.55, 0.3)).astype(np.uint8)
    swapped = scene("grace")
    swapped[35:145, 55:155] = scene("eileen")[45:155, 50:150]
    cut = write_film(photos / "cut.mp4", [(3, scene("grace")), (3, night)])
    swap = write_film(photos / "swap.mp4", [(2, scene("grace")), (2, swapped)] * 2)
    inset = [np.pad(each, ((0, 240), (0, 400), (0, 0))) for each in (scene("grace"), scene())]
    gone = write_film(photos / "gone.mp4", [(2, inset[0]), (2, inset[1]), (2, inset[0])])
    build(photos)
    assert spans(index.file_status(cut).faces) == [(0, 2.5), (2.5, 6)]
    assert spans(index.file_status(swap).faces) == [(0, 1.5), (1.5, 3.5), (3.5, 5.5), (5.5, 8)]
    assert spans(index.file_status(gone).faces) == [(0, 1.5), (3.5, 6)]


def test_a_head_is_followed_where_the_detector_misses_it(index, build, photos, monkeypatch):
    path = write_film(
        photos / "pan.mp4", [(1, np.roll(scene("grace"), 9 * n, 1)) for n in range(9)]
    )
    find, calls = Tracker._find, count()
    monkeypatch.setattr(Tracker, "_find", lambda *a: find(*a) if next(calls) in (3, 4) else [])
    build(photos)
    assert spans(index.file_status(path).faces) == [(0, 9)]


def test_people_are_together_only_while_their_times_overlap(index, build, story, photos):
    shots = [(3, scene("grace")), (3, scene(None, "eileen", "maroon"))]
    apart = write_film(photos / "apart.mp4", shots)
    build(photos)
    name_all(index, story)
    for face, name in zip(cast(index, apart), ("Grace", "Eileen"), strict=True):
        index.people.name_faces([face], name)

    def found(*image, **options):
        hits = index.search(*image, media="video", top="all", each_face=True, **options)
        return sorted((hit.path == str(story), hit.start) for hit in hits)

    assert found(person=["Grace", "Eileen"]) == [(True, 8.5), (True, 8.5)]
    assert found(photos / "hopper.jpg", together={"image": photos / "collins.jpg"}) == [(True, 8.5)]
    for alone in ({"without_person": "Eileen"}, {"only": True}, {"faces": "1-1"}):
        assert found(person="Grace", **alone) == [(False, 0), (True, 0)]
    assert [hit.path for hit in index.search(faces=2)] == [str(story)]
    assert index.search(faces=3) == []
    with index.catalog() as catalog:
        faces = cast(index, story)
        first, second, third, fourth = catalog.pictures_of(faces)
        assert third == fourth and len({first, second, third}) == 3
        assert [catalog.companions(face) for face in faces] == [[], [], faces[3:], faces[2:3]]


def test_presence_agrees_with_counting():
    random = np.random.default_rng(0)
    photos, starts = random.integers(0, 4, 60) << 45, random.integers(0, 40, 60)
    ends = starts + random.integers(1, 9, 60)
    seen = Presence(photos + 1j * starts, photos + 1j * ends)
    rows = list(zip(photos, starts, ends, strict=True))

    def in_view(photo, time, among):
        return sum(p == photo and start <= time < end for p, start, end in among)

    most, some = (
        [max(in_view(p, t, among) for t in range(s, e)) for p, s, e in rows]
        for among in (rows, rows[:9])
    )
    assert seen.most_at_once(seen.crowds()).tolist() == most
    assert seen.meets(Presence(seen.starts[:9], seen.ends[:9])).tolist() == list(map(bool, some))


def test_one_video_does_not_fill_the_sample_of_strangers(index, build, photos):
    shots = [(2, scene("grace")), (2, scene(None, "eileen", "maroon"))] * 8
    path = write_film(photos / "talk.mp4", shots)
    build(photos)
    with index.catalog() as catalog:
        ids, sample = draw_sample(catalog)
    assert len(index.file_status(path).faces) == 16 and len(ids) == 2 + 8
    assert not sample.companions.any()


def test_grouping_identify_and_undo(index, story, photos, face_in):
    index.people.name_faces([face_in(photos / "hopper.jpg")], "Grace")
    index.people.name_faces([face_in(photos / "collins.jpg")], "Eileen")
    index.people.group()
    assert names(index, story) == ["Grace", "Eileen", "Eileen", "Grace"]
    [hit] = index.search(person="Grace", media="video")
    assert spans(hit.appearances) == [(0, 2.5), (8.5, 12)]
    said = sorted((face.start, face.person) for face in index.people.identify(story))
    assert said == [(0, "Grace"), (2.5, "Eileen"), (8.5, "Eileen"), (8.5, "Grace")]
    index.people.name_faces(cast(index, story)[:1], "Ada")
    index.people.undo()
    assert names(index, story)[0] == "Grace"


def test_names_and_erasures_outlast_a_move_and_new_settings(index, build, story, photos):
    name_all(index, story)
    faces = cast(index, story)
    index.forget(face=faces.pop(0))
    story = story.rename(photos / "moved.mp4")
    assert build(photos).moved == 1 and not build.described
    build(photos, settings=Settings("lop", min_face=40))
    assert cast(index, story) == faces and names(index, story) == ["Eileen", "Eileen", "Grace"]


def test_names_and_erasures_outlast_a_change_of_tags(index, build, story, photos):
    name_all(index, story)
    index.forget(face=cast(index, story)[1])
    write_story(story, tags={"creation_time": "2020-06-01T12:00:00Z"})
    assert build(photos).updated == 1 and index.file_status(story).taken == "2020-06-01T12:00:00"
    assert index.face(cast(index, story)[0]).person == "Grace"
    assert 2.5 not in [face.start for face in index.file_status(story).faces]


@pytest.mark.parametrize("form", ["json", "table"])
def test_names_go_out_and_come_back(index, story, photos, tmp_path, new_runner, form):
    name_all(index, story)
    file = "names.csv"
    index.people.export_table(tmp_path / file)
    with Index.create(tmp_path / "new.asc", "lop") as new:
        new.add(photos, runner=new_runner())
        if form == "table":
            new.people.import_table(tmp_path / file)
        else:
            new.people.import_typed(index.people.export_typed())
        assert names(new, story) == ["Grace", "Eileen", "Eileen", "Grace"]
    rows = csv.DictReader((tmp_path / file).read_text("utf-8-sig").splitlines())
    assert sorted(float(row["start"]) for row in rows) == [0, 2.5, 8.5, 8.5]


def test_a_sidecar_lists_a_video_s_people_without_regions(index, story, tmp_path):
    name_all(index, story)
    assert not index.people.export_xmp(tmp_path / "out").failed
    [sidecar] = (tmp_path / "out").rglob("story.mp4.xmp")
    assert "Grace" in sidecar.read_text() and "Region" not in sidecar.read_text()
    index.forget(person="Grace")
    index.people.export_xmp(tmp_path / "out")
    assert "Grace" not in sidecar.read_text() and "Eileen" in sidecar.read_text()


def test_a_box_is_drawn_at_a_time(index, build, story, photos):
    with pytest.raises(InputError, match="needs a time, up to 12 seconds"):
        index.people.draw(story, (40, 40, 80, 80))
    face = index.people.draw(story, (40, 40, 80, 80), name="Ada", time=7)
    build(photos, settings=Settings("lop", min_face=40))
    assert (index.face(face).span, index.face(face).person) == ((6.5, 7.5, 7), "Ada")


def test_a_scene_is_of_several_frames_and_a_face_of_its_own(index, build, photos, colours):
    red, blue = scene(wall=(250, 0, 0)), scene(wall=(0, 0, 250))
    mostly = write_film(photos / "mostly.mp4", [(4, red), (2, blue), (4, red)])
    write_film(photos / "little.mp4", [(4, blue), (2, red), (3, blue), (1, scene("grace"))])
    report = build(photos, words=True)
    assert report.described_photos == 4 and not report.undescribed and report.described >= 2
    hit = index.search(scene="red", media="video")[0]
    assert (hit.path, hit.face, hit.span) == (str(mostly), None, (0, 10, 5))


def test_a_live_photo_is_one_hit_and_a_namesake_is_not(index, build, photos):
    for name, still in (("IMG_1", scene("grace")), ("IMG_2", scene(None, "eileen", "maroon"))):
        Image.fromarray(still).save(photos / f"{name}.JPG")
        write_film(photos / f"{name}.MOV", [(3, scene("grace"))])
    Image.fromarray(scene("grace")).save(photos / "IMG_3.JPG", quality=90)
    write_film(photos / "IMG_3.MOV", [(9, scene("grace"))])
    assert build(photos).paired == 1
    hits = index.search(media="video")
    assert sorted(path[-9:] for hit in hits for path in hit.paths) == ["IMG_2.MOV", "IMG_3.MOV"]


def test_bad_and_silent_files_are_explained_once(index, build, photos):
    sound = write_sound(photos / "sound.mp4")
    (photos / "junk.mov").write_bytes(b"junk" * 99)
    (photos / "go.mod").write_text("module example\n")
    report = build(photos)
    assert report.sound_only == 1 and index.file_status(sound).reason == "it has only sound"
    assert [(each.path[-8:], "damaged" in each.reason) for each in report.failed] == [
        ("junk.mov", True)
    ]


def test_an_index_that_ignored_videos_picks_them_up(index, build, photos, story_file, monkeypatch):
    story = shutil.copy2(story_file, photos)
    monkeypatch.setattr("asc_index.collection.catalog.stamps._CLOCK_STEP", 0)
    with monkeypatch.context() as patch:  # as releases did that read none
        patch.setattr("asc_index.imaging.formats.is_video_name", lambda name: False)
        patch.setattr(recorder, "is_video_name", lambda name: False)
        patch.setattr(discover, "is_video_name", lambda name: False)
        patch.setattr(discover, "reads_video", lambda: False)
        assert build(photos).passed_over == {"mp4": 1}
    assert build(photos).added == 1 and len(cast(index, story)) == 4
    monkeypatch.setattr(discover, "reads_video", lambda: False)
    report = build(photos)
    assert (report.passed_over, report.missing, len(cast(index, story))) == ({"mp4": 1}, 0, 4)


def test_photos_come_first_and_a_video_shows_its_progress(index, photos, face_in, monkeypatch):
    index.add(photos, workers=1)
    index.people.name_faces([face_in(photos / "hopper.jpg")], "Grace")
    Image.fromarray(scene("grace")).save(photos / "z.jpg")
    monkeypatch.setattr("asc_index.collection.indexing.intake.HEARTBEAT_SECONDS", 0.01)
    write_film(photos / "a.mp4", [(20, scene("grace"))])
    seen = []

    def progress(done, total):
        if done % 1:
            seen.append((done, index.face(face_in(photos / "z.jpg")).person))

    index.add(photos, workers=1, progress=progress)
    assert len(set(seen)) > 3 and {name for _, name in seen} == {"Grace"}
