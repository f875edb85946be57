"""Average-linkage merging of faces along the links that a neighbour search found.

The likeness of two faces is their cosine less a penalty for each. Its mean over all the pairs
between two clusters follows from the clusters' means, so it costs the same for clusters of any
size, and pairs that no search found count too. Near-copies of one picture weigh as one face.
"""

from typing import NamedTuple

import numpy as np

from asc_index.collection.people.cluster.snapshot import MEAN_SCALE, NOBODY
from asc_index.compiled import kernel


class Forest(NamedTuple):
    """Clusters of faces, which are numbered from 0. A cluster's facts stand at its root."""

    parent: np.ndarray
    size: np.ndarray
    weight: np.ndarray  # its faces, with near-copies counted once
    mean: np.ndarray
    penalty: np.ndarray  # the mean of its faces' penalties
    person: np.ndarray  # whose confirmed faces it holds, or NOBODY
    refused: np.ndarray  # the last cluster that it could not join, which it never will
    next_member: np.ndarray  # a ring through each cluster
    next_companion: np.ndarray  # a ring through the faces of each picture
    rejection_starts: np.ndarray  # each face's part of `rejections`
    rejections: np.ndarray


@kernel()
def link(
    forest: Forest,
    pairs: np.ndarray,
    scores: np.ndarray,
    chosen: np.ndarray,
    level: float,
    threshold: float,
    lone_margin: float,
    copy: float,
) -> int:
    """Merge along the chosen links wherever the likeness reaches `level`; returns how often.

    A mean of few pairs is noisy, so it must also pass `threshold` by `lone_margin` over the root of
    their number. A link that falls short gets its present score, and a spent one minus infinity.
    """
    merges = 0
    for number in chosen:
        one, other = _root(forest.parent, pairs[number, 0]), _root(forest.parent, pairs[number, 1])
        scores[number] = -np.inf
        if one == other or forest.refused[one] == other or forest.refused[other] == one:
            continue
        product = 0
        for axis in range(forest.mean.shape[1]):
            product += np.int64(forest.mean[one, axis]) * forest.mean[other, axis]
        cosine, pairs_between = product / MEAN_SCALE**2, forest.weight[one] * forest.weight[other]
        likeness = cosine - forest.penalty[one] - forest.penalty[other]
        margin = lone_margin / np.sqrt(pairs_between)
        if likeness < max(level, threshold + margin):
            scores[number] = likeness
        elif _may_merge(forest, one, other):
            _merge(forest, one, other, pairs_between == 1 and cosine > copy)
            merges += 1
        else:
            forest.refused[one], forest.refused[other] = other, one
    return merges


@kernel()
def link_copies(forest: Forest, pairs: np.ndarray) -> int:
    """Merge near-copies, however poor they are as faces; returns how often."""
    merges = 0
    for pair in pairs:
        one, other = _root(forest.parent, pair[0]), _root(forest.parent, pair[1])
        if one != other and _may_merge(forest, one, other):
            _merge(forest, one, other, True)
            merges += 1
    return merges


@kernel()
def _root(parent: np.ndarray, face: int) -> int:
    while parent[face] != face:
        parent[face] = parent[parent[face]]
        face = parent[face]
    return face


@kernel()
def _may_merge(forest: Forest, one: int, other: int) -> bool:
    if forest.person[one] != NOBODY and forest.person[other] != NOBODY:
        return forest.person[one] == forest.person[other]
    # Look through the side that would gain a person, else through the smaller.
    if forest.person[one] != NOBODY or (
        forest.person[other] == NOBODY and forest.size[one] > forest.size[other]
    ):
        one, other = other, one
    person, face = forest.person[other], one
    for _ in range(forest.size[one]):
        for place in range(forest.rejection_starts[face], forest.rejection_starts[face + 1]):
            if forest.rejections[place] == person:
                return False
        companion = forest.next_companion[face]
        while companion != face:
            theirs = _root(forest.parent, companion)
            if theirs == other or (person != NOBODY and forest.person[theirs] == person):
                return False
            companion = forest.next_companion[companion]
        face = forest.next_member[face]
    return True


@kernel()
def _merge(forest: Forest, one: int, other: int, are_copies: bool) -> None:
    if forest.size[one] < forest.size[other]:
        one, other = other, one
    forest.size[one] += forest.size[other]
    if are_copies:
        share = forest.size[other] / forest.size[one]
    else:
        forest.weight[one] += forest.weight[other]
        share = forest.weight[other] / forest.weight[one]
    mean, ring = forest.mean, forest.next_member
    for axis in range(mean.shape[1]):
        mean[one, axis] = np.rint((1 - share) * mean[one, axis] + share * mean[other, axis])
    forest.penalty[one] += share * (forest.penalty[other] - forest.penalty[one])
    forest.parent[other] = one
    forest.person[one] = max(forest.person[one], forest.person[other])
    ring[one], ring[other] = ring[other], ring[one]
