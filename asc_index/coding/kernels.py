"""The compiled loops of sparse coding.

The solver minimises `|x - Dv|^2 / 2 + sum(cost_j * v_j)` over `v >= 0` by an active set. An atom's
gain is `d_j . (x - Dv) - cost_j`. The active atoms have no gain; the atom with the most enters,
pushing out any whose coefficient reaches zero, until none gains. The answer is exact, not iterated
to a tolerance. Gains are screened in single precision, and each step is taken in double.
"""

from typing import cast

import numpy as np

from asc_index.compiled import kernel

# Sums may be reordered, so that they vectorise; infinite costs must keep their meaning.
_REORDER = {"reassoc", "contract", "nsz"}
# Plain constants would make numba compile each callee once more, for that value.
_ZERO, _NONE = cast(int, np.int64(0)), cast(int, np.int64(-1))
_SHORTLIST_SHARE = 0.25  # of the best gain, for an atom to be watched until the next full pass
_DEPENDENT = 1e-10  # squared distance from the active atoms' span at which an atom lies in it
_VALUES, _PRODUCTS, _COORDINATES, _RATES, _MIRROR = range(5)  # the rows of the solver's `work`


@kernel(fastmath=_REORDER, inline="always")
def _exact_dot(first: np.ndarray, i: int, second: np.ndarray, j: int) -> float:
    total = 0.0
    for k in range(first.shape[1]):
        total += np.float64(first[i, k]) * np.float64(second[j, k])
    return total


@kernel(fastmath=_REORDER)
def _gains_from_residual(
    atoms: np.ndarray, residual: np.ndarray, listed: np.ndarray, count: int, gains: np.ndarray
) -> None:
    """Correlate the listed atoms with the residual, four at a time to share its loads."""
    last = count - 1
    for n in range(0, count, 4):
        a, b = listed[n], listed[min(n + 1, last)]
        c, d = listed[min(n + 2, last)], listed[min(n + 3, last)]
        sum_a = sum_b = sum_c = sum_d = np.float32(0)
        for k in range(len(residual)):
            sum_a += atoms[a, k] * residual[k]
            sum_b += atoms[b, k] * residual[k]
            sum_c += atoms[c, k] * residual[k]
            sum_d += atoms[d, k] * residual[k]
        gains[n], gains[n + 1], gains[n + 2], gains[n + 3] = sum_a, sum_b, sum_c, sum_d


@kernel(fastmath=_REORDER)
def _gains_from_gram(
    gram: np.ndarray,
    first_gains: np.ndarray,
    active: np.ndarray,
    values: np.ndarray,
    size: int,
    gains: np.ndarray,
) -> int:
    """Update every atom's gain from the Gram matrix, and return the best atom."""
    for j in range(len(gram)):
        gains[j] = first_gains[j]
    for n in range(0, size, 4):
        # Past `size`, values are zero and `active` holds stale but valid atoms.
        a, b, c, d = active[n], active[n + 1], active[n + 2], active[n + 3]
        va, vb = np.float32(values[n]), np.float32(values[n + 1])
        vc, vd = np.float32(values[n + 2]), np.float32(values[n + 3])
        for j in range(len(gram)):
            gains[j] -= va * gram[a, j] + vb * gram[b, j] + vc * gram[c, j] + vd * gram[d, j]
    for n in range(size):
        gains[active[n]] = 0
    # Positive floats order as their bits do, and an integer maximum vectorises.
    bits = gains.view(np.int32)
    best = np.int32(0)
    for j in range(len(gram)):
        best = max(best, bits[j])
    if best == 0:
        return -1
    where = np.int32(0)
    for j in range(len(gram)):
        where = max(where, np.int32(j if bits[j] == best else 0))
    return int(where)


@kernel(fastmath=_REORDER, inline="always")
def _row_products(basis: np.ndarray, size: int, work: np.ndarray, source: int, target: int) -> None:
    """`work[target] = basis @ work[source]`, four rows at a time, since each is short."""
    for i in range(0, size, 4):
        a = b = c = d = 0.0
        for k in range(size):
            a += basis[i, k] * work[source, k]
            b += basis[i + 1, k] * work[source, k]
            c += basis[i + 2, k] * work[source, k]
            d += basis[i + 3, k] * work[source, k]
        work[target, i], work[target, i + 1], work[target, i + 2], work[target, i + 3] = a, b, c, d


