"""Names without boxes: where they are read, and what becomes of each placement."""

import json
import os
import shutil
import subprocess

import pytest

from asc_index import Index
from asc_index.collection.people.exchange import name_import
from asc_index.collection.people.exchange.xmp import Area, Packet
from asc_index.collection.people.placing import Placement
from asc_index.errors import InputError

FIRST = Area(70 / 600, 90 / 400, 80 / 600, 100 / 400)  # the leftmost face of every photo
needs_exiftool = pytest.mark.skipif(not shutil.which("exiftool"), reason="needs exiftool")


def takeout(photo, *names):
    fields = {"title": photo.name, "people": [{"name": name} for name in names]}
    photo.with_name(f"{photo.name}.supplemental-metadata.json").write_text(json.dumps(fields))


def region(photo, name):
    (packet := Packet()).add(name, FIRST, (600, 400))
    photo.with_name(f"{photo.name}.xmp").write_bytes(packet.to_bytes())


def tags(index):
    with index.catalog() as catalog:
        return dict(catalog.tags.items()), catalog.names()


def reasons(result):
    return {os.path.basename(each.path): each.reason for each in result.skipped}


@pytest.fixture
def library(studio):
    """As Takeout gives it: a and b each alone and together, and some photos with no names."""
    for number in range(2):
        takeout(studio.shoot(f"a{number}.jpg", "a"), "Ann" if number else "ann")
        takeout(studio.shoot(f"b{number}.jpg", "b"), "Bob")
    takeout(studio.shoot("pair.jpg", "b", "a"), "Ann", "Bob")
    takeout(studio.shoot("back.jpg"), "Ann")
    studio.add(a=2, c=3)
    return studio


@pytest.fixture
def placing(studio, monkeypatch):
    """Set what recognition answers: for a name, the place of its face and whether that is sure."""
    answers, asked = {}, []

    def place_names(engine, profile, names):
        asked.append(sorted(name for own in names.values() for name in own))
        return [
            Placement(photo, name, studio.face(*answers[name][:2]), answers[name][2])
            for photo, own in names.items()
            for name in own
        ]

    monkeypatch.setattr(name_import, "place_names", place_names)
    return answers, asked


@pytest.mark.parametrize("is_grouped", [False, True])
def test_one_import_names_a_takeout_and_one_undo_takes_it_back(library, is_grouped):
    people = library.people
    if is_grouped:
        people.group()
    before = tags(library.index)
    result = people.import_xmp()
    assert (result.faces, result.suggested) == (6, 2)
    assert reasons(result) == {
        "back.jpg.supplemental-metadata.json": "'ann' fits no face in back.jpg, "
        "where no face was found"
    }
    names = [library.names(f"{each}.jpg") for each in ("pair", "a2", "a3", "c0")]
    assert names == [["Bob", "ann"], ["ann"], ["ann"], [None]]
    assert not people.of(library.face("a2.jpg")).confirmed
    after = tags(library.index)
    assert people.import_xmp() == result
    assert (tags(library.index), people.undo().summary) == (after, "Imported nothing new")
    people.undo()
    assert tags(library.index) == before
    people.redo()
    assert tags(library.index) == after


def test_a_suggestion_outlives_grouping_and_a_second_import(studio, placing):
    answers, _ = placing
    takeout(studio.shoot("pair.jpg", "a", "b"), "Cy")
    studio.add(a=3, b=3)
    answers["Cy"] = "pair.jpg", 1, False
    studio.people.name_faces([studio.face(f"b{n}.jpg") for n in range(3)], "Bob")
    assert studio.people.import_xmp().faces == 0
    studio.people.group()
    answers["Cy"] = "pair.jpg", 0, True
    result = studio.people.import_xmp()
    assert (result.faces, result.suggested, result.skipped) == (0, 1, ())
    assert studio.names("pair.jpg") == [None, "Cy"]
    assert not studio.people.of(studio.face("pair.jpg", 1)).confirmed


def test_a_name_that_has_a_region_is_not_placed_again(studio, placing):
    answers, asked = placing
    takeout(pair := studio.shoot("pair.jpg", "a", "b"), "ANN", "bob")
    region(pair, "Ann")
    studio.add(b=1)
    studio.people.name_faces(studio.face("b0.jpg"), "Bob")
    answers["Bob"] = "pair.jpg", 1, True
    assert studio.people.import_xmp().faces == 2
    assert (asked, studio.names(pair)) == ([["Bob"]], ["Ann", "Bob"])


