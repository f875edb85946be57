import pytest

from asc_index import InputError


def listed(people, **options):
    page = people.list(**options)
    assert page.total == len(page) and all(p.hidden == bool(options.get("hidden")) for p in page)
    return [each.name or each.person for each in page]


def test_a_hidden_group_stays_out_of_sight_as_it_grows_and_is_regrouped(grouped):
    people = grouped.people
    people.hide(1)
    grouped.add(a=2)
    people.group(strictness=1)
    assert (listed(people), listed(people, hidden=True)) == ([2], [1])
    assert people.get(1).faces == len(grouped.index.search(person=1)) == 7
    assert [each.face for each in people.ungrouped()] == [grouped.face("c0.jpg")]
    (grouped.photos / "a0.jpg").unlink()
    grouped.build()
    assert (listed(people), people.list(hidden=True)[0].faces) == ([2], 6)
    people.unhide([1])
    assert (listed(people), listed(people, hidden=True)) == ([1, 2], [])


def test_hiding_is_an_edit_and_travels_in_an_export(grouped):
    people = grouped.people
    people.name(2, "Waiter")
    people.hide([1, "Waiter"])
    other = grouped.rebuilt()
    other.people.import_typed(people.export_typed())
    assert [each.faces for each in other.people.list(hidden=True)] == [3, 5]
    assert people.undo().summary == "Hid Waiter"
    assert listed(people) == ["Waiter", 1]
    people.redo()
    assert listed(people, hidden=True, named=False) == [1]


def test_a_name_or_a_merge_with_someone_known_brings_a_group_back(grouped):
    people = grouped.people
    people.hide(1)
    assert people.history()[0].summary == "Hid 1 group"
    for edit in (lambda: people.name(1, "A"), lambda: people.merge([1, 2])):
        assert not edit().hidden
        people.undo()
        assert listed(people, hidden=True) == [1]
    grouped.index.forget(person=1)
    assert listed(people, hidden=True) == []


def test_no_question_is_about_a_hidden_person_but_forget_still_offers_them(studio):
    studio.add(a=4)
    people, faces = studio.people, [studio.face(f"a{n}.jpg") for n in range(4)]
    people.name_faces(faces[:2], "A")
    people.name_faces(faces[2:], "Stranger")
    assert people.questions()
    people.hide("Stranger")
    assert not people.questions()
    assert set(studio.index.forget(person="A", dry_run=True).possible) == set(faces[2:])


def test_identify_suggests_no_hidden_person(index, build, photos):
    build(photos)
    for name in ("hopper", "collins"):
        index.people.name_photo(photos / f"{name}.jpg", name)
    index.people.hide("hopper")
    [face] = index.identify(photos / "hopper.jpg")
    assert [each.person for each in face.candidates] == ["collins"]
    with pytest.raises(InputError, match="id of a face"):
        index.people.hide(face.candidates[0].face)


def test_forget_offers_a_person_s_faces_however_many_questions_are_about_others(
    studio, monkeypatch
):
    monkeypatch.setattr("asc_index.collection.people.questions.MOST_QUESTIONS", 1)
    studio.add(a=2, b=6)
    a, b = ([studio.face(f"{who}{n}.jpg") for n in range(k)] for who, k in (("a", 2), ("b", 6)))
    for name, faces in {"A": a[:1], "Also A": a[1:], "B": b[:3], "Also B": b[3:]}.items():
        studio.people.name_faces(faces, name)
    assert studio.people.questions(limit=1)[0].face in b
    assert studio.index.forget(person="A", dry_run=True).possible == (a[1],)
