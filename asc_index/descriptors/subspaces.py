"""Principal axes, and the metric that sees past one person's own variety."""

import numpy as np
from scipy import linalg, sparse


def principal_axes(centred: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The leading (features, count) axes and their variances; fewer if the data have fewer."""
    rows, columns = centred.shape
    count = min(count, rows, columns)
    # Subspace iteration: the leading axes of thousands of features at the cost of a few products.
    width = min(count + count // 4 + 8, rows, columns)
    basis = np.random.default_rng(0).standard_normal((columns, width), np.float32)
    for _ in range(2):
        basis = linalg.qr(centred.T @ (centred @ basis), mode="economic", check_finite=False)[0]
    coordinates = (centred @ basis).astype(np.float64)
    variances, turns = np.linalg.eigh(coordinates.T @ coordinates / rows)
    axes = basis @ turns[:, : -count - 1 : -1].astype(np.float32)
    return axes, variances[: -count - 1 : -1].clip(min=0).astype(np.float32)


def person_means(features: np.ndarray, people: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each person's mean, and each face's row among them."""
    _, rows, counts = np.unique(people, return_inverse=True, return_counts=True)
    shares = (1 / counts[rows]).astype(np.float32)
    return sparse.csr_array((shares, (rows, np.arange(len(rows))))) @ features, rows


def identity_axes(
    centred: np.ndarray, people: np.ndarray, dim: int, nuisances: int, shrinkage: float
) -> np.ndarray:
    """(features, dim): whiten the variation within people, then keep the principal axes.

    Only the `nuisances` strongest directions within people are damped. `shrinkage`, in units of
    the mean variance within people, is added to each of their variances, since they are estimates.
    """
    means, rows = person_means(centred, people)
    residuals = (centred - means[rows])[np.bincount(rows)[rows] > 1]
    directions, variances = principal_axes(residuals, nuisances)
    floor = shrinkage * float((residuals**2).mean()) + 1e-12
    damping = 1 - np.sqrt(floor / (variances + floor))

    def whiten(vectors: np.ndarray) -> np.ndarray:
        return vectors - (vectors @ directions * damping) @ directions.T

    axes, _ = principal_axes(whiten(centred), dim)
    return whiten(axes.T).T
