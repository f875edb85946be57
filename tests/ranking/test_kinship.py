import pickle
from dataclasses import replace

import numpy as np
import pytest

from asc_index.modelstore.archive import pack_arrays, unpack_arrays
from asc_index.pipeline import Pipeline, Settings, gather_models
from asc_index.ranking.calibration import MATCH
from asc_index.ranking.gallery import UNNAMED, ArrayGallery, Facts, unit
from asc_index.ranking.kinship import SHARPNESS, Pairs, chances_of
from asc_index.ranking.neighbourhood import NEIGHBOURS
from asc_index.ranking.refined import refine_query

MODELS = gather_models(Settings("sface"))
KINSHIP = Pipeline(Settings("sface"), MODELS).ranker.kinship


@pytest.fixture
def noise():
    """Directions of faces. The last number of a vector is its lack of quality."""
    rng = np.random.default_rng(0)
    return lambda count: np.pad(unit(rng.normal(size=(count, 127))), ((0, 0), (0, 1)))


def facts(vectors, **known):
    return replace(Facts.of(unit(vectors).astype(np.float32)), **known)


def search(faces, example=0):
    """The chance of every face, in a search by one of them."""
    gallery, wanted = ArrayGallery(faces, np.arange(len(faces))), faces.vectors[[example]]
    query = refine_query(gallery, wanted, wanted[:0], KINSHIP.calibration, kinship=KINSHIP)
    adjustments, chances = pickle.loads(pickle.dumps(query)).judge(faces.vectors, faces.__getitem__)
    by_score = chances[np.argsort(faces.vectors @ query.vector + adjustments)]
    assert (np.diff(by_score) >= -1e-5).all()
    return chances


def sisters(noise, count, likeness=0.6):
    """By turns, the faces of two people whose means have about that cosine."""
    shared, *own = noise(3)
    looks = np.sqrt(likeness) * shared + np.sqrt(1 - likeness) * np.array(own)
    return np.tile(looks, (count, 1)) + 0.75 * noise(2 * count)


def test_the_evidence_is_what_plain_loops_give(noise):
    faces = facts(sisters(noise, 4), pictures=np.array([0, 0, 1, 1, 2, 3, 3, -1]))
    seen = KINSHIP.see(faces)
    pairs = Pairs(KINSHIP, seen, 50, None)
    logits, everywhere = pairs.first_logits(), np.indices((8, 8)).reshape(2, -1)
    terms, same = pairs.terms(logits, *everywhere).reshape(-1, 8, 8), chances_of(logits)

    def person(face, without):
        return sum(same[face, k] * seen.views[k] for k in range(8) if k != without)

    def fit(face, other):
        return unit(person(face, other)) @ seen.views[other]

    def share(face, other):
        rivals = [k for k in range(8) if k != face and pairs.beside[other, k]]
        appeals = [np.exp(SHARPNESS * fit(face, k)) for k in (other, *rivals)]
        return appeals[0] / sum(appeals)

    for i, j in zip(*np.triu_indices(8, 1), strict=True):
        meetings = sum(same[i, k] * same[j, n] for k, n in np.argwhere(pairs.beside))
        assert terms[3, i, j] == pytest.approx(unit(person(i, j)) @ unit(person(j, i)), abs=1e-4)
        assert terms[5, i, j] == pytest.approx(min(meetings, 2), abs=1e-4)
        assert terms[10:12, i, j] == pytest.approx(sorted([fit(i, j), fit(j, i)]), abs=1e-4)
        assert terms[18:20, i, j] == pytest.approx(sorted([share(i, j), share(j, i)]), abs=1e-3)


@pytest.mark.parametrize("count", [1, 2, 30])
def test_the_order_of_the_faces_decides_nothing(noise, count):
    faces = facts(sisters(noise, count), pictures=np.arange(2 * count) // 3)
    order = np.random.default_rng(0).permutation(2 * count)
    chances = KINSHIP.chances(faces, 100)
    assert chances == pytest.approx(chances.T, abs=1e-4)
    assert KINSHIP.chances(faces[order], 100) == pytest.approx(chances[order][:, order], abs=1e-3)


@pytest.mark.parametrize("count", [8, 600])
def test_a_sister_who_is_seen_beside_the_query_is_no_match(noise, count):
    family = np.vstack([sisters(noise, count), noise(300)])
    chances = search(facts(family, pictures=np.arange(len(family)) // 2))[: 2 * count]
    assert (chances[::2] >= MATCH).mean() > 0.98
    assert (chances[1::2] >= MATCH).mean() < 0.02


def test_a_child_is_followed_to_the_adult_through_the_years_between(noise):
    lasting, child, adult = noise(3)
    turn = np.linspace(0, np.pi / 2, 24)[:, np.newaxis]
    life = 0.65 * lasting + np.cos(turn) * child + np.sin(turn) * adult + 0.6 * noise(24)
    strangers = noise(200)
    through, without = (search(facts(np.vstack([own, strangers]))) for own in (life, life[::23]))
    assert through[:12].min() >= MATCH and through[23] > 0.2 and without[1] < 0.002
    assert through[24:].max() < 0.1


def test_confirmed_names_keep_look_alikes_apart_and_hold_one_person_together(noise):
    vectors = np.vstack([sisters(noise, 6, likeness=0.85), noise(20)])
    people = np.full(32, UNNAMED)
    people[[0, 2, 12]], people[[1, 3]] = 7, 8
    alone, named = search(facts(vectors)), search(facts(vectors, people=people))
    assert min(alone[[1, 3]]) >= MATCH > alone[12]
    assert max(named[[1, 3]]) < 0.01 and named[12] > 0.99


def test_a_child_is_less_likely_in_a_photo_from_before_its_birth(noise):
    one, other = noise(2)
    pair = np.vstack([one, 0.55 * one + 0.83 * other, noise(40)])

    def chance(years, oldest):
        dated = np.r_[years, np.full(40, np.nan)]
        return search(facts(pair, years=dated, oldest=np.full(42, oldest)))[1]

    undated = chance([np.nan, np.nan], 7)
    assert chance([1980, 2010], 7) == chance([2010, 1980], 7) < undated
    assert chance([2010, 2015], 7) == chance([1960, 2010], np.inf) == undated


def test_a_burst_of_the_query_sways_nothing(noise):
    family = unit(np.vstack([sisters(noise, 10), noise(NEIGHBOURS // 2)]))
    burst = family[0] + 0.05 * noise(300)
    alone, among = search(facts(family)), search(facts(np.vstack([family, burst])))
    assert (among[len(family) :] == 1).all()
    assert ((among[: len(family)] >= MATCH) == (alone >= MATCH)).all()


def test_it_is_left_out_beside_an_identity_model_that_it_has_not_seen():
    identity = unpack_arrays(MODELS["identity-sface.npz"], "")
    other = {"identity-sface.npz": pack_arrays(identity | {"axes": -identity["axes"]})}
    assert Pipeline(Settings("sface"), MODELS | other).ranker.kinship is None


def test_a_larger_index_doubts_a_weak_likeness_and_not_a_strong_one(noise):
    one, other = noise(2)
    pairs = [facts(np.array([one, c * one + np.sqrt(1 - c**2) * other])) for c in (0.5, 0.8)]
    sizes = (3000, 100_000, 1_000_000)
    weak, strong = ([KINSHIP.chances(pair, size)[0, 1] for size in sizes] for pair in pairs)
    assert weak[0] > weak[1] > weak[2] and weak[0] > 4 * weak[2]
    assert min(strong) > 0.8
