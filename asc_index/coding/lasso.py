"""The weighted non-negative lasso: the one coder behind SC, ASC-D, ASC-W and MASCDL."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from asc_index.coding import kernels
from asc_index.errors import InputError

_ROWS_AT_ONCE = 512
_LARGEST_GRAM = 4096
# Below this lambda, for a vector of length 1, a single-precision Gram matrix is too coarse.
_SMALLEST_GRAM_LAMBDA = 2e-3
_NO_TABLE = np.empty((0, 0), np.float32)
_NO_CANDIDATES = np.empty((0, 0), np.int32)


class SparseCodes(NamedTuple):
    """The non-zero entries of each vector's code, strongest first."""

    atoms: np.ndarray  # (n, width) int32; -1 past the last entry
    values: np.ndarray  # (n, width) float32; 0 past the last entry

    def dense(self, size: int) -> np.ndarray:
        """The codes as (n, size), for a dictionary of `size` atoms."""
        codes = np.zeros((len(self.atoms), size), np.float32)
        used = self.atoms >= 0
        codes[used.nonzero()[0], self.atoms[used]] = self.values[used]
        return codes


class Dictionary:
    """Unit atoms, (size, dim), or a stack of such dictionaries, (groups, size, dim).

    `parts` (size,) says which column of a vector's weights each atom takes; see `atom_parts`.
    Without it, weights have either one column or a column an atom.
    """

    def __init__(self, atoms: ArrayLike, parts: ArrayLike | None = None) -> None:
        self.atoms = np.require(atoms, np.float32, ["C", "W"])
        if self.atoms.ndim not in (2, 3) or not self.atoms.size or not _finite(self.atoms):
            raise InputError(f"atoms must be finite and (size, dim), not {self.atoms.shape}")
        self.size, self.dim = self.atoms.shape[-2:]
        self._stack = self.atoms.reshape(-1, self.size, self.dim)
        self._parts = None if parts is None else np.array(parts, np.uint32)
        if self._parts is not None and self._parts.shape != (self.size,):
            raise InputError(f"parts must have one entry for each of the {self.size} atoms")

    def encode(
        self,
        vectors: ArrayLike,
        lam: float,
        weights: ArrayLike | None = None,
        *,
        candidates: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> SparseCodes:
        """Minimise `|x - Dv|^2 + lam * sum(z * v)` over `v >= 0`, for each row x of `vectors`.

        `weights` (n, parts) gives z; infinity forbids a part. `candidates` (n, m) confines each
        vector to a few atoms, -1 standing for none. `groups` (n,) picks each vector's dictionary
        from a stack. SPAMS halves the squared error, so its lambda is half of `lam`.
        """
        rows = self._checked_vectors(vectors)
        costs, parts = self._costs(len(rows), lam, weights)
        chosen = np.zeros(len(rows), np.int32)
        if groups is not None or len(self._stack) > 1:
            chosen = _checked_numbers(groups, "groups", 1, len(rows), range(len(self._stack)))
        listed, width = _NO_CANDIDATES, min(self.size, self.dim)
        if candidates is not None:
            listed = _checked_numbers(candidates, "candidates", 2, len(rows), range(-1, self.size))
            width = min(width, listed.shape[1])
        codes = SparseCodes(
            np.full((len(rows), width), -1, np.int32), np.zeros((len(rows), width), np.float32)
        )
        use_gram = candidates is None and self._gram_pays(rows, costs)
        gram = self._stack[0] @ self._stack[0].T if use_gram else _NO_TABLE
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            some = slice(start, start + _ROWS_AT_ONCE)
            correlations = rows[some] @ self._stack[0].T if use_gram else _NO_TABLE
            problem = rows[some], self._stack, chosen[some], costs[some], parts, listed[some]
            kernels.solve(*problem, gram, correlations, codes.atoms[some], codes.values[some])
        return codes

    def _checked_vectors(self, vectors: ArrayLike) -> np.ndarray:
        rows = np.require(vectors, np.float32, ["C", "W"])
        if rows.ndim != 2 or rows.shape[1] != self.dim:
            raise InputError(f"expected vectors of shape (n, {self.dim}), not {rows.shape}")
        if not _finite(rows):
            raise InputError("the vectors hold NaN or infinity")
        return rows

    def _costs(
        self, count: int, lam: float, weights: ArrayLike | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each part's cost in the kernel's halved objective, and each atom's part."""
        if not 0 < lam < np.inf:
            raise InputError(f"lambda must be above 0, not {lam}")
        factors = np.ones((count, 1)) if weights is None else np.asarray(weights, np.float64)
        if factors.ndim != 2 or len(factors) != count:
            raise InputError(f"expected {count} rows of weights, not the shape {factors.shape}")
        parts = np.arange(self.size, dtype=np.uint32) if self._parts is None else self._parts
        if factors.shape[1] == 1:
            parts = np.zeros_like(parts)
        if factors.shape[1] != parts.max() + 1:
            raise InputError(f"expected {parts.max() + 1} weights a row, not {factors.shape[1]}")
        if count and not factors.min() >= 0:
            raise InputError("weights must be 0 or more")
        return np.multiply(factors, lam / 2, order="C"), parts

    def _gram_pays(self, rows: np.ndarray, costs: np.ndarray) -> bool:
        """A Gram matrix must be shared by many vectors, and not be far larger than the atoms."""
        if len(self._stack) > 1 or self.size > min(_LARGEST_GRAM, 8 * len(rows), 40 * self.dim):
            return False
        longest = np.sqrt(np.einsum("ij,ij->i", rows, rows).max())
        return bool(2 * costs.min() >= _SMALLEST_GRAM_LAMBDA * longest)


def _finite(array: np.ndarray) -> bool:
    return not array.size or bool(np.isfinite(array.min()) and np.isfinite(array.max()))


def _checked_numbers(
    numbers: ArrayLike | None, name: str, ndim: int, count: int, valid: range
) -> np.ndarray:
    array = np.asarray(numbers)
    if array.ndim != ndim or len(array) != count or array.dtype.kind not in "iu":
        raise InputError(f"{name} must hold whole numbers for each of the {count} vectors")
    if array.size and not (valid.start <= array.min() and array.max() < valid.stop):
        raise InputError(f"{name} must lie between {valid.start} and {valid.stop - 1}")
    return np.require(array, np.int32, ["C", "W"])
