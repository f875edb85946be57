"""Which files a build takes in, and what it reads from beside them."""

import json
import os
import shutil
import unicodedata

import numpy as np
import pytest
import tifffile
from PIL import Image
from PIL.ExifTags import IFD, Base

from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.records import CopyEntry
from asc_index.collection.indexing import discover
from asc_index.collection.media import files as hashes
from asc_index.imaging import metadata

RIO = {1: "S", 2: (22, 54, 0), 3: "W", 4: (43, 10, 30)}


def age(folder):
    for path in folder.rglob("*"):
        if path.stat().st_mtime > 1e9:
            os.utime(path, (1e9, 1e9))


def set_date(path, taken="1984:06:01 12:30:05"):
    tags = Image.Exif()
    tags[IFD.Exif], tags[IFD.GPSInfo] = {Base.DateTimeOriginal: taken}, RIO
    Image.open(path).save(path, exif=tags, quality=92)


def write_xmp(path, field):
    path.write_text(
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:tiff="http://ns.adobe.com/tiff/1.0/" '
        'xmlns:exif="http://ns.adobe.com/exif/1.0/" '
        f'xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description {field}/>'
        "</rdf:RDF></x:xmpmeta>"
    )


def write_dng(path, source):
    linear = (np.asarray(Image.open(source).convert("RGB")) / 255) ** 2.2 * 4095
    mosaic = linear[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = linear[::2, ::2, 0], linear[1::2, 1::2, 2]
    tags = [(50706, "B", 4, (1, 4, 0, 0)), (50708, "s", 0, "Test"), (50717, "H", 1, 4095)]
    tags += [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    tifffile.imwrite(path, mosaic.astype(np.uint16), photometric="cfa", extratags=tags)


def taken_in(index, year):
    return [os.path.basename(hit.path) for hit in index.search(from_=year, to=year)]


def test_dates_follow_sidecars_without_describing_anything(index, build, photos, monkeypatch):
    set_date(photos / "hopper.jpg")
    age(photos)
    build(photos)
    status = index.file_status(photos / "hopper.jpg")
    assert (status.taken, status.location) == ("1984-06-01T12:30:05", (-22.9, -43.175))
    assert taken_in(index, "1984") == ["hopper.jpg"]

    monkeypatch.setattr(hashes, "digest_of", None)
    write_xmp(photos / "hopper.xmp", 'exif:DateTimeOriginal="1970-03-04T05:06:07"')
    takeout = {"photoTakenTime": {"timestamp": "455000000"}}
    (photos / "collins.jpg.json").write_text(json.dumps(takeout))
    age(photos)
    report = build()
    assert (report.unchanged, report.redated, report.updated, build.described) == (2, 2, 0, [])
    assert (taken_in(index, "1970"), taken_in(index, "1984")) == (["hopper.jpg"], ["collins.jpg"])
    assert build(photos / "hopper.jpg").redated == 0
    (photos / "hopper.xmp").unlink()
    build()
    assert taken_in(index, "1970") == []

    monkeypatch.undo()
    index.forget(photo=photos / "hopper.jpg")
    stored = b"".join(path.read_bytes() for path in index.folder.rglob("data.mdb"))
    for trace in (b"1984-06-01T12", b"-43.175", np.float64(-43.175).tobytes()):
        assert trace not in stored


def test_an_older_index_gets_dates_from_the_headers_alone(index, build, photos, monkeypatch):
    set_date(photos / "hopper.jpg")
    age(photos)
    build(photos)

    def as_in_format_1(writer):
        catalog = Catalog(writer)
        for key, file in list(catalog.files.items()):
            catalog.files[key] = file._replace(companions=None)
            catalog.copies[file.photo + key] = CopyEntry()
        writer.set_numbers("taken", writer.ids(), [np.nan] * writer.size)
        for key, _ in list(writer.scan("census")):
            writer.delete("census", key)

    status = index.status()
    index.engine.write(as_in_format_1)
    assert (taken_in(index, "1984"), index.status()) == ([], status)
    monkeypatch.setattr(hashes, "digest_of", None)
    report = build()
    assert (report.unchanged, report.updated, taken_in(index, "1984")) == (2, 0, ["hopper.jpg"])


def test_an_index_of_the_last_release_is_read_again_but_not_described(
    index, build, photos, monkeypatch
):
    (photos / "hopper.jpg").rename(photos / "IMG-20180607-WA0012.jpg")
    write_dng(photos / "collins.dng", photos / "collins.jpg")
    age(photos)
    with monkeypatch.context() as earlier:
        earlier.setattr(discover, "_READING", b"")
        earlier.setattr(metadata, "date_in_name", lambda name, source: None)
        assert build(photos).paired == 1
        assert (build().unchanged, taken_in(index, "2018")) == (2, [])
    monkeypatch.setattr(hashes, "digest_of", None)
    report = build()
    assert (report.unchanged, report.redated, report.paired, build.described) == (2, 1, 1, [])
    assert taken_in(index, "2018") == ["IMG-20180607-WA0012.jpg"]
    monkeypatch.setattr(metadata, "read_metadata", None)
    assert build().unchanged == 2


def test_a_name_dates_a_photo_only_if_no_copy_knows_better(index, build, photos):
    for name, field in (("2001-02-03", ""), ("z", 'exif:DateTimeOriginal="1984"')):
        shutil.copy(photos / "hopper.jpg", photos / f"{name}.jpg")
        write_xmp(photos / f"{name}.xmp", field)
    shutil.copy(photos / "collins.jpg", photos / "2002-02-03.jpg")
    build(photos)
    grace, eileen = index.file_statuses([photos / "2001-02-03.jpg", photos / "collins.jpg"])
    assert (grace.taken_end, grace.date_source) == ("1984-12-31T23:59:59", "the XMP sidecar")
    assert (eileen.taken, eileen.date_source) == ("2002-02-03T00:00:00", "the file's name")


def test_a_bare_year_is_in_every_range_that_meets_it(index, build, photos):
    write_xmp(photos / "hopper.xmp", 'exif:DateTimeOriginal="1964"')
    write_xmp(photos / "collins.xmp", 'exif:DateTimeOriginal="1964-01-01T10:00:00"')
    build(photos)
    for period in ("1964-06", "1964-12-31", "1964-01-01T11:00"):
        assert taken_in(index, period) == ["hopper.jpg"]
    assert (len(index.search(from_="1965")), len(index.search(to="1963"))) == (0, 0)
    assert len(taken_in(index, "1964")) == 2


def test_json_in_a_part_that_is_unpacked_later_is_found(index, build, photos):
    one, two = (photos / f"takeout-00{n}" / "Takeout" / "Photos from 1984" for n in (1, 2))
    one.mkdir(parents=True)
    shutil.move(photos / "hopper.jpg", one)
    age(photos)
    assert (build(photos).added, build().unchanged) == (2, 2)
    two.mkdir(parents=True)
    fields = {"photoTakenTime": {"timestamp": "455000000"}, "people": [{"name": "Grace"}]}
    (two / "hopper.jpg.supplemental-metadata.json").write_text(json.dumps(fields))
    age(photos)
    assert (build().redated, taken_in(index, "1984")) == (1, ["hopper.jpg"])
    assert (build(one / "hopper.jpg").redated, index.people.import_xmp().faces) == (0, 1)


def test_a_trashed_photo_is_left_out_and_its_name_is_kept(index, build, photos, found, face_in):
    def trash(name):
        (photos / f"{name}.json").write_text('{"trashed": true}')
        age(photos)

    trash("collins.jpg")
    assert (build(photos).trashed, len(build.described)) == (1, 1)
    assert "in the trash" in index.file_status(photos / "collins.jpg").reason
    index.people.name_faces(face_in(photos / "hopper.jpg"), "Grace")
    trash("hopper.jpg")
    report = build()
    assert (report.trashed, [each.person for each in report.unplaced]) == (1, ["Grace"])
    assert (found(), build().trashed) == ([], 0)
    for sidecar in photos.glob("*.json"):
        sidecar.unlink()
    assert (build().unplaced, len(found())) == ([], 2)
    assert index.face(face_in(photos / "hopper.jpg")).person == "Grace"


def test_a_sidecar_turns_a_photo_and_its_names(index, build, photos, face_in, edit):
    path = photos / "hopper.jpg"
    build(photos)
    face = face_in(path)
    box = index.face(face).box
    index.people.name_faces([face], "Grace")
    edit(path, "turned")
    build()
    write_xmp(photos / "hopper.jpg.xmp", 'tiff:Orientation="6"')
    assert build().updated == 1
    status = index.file_status(path)
    assert (status.sizes, status.orientation) == (((256, 300),), 6)
    assert [(each.person, each.box.overlap(box) > 0.8) for each in status.faces] == [
        ("Grace", True)
    ]
    assert build().updated == 0


def test_a_raw_file_and_its_jpeg_are_one_hit(index, build, photos, found, face_in):
    write_dng(photos / "hopper.DNG", photos / "hopper.jpg")
    write_dng(photos / "collins.dng", photos / "hopper.jpg")  # another shot under that name
    Image.open(photos / "collins.jpg").save(photos / "collins.jpg", quality=80)
    (photos / "collins.dng").write_bytes((photos / "collins.dng").read_bytes() + b"\0")
    age(photos)
    assert build(photos).paired == build().paired == build().paired == 1
    assert found() == [str(photos / name) for name in ("collins.dng", "collins.jpg", "hopper.jpg")]
    assert "beside it" in index.file_status(photos / "hopper.DNG").reason

    index.people.name_faces([face_in(photos / "hopper.jpg")], "Grace")
    jpeg = shutil.move(photos / "hopper.jpg", photos.parent)
    assert build(prune=True).dropped == []
    assert index.face(face_in(photos / "hopper.DNG")).confirmed
    shutil.move(jpeg, photos)
    assert build(prune=True).unplaced == []
    assert [hit.path for hit in index.search(person="Grace") if hit.confirmed] == [
        str(photos / "hopper.jpg")
    ]


def test_libraries_trash_and_versions_are_skipped(build, photos, portraits, found):
    kept = ["My.photoslibrary/originals/0/a.jpg", "resources/a.jpg"]
    skipped = ["My.photoslibrary/resources/derivatives/a.jpg", "Cat Previews.lrdata/0/a.jpg"]
    skipped += [".trashed-1700000000-a.jpg", ".dtrash/files/a.jpg", ".stversions/a~1.jpg"]
    for name in [*kept, *skipped, ".recycle/a.jpg", "a.jpg_original"]:
        (photos / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(portraits["hopper.jpg"], photos / name)
    build(photos)
    assert found() == sorted(str(photos / name) for name in [*kept, "collins.jpg", "hopper.jpg"])


def test_videos_and_unread_pictures_are_counted(build, photos, monkeypatch):
    monkeypatch.setattr("asc_index.collection.indexing.discover.reads_video", lambda: False)
    monkeypatch.setattr("asc_index.imaging.video_access.reads_video", lambda: False)
    for name in ("a.mp4", "b.MP4", "c.mov", "d.xcf", "e.txt"):
        (photos / name).write_text(name)
    age(photos)
    for _ in range(2):
        assert build(photos).passed_over == {"mp4": 2, "mov": 1, "xcf": 1}


@pytest.mark.parametrize(("stored", "given"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_accents_match_in_either_form(index, build, photos, portraits, found, stored, given):
    for name, source in (("Été", "a0.png"), ("Privé", "b0.png")):
        (folder := photos / unicodedata.normalize(stored, name)).mkdir()
        shutil.copy(portraits[source], folder)
    build(photos, exclude=[unicodedata.normalize(given, "privé")])
    assert len(found()) == 3
    summer = photos / unicodedata.normalize(given, "Été")
    assert len(index.search(prefer={"bald": 1}, under=summer)) == 1
    assert index.file_status(summer / "a0.png").state == "indexed"


@pytest.mark.skipif(os.name != "posix", reason="needs symbolic links")
@pytest.mark.parametrize("leave_mount_point", [False, True])
def test_a_link_to_an_unplugged_drive_is_offline(index, build, photos, face_in, leave_mount_point):
    drive = photos.with_name("drive")
    (drive / "1984").mkdir(parents=True)
    shutil.move(photos / "hopper.jpg", drive / "1984")
    (link := photos / "archive").symlink_to(drive)
    build(photos)
    face = face_in(link / "1984" / "hopper.jpg")
    index.people.name_faces([face], "Grace")
    away = drive.rename(drive.with_name("away"))
    if leave_mount_point:
        drive.mkdir()
    report = build(prune=True)
    assert (report.offline, report.missing, report.pruned) == ([str(link)], 0, 0)
    assert index.face(face).person == "Grace"
    assert index.file_status(link / "1984" / "hopper.jpg").state == "offline"
    assert index.status().roots[0].offline_links == (str(link),)
    away.replace(drive)
    assert index.status().roots[0].offline_links == ()


def test_a_folder_that_was_passed_by_is_not_passed_by_once_it_changes(
    index, build, photos, portraits
):
    age(photos)
    build(photos)
    assert build().unchanged == 2
    shutil.copy(portraits["a0.png"], photos / "hopper.jpg")
    age(photos)
    assert build().updated == 1
    index.forget(photo=photos / "collins.jpg")
    assert build().unchanged == 1
    (photos / "hopper.jpg").rename(photos / "b.jpg")
    assert build().moved == 1
