import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage

from asc_index.collection.people.cluster.clusters import Limits, cluster
from asc_index.collection.people.cluster.snapshot import NOBODY, Snapshot, quantise


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def crowd(rng, people, spread=0.6):
    return unit(
        rng.normal(size=(people.max() + 1, 64))[people] + rng.normal(0, spread, (len(people), 64))
    )


def run(
    vectors,
    pictures=None,
    fixed=None,
    rejections=None,
    threshold=lambda count: 0.5,
    penalties=0,
    lone_margin=0.0,
    copy=1.1,
):
    ids = np.arange(len(vectors))
    penalties = np.zeros(len(ids), np.float32) + np.float32(penalties)
    fixed = np.full(len(ids), NOBODY) if fixed is None else fixed

    def neighbours(queries, among):
        among = ids if among is None else among
        cosines = unit(queries) @ vectors[among].T
        nearest = np.argsort(-cosines, axis=1)[:, :13]
        return among[nearest], np.take_along_axis(cosines, nearest, 1)

    pictures = ids if pictures is None else pictures
    faces = Snapshot(ids, quantise(vectors), penalties, pictures, fixed, fixed, rejections or {})
    return cluster(faces, neighbours, Limits(threshold, lone_margin, copy), lambda: None)[:2]


def together(labels):
    return labels[:, None] == labels


@pytest.mark.parametrize("seed", range(4))
def test_it_agrees_with_exact_average_linkage(seed):
    rng = np.random.default_rng(seed)
    vectors = crowd(rng, rng.zipf(1.5, 400) % 60, spread=0.85)
    ours = together(run(vectors)[0])
    exact = together(fcluster(linkage(vectors, "average", "cosine"), 0.5, "distance"))
    assert (ours & exact).sum() / (ours | exact).sum() > 0.97


def test_a_penalty_asks_for_a_closer_match():
    people = np.repeat([0, 1], 10)
    clusters, _ = run(crowd(np.random.default_rng(0), people), penalties=0.25 * people)
    assert (len(set(clusters[:10])), len(set(clusters[10:]))) == (1, 10)


def test_two_lone_faces_need_more_than_two_crowds():
    one, other = [1.0, 0.0], [0.6, 0.8]
    assert len(set(run(np.array([one, other]), lone_margin=0.3)[0])) == 2
    assert len(set(run(np.array([one, other] * 4), lone_margin=0.3)[0])) == 1


def test_bursts_longer_than_the_neighbour_list_are_joined():
    rng = np.random.default_rng(0)
    people = np.repeat([0, 1], 20)
    shots = unit(np.repeat(crowd(rng, people), 30, axis=0) + rng.normal(0, 0.01, (1200, 64)))
    assert (together(run(shots)[0]) == together(np.repeat(people, 30))).all()


def test_a_burst_is_no_more_evidence_than_one_of_its_shots():
    shots = np.array([[1.0, 0.0], [0.6, 0.8]] * 20)
    assert len(set(run(shots, lone_margin=0.3, copy=0.98)[0])) == 2
    # Nor does it outvote the others of its cluster, to draw in one who is like it alone.
    angles = np.radians([0] * 30 + [25, 40, -52])
    clusters, _ = run(np.column_stack([np.cos(angles), np.sin(angles)]), copy=0.98)
    assert (len(set(clusters[:-1])), clusters[-1] in clusters[:-1]) == (1, False)


def test_a_person_seen_twice_in_one_picture_stays_one_person():
    rng = np.random.default_rng(0)
    ages = np.linspace(-0.5, 0.5, 60)[:, None] * unit(rng.normal(size=(1, 64)))
    vectors = unit(crowd(rng, np.zeros(60, int), 0.3) + ages)
    pictures = np.arange(60)
    pictures[-1] = 0
    clusters, _ = run(vectors, pictures)
    assert sorted(np.unique(clusters, return_counts=True)[1]) == [1, 59]


def test_a_rejected_face_takes_no_others_with_it():
    vectors = crowd(np.random.default_rng(0), np.zeros(40, int))
    fixed = np.full(40, NOBODY)
    fixed[np.argmin(vectors @ vectors.sum(axis=0))] = 7
    typical = int(np.argmax(vectors @ vectors.sum(axis=0)))
    _, people = run(vectors, fixed=fixed, rejections={typical: (7,)})
    assert np.flatnonzero(people != 7).tolist() == [typical]


def test_the_threshold_follows_the_number_of_people():
    people = np.repeat(np.arange(10), 10)
    vectors = crowd(np.random.default_rng(0), people, 0.4)
    assert len(set(run(vectors, threshold=lambda count: 0.5 + count / 300)[0])) == 10
    assert len(set(run(vectors, threshold=lambda count: 0.99 if count > 50 else 0.5)[0])) == 100


@pytest.mark.parametrize("seed", range(25))
def test_no_constraint_is_ever_broken(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.integers(1, 120))
    vectors = crowd(rng, rng.integers(4, size=count), 0.9)
    pictures = rng.integers(count, size=count)
    fixed = np.where(rng.random(count) < 0.15, rng.integers(1, 5, count), NOBODY)
    free = np.flatnonzero(fixed == NOBODY)
    rejections = {int(face): (int(rng.integers(1, 5)),) for face in free[::4]}
    clusters, people = run(vectors, pictures, fixed, rejections)
    assert (people == fixed)[fixed != NOBODY].all()
    assert all(people[face] not in rejected for face, rejected in rejections.items())
    same = together(np.where(people == NOBODY, -2 - clusters, people)) & together(pictures)
    assert (same[free].sum(axis=1) == 1).all()
