import contextlib
import random
import shutil
from dataclasses import astuple

import pytest

from asc_index.collection.annotations.editing import Editing
from asc_index.collection.annotations.results import Person
from asc_index.collection.annotations.verdicts import pin
from asc_index.errors import AscIndexError, ImageError, InputError, NotFoundError


def test_naming_a_group_confirms_it_and_makes_it_searchable(grouped):
    assert astuple(grouped.people.name(2, "  Zoe\u0308   <b> "))[:4] == (2, "Zoë <b>", 3, 3)
    assert len(grouped.index.search(person="zoë <B>")) == 3


def test_renaming_confirms_no_suggestion(grouped):
    grouped.people.name(2, "B")
    grouped.add(b=1)
    assert astuple(grouped.people.name("b", "Bee"))[:4] == (2, "Bee", 4, 3)
    assert astuple(grouped.people.name("Bee", None))[:4] == (2, None, 4, 0)


def test_an_existing_name_merges(grouped):
    grouped.people.name(2, "B")
    assert grouped.people.find("b").person == 2
    with pytest.raises(InputError, match="B is the name of person 2"):
        grouped.people.name(1, "b", merge=False)
    merged = grouped.people.name(1, "b")
    assert (*astuple(merged)[:4], merged.merged) == (2, "B", 8, 8, (2, 1))
    with pytest.raises(NotFoundError):
        grouped.people.get(1)


def test_a_rejection_follows_its_person_into_a_merge(grouped):
    face = grouped.face("a0.jpg")
    grouped.people.reject(face)
    grouped.people.merge([2, 1])
    grouped.people.group()
    assert astuple(grouped.people.of(face)) == (face, None, None, False, (2,), False, None)


def test_a_merge_undoes_a_split(grouped):
    face = grouped.face("a0.jpg")
    assert grouped.people.merge([1, grouped.people.split(face).person]).faces == 5
    assert grouped.people.of(face).rejected == ()


def test_confirming_one_face_withdraws_the_suggestion_beside_it(grouped):
    grouped.shoot("two.jpg", "a", "d")
    grouped.build()
    grouped.people.confirm(grouped.face("two.jpg", 1), 1)
    assert [grouped.person("two.jpg", place) for place in (0, 1)] == [None, 1]


def test_accents_tell_names_apart_but_need_not_be_typed_to_find_them(grouped):
    people = grouped.people
    people.name(1, "Strauß")
    people.name(2, "Strauss")
    people.name_faces(grouped.face("c0.jpg"), "Chávez")
    assert [people.get(name).person for name in ("strauß", "STRAUSS", "chavez")] == [1, 2, 3]
    assert [each.name for each in people.list(containing="chav")] == ["Chávez"]
    assert people.find("chavez") is None
    with pytest.raises(NotFoundError, match="did you mean 'Chávez'"):
        people.name("chavez", "Other")


def test_taking_a_name_back_keeps_what_was_confirmed_otherwise(grouped):
    people, early, late = grouped.people, grouped.face("a0.jpg"), grouped.face("c0.jpg")
    people.confirm(early)
    people.name(1, "A")
    people.confirm(late, "A")
    people.name("A", None)
    assert {each.face for each in people.faces(1) if each.confirmed} == {early, late}


@pytest.mark.parametrize("target", ["New", "B"])
def test_a_named_split_from_suggestions_holds_and_merges_back(grouped, target):
    people = grouped.people
    people.name(2, "B")
    people.name_faces(grouped.face("a0.jpg"), "A")
    people.group()
    people.split([grouped.face("a1.jpg"), grouped.face("a2.jpg")], target)
    people.group()
    assert [grouped.names(f"a{n}.jpg")[0] for n in range(5)] == ["A", target, target, "A", "A"]
    assert people.merge(["A", target]).faces == (5 if target == "New" else 8)
    assert not people.rejected()


