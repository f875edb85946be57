"""The measures of one query, each from the ranks of its relevant photos.

`ranks` is ascending and counts from 1. It has an entry for every relevant photo, infinite for
one that was never returned.
"""

import numpy as np


def average_precision(ranks: np.ndarray) -> float:
    """The mean, over all relevant photos, of the precision at each one's rank."""
    return float(np.mean(np.arange(1, len(ranks) + 1) / ranks))


def precision_at(ranks: np.ndarray, k: int) -> float:
    """The share of the first k places that hold a relevant photo."""
    return int(np.searchsorted(ranks, k, side="right")) / k


def recall_at(ranks: np.ndarray, k: int) -> float:
    """The share of the relevant photos that are in the first k places."""
    return int(np.searchsorted(ranks, k, side="right")) / len(ranks)


def normalised_rank(ranks: np.ndarray, most_relevant: int) -> float:
    """MPEG-7's NMRR: 0 if the NG relevant photos come first, 1 if none is in the first K.

    K = min(4 NG, 2 `most_relevant`), the latter being the largest NG of any query. A photo ranked
    past K counts as 1.25 K, and NMRR = (mean rank - (1 + NG) / 2) / (1.25 K - (1 + NG) / 2).
    """
    limit = min(4 * len(ranks), 2 * most_relevant)
    best = (1 + len(ranks)) / 2
    mean_rank = np.where(ranks > limit, 1.25 * limit, ranks).mean()
    return float((mean_rank - best) / (1.25 * limit - best))
