import itertools

import numpy as np
import pytest

from asc_index.pipeline import Pipeline, Settings, gather_models
from asc_index.ranking.assignment import Options, naming_chances, share_out
from asc_index.ranking.gallery import unit


def pairs(faces, names):
    return (each.ravel() for each in np.indices((faces, names)))


@pytest.mark.parametrize("seed", range(10))
def test_the_shares_are_close_to_those_of_counting_every_matching(seed):
    odds = np.random.default_rng(seed).lognormal(0, 1.5, (3, 3))
    exact, total = np.zeros((3, 3)), 0
    for names in itertools.product([None, 0, 1, 2], repeat=3):
        taken = [(face, name) for face, name in enumerate(names) if name is not None]
        if len({name for _, name in taken}) == len(taken):
            total += (weight := np.prod([odds[each] for each in taken]))
            for each in taken:
                exact[each] += weight
    assert share_out(odds.ravel(), *pairs(3, 3), 0) == pytest.approx(exact.ravel() / total, abs=0.1)


def test_a_taken_name_goes_to_a_second_face_only_if_that_is_sure_too():
    assert share_out(np.array([3.0]), *pairs(1, 1), 0.05) == pytest.approx([3 / 4])
    assert share_out(np.array([5000.0, 3]), *pairs(2, 1), 0.05).round().tolist() == [1, 0]
    assert share_out(np.array([5000.0, 900]), *pairs(2, 1), 0.05).round().tolist() == [1, 1]


def test_a_name_whose_person_turned_away_does_not_go_to_a_passer_by():
    """Each of two people has twelve portraits. The last photo lists both, and shows the first."""
    kinship = Pipeline(Settings("sface"), gather_models(Settings("sface"))).ranker.kinship
    rng, people = np.random.default_rng(0), np.r_[np.tile([0, 1], 12), 0, 2]
    vectors = unit(rng.normal(size=(3, 128))[people] + 0.7 * rng.normal(size=(26, 128)))
    faces, names = np.r_[:24, 24, 25, 24, 25], np.r_[people[:24], 0, 0, 1, 1]
    options = Options(faces, names, np.r_[:24, 24, 24, 25, 25], faces < 0, faces < 24)
    chances = naming_chances(options, vectors, people, kinship)
    assert chances[24:].round().tolist() == [1, 0, 0, 0]
