"""XMP export and import of whole collections, with exiftool as the judge where it is installed."""

import errno
import json
import os
import shutil
import subprocess
from dataclasses import astuple

import numpy as np
import pytest
from PIL import Image

from asc_index.collection.annotations.results import Imported
from asc_index.collection.people.exchange import xmp_export
from asc_index.collection.people.exchange.regions import area_of, stored_size
from asc_index.collection.people.exchange.xmp import PEOPLE, Area, Packet
from asc_index.errors import InputError
from asc_index.geometry import Box

NAME = 'Zoë "Z" <O\'Neil> & 李'
FIRST = Area(70 / 600, 90 / 400, 80 / 600, 100 / 400)  # the leftmost face of every photo
needs_exiftool = pytest.mark.skipif(not shutil.which("exiftool"), reason="needs exiftool")


def exiftool(*arguments):
    done = subprocess.run(["exiftool", *map(str, arguments)], capture_output=True, check=True)
    return done.stdout


def white_area(path):
    """Where the face is in the stored pixels, by looking at them."""
    with Image.open(path) as picture:
        pixels = np.asarray(picture.convert("L"))
    rows, columns = np.nonzero(pixels > 200)
    height, width = pixels.shape
    x, y = (columns.mean() + 0.5) / width, (rows.mean() + 0.5) / height
    return Area(x, y, (np.ptp(columns) + 1) / width, (np.ptp(rows) + 1) / height), (width, height)


def region_info(name, area=FIRST, size=(600, 400)):
    place = ",".join(f"{field.upper()}={value}" for field, value in area._asdict().items())
    regions = f"RegionList=[{{Name={name},Type=Face,Area={{{place},Unit=normalized}}}}]"
    return f"-RegionInfo={{AppliedToDimensions={{W={size[0]},H={size[1]},Unit=pixel}},{regions}}}"


def write_foreign(path, *regions):
    packet = Packet()
    for name, area in regions:
        packet.add(name, area, (600, 400))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(packet.to_bytes())


def names_in(path):
    return [region.name for region in Packet(path.read_bytes()).faces()]


def tree(folder):
    return sorted(
        path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()
    )


def blamed(failures):
    return sorted(os.path.basename(each.path) for each in failures)


@pytest.fixture
def turned(studio):
    paths = [studio.shoot(f"{n}.jpg", f"p{n}", orientation=n) for n in range(1, 9)]
    studio.build()
    return paths


@needs_exiftool
def test_exiftool_finds_our_regions_on_the_face_in_every_orientation(studio, turned, tmp_path):
    studio.people.name_faces([studio.face(path) for path in turned], NAME)
    assert astuple(studio.people.export_xmp(tmp_path / "out")) == (8, 0, 8, 0, ())
    sidecars = [tmp_path / "out" / f"{path.name}.xmp" for path in turned]
    reports = json.loads(exiftool("-json", "-struct", "-RegionInfo", "-validate", *sidecars))
    for path, report in zip(turned, reports, strict=True):
        area, size = white_area(path)
        (region,) = report["RegionInfo"]["RegionList"]
        assert (region["Name"], region["Type"], report["Validate"]) == (NAME, "Face", "OK")
        assert [region["Area"][field] for field in "XYWH"] == pytest.approx(area, abs=0.003)
        assert tuple(report["RegionInfo"]["AppliedToDimensions"][side] for side in "WH") == size


@needs_exiftool
@pytest.mark.parametrize("sidecar", [None, "%d%f.xmp"])
def test_exiftools_regions_reach_the_face_in_every_orientation(studio, turned, sidecar):
    commands = []
    for path in turned:
        place = ["-o", sidecar] if sidecar else ["-overwrite_original"]
        commands += [region_info(f"Zoë {path.stem}", *white_area(path)), *place, path, "-execute"]
    exiftool(*commands[:-1])
    studio.build()
    assert studio.people.import_xmp() == Imported(faces=8)
    assert [studio.names(path) for path in turned] == [[f"Zoë {n}"] for n in range(1, 9)]


