import numpy as np
import pytest

from asc_index.coding import (
    Dictionary,
    atom_parts,
    attribute_penalties,
    learn_dictionary,
    learn_dictionary_with_spams,
)


@pytest.fixture(scope="module")
def planted():
    """Vectors that mix two of eight atoms; which eight of the sixteen depends on an attribute."""
    rng = np.random.default_rng(0)
    atoms = np.linalg.qr(rng.normal(size=(24, 16)))[0].T
    half = rng.integers(0, 2, (800, 1))
    chosen = atoms[8 * half + rng.integers(0, 8, (800, 2))]
    vectors = (chosen * rng.uniform(0.1, 1, (800, 2, 1))).sum(axis=1)
    return atoms, vectors, attribute_penalties(1 - 2 * half, sigma=1)


@pytest.mark.parametrize("learn", [learn_dictionary, learn_dictionary_with_spams])
def test_planted_atoms_are_found_in_their_own_half(planted, learn):
    if learn is learn_dictionary_with_spams:
        pytest.importorskip("spams")
    truth, vectors, weights = planted
    atoms = learn(vectors, atom_parts(32), 0.2, weights, rounds=25)
    np.testing.assert_allclose(np.linalg.norm(atoms, axis=1), 1, rtol=1e-5)
    cosines = truth @ atoms.T
    assert cosines.max(axis=1).min() > 0.95
    assert (cosines.argmax(axis=1) // 16).tolist() == [0] * 8 + [1] * 8


def four_nearest(vectors, atoms):
    return np.argsort(-vectors @ atoms.T)[:, :4]


@pytest.mark.parametrize("shortlist", [None, four_nearest])
def test_rounds_lower_the_objective_and_a_seed_repeats_them(planted, shortlist):
    _, vectors, weights = planted
    parts = atom_parts(16)

    def learned(rounds):
        return learn_dictionary(vectors, parts, 0.2, weights, rounds=rounds, shortlist=shortlist)

    def objective(atoms):
        codes = Dictionary(atoms, parts).encode(vectors, 0.2, weights).dense(16)
        return ((vectors - codes @ atoms) ** 2).sum() + 0.2 * (codes * weights[:, parts]).sum()

    assert (np.diff([objective(learned(rounds)) for rounds in range(5)]) < 0).all()
    np.testing.assert_array_equal(learned(2), learned(2))


def test_one_vector_still_gives_distinct_unit_atoms():
    atoms = learn_dictionary([[0.0, 2.0, 0.0]], atom_parts(6), 0.1)
    np.testing.assert_allclose(np.linalg.norm(atoms, axis=1), 1, rtol=1e-5)
    assert len(np.unique(atoms, axis=0)) == 6