@kernel(fastmath=_REORDER, inline="always")
def _drop(place: int, size: int, active: np.ndarray, work: np.ndarray, basis: np.ndarray) -> float:
    """Remove an active atom, and return what that adds to the entering atom's squared distance.

    A reflection turns the basis so that only its last vector needs that atom.
    """
    last, length = size - 1, 0.0
    for k in range(size):
        work[_MIRROR, k] = basis[place, k]
        length += basis[place, k] ** 2
    length = np.copysign(np.sqrt(length), basis[place, last])
    work[_MIRROR, last] += length
    scale, along = 1 / (length * work[_MIRROR, last]), 0.0
    for k in range(size):
        along += work[_COORDINATES, k] * work[_MIRROR, k]
    for k in range(size):
        work[_COORDINATES, k] -= scale * along * work[_MIRROR, k]
    _row_products(basis, size, work, _MIRROR, _PRODUCTS)
    for i in range(size):
        share = scale * work[_PRODUCTS, i]
        for k in range(size):
            basis[i, k] -= share * work[_MIRROR, k]
    lost = work[_COORDINATES, last]
    for i in range(size):
        work[_RATES, i] -= lost * basis[i, last]
    for k in range(size):
        basis[place, k] = basis[last, k]
    for k in range(size):
        basis[last, k] = 0
    active[place], work[_RATES, place] = active[last], work[_RATES, last]
    work[_VALUES, place] = work[_VALUES, last]
    work[_VALUES, last] = 0
    return lost**2


@kernel(fastmath=_REORDER, inline="always")
def _enter(
    atom: int, gain: float, size: int, active: np.ndarray, work: np.ndarray, basis: np.ndarray
) -> int:
    """Raise an atom's coefficient until it has no gain, and return the new number of active atoms.

    `work[_PRODUCTS]` has its products with the active atoms, and then with itself. Each column of
    `basis` combines the active atoms into one of a set of orthonormal vectors. Unlike a Cholesky
    factor, that needs no substitution, whose steps would wait for one another.
    """
    for k in range(size):
        work[_COORDINATES, k] = 0
    for i in range(0, size, 4):  # rows past `size` are zero
        a, b = work[_PRODUCTS, i], work[_PRODUCTS, i + 1]
        c, d = work[_PRODUCTS, i + 2], work[_PRODUCTS, i + 3]
        for k in range(size):
            work[_COORDINATES, k] += (
                a * basis[i, k] + b * basis[i + 1, k] + c * basis[i + 2, k] + d * basis[i + 3, k]
            )
    value, distance = 0.0, work[_PRODUCTS, size]
    for k in range(size):
        distance -= work[_COORDINATES, k] ** 2
    # Active coefficients fall at these rates, which keeps their gains at zero.
    _row_products(basis, size, work, _COORDINATES, _RATES)
    while True:
        full = size == basis.shape[1]
        step = gain / distance if distance > _DEPENDENT and not full else np.inf
        blocker = _NONE
        for i in range(size):
            if work[_VALUES, i] < step * work[_RATES, i]:
                step, blocker = work[_VALUES, i] / work[_RATES, i], i
        if step == np.inf:
            return -size - 1  # only rounding can make a dependent atom gain with nothing to replace
        for i in range(size):
            work[_VALUES, i] = max(work[_VALUES, i] - step * work[_RATES, i], 0.0)
        value += step
        if blocker < 0:
            scale = basis[size, size] = 1 / np.sqrt(distance)
            for i in range(size):
                basis[i, size] = -scale * work[_RATES, i]
            active[size], work[_VALUES, size] = atom, value
            return size + 1
        gain = max(gain - step * distance, 0.0)
        distance += _drop(blocker, size, active, work, basis)
        size -= 1