def test_a_wholly_rejected_group_never_forms_again_even_in_another_index(grouped):
    grouped.people.reject([each.face for each in grouped.people.faces(2)])
    other = grouped.rebuilt()
    for _ in range(2):
        other.people.import_typed(grouped.people.export_typed())
    assert [bool(each.faces) for each in other.people.history()] == [False, True]
    for people in (grouped.people, other.people):
        people.group()
        assert [each.faces for each in people.list()] == [5]


def test_a_person_with_no_faces_is_gone_but_a_rejection_of_the_name_holds(grouped):
    people, face = grouped.people, grouped.face("a0.jpg")
    people.name_faces(face, "Typo")
    people.name_faces(face, "A")
    people.reject(face)
    assert not people.list(named=True)
    with pytest.raises(NotFoundError):
        people.get("A")
    assert type(people.name(1, "A")) is Person
    people.group()
    assert grouped.names("a0.jpg") == [None]
    assert b"Typo" not in people.export_typed()


@pytest.mark.parametrize("name", ["", " \n", "x" * 201, "a\0b", "\x1b[2J", "\udcff", "\uffff", 5])
def test_a_bad_name_is_refused(studio, name):
    with pytest.raises(InputError, match="name"):
        studio.people.name(1, name)


def test_a_refused_edit_changes_nothing(grouped):
    people, face = grouped.people, grouped.face("a0.jpg")
    before = people.list()
    for edit, cause in [
        (lambda: people.name_faces([face, 5], "A"), "no face 5"),
        (lambda: people.confirm([face, grouped.face("c0.jpg")]), "belongs to nobody"),
        (lambda: people.merge([1, 1]), "two or more"),
        (lambda: people.merge([1, 2**70]), "no person"),
        (lambda: people.name(face, "A"), "id of a face"),
        (lambda: people.split([]), "no face"),
        (lambda: people.reject("12"), "whole number"),
        (lambda: people.list(-1), "offset"),
        (lambda: people.erase_box(face), "use forget"),
    ]:
        with pytest.raises(AscIndexError, match=cause):
            edit()
    assert people.list() == before


def test_pages_add_up_and_leave_out_photos_that_are_gone(grouped):
    people = grouped.people
    grouped.add(d=4, e=2)
    people.name_faces(grouped.face("c0.jpg"), "Carl")
    for name in ("a0", "a1", "a2", "e0", "e1"):
        (grouped.photos / f"{name}.jpg").unlink()
    grouped.build()
    whole = people.list()
    assert whole.total == 4
    assert [each.faces for each in whole.people] == [1, 4, 3, 2]
    assert people.list(0, 3).people + people.list(3, 3).people == whole.people
    assert people.list(named=False).people == whole.people[1:]
    assert people.list(containing="AR").people == whole.people[:1]
    assert people.list(2**70, 2**70).people == ()
    left = {grouped.face("a3.jpg"), grouped.face("a4.jpg")}
    assert {each.face for each in people.faces(1).faces} == left
    assert people.get(1).cover in left


def test_the_oddest_confirmed_face_is_listed_just_before_the_suggestions(grouped):
    stranger = grouped.face("c0.jpg")
    grouped.people.name(1, "A")
    grouped.people.confirm(stranger, "A")
    grouped.add(a=1)
    last = [(each.face, each.confirmed) for each in grouped.people.faces("A", 5, 5)]
    assert last == [(stranger, True), (grouped.face("a5.jpg"), False)]
    suggested = grouped.people.faces("A", confirmed=False)
    assert [(each.face, each.confirmed) for each in suggested] == [(grouped.face("a5.jpg"), False)]


def test_suggestions_are_listed_likeliest_first_on_every_page(grouped):
    grouped.people.name(1, "A")
    grouped.add(a=2)
    strangers = dict.fromkeys(map(grouped.face, ("b0.jpg", "c0.jpg")), 1)
    Editing(grouped.index.engine, "import").commit(lambda catalog: pin(catalog, strangers))
    listed = list(grouped.people.faces("A"))
    assert [each.confirmed for each in listed] == [True] * 5 + [False] * 4
    chances = [each.chance for each in listed[5:]]
    assert chances == sorted(chances, reverse=True) and chances[1] > 0.5 > chances[2]
    assert [each for at in range(0, 9, 2) for each in grouped.people.faces("A", at, 2)] == listed


