import os
import shutil
import sys
from dataclasses import replace

import pytest
from PIL import Image

from asc_index import Box, Index, InputError, Settings
from asc_index.collection.media import files as hashes

posix_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's file names")


def counts(report):
    names = ("added", "updated", "moved", "unchanged", "missing", "pruned", "faceless")
    return {name: getattr(report, name) for name in names if getattr(report, name)}


def edit_keyword(path):
    """Rewrite a JPEG as a metadata editor does: same pixels, and the same modification time."""
    before, data = path.stat(), path.read_bytes()
    path.write_bytes(data[:2] + b"\xff\xfe\x00\x08picnic" + data[2:])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def age(folder):
    for path in folder.rglob("*"):
        os.utime(path, (1e9, 1e9))


def test_build_reports_each_kind_of_file(index, build, photos, portraits):
    shutil.copy(portraits["blank.png"], photos)
    shutil.copy(portraits["pair.jpg"], photos)
    (photos / "cut.jpg").write_bytes(portraits["hopper.jpg"].read_bytes()[:900])
    (photos / "notes.txt").write_text("no photo")
    report = build(photos)
    assert counts(report) == {"added": 4, "faceless": 1}
    assert [failure.path for failure in report.failed] == [str(photos / "cut.jpg")]
    names = ("pair.jpg", "blank.png", "cut.jpg", "notes.txt", "absent.jpg")
    states = [index.file_status(photos / name).state for name in names]
    assert states == ["indexed", "faceless", "unreadable", "ignored", "missing"]
    assert (index.status().photos, index.status().faces) == (4, 4)


def test_second_build_opens_nothing_and_writes_nothing(index, build, photos, monkeypatch):
    (photos / "cut.jpg").write_bytes(b"\xff\xd8\xff")
    age(photos)
    build(photos)
    with index.engine.read() as reader:
        version = reader.version
    monkeypatch.setattr(hashes, "digest_of", None)
    report = build(photos)
    assert counts(report) == {"unchanged": 2}
    assert len(report.failed) == 1
    with index.engine.read() as reader:
        assert reader.version == version


def test_unreadable_files_are_retried_on_request(build, photos):
    (photos / "cut.jpg").write_bytes(b"\xff\xd8\xff")
    age(photos)
    build(photos)
    build(photos, retry_failed=True)
    assert [task.path for task in build.described] == [str(photos / "cut.jpg")]


def test_a_new_keyword_keeps_the_id_and_name(index, build, photos, face_in):
    age(photos)
    build(photos)
    face = face_in(photos / "hopper.jpg")
    index.people.name_faces([face], "Grace Hopper")
    edit_keyword(photos / "hopper.jpg")
    assert counts(build(photos)) == {"updated": 1, "unchanged": 1}
    assert face_in(photos / "hopper.jpg") == face
    assert index.face(face).person == "Grace Hopper"


def test_a_resized_photo_keeps_its_face(build, photos, face_in):
    build(photos)
    face = face_in(photos / "hopper.jpg")
    Image.open(photos / "hopper.jpg").resize((512, 600)).save(photos / "hopper.jpg")
    build(photos)
    assert face_in(photos / "hopper.jpg") == face


def test_another_person_in_the_same_spot_gets_no_name(index, build, photos, portraits, face_in):
    path = shutil.copy(portraits["a0.png"], photos / "portrait.png")
    build(photos)
    face = face_in(path)
    index.people.name_faces([face], "A")
    shutil.copy(portraits["b0.png"], path)
    build(photos)
    assert face_in(path) != face
    assert index.face(face_in(path)).person is None
    shutil.copy(portraits["a0.png"], path)
    build(photos)
    assert index.face(face_in(path)).person == "A"


def test_a_name_outlasts_a_spell_of_being_unreadable(index, build, photos, face_in, found):
    path = photos / "hopper.jpg"
    build(photos)
    face, whole = face_in(path), path.read_bytes()
    path.write_bytes(whole[:500])
    build(photos)
    assert found() == [str(photos / "collins.jpg")]
    path.write_bytes(whole)
    edit_keyword(path)
    build(photos)
    assert face_in(path) == face


def test_moves_and_swaps_describe_nothing(build, photos, face_in):
    build(photos)
    grace, eileen = face_in(photos / "hopper.jpg"), face_in(photos / "collins.jpg")
    (photos / "1984").mkdir()
    (photos / "hopper.jpg").rename(photos / "1984" / "navy.jpg")
    assert counts(build(photos)) == {"moved": 1, "unchanged": 1}
    (photos / "collins.jpg").rename(photos / "spare")
    (photos / "1984" / "navy.jpg").rename(photos / "collins.jpg")
    (photos / "spare").rename(photos / "1984" / "navy.jpg")
    build(photos)
    assert build.described == []
    assert face_in(photos / "collins.jpg") == grace
    assert face_in(photos / "1984" / "navy.jpg") == eileen


