"""The chi-square distance between histograms, and the nearest neighbour by it."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from asc_index.compiled import kernel
from asc_index.errors import InputError

_PROBES_AT_ONCE = 256
_CACHED_BYTES = 256 * 1024
_RUN = 1024  # bins summed in single precision before they join the double-precision total


def chi_square(probes: ArrayLike, gallery: ArrayLike) -> np.ndarray:
    """Half the sum of (x - y)^2 / (x + y) over the bins where either has a count.

    `probes` is (bins,) or (n, bins), and `gallery` is (m, bins); the result is (m,) or (n, m).
    """
    rows, known = _checked(np.atleast_2d(probes), "probes"), _checked(gallery, "gallery")
    if rows.shape[1] != known.shape[1]:
        raise InputError(
            f"the probes have {rows.shape[1]} bins and the gallery has {known.shape[1]}"
        )
    distances = np.empty((len(rows), len(known)))
    fill_distances(rows, known, distances)
    return distances[0] if np.ndim(probes) == 1 else distances


def distance_rows(probes: np.ndarray, gallery: np.ndarray) -> Iterator[np.ndarray]:
    """The rows of `chi_square`, of which only a few are held at a time."""
    for start in range(0, len(probes), _PROBES_AT_ONCE):
        yield from chi_square(probes[start : start + _PROBES_AT_ONCE], gallery)


def nearest_neighbours(probes: ArrayLike, gallery: ArrayLike, seed: int = 0) -> np.ndarray:
    """The gallery row nearest each probe, (n,). A tie goes to a random row, by `seed`."""
    known = _checked(gallery, "gallery")
    if len(known) == 0:
        raise InputError("the gallery is empty")
    order = np.random.default_rng(seed).permutation(len(known))
    return order[[row[order].argmin() for row in distance_rows(np.atleast_2d(probes), known)]]


def _checked(histograms: ArrayLike, name: str) -> np.ndarray:
    rows = np.require(histograms, np.float32, ["C", "W"])
    if rows.ndim != 2:
        raise InputError(f"the {name} must have one histogram a row, not the shape {rows.shape}")
    if rows.size and not (rows.min() >= 0 and np.isfinite(rows.max())):
        raise InputError(f"the {name} must hold finite counts, none of them negative")
    return rows


@kernel(fastmath={"reassoc", "contract", "nnan"})
def fill_distances(probes: np.ndarray, gallery: np.ndarray, distances: np.ndarray) -> None:
    bins = gallery.shape[1]
    block = max(1, _CACHED_BYTES // max(4 * bins, 1))
    tiny = np.float32(1e-30)  # makes 0 / 0 count as 0 without a branch
    for first in range(0, len(gallery), block):
        for i in range(len(probes)):
            for j in range(first, min(first + block, len(gallery))):
                total = 0.0
                for start in range(0, bins, _RUN):
                    x, y = probes[i, start : start + _RUN], gallery[j, start : start + _RUN]
                    run = np.float32(0)
                    for k in range(len(x)):
                        run += (x[k] - y[k]) * (x[k] - y[k]) / max(x[k] + y[k], tiny)
                    total += float(run)
                distances[i, j] = total / 2
