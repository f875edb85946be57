import subprocess
import sys
from dataclasses import astuple

import pytest

from asc_index.collection.annotations import editing as commit
from asc_index.collection.people.cluster import groups
from asc_index.errors import InputError


def listed(people):
    return [(each.person, each.name, each.faces) for each in people.list().people]


def test_faces_fall_into_people_and_a_lone_face_into_none(studio):
    studio.add(a=5, b=3, c=1)
    assert not studio.people.list().is_grouped
    assert astuple(studio.people.group()) == (9, 8, 2, 8)
    assert [studio.person(f"{name}.jpg") for name in ("a0", "a4", "b2", "c0")] == [1, 1, 2, None]
    assert studio.people.list().is_grouped


def test_near_copies_alone_make_no_person_and_follow_their_original(studio):
    original = studio.records[str(studio.shoot("a0.jpg", "a"))]
    for number in range(1, 20):
        studio.records[str(studio.shoot(f"a{number}.jpg", "a"))] = original
    studio.add(b=2)
    assert astuple(studio.people.group()) == (22, 2, 1, 2)
    studio.add(a=1)
    studio.people.group()
    assert listed(studio.people) == [(2, None, 21), (1, None, 2)]


def test_an_empty_index_has_no_people(studio):
    assert astuple(studio.people.group()) == (0, 0, 0, 0)


def test_regrouping_keeps_ids_and_names(grouped):
    grouped.people.name(2, "B")
    assert grouped.people.group().changed == 0
    grouped.add(a=2, d=9)
    assert grouped.people.group().changed == 0
    assert listed(grouped.people) == [(2, "B", 3), (3, None, 9), (1, None, 7)]


def test_a_person_and_their_mirror_image_are_one_unless_the_user_says_otherwise(grouped):
    grouped.shoot("mirror.jpg", "a", "a")
    grouped.build()
    assert [grouped.person("mirror.jpg", place) for place in (0, 1)] == [1, 1]
    grouped.people.group()
    assert [grouped.person("mirror.jpg", place) for place in (0, 1)] == [1, 1]
    grouped.people.reject([grouped.faces("mirror.jpg")[1].face])
    grouped.people.group()
    assert [grouped.person("mirror.jpg", place) for place in (0, 1)] == [1, None]


def test_one_named_face_names_its_likes_at_the_next_grouping(grouped):
    grouped.people.name_faces(grouped.face("a0.jpg"), "A")
    grouped.people.group()
    assert listed(grouped.people) == [(3, "A", 5), (2, None, 3)]
    assert grouped.people.get("A").confirmed == 1


def test_new_photos_join_named_people_without_any_grouping(studio):
    studio.add(a=1)
    studio.people.name_faces(studio.face("a0.jpg"), "A")
    studio.shoot("party.jpg", "b", "a")
    studio.add(b=3)
    assert studio.names("party.jpg") == [None, "A"]
    assert not studio.people.of(studio.face("party.jpg", 1)).confirmed
    assert listed(studio.people) == [(1, "A", 2)]


def test_a_new_face_founds_a_group_with_an_old_lone_one(grouped):
    grouped.add(c=1)
    assert grouped.person("c0.jpg") == grouped.person("c1.jpg") == 3


def test_a_person_with_two_looks_draws_both(grouped):
    grouped.people.name(grouped.people.merge([1, 2]).person, "A")
    grouped.add(a=1, b=1)
    assert grouped.names("a5.jpg") == grouped.names("b3.jpg") == ["A"]
    assert grouped.people.group().changed == 0


@pytest.mark.parametrize("name", ["A", None])
def test_a_rejected_face_never_returns(grouped, name):
    grouped.people.name(1, name)
    grouped.people.reject(grouped.face("a0.jpg"))
    grouped.add(a=2)
    grouped.people.group(strictness=-1)
    assert grouped.person("a0.jpg") is None
    assert {grouped.person(f"a{number}.jpg") for number in range(1, 7)} == {1}


def test_unnamed_merges_and_splits_outlast_regrouping(grouped):
    grouped.people.split([grouped.face("a0.jpg"), grouped.face("a1.jpg")])
    grouped.people.merge([1, 2])
    assert grouped.people.group().changed == 0
    assert listed(grouped.people) == [(1, None, 6), (3, None, 2)]


def test_edits_made_during_grouping_stand(grouped, monkeypatch):
    people = grouped.people
    monkeypatch.setattr(groups, "sort_faces", lambda *arguments: None)
    grouped.add(a=4, b=1)
    apply = groups._Run.apply

    def edit_first(run, chosen):
        people.name_faces(grouped.face("a5.jpg"), "Other")
        people.reject(grouped.face("a6.jpg"), 1)
        grouped.index.forget(face=grouped.face("a7.jpg"))
        grouped.index.forget(person=2)
        return apply(run, chosen)

    monkeypatch.setattr(groups._Run, "apply", edit_first)
    assert people.group().changed == 1
    assert [grouped.person(name) for name in ("a6.jpg", "a8.jpg", "b3.jpg")] == [None, 1, None]
    assert listed(people) == [(3, "Other", 1), (1, None, 6)]


def test_an_interrupted_grouping_is_finished_by_the_next(studio, monkeypatch):
    monkeypatch.setattr(commit, "FACES_A_COMMIT", 3)
    studio.add(a=5, b=3)

    def stop(done, total):
        if studio.people.list().total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        studio.people.group(progress=stop)
    assert listed(studio.people) == [(1, None, 3)]
    assert studio.index.check() == []
    studio.people.group()
    assert listed(studio.people) == [(1, None, 5), (3, None, 3)]


def test_an_interrupted_join_is_finished_by_the_next_build(grouped, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(groups._Run, "apply", lambda *arguments: 1 / 0)
        grouped.add(b=1)
    assert grouped.person("b3.jpg") is None
    grouped.build()
    assert grouped.person("b3.jpg") == 2


def test_joining_nothing_writes_nothing_and_loads_no_compiler(grouped):
    with grouped.index.engine.read() as reader:
        version = reader.version
    groups.join_new_faces(grouped.index.engine, grouped.index.profile)
    with grouped.index.engine.read() as reader:
        assert reader.version == version
    code = "import sys, asc_index.collection.people.people\n"
    code += "print({'numba', 'lxml'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_paper_preset_refuses_to_group(studio):
    with pytest.raises(InputError, match="--preset lop"):
        studio.new_index("paper").people.group()


@pytest.mark.parametrize("strictness", [2, float("nan"), "high"])
def test_a_bad_strictness_is_refused(studio, strictness):
    with pytest.raises(InputError, match="strictness"):
        studio.people.group(strictness=strictness)