def test_a_root_at_a_new_mount_point(index, build, photos, found):
    build(photos)
    mounted = photos.rename(photos.with_name("elsewhere"))
    assert counts(build(mounted)) == {"moved": 2}
    assert build.described == []
    assert found() == [str(mounted / "collins.jpg"), str(mounted / "hopper.jpg")]
    assert [root.path for root in index.status().roots] == [str(mounted)]


def test_identical_copies_are_one_hit(index, build, photos):
    shutil.copy(photos / "hopper.jpg", photos / "same.JPG")
    build(photos)
    assert len(build.described) == 2
    first, second = index.search(photos / "hopper.jpg")
    assert first.paths == (str(photos / "hopper.jpg"), str(photos / "same.JPG"))
    assert second.path == str(photos / "collins.jpg")


@pytest.mark.parametrize("leave_mount_point", [False, True])
def test_an_absent_root_is_offline_even_with_prune(index, build, photos, found, leave_mount_point):
    build(photos)
    before = found()
    shutil.rmtree(photos)
    if leave_mount_point:
        photos.mkdir()
        (photos / ".DS_Store").write_text("x")
    report = build(photos, prune=True)
    assert (counts(report), report.offline) == ({}, [str(photos)])
    assert found() == before
    assert index.file_status(photos / "hopper.jpg").state == "offline"


def test_a_gone_photo_leaves_the_results_and_can_return(index, build, photos, face_in, found):
    build(photos)
    face = face_in(photos / "hopper.jpg")
    index.correct(face, "bald", True)
    away = (photos / "hopper.jpg").rename(photos.parent / "away.jpg")
    assert counts(build(photos)) == {"missing": 1, "unchanged": 1}
    assert found() == [str(photos / "collins.jpg")]
    away.rename(photos / "hopper.jpg")
    build(photos)
    assert build.described == []
    assert index.face(face).attributes["bald"] == 1


def test_prune_deletes_the_records_of_gone_folders(index, build, photos, portraits):
    (photos / "old").mkdir()
    shutil.copy(portraits["pair.jpg"], photos / "old")
    build(photos)
    shutil.rmtree(photos / "old")
    build(photos)
    assert (index.status().missing, index.status().gone) == (1, (str(photos / "old" / "pair.jpg"),))
    assert counts(build(photos, prune=True)) == {"pruned": 1, "unchanged": 2}
    with index.catalog() as catalog:
        assert len(catalog.faces) == len(catalog.photos) == len(catalog.files) == 2


def test_a_folder_that_cannot_be_listed_is_not_gone(
    index, build, photos, portraits, found, monkeypatch
):
    (photos / "share" / "deep").mkdir(parents=True)
    shutil.copy(portraits["pair.jpg"], photos / "share" / "deep")
    build(photos)
    scandir = os.scandir

    def faltering(path):
        if os.fsdecode(path).endswith("share"):
            raise OSError(5, "Input/output error")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", faltering)
    report = build(photos, prune=True)
    assert [failure.reason for failure in report.failed] == ["Input/output error"]
    assert index.status().unlisted == tuple(report.failed)
    assert len(found()) == 3


@pytest.mark.parametrize("order", [("inner", "outer"), ("outer", "inner"), ("file", "outer")])
def test_nested_roots_hold_each_file_once(build, photos, portraits, found, order):
    (photos / "inner").mkdir()
    pair = shutil.copy(portraits["pair.jpg"], photos / "inner")
    places = {"outer": photos, "inner": photos / "inner", "file": pair}
    for name in order:
        build(places[name])
    assert len(found()) == 3
    assert counts(build()) == counts(build(photos)) == {"unchanged": 3}


