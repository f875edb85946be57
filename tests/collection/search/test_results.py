"""What a search says of the hits that it does not list, and people who appear together."""

import inspect
import pickle
from dataclasses import fields

import numpy as np
import pytest
from PIL import Image
from synthetic_photos import fill_index

from asc_index import (
    Companion,
    DifferentPeopleError,
    Index,
    InputError,
    copy_photos,
    search_indexes,
)
from asc_index.collection.search.query import Query
from asc_index.collection.search.query_text import parse_keywords


@pytest.fixture(scope="module")
def crowd(tmp_path_factory, hopper):
    """Six people with 200 made-up faces each, which is more than a search first judges."""
    top = tmp_path_factory.mktemp("crowd")
    with Index.create(top / "faces.asc", "lop") as index, pytest.MonkeyPatch.context() as patch:
        patch.setattr("synthetic_photos.FACES_A_PERSON", 200)
        fill_index(index, top / "photos", 1200, hopper)
        yield index


@pytest.fixture(scope="module")
def example(crowd):
    return crowd.search(prefer={"smiling": 1})[0].face


def ids(hits):
    return [hit.face for hit in hits]


@pytest.mark.parametrize("prefer", [None, {"smiling": 100}])
def test_all_of_an_example_s_matches_are_counted_and_can_be_had(crowd, example, prefer):
    everyone = crowd.search(face=example, prefer=prefer, top=9999)
    matches = [hit.face for hit in everyone if hit.is_match]
    assert len(everyone) == 1200 and 200 <= len(matches) < 400
    assert ids(crowd.search(face=example, prefer=prefer, top="all")) == matches
    first = crowd.search(face=example, prefer=prefer, exact=True)
    assert ids(first) == ids(everyone[:20])
    assert (first.matches, first.remaining) == (len(matches), len(set(matches) - set(ids(first))))


def test_a_held_search_is_paged_with_its_matches_first(crowd, example):
    held = crowd.hold_search(face=example, others=30)
    matches = len(crowd.search(face=example, top="all"))
    assert (len(held), held.matches) == (matches + 30, matches)
    page = held.hits(matches - 10, matches + 10)
    assert [hit.rank for hit in page] == list(range(matches - 9, matches + 11))
    assert (page.matches_end, page.remaining, held.hits(0, 50).remaining) == (10, 0, matches - 50)


@pytest.mark.parametrize(
    ("with_", "without", "passes"),
    [
        (["smiling"], [], lambda p: p["smiling"] > 0.5),
        (["Glasses=0.9, female"], [], lambda p: p["eyeglasses"] >= 0.9 and p["male"] <= 0.5),
        (["female=0.99"], [], lambda p: p["male"] <= 0.01),
        ([], ["female", "hat=0.75"], lambda p: p["male"] > 0.5 and p["wearing_hat"] <= 0.25),
    ],
)
def test_filters_take_lists_thresholds_and_opposites(crowd, with_, without, passes):
    everyone = crowd.search(prefer={"bald": 1}, top="all")
    expected = {hit.face for hit in everyone if passes(hit.attributes)}
    require = parse_keywords(with_=with_, without=without)["require"]
    assert set(ids(crowd.search(require=require, top="all"))) == expected
    assert crowd.search(require=require, top=7).remaining == len(expected) - 7


def test_overlapping_indexes_count_a_photo_once(crowd):
    alone = crowd.search(require={"bald": True})
    assert search_indexes([crowd, crowd], require={"bald": True}).to_dict() == alone.to_dict()


def test_filters_that_remove_a_person_are_named_in_place_of_strangers(gallery, hopper):
    hits = gallery.search(hopper, require={"eyeglasses": False})
    assert (hits, hits.removed) == ([], 2)
    assert hits.notes == ["2 photos match; none is without eyeglasses."]
    nearest = gallery.search(hopper, require={"eyeglasses": False}, top=3)
    assert (len(nearest), nearest.matches_end, nearest.notes) == (3, 0, hits.notes)


def test_two_people_together_each_with_their_own_attributes(gallery, portraits, hopper, astronaut):
    [hit] = gallery.search(hopper, together=Companion(astronaut))
    assert hit.path.endswith("pair.jpg")
    assert hit.together[0].is_match and hit.together[0].box.left < 256 < hit.box.left

    def count(hers, theirs):
        other = {"face": hit.together[0].face, "require": {"eyeglasses": theirs}}
        return len(gallery.search(hopper, require={"eyeglasses": hers}, together=[other]))

    assert [count(True, False), count(False, True), count(True, True)] == [1, 0, 0]
    for other in (hopper, portraits["a0.png"]):  # one face cannot be two people
        hits = gallery.search(hopper, together=Companion(other))
        assert (hits, hits.notes) == ([], ["2 photos match; none shows the other person too."])


