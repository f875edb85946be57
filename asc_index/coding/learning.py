"""Dictionary learning under the same penalties as coding."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from asc_index.coding import kernels
from asc_index.coding.lasso import Dictionary, SparseCodes
from asc_index.errors import InputError, MissingExtraError

_JITTER = 1e-2  # tells apart atoms that start from one vector


def learn_dictionary(
    vectors: ArrayLike,
    parts: ArrayLike,
    lam: float,
    weights: ArrayLike | None = None,
    *,
    rounds: int = 10,
    blend: int = 1,
    shortlist: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None,
    seed: int = 0,
) -> np.ndarray:
    """Learn unit atoms, (len(parts), dim), that lower the objective of `Dictionary.encode`.

    `parts` (see `atom_parts`) and `weights` (n, parts) are as there. Each atom starts as the sum of
    `blend` vectors that prefer its part. A round codes all vectors, on the candidates that
    `shortlist(vectors, atoms)` gives if any, then updates the atoms one by one; an atom that nobody
    used starts again.
    """
    rows, atom_parts, factors = _checked(vectors, parts, weights)
    rng = np.random.default_rng(seed)
    atoms = _sampled_atoms(rows, atom_parts, factors, blend, rng)
    for _ in range(rounds):
        dictionary = Dictionary(atoms, atom_parts)
        listed = shortlist(rows, atoms) if shortlist else None
        idle = _update(atoms, rows, dictionary.encode(rows, lam, factors, candidates=listed))
        atoms[idle] = _sampled_atoms(rows, atom_parts[idle], factors, blend, rng)
    return atoms


def learn_dictionary_with_spams(
    vectors: ArrayLike,
    parts: ArrayLike,
    lam: float,
    weights: ArrayLike | None = None,
    *,
    rounds: int = 10,
    blend: int = 1,
    seed: int = 0,
) -> np.ndarray:
    """As `learn_dictionary`, by SPAMS's online learner, with `rounds` passes over the vectors.

    That learner takes no weights, so each part is learned alone from the vectors that prefer it.
    """
    try:
        import spams
    except ImportError as error:
        raise MissingExtraError("Learning with SPAMS", "spams") from error
    rows, atom_parts, factors = _checked(vectors, parts, weights)
    atoms = _sampled_atoms(rows, atom_parts, factors, blend, np.random.default_rng(seed))
    for part in np.unique(atom_parts) if rounds else ():
        own, start = rows[_preferring(factors, part)], atoms[atom_parts == part]
        batch = min(len(own), 512)
        learned = spams.trainDL(
            np.asfortranarray(own.T),
            D=np.asfortranarray(start.T),
            lambda1=lam / 2,
            posAlpha=True,
            batchsize=batch,
            iter=rounds * len(own) // batch,
            numThreads=1,
            verbose=False,
        ).T
        lengths = np.linalg.norm(learned, axis=1, keepdims=True)
        atoms[atom_parts == part] = np.divide(learned, lengths, out=start, where=lengths > 0)
    return atoms


def _checked(
    vectors: ArrayLike, parts: ArrayLike, weights: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rows, atom_parts = np.require(vectors, np.float32, ["C", "W"]), np.asarray(parts, np.uint32)
    if rows.ndim != 2 or not rows.size or not np.isfinite(rows).all():
        raise InputError("a dictionary is learned from finite vectors, one a row, at least one")
    if atom_parts.ndim != 1 or not atom_parts.size:
        raise InputError("parts must have an entry for each atom to learn")
    shape = (len(rows), int(atom_parts.max()) + 1)
    factors = np.ones(shape) if weights is None else np.asarray(weights, np.float64)
    if factors.shape != shape:
        raise InputError(f"expected weights of shape {shape}, not {factors.shape}")
    return rows, atom_parts, factors


def _preferring(weights: np.ndarray, part: int) -> np.ndarray:
    """The vectors for which a part is the cheapest; all of them if there is none."""
    own = np.flatnonzero(weights[:, part] <= weights.min(axis=1))
    return own if len(own) else np.arange(len(weights))


def _sampled_atoms(
    rows: np.ndarray, parts: np.ndarray, weights: np.ndarray, blend: int, rng: np.random.Generator
) -> np.ndarray:
    atoms = np.empty((len(parts), rows.shape[1]), np.float32)
    for part in np.unique(parts):
        own = rng.permutation(_preferring(weights, part))
        count = np.count_nonzero(parts == part)
        atoms[parts == part] = rows[np.resize(own, count)]
        for _ in range(blend - 1):
            atoms[parts == part] += rows[rng.choice(own, count)]
    noise = _unit(rng.standard_normal(atoms.shape, np.float32))
    return _unit(_unit(atoms) + np.float32(_JITTER) * noise)


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-30)


def _update(atoms: np.ndarray, rows: np.ndarray, codes: SparseCodes) -> np.ndarray:
    """Improve the atoms in place, and return the mask of those that no vector uses."""
    used = codes.atoms >= 0
    entries = codes.atoms[used]
    # The narrowest type lets numpy sort by radix.
    order = np.argsort(entries.astype(np.min_scalar_type(len(atoms))), kind="stable")
    counts = np.bincount(entries, minlength=len(atoms))
    starts = np.concatenate([[0], np.cumsum(counts)])
    users, values = used.nonzero()[0][order], codes.values[used][order]
    kernels.update_atoms(atoms, rows.copy(), starts, users, values)
    return counts == 0