def test_system_folders_and_excluded_files_are_skipped(index, build, photos, portraits, found):
    hidden = ["@eaDir/a.jpg", "#recycle/a.jpg", ".thumbnails/a.jpg", ".Trash-1000/a.jpg", "._a.jpg"]
    hidden += ["2020/Private/a.jpg", "scan.TMP.jpg"]
    for name in hidden:
        (photos / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(portraits["pair.jpg"], photos / name)
    build(photos, exclude=["private/", "*.tmp.*"])
    build(photos)
    assert len(found()) == 2
    assert {index.file_status(photos / name).state for name in hidden} == {"ignored"}
    assert counts(build(photos, exclude=[])) == {"added": 2, "unchanged": 2}
    assert counts(build(photos, exclude=[str(photos / "2020")]))["missing"] == 1


@posix_only
def test_odd_names_links_and_pipes(build, photos, portraits, found):
    deep = photos.joinpath(*["d" * 200] * 4)
    deep.mkdir(parents=True)
    odd = ["写真 1.JPEG", "two\nlines.png", os.fsdecode(b"caf\xe9.jpg"), "no extension"]
    paths = [
        shutil.copy(portraits["pair.jpg"], folder / n) for n in odd for folder in (photos, deep)
    ]
    os.mkfifo(photos / "pipe.jpg")
    outside = photos.parent / "outside"
    outside.mkdir()
    shutil.copy(portraits["a0.png"], outside)
    links = {
        "loop": ".",
        "up": "..",
        "self.jpg": "self.jpg",
        "broken.jpg": "nowhere",
        "out": outside,
    }
    for name, target in links.items():
        (photos / name).symlink_to(target)
    (outside / "again").symlink_to(outside)
    report = build(photos)
    assert report.failed == []
    paths += [photos / "collins.jpg", photos / "hopper.jpg", photos / "out" / "a0.png"]
    assert found() == sorted(map(str, paths))


def test_a_file_that_changes_while_it_is_read(index, photos, portraits, new_runner):
    runner, path = new_runner(), photos / "hopper.jpg"
    edit_keyword(path)
    edit_keyword(path)
    submit = runner.submit

    def rewrite_then_submit(task):
        if task.path == str(path):
            shutil.copy(portraits["pair.jpg"], path)
        return submit(task)

    runner.submit = rewrite_then_submit
    report = index.add(photos, runner=runner)
    assert (counts(report), report.failed) == ({"added": 2}, [])
    assert len(index.file_status(path).faces) == 2


def test_a_dry_run_counts_and_changes_nothing(index, build, photos, portraits):
    build(photos)
    before = index.status()
    shutil.copy(portraits["pair.jpg"], photos)
    (photos / "hopper.jpg").rename(photos / "navy.jpg")
    (photos / "collins.jpg").unlink()
    rehearsal = build(photos, dry_run=True)
    assert (index.status(), build.described) == (before, [])
    assert counts(rehearsal) == counts(build(photos)) == {"added": 1, "moved": 1, "missing": 1}


def test_empty_and_absent_folders_are_refused(index, build, tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="empty: no photos"):
        build(tmp_path / "empty")
    with pytest.raises(InputError, match="absent: no such"):
        build(tmp_path / "absent")
    assert index.status().roots == ()


def test_another_preset_keeps_annotations(index, build, photos, portraits, face_in):
    shutil.copy(portraits["blank.png"], photos)
    shutil.copy(portraits["pair.jpg"], photos)
    build(photos)
    grace = face_in(photos / "hopper.jpg")
    index.people.name_faces([grace], "Grace Hopper")
    index.correct(grace, "bald", True)
    drawn = index.people.draw(photos / "blank.png", Box(20, 10, 60, 60))
    index.forget(face=face_in(photos / "pair.jpg"))
    for preset in ("paper", "lop"):
        assert counts(build(settings=Settings(preset))) == {"updated": 4}
        assert index.status().preset == preset
        assert index.face(grace).person == "Grace Hopper"
        assert index.face(grace).attributes["bald"] == 1
        assert face_in(photos / "blank.png") == drawn
        assert [face.box.left > 256 for face in index.file_status(photos / "pair.jpg").faces] == [1]


def test_new_settings_wait_for_offline_roots(index, build, photos):
    build(photos)
    shutil.rmtree(photos)
    with pytest.raises(InputError, match="offline"):
        build(settings=replace(index.settings, preset="paper"))
    assert (index.status().preset, len(index)) == ("lop", 2)


def test_an_offline_root_with_nothing_of_its_own_blocks_nothing(index, build, photos):
    build(photos)
    index.forget(photo=photos / "hopper.jpg")
    build(photos.rename(photos.with_name("elsewhere")))
    assert build(settings=replace(index.settings, min_face=40)).updated == 1


def test_shards_share_the_photos_and_agree_on_ids(index, build, portraits, new_runner, tmp_path):
    folder = portraits["pair.jpg"].parent
    build(folder)
    shares = []
    for number in range(3):
        with Index.create(tmp_path / f"{number}.asc", "lop", shard=(number, 3)) as shard:
            shard.add(folder, runner=new_runner())
            with shard.engine.read() as reader:
                shares += reader.ids().tolist()
    with index.engine.read() as reader:
        assert sorted(shares) == sorted(reader.ids().tolist())
