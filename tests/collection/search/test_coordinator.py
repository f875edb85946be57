import shutil

import numpy as np
import pytest
from PIL import Image

from asc_index import (
    Index,
    InputError,
    NoFaceError,
    NotFoundError,
    StoreError,
    UnknownAttributeError,
    search_indexes,
)


def names(hits):
    return [hit.path.replace("\\", "/").rpartition("/")[2] for hit in hits]


def test_an_example_finds_its_person_first(gallery, portraits, hopper):
    hits = gallery.search(hopper)
    assert set(names(hits[:2])) == {"hopper.jpg", "pair.jpg"}
    assert [hit.is_match for hit in hits] == [True] * 2 + [False] * 10
    assert [hit.rank for hit in hits] == list(range(1, 13))
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    assert set(names(gallery.search(portraits["b1.png"], top=3))) == {"b0.png", "b1.png", "b2.png"}


def test_every_form_of_image_gives_the_same_hits(gallery, portraits):
    path = portraits["c0.png"]
    picture = Image.open(path).convert("RGB")
    forms = [str(path), path.read_bytes(), picture, np.asarray(picture), [path]]
    assert all(gallery.search(form) == gallery.search(path) for form in forms)


def test_at_picks_the_face_and_each_face_lists_both(gallery, portraits):
    pair = portraits["pair.jpg"]
    assert "collins.jpg" in names(gallery.search(pair, at=(120, 100), top=2))
    assert "hopper.jpg" in names(gallery.search(pair, at=(390, 100), top=2))
    assert names(gallery.search(pair, top=99)).count("pair.jpg") == 1
    assert names(gallery.search(pair, top=99, each_face=True)).count("pair.jpg") == 2


@pytest.mark.parametrize("wanted", [True, False])
def test_filters_return_exactly_the_faces_that_pass(gallery, hopper, wanted):
    everything = gallery.search(hopper, top=99, each_face=True)
    passing = [hit.face for hit in everything if (hit.attributes["eyeglasses"] > 0.5) == wanted]
    for top in (1, 99):
        hits = gallery.search(hopper, require={"Eyeglasses": wanted}, top=top, each_face=True)
        assert [hit.face for hit in hits] == passing[:top] != []


def test_colour_is_unknown_on_monochrome_and_passes_neither_filter(gallery):
    either = [gallery.search(require={"black-hair": wanted}, top=99) for wanted in (True, False)]
    # Hopper's hair is under her cap, so it is unknown in colour too.
    assert set(names(either[0] + either[1])) == {"collins.jpg", "pair.jpg"}


@pytest.mark.parametrize("weight", [1, -1])
def test_attributes_alone_rank_by_probability(gallery, weight):
    hits = gallery.search(prefer={"smiling": weight}, top=99, each_face=True)
    signed = [weight * hit.attributes["smiling"] for hit in hits]
    assert signed == sorted(signed, reverse=True)
    assert {hit.chance for hit in hits} == {None}


def test_prefer_changes_scores_but_not_chances(gallery, hopper):
    plain = {hit.face: hit for hit in gallery.search(hopper, top=99, each_face=True)}
    for hit in gallery.search(hopper, prefer={"smiling": 1}, top=99, each_face=True):
        assert (hit.score > plain[hit.face].score) == (hit.attributes["smiling"] > 0.5)
        assert hit.chance == pytest.approx(plain[hit.face].chance)


def test_indexed_faces_as_examples_and_negatives(gallery, portraits):
    first, second, *_ = hits = gallery.search(portraits["a0.png"], top=5)
    assert [hit.face for hit in gallery.search(face=first.face, top=5)] == [h.face for h in hits]
    without = gallery.search(face=first.face, not_face=second.face, top=99)
    assert second.face not in [hit.face for hit in without]
    assert len(without) == 11


def test_min_chance_keeps_only_matches(gallery, hopper):
    assert len(gallery.search(hopper, min_chance=0.5, top=99)) == 2