@needs_exiftool
def test_regions_inside_other_formats_and_long_packets_are_read(studio):
    paths = [studio.shoot(f"a.{kind}", kind) for kind in ("png", "tif", "webp", "avif", "jpg")]
    exiftool(region_info("Inside"), "-overwrite_original", *paths[:-1])
    long = region_info("Inside").replace("Type=", f"Description={'x' * 70_000},Type=")
    exiftool(long, "-overwrite_original", paths[-1])
    studio.build()
    assert studio.people.import_xmp() == Imported(faces=5)


@needs_exiftool
def test_a_turned_heic_is_measured_as_stored_although_its_decoder_turns_it(studio):
    pillow_heif = pytest.importorskip("pillow_heif")
    jpeg = studio.shoot("phone.jpg", "a", orientation=6)
    heic, (area, size) = jpeg.with_suffix(".heic"), white_area(jpeg)
    with Image.open(jpeg) as stored:
        pillow_heif.encode("RGB", size, stored.tobytes(), heic, exif=stored.getexif().tobytes())
    exiftool(region_info("A", area, size), "-overwrite_original", heic)
    studio.records[str(heic)] = studio.records[str(jpeg)]
    studio.build()
    assert studio.people.import_xmp(heic) == Imported(faces=1, suggested=1)  # and its JPEG


@needs_exiftool
def test_a_heic_is_measured_by_its_own_turn_whatever_exif_says(studio):
    pillow_heif = pytest.importorskip("pillow_heif")
    jpeg = studio.shoot("phone.jpg", "a", orientation=6)
    heic, (area, size) = jpeg.with_suffix(".heic"), white_area(jpeg)
    with Image.open(jpeg) as stored:
        pillow_heif.encode("RGB", size, stored.tobytes(), heic, exif=stored.getexif().tobytes())
    exiftool("-EXIF:Orientation#=1", "-overwrite_original", heic)
    studio.records[str(heic)] = studio.records[str(jpeg)]
    studio.build()
    studio.people.name_faces(studio.face(heic), "A")
    studio.people.export_xmp(studio.photos)
    packet = Packet((studio.photos / "phone.heic.xmp").read_bytes())
    assert (packet.size, packet.faces()[0].area) == (size, pytest.approx(area, abs=0.003))


@needs_exiftool
def test_other_data_in_a_sidecar_survives(grouped):
    sidecar = grouped.photos / "a0.xmp"
    other = region_info("Someone", Area(0.8, 0.8, 0.1, 0.1))
    exiftool(other, "-Rating=4", "-Description=two\nlines", "-Subject=ship", "-o", sidecar)
    grouped.people.name_faces(grouped.face("a0.jpg"), "A")
    grouped.people.export_xmp(grouped.photos)
    (after,) = json.loads(exiftool("-json", "-xmp:all", sidecar))
    assert after["RegionName"] == ["Someone", "A"]
    assert (after["Rating"], after["Description"], after["Subject"]) == (
        4,
        "two\nlines",
        ["ship", "A"],
    )


def fields_in(sidecar):
    (fields,) = json.loads(exiftool("-json", "-xmp:all", "-validate", sidecar))
    assert fields["Validate"] == "OK" or "RegionName" not in fields  # it remarks on an empty list
    return [fields.get(name) for name in ("RegionName", "PersonInImage", "Subject")]


@needs_exiftool
def test_people_and_keywords_follow_our_names_and_keep_those_of_others(studio):
    photo, people = studio.shoot("a.jpg", "a", "b"), studio.people
    exiftool("-Subject=sea", "-Subject=Ann", "-o", sidecar := photo.with_suffix(".xmp"))
    studio.build()
    people.name_faces(studio.face(photo), "Ann")
    people.name_faces(studio.face(photo, 1), NAME)
    assert [people.export_xmp(studio.photos).written for _ in range(2)] == [1, 0]
    assert fields_in(sidecar) == [["Ann", NAME], ["Ann", NAME], ["sea", "Ann", NAME]]
    people.name(NAME, "Bob")
    people.reject(studio.face(photo))
    people.export_xmp(studio.photos)
    assert fields_in(sidecar) == ["Bob", "Bob", ["sea", "Ann", "Bob"]]
    studio.index.forget(person="Bob")
    people.export_xmp(studio.photos)
    assert fields_in(sidecar) == [None, None, ["sea", "Ann"]]


