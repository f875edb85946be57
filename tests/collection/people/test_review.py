import numpy as np
import pytest


def test_suggestions_have_a_chance_and_confirmed_faces_none(grouped):
    people = grouped.people
    people.name_faces(grouped.face("a0.jpg"), "A")
    people.group()
    assert [each.chance is None for each in people.faces("A")] == [True] + [False] * 4
    assert people.of(grouped.face("a3.jpg")).chance > 0.9
    assert all(0.9 < each.chance <= 1 for each in people.faces(2))


def test_rejected_ungrouped_and_likely_faces_are_listed(studio):
    studio.add(a=4, b=1)
    people, (a0, a1, a2, a3) = studio.people, (studio.face(f"a{n}.jpg") for n in range(4))
    people.name_faces(a0, "A")
    people.reject(a1, "A")
    assert {each.face for each in people.ungrouped()} == {a1, a2, a3, studio.face("b0.jpg")}
    assert people.ungrouped(3, 2).faces == people.ungrouped().faces[3:]
    assert {each.face for each in people.likely("A")} == {a2, a3}
    assert [(each.face, each.name) for each in people.rejected(who="A")] == [(a1, "A")]
    people.unreject(a1)
    assert (people.rejected().total, people.of(a1).name) == (0, "A")


@pytest.mark.parametrize("same", [True, False])
def test_questions_come_most_useful_first_and_answers_stick(studio, same):
    look = studio.look("a")
    for who in "bc":
        studio.looks[who] = 0.7 * look + 0.71 * studio.rng.normal(size=look.size)
    studio.looks["d"] = -look
    studio.add(a=5, b=4, c=1, d=2)
    people = studio.people
    for who, count in (("a", 5), ("b", 4)):
        people.split([studio.face(f"{who}{n}.jpg") for n in range(count)])
    people.name(1, "A")
    group, lone = people.questions()
    assert (group.person.name, group.other.person) == ("A", 2)
    assert (lone.other, lone.face) == (None, studio.face("c0.jpg"))
    assert np.all([0 < each.chance <= 1 for each in (group, lone)])
    people.answer("A", same, other=2)
    while questions := people.questions():
        assert questions[0].other is None
        people.answer(questions[0].person.person, same, face=questions[0].face)
    people.group(strictness=-1)
    assert people.get("A").faces == (10 if same else 5)
    assert not people.questions()


def test_people_in_one_photo_are_not_asked_about(studio):
    studio.shoot("twins.jpg", "a", "a")
    studio.build()
    studio.people.name_faces(studio.face("twins.jpg"), "A")
    assert studio.people.questions() == ()


def test_a_question_shows_the_years_of_each_side(studio):
    look = studio.look("a")
    studio.looks["b"] = 0.7 * look + 0.71 * studio.rng.normal(size=look.size)
    days = {"a": ["1961-12-31", "1975-01-01", "undated"], "b": ["2019-06-07"]}
    paths = [studio.shoot(f"{day} {who}.jpg", who) for who in days for day in days[who]]
    studio.build()
    studio.people.name_faces([studio.face(path) for path in paths[:3]], "A")
    (question,) = studio.people.questions()
    assert (question.years, question.other_years) == ((1961, 1975), (2019, 2019))
