"""Each figure against fractions worked by hand, and against trec_eval."""

from pathlib import Path

import numpy as np
import pytest
import pytrec_eval
from pytest import approx

from asc_index.errors import InputError
from asc_index.evaluation import Dataset, Rankings, mean_estimate, order_by_score, write_trec
from asc_index.evaluation.metrics import normalised_rank

PEOPLE = list("aaaabbc")


@pytest.fixture
def worked():
    """The relevant photos are at ranks (1, 3, never), (2, 3, 4) and (5,)."""
    orders = [[0, 1, 4, 2, 2, 5], [6, 0, 2, 3], [0, 1, 2, 4, 3, 5]]
    return Rankings.collect(PEOPLE, [0, 1, 4], orders)


def test_figures_worked_by_hand(worked):
    precisions = [(1 / 1 + 2 / 3 + 0) / 3, (1 / 2 + 2 / 3 + 3 / 4) / 3, 1 / 5]
    assert worked.average_precisions() == approx(precisions)
    assert worked.map().value == approx(sum(precisions) / 3)
    assert worked.precision(4).value == approx((2 / 4 + 3 / 4 + 0) / 3)
    assert worked.arp(4).value == approx(((2 / 4 + 3 / 4) / 2 + 0) / 2)
    assert worked.arr(4).value == approx(((2 / 3 + 3 / 3) / 2 + 0) / 2)
    assert [worked.cmc(k).value for k in (1, 2, 4, 5)] == approx([1 / 3, 2 / 3, 2 / 3, 1])
    assert worked.recognition_rate().value == approx(1 / 3)
    # K is 6, 6 and 4, so "never" counts as 7.5, and the last query's rank 5 as 1.25 * 4.
    nmrr = [((1 + 3 + 7.5) / 3 - 2) / (7.5 - 2), (3 - 2) / (7.5 - 2), 1]
    assert worked.anmrr().value == approx(sum(nmrr) / 3)


def test_nmrr_runs_from_0_to_1():
    assert normalised_rank(np.array([1.0, 2, 3]), 10) == 0
    assert normalised_rank(np.array([13, 99, np.inf]), 10) == 1
    assert normalised_rank(np.array([12, 99, np.inf]), 10) < 1


def test_a_query_with_no_face_scores_0():
    rankings = Rankings.collect(PEOPLE, [4], [[]])
    assert (rankings.map().value, rankings.anmrr().value, rankings.split_rate(0.5).value) == (
        0,
        1,
        0,
    )


def test_only_eligible_photos_are_relevant():
    eligible = np.array([1, 0, 1, 1, 1, 1, 1], bool)
    rankings = Rankings.collect(PEOPLE, [0, 1], [[1, 2, 4], [0, 2, 3]], eligible=eligible)
    assert rankings.average_precisions() == approx([(1 / 2 + 0) / 2, 1])


def test_a_query_with_nothing_to_find_is_refused():
    with pytest.raises(InputError, match="none is relevant"):
        Rankings.collect(PEOPLE, [6], [[0, 1]])


def test_a_photo_ranks_by_its_best_face():
    order = order_by_score(
        [0.1, 0.9, 0.5, np.nan, -np.inf], np.random.default_rng(0), [7, 7, 3, 4, 5]
    )
    assert order.tolist() == [7, 3]


def test_ties_give_no_one_away():
    """Photos lie in order of person, so any stable rule would make the first person perfect."""
    people, random = np.repeat(np.arange(50), 10), np.random.default_rng(0)
    orders = [order_by_score(np.zeros(500), random) for _ in range(10)]
    assert Rankings.collect(people, range(10), orders).map().value < 0.08


@pytest.fixture(scope="module")
def noisy():
    """Similarities that know something of the person, for people with 2 to 9 photos."""
    random = np.random.default_rng(5)
    people = np.repeat(np.arange(16), random.integers(2, 10, 16))
    return people, random.normal(size=(len(people),) * 2) + 1.5 * (people[:, None] == people)


def test_trec_eval_gets_our_figures_from_the_export(noisy, tmp_path):
    people, scores = noisy
    random = np.random.default_rng(0)
    orders = [order_by_score(row.round(), random)[: random.integers(2, 90)] for row in scores]
    rankings = Rankings.collect(people, range(len(people)), orders, depth=None)
    names = tuple(f"p {person}/ö {n}.jpg" for n, person in enumerate(people))
    write_trec(tmp_path, Dataset(Path(), names, tuple(people), "folders"), rankings)
    with open(tmp_path / "qrels.txt") as qrels, open(tmp_path / "run.txt") as run:
        measures = {"map", "P_10", "recall_10", "success_5"}
        judge = pytrec_eval.RelevanceEvaluator(pytrec_eval.parse_qrel(qrels), measures)
        theirs = list(judge.evaluate(pytrec_eval.parse_run(run)).values())
    assert [each["map"] for each in theirs] == approx(rankings.average_precisions(), abs=1e-12)
    assert np.mean([each["P_10"] for each in theirs]) == approx(rankings.precision(10).value)
    assert np.mean([each["success_5"] for each in theirs]) == approx(rankings.cmc(5).value)
    recalls = np.array([each["recall_10"] for each in theirs])
    assert np.mean([recalls[people == p].mean() for p in set(people)]) == approx(
        rankings.arr(10).value
    )


@pytest.mark.parametrize("share", [0.2, 0.6])
def test_splits_agree_with_plain_nearest_neighbours(noisy, share):
    people, scores = noisy
    random, count, hits = np.random.default_rng(1), len(people), []
    for _ in range(400):
        probes, gallery = np.split(random.permutation(count), [round(share * count)])
        hits += list(people[gallery[scores[probes][:, gallery].argmax(axis=1)]] == people[probes])
    rankings = Rankings.collect(people, range(count), np.argsort(-scores))
    assert rankings.split_rate(share, folds=400).value == approx(np.mean(hits), abs=0.02)
    assert rankings.split_rate(share) == rankings.split_rate(share)


def test_intervals_cover_the_truth_though_a_persons_queries_agree():
    random, people, covered = np.random.default_rng(0), np.repeat(np.arange(40), 10), 0
    for seed in range(200):
        values = random.normal(size=40)[people] + random.normal(0, 0.2, 400)
        _, low, high = mean_estimate(values, people, seed)
        covered += low < 0 < high
    assert 178 <= covered <= 198


def test_one_person_gives_no_interval():
    assert mean_estimate([0, 1], ["a", "a"]) == (0.5, None, None)