@needs_exiftool
def test_a_name_that_is_overwritten_leaves_the_lists_too(grouped):
    sidecar = grouped.photos / "a0.xmp"
    exiftool(region_info("Theirs"), "-PersonInImage=Theirs", "-Subject=Theirs", "-o", sidecar)
    grouped.people.name_faces(grouped.face("a0.jpg"), "Ours")
    grouped.people.export_xmp(grouped.photos)
    assert fields_in(sidecar) == ["Theirs"] * 3
    grouped.people.export_xmp(grouped.photos, overwrite=True)
    assert fields_in(sidecar) == ["Ours"] * 3


@needs_exiftool
@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize("is_from_last_release", [False, True])
def test_a_sidecar_does_not_hide_the_names_in_its_photo(
    studio, monkeypatch, orientation, is_from_last_release
):
    photo, people = studio.shoot("a.jpg", *"abcd", orientation=orientation), studio.people
    inside = Packet()
    for place, name in enumerate(("Old", "Kept", "Erased", "", "Rex")):
        area = area_of(Box(30 + 120 * place, 40, 80, 100), (600, 400), orientation)
        size = stored_size((600, 400), orientation)
        inside.add(name, area, size, "Pet" if name == "Rex" else "Face")
    inside.set_texts("dc:subject", ["sea", "Old", "Erased"])
    inside.set_texts(PEOPLE, ["Behind", "Erased"])
    (studio.folder / "inside.xmp").write_bytes(inside.to_bytes())
    exiftool(
        "-tagsfromfile", studio.folder / "inside.xmp", "-xmp:all", "-overwrite_original", photo
    )
    studio.build()
    people.name_faces(studio.face(photo), "New")
    people.name_faces(studio.face(photo, 3), "Dee")
    studio.index.forget(face=studio.face(photo, 2))
    with monkeypatch.context() as earlier:
        earlier.setattr(xmp_export, "_complete", lambda *arguments: False)
        assert not is_from_last_release or people.export_xmp(studio.photos).written
    assert [people.export_xmp(studio.photos).written for _ in range(2)] == [1, 0]
    assert fields_in(f"{photo}.xmp") == [
        ["New", "Dee", "Kept", "Rex"],
        ["Behind", "New", "Dee"],
        ["sea", "New", "Dee"],
    ]
    fresh = studio.rebuilt()
    assert fresh.people.import_xmp().drawn == 0
    assert [studio.names(photo, fresh)[place] for place in (0, 1, 3)] == ["New", "Kept", "Dee"]


def test_names_come_before_the_unnamed_region_at_which_digikam_stops(grouped):
    sidecar = grouped.photos / "a0.xmp"
    write_foreign(sidecar, ("", Area(0.8, 0.8, 0.1, 0.1)), ("Theirs", Area(0.6, 0.8, 0.1, 0.1)))
    grouped.people.name_faces(grouped.face("a0.jpg"), "A")
    grouped.people.export_xmp(grouped.photos)
    assert names_in(sidecar) == ["Theirs", "A", ""]


def test_names_travel_to_a_fresh_index_whatever_the_files_are_called(studio, turned, tmp_path):
    odd = studio.shoot(os.path.join("1950s", "née.two dots.PNG"), "x", "y")
    studio.build()
    studio.people.name_faces([studio.face(path, -1) for path in (*turned, odd)], NAME)
    before = tree(studio.photos)
    studio.people.export_xmp(tmp_path / "out")
    assert tree(studio.photos) == before
    assert tree(tmp_path / "out") == [f"{name}.xmp" for name in before]
    fresh = studio.rebuilt()
    assert fresh.people.import_xmp(tmp_path / "out") == Imported(faces=9)
    assert studio.names(odd, fresh) == [None, NAME]


def test_only_confirmed_names_are_written_unless_asked(grouped, tmp_path):
    grouped.people.name_faces(grouped.face("a0.jpg"), "A")
    grouped.people.group()
    assert astuple(grouped.people.export_xmp(tmp_path / "out")) == (1, 0, 1, 4, ())
    assert astuple(grouped.people.export_xmp(tmp_path / "out", unconfirmed=True)) == (
        4,
        1,
        5,
        0,
        (),
    )


