"""When the photos of a search were taken."""

from dataclasses import dataclass

import numpy as np

_MOST_BINS = 36


@dataclass(frozen=True)
class Bin:
    period: str  # a year, a month or a day, as a search takes it
    count: int


def histogram(taken: np.ndarray) -> list[Bin]:
    """Counts by day, or else by month, or else by year, with the empty periods between."""
    dated = taken[~np.isnat(taken)]
    if not dated.size:
        return []
    for unit in "DMY":
        periods = dated.astype(f"datetime64[{unit}]")
        steps = (periods - periods.min()).astype(np.int64)
        if steps.max() < _MOST_BINS:
            break
    counts = np.bincount(steps).tolist()
    return [Bin(str(periods.min() + step), count) for step, count in enumerate(counts)]
