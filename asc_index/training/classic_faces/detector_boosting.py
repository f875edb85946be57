"""Real AdaBoost over small decision trees on features from 0 to 127."""

from typing import NamedTuple

import numpy as np

from asc_index.compiled import kernel
from asc_index.faces.cascade import DEPTH, NODES, SCORE_UNIT

_BINS = 64  # thresholds are tried at every second value
_LEAF_GAIN = 0.5
_WORST_MARGIN = 5.0  # beyond this an example weighs no more: it is probably mislabelled


class Tree(NamedTuple):
    features: np.ndarray
    thresholds: np.ndarray
    leaves: np.ndarray


def leaf_indices(features: np.ndarray, thresholds: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The leaf that each example of (features, examples) `values` reaches."""
    nodes = np.zeros(values.shape[1], np.intp)
    examples = np.arange(values.shape[1])
    for _ in range(DEPTH):
        nodes = 2 * nodes + 1 + (values[features[nodes], examples] > thresholds[nodes])
    return nodes - NODES


def example_weights(sums: np.ndarray, is_face: np.ndarray) -> np.ndarray:
    """Exponential loss of the whole-number scores so far, with half the weight on each class."""
    weights = np.empty(len(sums))
    for members, sign in ((is_face, -1), (~is_face, 1)):
        losses = sign * sums[members] / SCORE_UNIT
        weights[members] = np.exp(np.minimum(losses - np.median(losses), _WORST_MARGIN))
        weights[members] /= 2 * weights[members].sum()
    return weights


def grow_tree(
    values: np.ndarray,
    is_face: np.ndarray,
    weights: np.ndarray,
    candidates: np.ndarray,
    draws: int,
    rng: np.random.Generator,
) -> tuple[Tree, np.ndarray]:
    """A tree over the candidate features, and what it adds to each example's score.

    Splits are chosen on examples drawn by weight, and leaves are set from all examples.
    """
    drawn = np.searchsorted(np.cumsum(weights), (np.arange(draws) + rng.random()) / draws)
    examples, counts = np.unique(drawn.clip(max=len(weights) - 1), return_counts=True)
    binned = values[candidates].take(examples, axis=1) // (128 // _BINS)
    labels = is_face[examples]
    features, thresholds = np.zeros(NODES, np.uint16), np.zeros(NODES, np.int8)
    nodes = np.zeros(len(examples), np.intp)
    for depth in range(DEPTH):
        first, width = 2**depth - 1, 2**depth
        histograms = np.zeros((len(candidates), width, 2, _BINS), np.int32)
        slots = (((nodes - first) * 2 + labels) * _BINS).astype(np.uint16)
        _count(binned, slots, counts.astype(np.int32), histograms.reshape(len(candidates), -1))
        best, cuts = _best_splits(histograms)
        features[first : first + width] = candidates[best]
        thresholds[first : first + width] = (cuts + 1) * (128 // _BINS) - 1
        over = binned[best[nodes - first], np.arange(len(examples))] > cuts[nodes - first]
        nodes = 2 * nodes + 1 + over

    reached = leaf_indices(features, thresholds, values)
    others, faces = np.bincount(2 * reached + is_face, weights, 2 * NODES + 2).reshape(-1, 2).T
    odds = np.log((faces + 1e-3) / (others + 1e-3)) / 2
    leaves = np.rint(SCORE_UNIT * _LEAF_GAIN * odds).clip(-127, 127).astype(np.int8)
    return Tree(features, thresholds, leaves), leaves[reached]


def _best_splits(histograms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each node, the candidate and the last low bin that leave the least exponential loss."""
    low = np.cumsum(histograms, axis=3, dtype=np.float32)
    high = low[..., -1:] - low
    left, right = (np.sqrt((side[:, :, 0] + 2) * (side[:, :, 1] + 2)) for side in (low, high))
    by_node = np.moveaxis(left + right, 1, 0).reshape(histograms.shape[1], -1)
    return np.divmod(by_node.argmin(axis=1), _BINS)


@kernel()
def _count(
    binned: np.ndarray, slots: np.ndarray, counts: np.ndarray, histograms: np.ndarray
) -> None:
    for feature in range(len(binned)):
        bins, histogram = binned[feature], histograms[feature]
        for example in range(len(bins)):
            histogram[np.uint64(slots[example] + bins[example])] += counts[example]