def test_a_later_export_follows_renaming_rejecting_and_forgetting(grouped, tmp_path):
    out, people = tmp_path / "out", grouped.people
    people.name(2, "B")
    people.export_xmp(out)
    assert grouped.rebuilt().people.export_xmp(out).written == 0  # it knows no names to correct
    people.reject(grouped.face("b0.jpg"))
    grouped.index.forget(face=grouped.face("b1.jpg"))
    people.name("B", "Bee")
    people.export_xmp(out)
    assert [names_in(out / f"b{n}.jpg.xmp") for n in range(3)] == [[], [], ["Bee"]]


def test_a_later_export_drops_names_that_were_removed_or_undone(grouped, tmp_path):
    out, people = tmp_path / "out", grouped.people
    people.name(2, "B")
    ghost = people.draw(grouped.photos / "c0.jpg", (300, 200, 90, 90), name="Ghost")
    people.name_faces(grouped.face("a0.jpg"), "A")
    people.export_xmp(out)
    fresh = grouped.rebuilt()
    fresh.people.import_xmp(out)
    fresh.people.undo()
    assert fresh.people.export_xmp(out).written == 0
    people.undo()
    people.name("B", None)
    people.erase_box(ghost)
    assert people.export_xmp(out).written == 5
    assert not any(map(names_in, out.iterdir()))


@needs_exiftool
def test_anothers_unnamed_region_outlives_the_name_that_we_gave_it(grouped):
    sidecar, people = grouped.photos / "a0.xmp", grouped.people
    exiftool(region_info("").replace("Name=,", "Description=a note,"), "-o", sidecar)
    before = exiftool("-json", "-struct", "-RegionInfo", sidecar)
    people.name_faces(grouped.face("a0.jpg"), "A")
    people.export_xmp(grouped.photos)
    assert names_in(sidecar) == ["A"]
    people.reject(grouped.face("a0.jpg"))
    people.export_xmp(grouped.photos)
    assert exiftool("-json", "-struct", "-RegionInfo", sidecar) == before


@needs_exiftool
def test_microsofts_regions_are_read_renamed_and_forgotten(studio):
    photo, people = studio.shoot("a.jpg", "a", "b", orientation=6), studio.people
    studio.build()
    sidecar = photo.with_suffix(".xmp")
    regions = ",".join(
        f"{{PersonDisplayName={name},Rectangle={left}|, 0.1|, 0.133|, 0.25}}"
        for name, left in (("Ann", 0.05), ("Bob", 0.25))
    )
    exiftool(f"-RegionInfoMP={{Regions=[{regions},{{PersonDisplayName=Cy}}]}}", "-o", sidecar)
    (skipped,) = people.import_xmp().skipped
    assert (studio.names(photo), skipped.reason) == (["Ann", "Bob"], "'Cy' fits no face in a.jpg")
    people.name("Ann", "Anna")
    studio.index.forget(person="Bob")
    assert len(people.export_xmp(studio.photos).failed) == 2
    people.export_xmp(studio.photos, overwrite=True)
    people.name("Anna", "Anne")
    people.export_xmp(studio.photos)
    (after,) = json.loads(exiftool("-json", "-xmp:all", sidecar))
    assert (after["RegionName"], after["RegionPersonDisplayName"]) == ("Anne", ["Anne", "Cy"])


