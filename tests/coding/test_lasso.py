import numpy as np
import pytest

from asc_index.coding import Dictionary, atom_parts, attribute_penalties
from asc_index.errors import InputError


def unit_rows(rng, count, dim):
    rows = rng.normal(size=(count, dim)) / np.sqrt(np.arange(1, dim + 1))
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)


def objective(vectors, atoms, codes, costs):
    errors = vectors.astype(float) - codes.astype(float) @ atoms
    return (errors**2).sum(axis=1) + (np.where(codes > 0, costs, 0) * codes).sum(axis=1)


def assert_optimal(vectors, atoms, codes, costs):
    """The Karush-Kuhn-Tucker conditions, which are sufficient for a convex problem."""
    slopes = costs - 2 * (vectors.astype(float) - codes.astype(float) @ atoms) @ atoms.T
    assert codes.min() >= 0
    rounding = 1e-5 + 1e-6 * codes.max()  # the codes are in single precision
    assert slopes.min() > -rounding
    assert np.abs(slopes[codes > 0]).max(initial=0) < rounding


def test_orthogonal_atoms_shrink_each_coordinate():
    codes = Dictionary(np.eye(4)).encode([[0.3, 1.0, -1.0, 0.1]], lam=0.4)
    np.testing.assert_array_equal(codes.atoms, [[1, 0, -1, -1]])
    np.testing.assert_allclose(codes.values, [[0.8, 0.1, 0, 0]], atol=1e-7)


@pytest.mark.parametrize("lam", [1e-6, 1e-3, 0.1, 0.8])
@pytest.mark.parametrize("count", [3, 60], ids=["by residual", "by Gram matrix"])
def test_the_objective_equals_that_of_spams(lam, count):
    spams = pytest.importorskip("spams")
    rng = np.random.default_rng(1)
    vectors, atoms, parts = unit_rows(rng, count, 24), unit_rows(rng, 200, 24), atom_parts(200)
    weights = attribute_penalties(rng.uniform(-1, 1, (count, 1)), sigma=1.5)
    ours = Dictionary(atoms, parts).encode(vectors, lam, weights).dense(200)
    columns = (np.asfortranarray(rows.T, float) for rows in (vectors, atoms, weights[:, parts]))
    theirs = spams.lassoWeighted(*columns, lambda1=lam / 2, pos=True, numThreads=1).toarray().T
    costs = lam * weights[:, parts]
    np.testing.assert_allclose(
        objective(vectors, atoms, ours, costs), objective(vectors, atoms, theirs, costs), rtol=1e-6
    )


@pytest.mark.parametrize("seed", range(40))
def test_codes_are_optimal_for_any_shape_even_with_repeated_and_opposite_atoms(seed):
    rng = np.random.default_rng(seed)
    dim, size, count = rng.integers(1, 20), rng.integers(3, 60), rng.choice([2, 40])
    vectors, atoms = unit_rows(rng, count, dim), unit_rows(rng, size, dim)
    atoms[1], atoms[2], vectors[0] = atoms[0], -atoms[0], 0
    lam, weights = 10 ** rng.uniform(-5, 0), rng.choice([1, 1, 3, np.inf], (count, size))
    codes = Dictionary(atoms).encode(vectors, lam, weights)
    assert_optimal(vectors, atoms, codes.dense(size), lam * weights)
    assert (np.diff(codes.values) <= 0).all()


def test_a_hard_partition_keeps_each_face_in_its_half():
    rng = np.random.default_rng(2)
    dictionary = Dictionary(unit_rows(rng, 40, 8), atom_parts(40))
    weights = attribute_penalties([[0.1], [-0.1], [np.nan]], sigma=0)
    codes = dictionary.encode(np.tile(unit_rows(rng, 1, 8), (3, 1)), 0.01, weights).dense(40)
    assert codes.reshape(3, 2, 20).any(axis=2).tolist() == [[1, 0], [0, 1], [1, 1]]


def test_candidates_confine_the_code():
    rng = np.random.default_rng(3)
    vectors, atoms, parts = unit_rows(rng, 600, 16), unit_rows(rng, 64, 16), atom_parts(64, 2)
    weights = attribute_penalties(rng.uniform(-1, 1, (600, 2)), sigma=2)
    dictionary = Dictionary(atoms, parts)
    listed = np.argsort(-vectors @ atoms.T)[:, :5]
    costs = np.full((600, 64), np.inf)
    np.put_along_axis(costs, listed, np.take_along_axis(0.1 * weights[:, parts], listed, 1), 1)
    codes = dictionary.encode(vectors, 0.1, weights, candidates=listed)
    assert_optimal(vectors, atoms, codes.dense(64), costs)


def test_each_vector_takes_its_own_dictionary_of_a_stack():
    rng = np.random.default_rng(4)
    vectors, stack = unit_rows(rng, 3, 6), unit_rows(rng, 30, 6).reshape(2, 15, 6)
    codes = Dictionary(stack).encode(vectors, 0.1, groups=[1, 0, 1]).dense(15)
    assert_optimal(vectors[[0, 2]], stack[1], codes[[0, 2]], 0.1)
    assert_optimal(vectors[[1]], stack[0], codes[[1]], 0.1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"vectors": [[1, 2]]}, "shape"),
        ({"vectors": [[1, 2, np.nan]]}, "NaN"),
        ({"lam": 0}, "above 0"),
        ({"weights": [[1, 1]]}, "3 weights a row"),
        ({"weights": [[1, -1, 1]]}, "0 or more"),
        ({"candidates": [[3]]}, "between -1 and 2"),
        ({"groups": [1]}, "between 0 and 0"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(InputError, match=message):
        Dictionary(np.eye(3)).encode(**{"vectors": [[1, 2, 3]], "lam": 0.1, **arguments})