@kernel(fastmath=_REORDER)
def solve(
    vectors: np.ndarray,
    dictionaries: np.ndarray,
    groups: np.ndarray,
    costs: np.ndarray,
    parts: np.ndarray,
    candidates: np.ndarray,
    gram: np.ndarray,
    correlations: np.ndarray,
    out_atoms: np.ndarray,
    out_values: np.ndarray,
) -> None:
    """Code `vectors[i]` over `dictionaries[groups[i]]`, where atom j costs `costs[i, parts[j]]`.

    `candidates` (a row a vector) may be empty, for all atoms. `gram` and `correlations` may be
    empty; if not, they replace the products with the one dictionary.
    """
    atom_count, dim = dictionaries.shape[1:]
    width = out_atoms.shape[1]
    active, work = np.zeros(width + 4, np.uint32), np.zeros((5, width + 4))
    basis = np.zeros((width + 4, width))
    allowed, watched = np.zeros(atom_count, np.uint32), np.zeros(atom_count, np.uint32)
    gains, atom_costs = np.zeros(atom_count + 4, np.float32), np.zeros(atom_count, np.float32)
    exact_residual, residual = np.zeros(dim), np.zeros(dim, np.float32)
    for i in range(len(vectors)):
        atoms = dictionaries[groups[i]]
        allowed_count = watched_count = size = _ZERO
        if len(gram):
            for j in range(atom_count):
                correlations[i, j] -= costs[i, parts[j]]
        else:
            for n in range(candidates.shape[1] if len(candidates) else atom_count):
                j = candidates[i, n] if len(candidates) else n
                if j >= 0 and allowed_count < atom_count and costs[i, parts[j]] < np.inf:
                    allowed[allowed_count], atom_costs[j] = j, costs[i, parts[j]]
                    allowed_count += 1
        negligible = (1e-6 if len(gram) else 1e-11) * np.sqrt(_exact_dot(vectors, i, vectors, i))
        # The cap only guards against rounding: each step lowers the objective.
        for _ in range(100 * width + 100):
            full_pass = watched_count == 0
            if len(gram):
                best = _gains_from_gram(gram, correlations[i], active, work[_VALUES], size, gains)
            else:
                for k in range(dim):
                    exact_residual[k] = vectors[i, k]
                for n in range(size):
                    a, value = active[n], work[_VALUES, n]
                    for k in range(dim):
                        exact_residual[k] -= value * atoms[a, k]
                for k in range(dim):
                    residual[k] = exact_residual[k]
                listed = allowed if full_pass else watched
                count = allowed_count if full_pass else watched_count
                _gains_from_residual(atoms, residual, listed, count, gains)
                best, best_gain = _NONE, np.float32(0)
                for n in range(count):
                    gains[n] -= atom_costs[listed[n]]
                    if gains[n] > best_gain:
                        best, best_gain = int(listed[n]), gains[n]
                if full_pass:
                    for n in range(count):
                        watched[watched_count] = listed[n]
                        watched_count += gains[n] > _SHORTLIST_SHARE * best_gain
            gain = 0.0
            if best >= 0:
                gain = _exact_dot(vectors, i, atoms, best) - costs[i, parts[best]]
                active[size] = best
                for n in range(size + 1):
                    a = active[n]
                    work[_PRODUCTS, n] = (
                        gram[best, a] if len(gram) else _exact_dot(atoms, best, atoms, a)
                    )
                    gain -= work[_PRODUCTS, n] * work[_VALUES, n]
            if gain > negligible:
                size = _enter(best, gain, size, active, work, basis)
                if size < 0:
                    size = -size - 1
                    break
            elif full_pass:
                break
            else:
                watched_count = _ZERO
        for n in range(size):  # an insertion sort, strongest first
            value, place = work[_VALUES, n], n
            while place > 0 and out_values[i, place - 1] < value:
                out_atoms[i, place] = out_atoms[i, place - 1]
                out_values[i, place] = out_values[i, place - 1]
                place -= 1
            out_atoms[i, place], out_values[i, place] = (
                (np.int32(active[n]) if value else -1),
                value,
            )
            work[_VALUES, n] = 0
            for k in range(size):
                basis[n, k] = 0


@kernel(fastmath=_REORDER)
def update_atoms(
    atoms: np.ndarray,
    residuals: np.ndarray,
    starts: np.ndarray,
    users: np.ndarray,
    values: np.ndarray,
) -> None:
    """Move each atom in turn to the unit vector that best serves the vectors that use it.

    Atom j is used by `users[starts[j]:starts[j + 1]]`, with the matching `values`. `residuals`
    comes in holding the vectors, and leaves holding what the new atoms do not explain.
    """
    dim = atoms.shape[1]
    for j in range(len(atoms)):
        for n in range(starts[j], starts[j + 1]):
            user, value = users[n], values[n]
            for k in range(dim):
                residuals[user, k] -= value * atoms[j, k]
    move = np.empty(dim, np.float32)
    for j in range(len(atoms)):
        move[:] = 0
        for n in range(starts[j], starts[j + 1]):
            user, value = users[n], values[n]
            for k in range(dim):
                move[k] += value * (residuals[user, k] + value * atoms[j, k])
        length = 0.0
        for k in range(dim):
            length += np.float64(move[k]) ** 2
        if length == 0:
            continue
        for k in range(dim):
            moved = move[k] / np.sqrt(length)
            move[k], atoms[j, k] = moved - atoms[j, k], moved
        for n in range(starts[j], starts[j + 1]):
            user, value = users[n], values[n]
            for k in range(dim):
                residuals[user, k] -= value * move[k]
