from dataclasses import replace

import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage

from asc_index.collection.people.cluster import clusters as clustering
from asc_index.collection.people.cluster.blocks import pack_blocks
from asc_index.pipeline import Pipeline, Settings, gather_models
from asc_index.ranking.gallery import UNNAMED, Facts, unit
from asc_index.ranking.kinship import Kinship

RANKER = Pipeline(Settings("sface"), gather_models(Settings("sface"))).ranker


@pytest.fixture(params=["trained", "untrained"])
def run(request):
    """Cluster by the bundled model, and as an index does that is older than it."""
    kinship = (
        RANKER.kinship if request.param == "trained" else Kinship.untrained(RANKER.calibration)
    )

    def cluster(vectors, rejections=None, elsewhere=0, **known):
        ids = np.arange(len(vectors))

        def neighbours(queries, among):
            among = ids if among is None else among
            cosines = queries @ vectors[among].T
            nearest = np.argsort(-cosines, axis=1)[:, :13]
            return among[nearest], np.take_along_axis(cosines, nearest, 1)

        faces = replace(Facts.of(vectors.astype(np.float32)), **known)
        rules = clustering.Rules(kinship, 0.35, elsewhere)
        return clustering.cluster(faces, rejections or {}, neighbours, rules, lambda: None)

    return cluster


def noise(rng, count):
    """Directions of faces. The last number of a vector is its lack of quality."""
    return np.pad(unit(rng.normal(size=(count, 127))), ((0, 0), (0, 1)))


def crowd(rng, people, spread=0.7):
    return unit(noise(rng, people.max() + 1)[people] + spread * noise(rng, len(people)))


def alike(cosine, rng):
    one, other = noise(rng, 2)
    other = unit(other - (other @ one) * one)
    return np.array([one, cosine * one + np.sqrt(1 - cosine**2) * other])


def together(labels):
    return labels[:, None] == labels


@pytest.mark.parametrize("seed", range(4))
def test_blocks_find_what_exact_average_linkage_finds(run, seed):
    rng = np.random.default_rng(seed)
    vectors = crowd(rng, rng.zipf(1.5, 900) % 120)
    ours = together(run(vectors)[0])
    exact = together(fcluster(linkage(vectors, "average", "cosine"), 0.6, "distance"))
    assert (ours & exact).sum() / (ours | exact).sum() > 0.97


@pytest.mark.parametrize("seed", range(5))
def test_no_block_is_too_heavy_and_none_could_take_a_linked_one(seed):
    rng = np.random.default_rng(seed)
    links, weights = rng.integers(300, size=(500, 2)), rng.integers(1, 9, 300)
    blocks = pack_blocks(links, weights, 40)
    loads = np.bincount(blocks, weights)
    one, other = blocks[links].T
    assert loads.max() <= 40 < (loads[one] + loads[other])[one != other].min()


def joining_cosine(run, elsewhere, flaw=0.0):
    """The least at which two lone faces are one person."""
    for cosine in np.arange(0.2, 0.9, 0.01):
        pair = alike(cosine, np.random.default_rng(0)) + flaw * np.eye(128)[-1]
        if len(set(run(pair, elsewhere=elsewhere)[0])) == 1:
            return cosine


def test_a_poor_face_needs_a_closer_match(run):
    assert joining_cosine(run, 300) + 0.02 < joining_cosine(run, 300, flaw=0.05)


def test_more_faces_elsewhere_need_a_closer_match(run):
    assert joining_cosine(run, 100) + 0.05 < joining_cosine(run, 1_000_000)


def test_bursts_longer_than_the_neighbour_list_are_joined(run):
    rng = np.random.default_rng(0)
    people = np.repeat([0, 1], 20)
    shots = unit(np.repeat(crowd(rng, people), 30, axis=0) + 0.08 * noise(rng, 1200))
    assert (together(run(shots)[0]) == together(np.repeat(people, 30))).all()


def test_a_burst_is_no_more_evidence_than_one_of_its_shots(run):
    rng = np.random.default_rng(0)
    for cosine in (0.2, 0.3, 0.6):
        pair = alike(cosine, rng)
        bursts = run(np.tile(pair, (20, 1)), elsewhere=1000)[0]
        assert len(set(bursts)) == len(set(run(pair, elsewhere=1000)[0])) == 1 + (cosine < 0.5)


def test_people_on_album_pages_are_one_cluster_each(run):
    rng = np.random.default_rng(0)
    people = np.repeat(np.arange(5), 12)
    for order in (np.arange(60), rng.permutation(60)):
        clusters, _ = run(crowd(rng, people, 0.6), pictures=order // 6)
        assert (together(clusters) == together(people)).all()


def test_look_alikes_who_are_seen_side_by_side_are_two_people(run):
    rng, people, pictures = np.random.default_rng(0), np.tile([0, 1], 10), np.arange(20) // 2
    sisters = unit(alike(0.6, rng)[people] + 0.7 * noise(rng, 20))
    assert len(set(run(sisters)[0])) == 1
    assert (together(run(sisters, pictures=pictures)[0]) == together(people)).all()


def test_confirming_more_of_a_persons_faces_pushes_none_out(run):
    vectors, pictures = crowd(np.random.default_rng(0), np.zeros(24, int), 0.6), np.arange(24) // 6
    for count in (1, 4, 12):
        people = np.where(np.arange(24) % (24 // count) == 0, 7, UNNAMED)
        assert (run(vectors, pictures=pictures, people=people)[1] == 7).all()


def test_a_rejected_face_takes_no_others_with_it(run):
    vectors = crowd(np.random.default_rng(0), np.zeros(40, int))
    people = np.full(40, UNNAMED)
    people[np.argmin(vectors @ vectors.sum(axis=0))] = 7
    typical = int(np.argmax(vectors @ vectors.sum(axis=0)))
    found = run(vectors, {typical: (7,)}, people=people)[1]
    assert np.flatnonzero(found != 7).tolist() == [typical]


@pytest.mark.parametrize("seed", range(25))
def test_nothing_that_the_user_said_is_ever_overruled(run, seed, monkeypatch):
    monkeypatch.setattr(clustering, "BLOCK", 20 + seed % 2 * 140)
    rng = np.random.default_rng(seed)
    count = int(rng.integers(1, 120))
    vectors = crowd(rng, rng.integers(4, size=count), rng.uniform(0, 1.2))
    fixed = np.where(rng.random(count) < 0.15, rng.integers(1, 5, count), UNNAMED)
    free = np.flatnonzero(fixed == UNNAMED)
    rejections = {int(face): (int(rng.integers(1, 5)),) for face in free[::4]}
    pictures = rng.integers(count, size=count)
    clusters, people = run(vectors, rejections, pictures=pictures, people=fixed)
    assert (people == fixed)[fixed != UNNAMED].all()
    assert all(people[face] not in rejected for face, rejected in rejections.items())
    assert together(people)[together(clusters)].all()
