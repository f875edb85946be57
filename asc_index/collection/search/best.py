"""Choose a few good and varied photos: one of each moment, spread over the years."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.numbers import FIRST_PHOTO_ROW
from asc_index.collection.catalog.records import Tombstone
from asc_index.collection.tracing.fingerprints import (
    SAME_PICTURE,
    Likeness,
    picture_distances,
    tombstone_of,
)

_BURST_SECONDS, _DAY_SECONDS = 10, 24 * 3600
_CROPS_COMPARED = 3  # a close look at each is slow, so only the nearest few get one
_POORER = 0.8  # of another version's detail; nearer than that, the faces decide


class Look(NamedTuple):
    """What tells a hit's picture from others."""

    picture: bytes  # the hash of the whole, which knows a smaller, softer or recoloured copy
    crop: bytes  # of its face, which knows a cropped one. Empty with no face, as is the next.
    shading: Tombstone | None
    detail: float = math.nan  # the photo's size times its sharpness


def looks_of(catalog: Catalog, ids: np.ndarray) -> dict[int, Look]:
    """Of those that are here. For a whole photo, its largest face stands."""
    looks = {}
    for hit in ids[catalog.has_rows(ids)].tolist():
        is_face = hit < FIRST_PHOTO_ROW
        entry = catalog.photo(
            catalog.face(hit).photo if is_face else catalog.photo_in_row(hit) or b""
        )
        places = {face: catalog.face(face).locator for face in ([hit] if is_face else entry.faces)}
        face = max(places, key=lambda each: places[each].box.area, default=None)
        crop = b"" if face is None else catalog.sound_crop(face)
        shading = tombstone_of(places[face], crop) if crop and face is not None else None
        size = math.sqrt(math.prod(entry.sizes[entry.first_page]))
        detail = math.nan if entry.sharpness is None else size * entry.sharpness
        looks[hit] = Look(entry.picture, crop, shading, detail)
    return looks


def fair_turns(seconds: np.ndarray) -> np.ndarray:
    """Positions in a list that is best first: each year's best, then each one's second, ..."""
    years = _years(seconds)
    by_year = np.argsort(years, kind="stable")
    turns = np.empty(len(years), np.int64)
    turns[by_year] = np.arange(len(years)) - years[by_year].searchsorted(years[by_year])
    return np.argsort(turns, kind="stable")


def choose(
    count: int, quality: np.ndarray, seconds: np.ndarray, looks: Sequence[Look]
) -> list[int]:
    """Up to `count` positions in a list that is best first.

    A photo is passed over if a better one shows the same moment. Each that is chosen makes the
    others of its year, and those near it in time, count for less.
    """
    years, dated = _years(seconds), seconds[~np.isnan(seconds)]
    reach = max(np.ptp(dated) / count, 1) if dated.size else 1
    twins, crowding = _Twins(seconds, looks), np.ones(len(looks))
    is_open, chosen = np.ones(len(looks), bool), list[int]()
    while len(chosen) < count and is_open.any():
        at = int(np.where(is_open, quality / crowding, -1).argmax())
        is_open[at] = False
        if not twins.has_better(at):
            chosen.append(at)
            nearness = np.nan_to_num(1 - np.abs(seconds - seconds[at]) / reach).clip(0)
            crowding += (years == years[at]) + nearness
    return sorted(chosen)


def _years(seconds: np.ndarray) -> np.ndarray:
    """Undated photos are a year of their own."""
    return seconds.astype("datetime64[s]").astype("datetime64[Y]").astype(np.int64)


class _Twins:
    """Which photos are of one burst, or are versions of one picture."""

    def __init__(self, seconds: np.ndarray, looks: Sequence[Look]) -> None:
        self._seconds, self._looks = seconds, looks
        shadings = (look.shading.detail if look.shading else bytes(32) for look in looks)
        self._shadings = np.frombuffer(b"".join(shadings), np.uint64).reshape(-1, 4)
        self._hashed = np.flatnonzero([bool(look.picture) for look in looks])
        self._pictures = b"".join(look.picture for look in looks)
        self._details = np.array([look.detail for look in looks])

    def has_better(self, at: int) -> bool:
        return self._is_poor_copy(at) or not all(map(self._is_poor_copy, self._earlier(at)))

    def _is_poor_copy(self, at: int) -> bool:
        """Its quality cannot tell: a small or soft copy may have lost its worst faces."""
        return bool((self._details[at] < _POORER * self._details[self._versions(at)]).any())

    def _earlier(self, at: int) -> Iterator[int]:
        """The twins that come before it, the cheapest to find first."""
        own, others = self._seconds[at], self._seconds[:at]
        # Scans and bare dates are given one round time by the boxful.
        is_typed = (others == own) & (own % 60 == 0)
        yield from np.flatnonzero((np.abs(others - own) <= _BURST_SECONDS) & ~is_typed).tolist()
        yield from (each for each in self._versions(at).tolist() if each < at)
        # A face alone is weak evidence, as one person poses alike from year to year.
        rows = np.flatnonzero(~(np.abs(others - own) > _DAY_SECONDS))
        if rows.size and self._looks[at].crop:
            differing = np.bitwise_count(self._shadings[rows] ^ self._shadings[at]).sum(axis=1)
            likeness = Likeness(self._looks[at].crop)
            for each in rows[differing.argsort()[:_CROPS_COMPARED]].tolist():
                if (shading := self._looks[each].shading) and likeness.margin(shading) >= 0:
                    yield each

    def _versions(self, at: int) -> np.ndarray:
        if not (own := self._looks[at].picture):
            return np.empty(0, np.int64)
        return np.asarray(
            self._hashed[picture_distances(own, self._pictures).min(axis=1) <= SAME_PICTURE]
        )
