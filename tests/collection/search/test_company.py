"""Who else may be in a photo, and a search by name that reaches beyond the named faces."""

from pathlib import Path

import pytest

from asc_index import InputError, NotFoundError
from asc_index.collection.search.access import search_indexes


@pytest.fixture
def party(studio):
    """Each photo is named for its cast. Ann and Bob are named everywhere, and c nowhere."""
    casts = ["a", "b", "ab", "ac", "abc", "cde"]
    for cast in casts:
        studio.shoot(f"{cast}.jpg", *cast)
    studio.shoot("none.jpg")
    studio.build()
    for who, name in {"a": "Ann", "b": "Bob"}.items():
        faces = [studio.face(f"{cast}.jpg", cast.index(who)) for cast in casts if who in cast]
        studio.people.name_faces(faces, name)
    return studio


def casts(hits):
    return " ".join(sorted(Path(hit.path).stem for hit in hits))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"person": "Ann", "without_person": "bob"}, "a ac"),
        ({"without_person": ["Ann", "Bob"]}, "cde none"),
        ({"person": "Ann", "only": True}, "a"),
        ({"person": ["Ann", "Bob"], "only": True}, "ab"),
        ({"person": "Ann", "together": {"person": "Bob"}, "only": True}, "ab"),
        ({"person": "Ann", "faces": "2-2"}, "ab ac"),
        ({"person": "Ann", "faces": (2, None)}, "ab abc ac"),
        ({"faces": 3}, "abc cde"),
        ({"faces": 0}, "none"),
        ({"faces": "0-1"}, "a b none"),
    ],
)
def test_company_acts_before_the_cut(party, options, expected):
    assert casts(party.index.search(**options, top="all")) == expected
    first = party.index.search(**options, top=1)
    assert first.matches == len(expected.split()) and casts(first) in expected.split()


def test_company_of_an_example(party):
    def search(**options):
        return casts(party.index.search(face=party.face("a.jpg"), top="all", **options))

    assert search(without_person="Bob") == "a ac"
    assert search(only=True) == search(only=True, person="Ann") == "a"
    assert search(only=True, person="Bob") == "ab"
    assert search(only=True, together={"face": party.face("cde.jpg")}) == "ac"


def test_a_statue_is_nobody_until_it_has_a_name(party):
    statue = party.face("ac.jpg", 1)
    party.index.correct(statue, "artwork", True)
    assert casts(party.index.search(person="Ann", only=True)) == "a ac"
    assert casts(party.index.search(person="Ann", faces="2-2")) == "ab ac"
    assert "ac" not in casts(party.index.search(face=statue, only=True, top="all")).split()
    party.people.name_faces([statue], "Venus")
    assert casts(party.index.search(person="Ann", only=True)) == "a"


def test_the_filter_that_left_nothing_is_named(party):
    hits = party.index.search(person="Bob", faces="4")
    assert hits.notes == ["3 photos match; none has 4 or more faces."]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"only": True, "faces": 1}, "needs someone"),
        ({"person": "Ann", "without_person": "ann"}, "both asked for and ruled out"),
        *(({"faces": bad}, "not a number of faces") for bad in ("3-2", "-1", "two", "", 1.5, True)),
        ({"best": 0}, "1 or more"),
        ({"best": 2, "top": 3}, "cannot go with top"),
        ({"caption": " , "}, "holds no word"),
    ],
)
def test_a_bad_request_is_refused(party, options, cause):
    with pytest.raises(InputError, match=cause):
        party.index.search(**options)


def test_a_misspelt_name_does_not_let_its_photos_through(party):
    with pytest.raises(NotFoundError, match="Bob"):
        party.index.search(person="Ann", without_person="Bobb")


def test_a_least_chance_widens_a_name_within_what_the_user_has_said(party):
    party.shoot("new.jpg", "a", "b")
    for name in ("rejected", "twin"):
        party.shoot(f"{name}.jpg", "a")
    party.shoot("disguised.jpg", "z")
    party.build()
    people, index = party.people, party.index
    people.reject([party.face("rejected.jpg")], "Ann")
    people.name_faces([party.face("twin.jpg")], "Amy")
    people.name_faces([party.face("disguised.jpg")], "Ann")
    hits = index.search(person="Ann", min_chance=0.2, top="all")
    assert casts(hits) == "a ab abc ac disguised new"
    assert all(hit.chance == 1 if hit.confirmed else hit.chance >= 0.2 for hit in hits)
    assert casts(index.search(person=["Ann", "Bob"], min_chance=0.2)) == "ab abc new"
    assert casts(index.search(person="Ann", min_chance=0.2, only=True)) == "a disguised"


def test_a_name_in_one_index_is_widened_over_another(party):
    party.shoot("other/new.jpg", "a")
    party.shoot("other/stranger.jpg", "y")
    both = [party.index, party.rebuilt(party.photos / "other")]
    assert casts(search_indexes(both, person="Ann", without_person="Bob")) == "a ac"
    wide = search_indexes(both, person="Ann", without_person="Bob", min_chance=0.2)
    assert casts(wide) == "a ac new"
