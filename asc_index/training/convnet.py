"""Fit `attributes.convnet` by Adam. It is too small to be worth a framework's gigabyte."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from asc_index.attributes.convnet import SHAPES, STRIDES, forward, pooled
from asc_index.attributes.logistic import sigmoid
from asc_index.progress import Progress, counted

_RATE, _DECAY = 3e-3, 0.05


def initial_parameters(rng: np.random.Generator) -> list[np.ndarray]:
    """He's start for the layers' weights, and one near zero for the rest."""
    deviations = (np.sqrt(2 / np.prod(shape[:-1])) if shape[1:] else 0.02 for shape in SHAPES)
    pairs = zip(deviations, SHAPES, strict=True)
    return [rng.normal(0, deviation, shape).astype(np.float32) for deviation, shape in pairs]


def gradients(
    parameters: Sequence[np.ndarray], pictures: np.ndarray, targets: np.ndarray
) -> list[np.ndarray]:
    """Of the mean logistic loss, for each of the parameters."""
    trace: list[np.ndarray] = []
    misses = (sigmoid(forward(parameters, pictures, trace)) - targets) / len(targets)
    misses, last = misses.astype(pictures.dtype), trace[-1]
    slopes = [misses @ pooled(last), misses.sum(keepdims=True)]
    of_mean, of_max = np.split(misses[:, None, None, None] * parameters[-2], 2, axis=3)
    is_max = last == last.max(axis=(1, 2), keepdims=True)
    blame = of_mean / (last.shape[1] * last.shape[2]) + of_max * is_max
    for layer, stride in reversed(list(enumerate(STRIDES))):
        weights, (seen, maps) = parameters[2 * layer], trace[2 * layer : 2 * layer + 2]
        flat = (blame * (maps > 0)).reshape(-1, maps.shape[-1])
        slopes[:0] = (seen.reshape(len(flat), -1).T @ flat).reshape(weights.shape), flat.sum(axis=0)
        if layer:
            blame, (count, rows, columns, _) = np.zeros_like(trace[2 * layer - 1]), maps.shape
            for y, x in product(range(len(weights)), repeat=2):
                share = (flat @ weights[y, x].T).reshape(count, rows, columns, -1)
                blame[:, y::stride, x::stride][:, :rows, :columns] += share
    return slopes


def fit_convnet(
    batch: Callable[[], tuple[np.ndarray, np.ndarray]],
    steps: int,
    rng: np.random.Generator,
    progress: Progress | None = None,
) -> list[np.ndarray]:
    """`batch` gives new pictures and their targets at each call."""
    parameters = initial_parameters(rng)
    means, squares = ([np.zeros_like(each) for each in parameters] for _ in range(2))
    for step in counted(range(1, steps + 1), progress, steps):
        rate = _RATE * min(step / 100, 1) * (1 - step / steps)
        slopes = gradients(parameters, *batch())
        for each, slope, mean, square in zip(parameters, slopes, means, squares, strict=True):
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope * slope - square)
            each -= rate * (mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-8) + _DECAY * each)
    return parameters