def test_a_full_disk_leaves_no_half_sidecar_and_counts_no_names(grouped, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    grouped.people.name(2, "B")
    monkeypatch.setattr(os, "fsync", full)
    result = grouped.people.export_xmp(tmp_path / "out")
    assert (result.written, result.faces, len(result.failed)) == (0, 0, 3)
    assert tree(tmp_path / "out") == []


def test_anothers_name_or_a_broken_sidecar_is_reported_and_kept(grouped, tmp_path):
    out = tmp_path / "out"
    grouped.people.name(2, "B")
    write_foreign(out / "b0.jpg.xmp", ("Theirs", FIRST))
    (out / "b1.jpg.xmp").write_text("<x:xmpmeta")
    write_foreign(out / "b2.jpg.XMP", ("", FIRST))
    assert blamed(grouped.people.export_xmp(out).failed) == ["b0.jpg.xmp", "b1.jpg.xmp"]
    assert (names_in(out / "b0.jpg.xmp"), names_in(out / "b2.jpg.XMP")) == (["Theirs"], ["B"])
    grouped.people.export_xmp(out, overwrite=True)
    assert names_in(out / "b0.jpg.xmp") == ["B"]
    assert (out / "b1.jpg.xmp").read_text() == "<x:xmpmeta"


def test_roots_with_the_same_names_are_kept_apart(studio, tmp_path):
    paths = [studio.shoot(f"{year}/scans/1.jpg", year) for year in ("1950", "1960")]
    roots = [path.parent for path in paths]
    studio.build(*roots)
    for path, name in zip(paths, "AB", strict=True):
        studio.people.name_faces(studio.face(path), name)
    studio.people.export_xmp(tmp_path / "out")
    assert tree(tmp_path / "out") == ["1950-scans/1.jpg.xmp", "1960-scans/1.jpg.xmp"]
    write_foreign(tmp_path / "out" / "1960-scans" / "1.jpg.xmp", ("C", FIRST))
    write_foreign(tmp_path / "out" / "1.jpg.xmp", ("D", FIRST))
    fresh = studio.rebuilt(*reversed(roots))
    (skipped,) = fresh.people.import_xmp(tmp_path / "out").skipped
    assert "several photos" in skipped.reason
    assert [studio.names(path, fresh) for path in paths] == [["A"], ["C"]]


def test_a_mirror_that_would_land_among_the_photos_is_refused(studio):
    paths = [studio.shoot(f"{root}/1.jpg", root) for root in ("x", "y")]
    studio.build(*(path.parent for path in paths))
    studio.people.name_faces([studio.face(path) for path in paths], "A")
    with pytest.raises(InputError, match="photo folder"):
        studio.people.export_xmp(studio.photos)
    studio.people.export_xmp(studio.photos / "x", short_names=True)
    assert tree(studio.photos) == ["x/1.jpg", "x/1.xmp", "y/1.jpg"]


def test_a_photo_that_is_offline_is_reported(grouped, tmp_path):
    grouped.people.name(2, "B")
    (grouped.photos / "b0.jpg").unlink()
    result = grouped.people.export_xmp(tmp_path / "out")
    assert (result.written, blamed(result.failed)) == (2, ["b0.jpg"])


def test_import_keeps_what_was_entered_and_forgotten_and_draws_what_was_missed(grouped):
    people, head = grouped.people, FIRST._replace(w=FIRST.w * 2, h=FIRST.h * 1.8)
    people.name_faces(grouped.face("a0.jpg"), "Ours")
    grouped.index.forget(face=grouped.face("a1.jpg"))
    for name in ("a0", "a1", "a2", "lost"):
        write_foreign(grouped.photos / f"{name}.xmp", ("Theirs", head))
    missed = ("Missed", Area(0.75, 0.5, 0.2, 0.3))
    write_foreign(grouped.photos / "b0.jpg.xmp", missed, ("ffffffffffffffff", FIRST))
    result = people.import_xmp()
    assert (result.faces, result.drawn) == (2, 1)
    assert blamed(result.skipped) == ["a0.xmp", "a1.xmp", "lost.xmp"]
    names = [grouped.names(f"{name}.jpg") for name in ("a0", "a1", "a2", "b0")]
    assert names == [["Ours"], [], ["Theirs"], [None, "Missed"]]
    assert astuple(people.import_xmp(overwrite=True))[:2] == (3, 0)
    assert grouped.names("a0.jpg") == ["Theirs"]


def test_a_short_name_that_fits_two_photos_is_not_guessed(studio):
    studio.shoot("a.jpg", "a")
    studio.shoot("a.png", "b")
    studio.build()
    write_foreign(studio.photos / "a.xmp", ("A", FIRST))
    (skipped,) = studio.people.import_xmp(studio.photos / "a.xmp").skipped
    assert "a.jpg and a.png" in skipped.reason
