"""Who is seen with whom: on one photo, or at the same time in a video."""

from typing import NamedTuple, Self

import numpy as np

from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.numbers import END, START

_WHOLE = (0.0, 1e9)  # the span of a photo's faces, and of a photo or video as a whole


class Presence(NamedTuple):
    """When some faces are seen. A time is a complex number, so it sorts by its photo first."""

    starts: np.ndarray
    ends: np.ndarray

    @classmethod
    def of(cls, catalog: Catalog, faces: np.ndarray, photos: np.ndarray) -> Self:
        times = (catalog.reader.numbers(name, faces) for name in (START, END))
        pairs = zip(times, _WHOLE, strict=True)
        return cls(*(photos + 1j * np.nan_to_num(each, nan=whole) for each, whole in pairs))

    @classmethod
    def throughout(cls, photos: np.ndarray) -> Self:
        return cls(*(photos + 1j * each for each in _WHOLE))

    def meets(self, others: "Presence") -> np.ndarray:
        """Which of these are seen together with any of the others."""
        begun = np.sort(others.starts).searchsorted(self.ends)
        return np.asarray(begun > np.sort(others.ends).searchsorted(self.starts, "right"))

    def crowds(self) -> np.ndarray:
        """Two rows: the times at which a face appears, in order, and how many are then seen."""
        times = np.sort(self.starts)
        ended = np.sort(self.ends).searchsorted(times, "right")
        return np.stack([times, times.searchsorted(times, "right") - ended])

    def most_at_once(self, crowds: np.ndarray) -> np.ndarray:
        """During each of these, the most faces that are seen together, by the `crowds` of all."""
        times, counts = crowds[0], np.append(crowds[1].real.astype(np.int64), 0)
        first, last = times.searchsorted(self.starts), times.searchsorted(self.ends)
        order = np.argsort(first)  # or the stretches between the ranges would be long
        most = np.zeros(len(order), np.int64)
        if len(order):
            edges = np.column_stack([first[order], last[order]]).ravel()
            most[order] = np.maximum.reduceat(counts, edges)[::2]
        return np.where(last > first, most, 0)