@pytest.mark.parametrize("seed", range(3))
def test_random_edits_and_regrouping_agree_with_a_plain_model(grouped, seed):
    rng, people = random.Random(seed), grouped.people
    faces = [grouped.face(path) for path in sorted(grouped.photos.iterdir())]
    said = {}  # face: the name that it was last given or denied
    for _ in range(40):
        face, name = rng.choice(faces), rng.choice("XYZ")
        action = rng.choice(["name", "name", "reject", "split", "group"])
        if action == "name":
            people.name_faces(face, name)
            said[face] = (name, True)
        elif action == "reject" and said.get(face, (name,))[0] == name:
            with contextlib.suppress(NotFoundError):
                people.reject(face, name)
                said[face] = (name, False)
        elif action == "split":
            people.split(face)
            said[face] = (None, True)
        else:
            people.group(strictness=rng.uniform(-1, 1))
        assert all((people.of(f).name == name) == is_it for f, (name, is_it) in said.items())


def test_a_drawn_face_survives_a_rewrite_and_can_be_erased(index, build, photos, portraits):
    path = shutil.copy(portraits["blank.png"], photos)
    build(photos)
    face = index.people.draw(path, (-10, 10, 70, 60), name="Ghost")
    with open(path, "ab") as file:
        file.write(b"a keyword")
    build(photos)
    (found,) = index.file_status(path).faces
    assert (found.face, found.box, found.person) == (face, (0, 10, 60, 60), "Ghost")
    assert index.people.of(face).drawn
    index.people.erase_box(face)
    assert index.file_status(path).state == "faceless"


def test_a_box_that_cannot_be_is_refused(grouped):
    path, people = grouped.photos / "a0.jpg", grouped.people
    for box, page, cause in [
        ((32, 42, 80, 100), 0, "already in that place"),
        ((598, 0, 50, 50), 0, "600 x 400"),
        ((200, 200, -50, 50), 0, "at least"),
        ((200, 200, 50), 0, "four whole numbers"),
        (200, 0, "four whole numbers"),
        ((200, 200, 50, 50), 1, "no page 1"),
    ]:
        with pytest.raises(InputError, match=cause):
            people.draw(path, box, page)
    grouped.index.forget(face=grouped.face(path))
    with pytest.raises(InputError, match="erased with forget"):
        people.draw(path, (32, 42, 80, 100))
    with pytest.raises(NotFoundError, match="not in the index"):
        people.draw(grouped.photos / "none.jpg", (200, 200, 50, 50))
    path.write_bytes(b"other")
    with pytest.raises(ImageError, match="has changed"):
        people.draw(path, (200, 200, 50, 50))


def test_a_yes_to_a_lone_face_holds_through_regrouping(grouped):
    people, lone, refused = grouped.people, grouped.face("c0.jpg"), grouped.face("a0.jpg")
    people.reject(refused)
    people.answer(1, True, face=lone)
    people.group()
    assert [grouped.person(f"a{n}.jpg") for n in range(5)] == [None, 1, 1, 1, 1]
    assert people.of(lone).person == 1
    assert lone not in [each.face for each in people.questions()]


@pytest.mark.parametrize("name", [None, "A"])
def test_a_split_is_about_its_own_faces(studio, name):
    studio.add(a=12, b=2)
    people, faces = studio.people, [studio.face(f"a{n}.jpg") for n in range(12)]
    people.group()
    if name:
        people.name_faces(faces[-1], name)
        people.group()
    before, new = people.of(faces[-1]).person, people.split(faces[:4]).person
    assert people.history()[0].faces == 4
    people.group()
    assert [people.of(face).person for face in faces] == [new] * 4 + [before] * 8
    assert not any(people.of(face).rejected for face in faces[4:])
    assert not people.rejected()
