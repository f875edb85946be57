"""Sketches of residuals: a product quantiser with 16 entries for each group of axes.

Residuals are columns here, (rank, m), so that the loops run along many of them at once.
"""

import numpy as np

from asc_index.compiled import kernel

_ROUNDS = 8
_BATCH = 288  # not a power of two, at which the rows of a batch would fight for the cache


@kernel()
def quantise(
    residuals: np.ndarray, codebook: np.ndarray, bounds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each residual's nearest entry in each group, (groups, m), and what those entries spell."""
    count = residuals.shape[1]
    codes = np.empty((len(bounds) - 1, count), np.uint8)
    decoded = np.empty_like(residuals)
    distances, least = np.empty(count, np.float32), np.empty(count, np.float32)
    nearest = np.empty(count, np.uint32)
    for group in range(len(bounds) - 1):
        for entry in range(16):
            for i in range(count):
                distances[i] = 0
            for axis in range(bounds[group], bounds[group + 1]):
                centre = codebook[axis, entry]
                for i in range(count):
                    difference = residuals[axis, i] - centre
                    distances[i] += difference * difference
            for i in range(count):
                closer = (entry == 0) | (distances[i] < least[i])
                nearest[i] = np.uint32(entry) if closer else nearest[i]
                least[i] = distances[i] if closer else least[i]
        for i in range(count):
            codes[group, i] = nearest[i]
        for axis in range(bounds[group], bounds[group + 1]):
            for i in range(count):
                decoded[axis, i] = codebook[axis, nearest[i]]
    return codes, decoded


@kernel()
def _column_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    products = np.zeros(left.shape[1], np.float32)
    for axis in range(len(left)):
        for i in range(len(products)):
            products[i] += left[axis, i] * right[axis, i]
    return products


@kernel()
def sketch_residuals(
    vectors: np.ndarray,
    rows: np.ndarray,
    centres: np.ndarray,
    atoms: np.ndarray,
    codebook: np.ndarray,
    bounds: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The sketch of each `vectors[rows[i]] - centres[atoms[i]]`, and its scale, bias and error.

    With g the sketched residual times its scale, which is as long as the residual,
    `-|q - vector|^2 / 2` is about `-|q - centre|^2 / 2 + q . g + bias` for any query q.
    """
    rank = vectors.shape[1]
    sketches = np.empty((len(rows), len(bounds) // 2), np.uint8)
    figures = np.empty((3, len(rows)), np.float32)
    residuals, own = np.zeros((rank, _BATCH), np.float32), np.zeros((rank, _BATCH), np.float32)
    for first in range(0, len(rows), _BATCH):
        count = min(_BATCH, len(rows) - first)
        for i in range(count):
            row, atom = np.uint64(rows[first + i]), np.uint64(atoms[first + i])
            for axis in range(rank):
                own[axis, i] = centres[atom, axis]
                residuals[axis, i] = vectors[row, axis] - centres[atom, axis]
        lengths = _column_products(residuals, residuals)
        for i in range(_BATCH):
            lengths[i] = max(np.sqrt(lengths[i]), np.float32(1e-12))
        for axis in range(rank):
            for i in range(_BATCH):
                residuals[axis, i] /= lengths[i]
        codes, decoded = quantise(residuals, codebook, bounds)
        energies, agreements = (
            _column_products(decoded, decoded),
            _column_products(decoded, residuals),
        )
        overlaps = _column_products(decoded, own)
        for i in range(count):
            stretch = 1 / max(np.sqrt(energies[i]), 1e-3)
            figures[0, first + i] = lengths[i] * stretch
            figures[1, first + i] = -lengths[i] * (stretch * overlaps[i] + lengths[i] / 2)
            figures[2, first + i] = 2 * lengths[i] ** 2 * (1 - stretch * agreements[i])
            for byte in range(sketches.shape[1]):
                sketches[first + i, byte] = codes[2 * byte, i] | codes[2 * byte + 1, i] << 4
    return sketches, figures


def learn_codebook(
    residuals: np.ndarray, groups: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The entries, (rank, 16), and the first axis of each group, by k-means in every group."""
    bounds = _group_axes(np.mean(residuals**2, axis=1), groups)
    codebook = residuals.take(rng.integers(residuals.shape[1], size=16), axis=1)
    for _ in range(_ROUNDS):
        codes = quantise(residuals, codebook, bounds)[0].astype(np.intp)
        for group, labels in enumerate(codes):
            counts = np.bincount(labels, minlength=16)
            restarts = rng.integers(len(labels), size=16)
            for axis in range(bounds[group], bounds[group + 1]):
                means = np.bincount(labels, residuals[axis], 16) / counts.clip(min=1)
                codebook[axis] = np.where(counts > 0, means, residuals[axis, restarts])
    return codebook, bounds


def _group_axes(variances: np.ndarray, groups: int) -> np.ndarray:
    """Cut the axes into runs that each deserve four bits.

    An axis harms a product with a query by its error times the query's variance, so reverse
    water-filling on the squared variances gives each axis its bits.
    """
    worth = np.log2(variances.astype(np.float64) + 1e-30)
    low, high = worth.min() - 4, worth.max()
    for _ in range(40):
        level = (low + high) / 2
        bits = (worth - level).clip(0, 4)
        low, high = (level, high) if bits.sum() > 4 * groups else (low, level)
    bounds = np.searchsorted(bits.cumsum() - bits / 2, 4 * np.arange(groups + 1))
    bounds[0], bounds[-1] = 0, len(variances)
    return bounds.astype(np.int64)
