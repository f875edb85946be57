import itertools

import numpy as np
import pytest

from asc_index.ranking.assignment import share_out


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
