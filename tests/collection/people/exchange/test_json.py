"""The JSON file of all annotations."""

import codecs
import json
import random
import shutil
from dataclasses import astuple

import pytest

from asc_index import Index
from asc_index.collection.annotations.results import Imported
from asc_index.errors import InputError


@pytest.fixture
def annotated(grouped):
    """An index with some of every kind of thing that a user can type."""
    studio, people, index = grouped, grouped.people, grouped.index
    people.name(1, "Zoë")
    studio.shoot("private.jpg", "f")
    studio.add(a=1, d=3, e=2)
    people.reject(studio.face("a0.jpg"))
    people.split(studio.face("b0.jpg"))
    people.reject(studio.face("d0.jpg"))
    people.draw(studio.photos / "c0.jpg", (300, 200, 90, 90), name="Missed")
    index.teach("cap", *([studio.face(f"{who}{n}.jpg") for n in range(3)] for who in "ab"))
    index.correct(studio.face("c0.jpg"), "smiling", True)
    index.forget(face=studio.face("e0.jpg"))
    index.forget(photo=studio.photos / "private.jpg")
    return studio


def canonical(data):
    """The content with people numbered in order of appearance."""
    content, numbers = json.loads(data), {}
    names = {person["id"]: person.get("name") for person in content.pop("people")}

    def number(person):
        return names[person] or numbers.setdefault(person, len(numbers) + 1)

    for face in (face for photo in content["photos"] for face in photo.get("faces", ())):
        face["person"] = "person" in face and number(face["person"])
        face["rejected"] = list(map(number, face.get("rejected", ())))
    return content


@pytest.mark.parametrize("is_grouped", [False, True])
def test_everything_arrives_in_a_fresh_index_and_a_second_import_changes_nothing(
    annotated, is_grouped
):
    data, fresh = annotated.people.export_typed(), annotated.rebuilt()
    if is_grouped:
        fresh.people.group()
    assert fresh.people.import_typed(codecs.BOM_UTF8 + data, forget=True) == Imported(
        faces=11, drawn=1, marks=7, forgotten=2
    )
    once = fresh.people.export_typed()
    assert canonical(once) == canonical(data)
    assert [astuple(each)[:4] for each in fresh.attributes() if each.taught] == [
        ("cap", True, 3, 3)
    ]
    assert annotated.faces("c0.jpg", fresh)[0].attributes["smiling"] == 1
    assert fresh.people.import_typed(data) == Imported(faces=11, marks=7)
    assert fresh.people.export_typed() == once


def test_the_file_names_no_forgotten_photo_and_keeps_it_out_of_a_first_build(annotated):
    data, fresh = annotated.people.export_typed(), annotated.new_index()
    assert b"private" not in data
    assert fresh.people.import_typed(data).not_forgotten == 2
    assert fresh.people.import_typed(data, forget=True).not_forgotten == 0
    annotated.build(index=fresh)
    for name in ("private.jpg", "e0.jpg"):
        assert fresh.file_status(annotated.photos / name).state == "forgotten"


@pytest.mark.parametrize("preset", ["paper", "resnet"])
def test_it_arrives_in_another_preset(
    index, build, photos, portraits, new_runner, dlib_models, preset
):
    pair, blank = (shutil.copy(portraits[name], photos) for name in ("pair.jpg", "blank.png"))
    build(photos)
    left, right = sorted(index.file_status(pair).faces, key=lambda face: face.box.left)
    index.people.name_faces(right.face, "Grace Hopper")
    index.people.draw(blank, (10, 10, 60, 60), name="Ghost")
    index.forget(face=left.face)
    with Index.create(photos.parent / "other.asc", preset, models=dlib_models) as other:
        other.add(photos, runner=new_runner())
        assert other.people.import_typed(index.people.export_typed(), forget=True).skipped == ()
        for path, name in ((pair, "Grace Hopper"), (blank, "Ghost")):
            assert [face.person for face in other.file_status(path).faces] == [name]
        assert [each.faces for each in other.people.list().people] == [1, 1]
        assert other.people.faces("Ghost").total == 1
        assert other.check() == []


def test_nothing_is_erased_unless_that_is_asked_for(annotated):
    fresh = annotated.rebuilt()
    imported = fresh.people.import_typed(annotated.people.export_typed())
    assert (imported.forgotten, imported.not_forgotten) == (0, 2)
    assert fresh.file_status(annotated.photos / "private.jpg").state == "indexed"


def test_a_rewritten_photo_is_recognised_but_another_under_its_name_is_not(grouped):
    grouped.people.name(2, "B")
    data = grouped.people.export_typed()
    with open(grouped.photos / "b0.jpg", "ab") as file:
        file.write(b"a keyword")
    grouped.shoot("b1.jpg", "stranger")
    fresh = grouped.rebuilt()
    assert [each.path for each in fresh.people.import_typed(data).skipped] == ["b1.jpg"]
    assert [grouped.names(f"b{n}.jpg", fresh) for n in range(3)] == [["B"], [None], ["B"]]


def test_what_this_index_was_told_stands_unless_overruled(grouped):
    face = grouped.face("b0.jpg")
    grouped.people.name(2, "B")
    grouped.index.correct(face, "smiling", True)
    data = grouped.people.export_typed()
    grouped.people.name_faces(face, "Later")
    grouped.index.correct(face, "smiling", False)
    assert len(grouped.people.import_typed(data).skipped) == 2
    assert grouped.names("b0.jpg") == ["Later"]
    assert grouped.people.import_typed(data, overwrite=True).skipped == ()
    assert (grouped.names("b0.jpg"), grouped.index.face(face).attributes["smiling"]) == (["B"], 1)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b'{"hits": []}', "not a file that"),
        (b'{"format": "asc-index people", "version": 2}', "newer"),
        (b'{"format": "asc-index people", "version": 1, "photos": [{}]}', "photos.0.digest"),
    ],
    ids=lambda value: value[:12],
)
def test_another_file_is_refused_with_the_cause(studio, data, cause):
    with pytest.raises(InputError, match=f"^x.json: .*{cause}"):
        studio.people.import_typed(data, name="x.json")


def slots(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from slots(value[key])


def test_fuzzed_files_are_refused_or_leave_a_sound_index(annotated, fuzz_seed):
    rng, data, outcomes = random.Random(fuzz_seed), annotated.people.export_typed(), set()
    values = [None, -1, 0, 1, 2, 2**70, 1.5, True, "", "\udcff", "cap", [], [1], [2, 1], {}]
    for _ in range(80):
        content = json.loads(data)
        holder, key = rng.choice(list(slots(content)))
        holder[key] = rng.choice(values)
        try:
            annotated.people.import_typed(
                json.dumps(content).encode(), overwrite=rng.random() < 0.5
            )
            outcomes.add("read")
        except InputError as error:
            assert "\n" not in str(error)
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}