def test_what_the_user_said_stands_whatever_recognition_says(studio, placing):
    answers, _ = placing
    takeout(trio := studio.shoot("trio.jpg", "a", "b", "c"), "X", "Y", "Z", "W")
    studio.add(b=1)
    studio.people.name_faces(studio.face(trio), "Mine")
    studio.people.name_faces(studio.face("b0.jpg"), "Y")
    studio.people.reject(studio.face(trio, 1), "Y")
    answers |= {name: (trio, place, True) for name, place in zip("XYZW", (0, 1, 2, 2), strict=True)}
    result = studio.people.import_xmp(overwrite=True)
    assert studio.names(trio) == ["Mine", None, "Z"]
    assert [each.reason for each in result.skipped] == [
        f"'{name}' fits no face in trio.jpg" for name in "XYW"
    ]
    assert [each.name for each in studio.people.list()] == ["Mine", "Y", "Z"]


def test_the_name_of_an_erased_face_does_not_pass_to_the_one_beside_it(studio):
    takeout(pair := studio.shoot("pair.jpg", "a", "b"), "Ann")
    studio.build()
    studio.index.forget(face=studio.face(pair))
    (skipped,) = studio.people.import_xmp().skipped
    assert ("erased" in skipped.reason, list(studio.people.list())) == (True, [])


def test_json_that_is_broken_is_reported_and_that_of_other_programs_is_not(studio):
    contents = ['{"people": [', '{"people": 3}', "[]", '{"people": [{"name": 1}, "x", {}]}']
    for number, text in enumerate([*contents, '{"people": [{"name": "\\u0007"}, {"name": "Al"}]}']):
        studio.shoot(f"{number}.jpg", number).with_suffix(".jpg.json").write_text(text)
    studio.build()
    result = studio.people.import_xmp()
    assert (result.faces, reasons(result).keys()) == (1, {"0.jpg.json", "4.jpg.json"})
    assert "not valid JSON" in reasons(result)["0.jpg.json"]
    with pytest.raises(InputError, match="import the photo or its folder"):
        studio.people.import_typed(b'{"photoTakenTime": {}}')


@needs_exiftool
@pytest.mark.parametrize("where", [["-overwrite_original"], ["-o", "%d%f.%e.xmp"]], ids=len)
def test_each_way_to_name_someone_in_xmp_is_read(studio, where):
    ways = [
        ["-PersonInImage=P0"],
        ["-PersonInImageWDetails={PersonName=P1}"],
        ["-RegionInfoMP={Regions=[{PersonDisplayName=P2}]}"],
        ["-RegionInfo={RegionList=[{Name=P3,Type=Face}]}"],
        [f"-TagsList={tag}" for tag in ("People/Kin", "People/Kin/P4", "People/Unknown", "Sea")],
    ]
    commands = []
    for number, way in enumerate(ways):
        commands += [*way, *where, studio.shoot(f"{number}.jpg", number), "-execute"]
    subprocess.run(["exiftool", *commands[:-1]], check=True, capture_output=True)
    studio.build()
    result = studio.people.import_xmp()
    assert (result.faces, result.skipped) == (5, ())
    assert [studio.names(f"{n}.jpg") for n in range(5)] == [[f"P{n}"] for n in range(5)]


@needs_exiftool
def test_a_sidecars_names_replace_those_in_the_photo_but_hide_no_region(studio, placing):
    answers, asked = placing
    pair = studio.shoot("pair.jpg", "a", "b")
    area = ",".join(f"{field.upper()}={value}" for field, value in FIRST._asdict().items())
    inside = [f"-RegionInfo={{RegionList=[{{Name=Ann,Area={{{area}}}}}]}}", "-PersonInImage=Old"]
    subprocess.run(["exiftool", "-q", *inside, "-overwrite_original", pair], check=True)
    subprocess.run(["exiftool", "-q", "-PersonInImage=Bob", "-o", f"{pair}.xmp"], check=True)
    studio.build()
    answers["Bob"] = pair, 1, True
    studio.people.import_xmp()
    assert (asked, studio.names(pair)) == ([["Bob"]], ["Ann", "Bob"])


def test_without_vectors_only_a_lone_name_gets_a_lone_face(tmp_path, portraits, new_runner):
    (photos := tmp_path / "photos").mkdir()
    for name, people in (("hopper.jpg", ["Grace"]), ("pair.jpg", ["Grace", "Eileen"])):
        takeout(photos / os.path.basename(shutil.copy(portraits[name], photos)), *people)
    with Index.create(tmp_path / "faces.asc", "paper") as index:
        index.add([photos], runner=new_runner())
        result = index.people.import_xmp()
        assert (result.faces, result.suggested, len(result.skipped)) == (1, 0, 2)
        assert [face.person for face in index.file_status(photos / "hopper.jpg").faces] == ["Grace"]
