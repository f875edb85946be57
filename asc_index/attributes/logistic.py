"""Logistic regression on a few features: how scores become probabilities."""

import numpy as np
from numpy.typing import ArrayLike


def sigmoid(logits: ArrayLike) -> np.ndarray:
    with np.errstate(invalid="ignore"):  # NaN, for unknown, passes through
        return np.exp(-np.logaddexp(0, np.negative(logits)))


def fit_logistic(
    features: np.ndarray, targets: np.ndarray, offsets: ArrayLike = 0.0, ridge: float = 1e-4
) -> np.ndarray:
    """The weights for which `sigmoid(features @ weights + offsets)` best predicts `targets`.

    `features` is (n, k) and brings its own constant column; `targets` lie from 0 to 1.
    scikit-learn's version takes neither offsets nor soft targets.
    """
    features, targets = np.asarray(features, np.float64), np.asarray(targets, np.float64)

    def loss(weights: np.ndarray) -> float:
        logits = features @ weights + offsets
        return float(
            (np.logaddexp(0, logits) - targets * logits).sum() + ridge / 2 * weights @ weights
        )

    weights = np.zeros(features.shape[1])
    least = loss(weights)
    for _ in range(100):
        chances = sigmoid(features @ weights + offsets)
        slope = features.T @ (chances - targets) + ridge * weights
        curvature = (features.T * (chances * (1 - chances))) @ features
        step = np.linalg.solve(curvature + ridge * np.eye(len(weights)), slope)
        if slope @ step < 1e-7:
            break
        while (trial := loss(weights - step)) > least:  # Newton's step can overshoot
            step /= 2
        weights, least = weights - step, trial
    return weights


def fit_wide_logistic(
    features: np.ndarray, targets: np.ndarray, offsets: ArrayLike = 0.0, counts: ArrayLike = 1.0
) -> np.ndarray:
    """As `fit_logistic` with a ridge of 1, for hundreds of features. A row stands for `counts`."""
    from scipy.optimize import minimize

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = (features @ weights.astype(features.dtype)).astype(np.float64) + offsets
        misses = (counts * (sigmoid(logits) - targets)).astype(features.dtype)
        total = (counts * (np.logaddexp(0, logits) - targets * logits)).sum()
        return total + weights @ weights / 2, misses @ features + weights

    start = np.zeros(features.shape[1])
    weights: np.ndarray = minimize(loss, start, jac=True, method="L-BFGS-B", tol=1e-7).x
    return weights.astype(np.float32)


def logit(probabilities: ArrayLike) -> np.ndarray:
    """The inverse of `sigmoid`, kept finite. NaN stays NaN."""
    clipped = np.clip(probabilities, 1e-6, 1 - 1e-6)
    return np.log(clipped / (1 - clipped))