def test_groups_are_searched_by_id_and_suggestions_told_apart(index, build, portraits, face_in):
    pair = index.folder.with_name("both.png")
    halves = (np.pad(Image.open(portraits[name]), 30, "edge") for name in ("a2.png", "c2.png"))
    Image.fromarray(np.hstack(list(halves))).save(pair)
    build(pair, *(portraits[f"{who}{n}.png"] for who in "ac" for n in (0, 1)))
    index.people.group()
    first, second = (index.people.of(face_in(portraits[n])).person for n in ("a0.png", "c0.png"))
    [hit] = index.search(person=first, together=Companion(person=str(second)))
    assert (hit.face, hit.chance) == (face_in(pair), None)

    index.people.name_faces([hit.face], "Al Chávez")
    index.people.group()
    *others, same = sorted(index.search(person="al chavez"), key=lambda each: each.confirmed)
    assert (same.face, same.label, same.person_chance) == (hit.face, "Al Chávez", None)
    assert others and all(each.person_chance > 0.5 and not each.confirmed for each in others)
    assert others[0].label.startswith("Al Chávez? ")


def test_examples_of_different_people_are_refused(gallery, portraits):
    one, another = [portraits[f"a{n}.png"] for n in range(3)], portraits["collins.jpg"]
    assert gallery.search(one)[0].is_match
    for examples in ([one[0], another], [*one, another]):
        with pytest.raises(DifferentPeopleError, match=r"collins\.jpg show different.*--and"):
            gallery.search(examples)
    assert gallery.search([one[0], another], same_person=True)


def test_hits_show_briefly_and_flatten(crowd, example):
    hits = pickle.loads(pickle.dumps(crowd.search(face=example, top=100)))
    assert len(repr(hits)) < 2500 and len(repr(hits[0])) < 250
    assert f"{hits.matches - 100} of them not listed" in repr(hits)
    assert hits._repr_html_().count("<img") == 24
    record = hits.to_records()[0]
    assert all(each is None or np.isscalar(each) for each in record.values())
    assert (record["left"], record["smiling"]) == (hits[0].box.left, hits[0].attributes["smiling"])


def test_every_option_is_a_real_keyword():
    keywords = set(inspect.signature(Index.search).parameters) - {"self", "image"}
    assert keywords ^ {each.name for each in fields(Query)} == {
        "together",
        "progress",
        "is_top_given",
        "wants_unknowns",
        "unrated",
        "is_widened",
        "people_asked",
    }


@pytest.mark.parametrize("name", list(inspect.signature(Index.search).parameters)[1:])
@pytest.mark.parametrize("value", [object(), [object()], {1: 2}, float("nan")])
def test_a_wrong_type_is_an_input_error(crowd, example, name, value):
    with pytest.raises(InputError):
        crowd.search(**{"face": example, name: value})


@pytest.mark.parametrize(
    "call",
    [
        lambda index: index.face("12"),
        lambda index: index.crop(None),
        lambda index: index.add([5]),
        lambda index: index.add(workers="two"),
        lambda index: index.hold_search(person="x", others=-1),
        lambda index: Index.open(5),
        lambda index: search_indexes(index, require={"bald": True}),
        lambda index: copy_photos(["a.jpg"], index.folder.with_name("album")),
    ],
)
def test_so_it_is_in_other_calls(crowd, call):
    with pytest.raises(InputError):
        call(crowd)


def test_a_suggestion_s_chance_does_not_depend_on_earlier_searches(studio):
    studio.add(a=5, b=5)
    for who in "ab":
        studio.people.name_faces([studio.face(f"{who}0.jpg")], who)
    studio.people.group()
    for who, top in (("a", 2), ("b", 3), ("a", 5), ("b", 5)):
        _, *suggested = sorted(studio.index.search(person=who, top=top), key=lambda h: -h.confirmed)
        assert len(suggested) == top - 1
        for hit in suggested:
            assert 0.5 < hit.person_chance == pytest.approx(studio.people.of(hit.face).chance)