def test_under_limits_the_photos_and_shows_the_copy_there(index, build, photos, hopper):
    for folder in ("1984", "1984b"):
        (photos / folder).mkdir()
    shutil.copy(photos / "collins.jpg", photos / "1984b")
    copy = shutil.copy(photos / "hopper.jpg", photos / "1984" / "z.jpg")
    build(photos)
    assert [hit.path for hit in index.search(hopper, under=photos / "1984")] == [str(copy)]
    assert len(index.search(hopper, under=photos.parent)) == 2

    shutil.copy(photos / "collins.jpg", photos / "1984")
    build(photos)
    assert len(index.search(hopper, under=photos / "1984")) == 2
    assert len(index.search(hopper, under=photos / "1984b", top=9)) == 1
    index.people.name_faces([index.search(hopper)[0].face], "Grace")
    assert len(index.search(person="Grace", under=photos / "1984")) == 1
    assert index.search(person="Grace", under=photos / "1984b") == []


def test_two_names_find_the_photos_that_show_both(index, build, photos, portraits):
    shutil.copy(portraits["pair.jpg"], photos)
    build(photos)
    for name, file in (("Grace Hopper", "hopper.jpg"), ("Eileen Collins", "collins.jpg")):
        for hit in index.search(photos / file, top=2):
            index.people.name_faces([hit.face], name)
    assert set(names(index.search(person="grace  hopper"))) == {"hopper.jpg", "pair.jpg"}
    assert names(index.search(person=["Grace Hopper", "Eileen Collins"])) == ["pair.jpg"]
    assert index.search(person="Grace Hopper", require={"eyeglasses": False}) == []
    with pytest.raises(NotFoundError, match="did you mean 'Grace Hopper'"):
        index.search(person="Grace Hoper")


@pytest.mark.parametrize("preset", ["lop", "paper"])
def test_several_indexes_answer_as_one(preset, portraits, new_runner, tmp_path):
    shards = [None, (0, 2), (1, 2)]
    whole, *parts = (Index.create(tmp_path / str(n), preset, shard=s) for n, s in enumerate(shards))
    for index in (whole, *parts):
        index.add(portraits["pair.jpg"].parent, runner=new_runner())
    options = {"exact": True, "prefer": {"smiling": 0.5}, "top": 6}
    expected = whole.search(portraits["a1.png"], **options)
    assert names(expected)[0].startswith("a")
    for indexes in (parts, [whole, *parts]):
        hits = search_indexes(indexes, portraits["a1.png"], **options)
        assert [(hit.face, hit.paths) for hit in hits] == [(h.face, h.paths) for h in expected]
    hits = search_indexes(parts, portraits["a1.png"], **options)
    assert [hit.chance for hit in hits] == pytest.approx([h.chance for h in expected], abs=1e-4)


def test_indexes_of_two_presets_are_never_mixed(gallery, hopper, tmp_path):
    with (
        Index.create(tmp_path / "other", "paper") as other,
        pytest.raises(StoreError, match="preset"),
    ):
        search_indexes([gallery, other], hopper)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({}, InputError, "nothing to search for"),
        ({"require": {"eyeglases": True}}, UnknownAttributeError, "eyeglasses"),
        ({"require": {"bald": True, "Bald": False}}, InputError, "twice"),
        ({"require": {"bald": "no"}}, InputError, "True or False"),
        ({"prefer": {"bald": float("nan")}}, InputError, "must be a number"),
        ({"prefer": {"bald": 1}, "top": 0}, InputError, "top"),
        ({"prefer": {"bald": 1}, "min_chance": 0.5}, InputError, "needs an example"),
        ({"face": 12}, NotFoundError, "no face 12"),
        ({"face": -(2**70)}, NotFoundError, "no face"),
        ({"under": "nowhere"}, NotFoundError, "no indexed folder"),
    ],
)
def test_bad_queries_name_their_cause(gallery, options, error, message):
    with pytest.raises(error, match=message):
        gallery.search(**options)


def test_a_query_with_no_face(gallery, portraits):
    with pytest.raises(NoFaceError, match=r"blank\.png"):
        gallery.search(portraits["blank.png"])


def test_an_empty_index_has_no_hits(index, hopper):
    assert index.search(hopper) == index.search(require={"bald": True}) == []
