"""The faces and photos of a place, and the place that a search means."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.numbers import LATITUDE, LONGITUDE
from asc_index.collection.search.hits import FaceLookup
from asc_index.engine import Near, Reader

if TYPE_CHECKING:
    from asc_index.places import Place


class _Index(Protocol):
    def catalog(self) -> AbstractContextManager[Catalog]: ...

    def lookup_for(self, catalog: Catalog) -> FaceLookup: ...


# Runs one call on every index of a search, here or on a cluster.
OnEach = Callable[[Callable[[_Index], Any]], list[Any]]


def with_place(options: Mapping[str, Any], on_each: OnEach) -> Mapping[str, Any]:
    """A search's keywords, with the place chosen by where all of its indexes have photos."""
    if not isinstance(name := options.get("place"), str):
        return options
    from asc_index.places import find_place

    def count(places: list["Place"]) -> list[int]:
        return list(map(sum, zip(*on_each(partial(_count_photos, places)), strict=True)))

    return {**options, "place": find_place(name, count)}


def rows_not_outside(rows: Reader, lookup: FaceLookup, area: "Place") -> np.ndarray:
    """The faces or photos in a country, region or island, and those whose position is unknown."""

    def find() -> np.ndarray:
        ids = rows.ids()
        return ids[np.isnan(rows.numbers(LATITUDE, ids)) | area.holds(_towns(rows, lookup))]

    return lookup.remembered(f"area {area.area} of {_kind(rows)}", find)


def _count_photos(places: Sequence["Place"], index: _Index) -> list[int]:
    with index.catalog() as catalog:
        rows = catalog.reader.annex or catalog.reader  # an older release's index has only faces
        return [
            len(rows.passing(where=[Near(*place.centre, place.km)]))
            if place.area is None
            else int(place.holds(_towns(rows, index.lookup_for(catalog))).sum())
            for place in places
        ]


def _towns(rows: Reader, lookup: FaceLookup) -> np.ndarray:
    """Each row's. They are not stored, so that every index gains from a better gazetteer."""
    from asc_index.places import NOWHERE, nearest_towns

    def find() -> np.ndarray:
        ids = rows.ids()
        north, east = (rows.numbers(name, ids) for name in (LATITUDE, LONGITUDE))
        towns, is_known = np.full(len(ids), NOWHERE), ~np.isnan(north)
        towns[is_known] = nearest_towns(north[is_known], east[is_known])
        return towns

    return lookup.remembered(f"towns of {_kind(rows)}", find)


def _kind(rows: Reader) -> str:
    """Keeps apart what is remembered of the faces, and of the photos in their annex."""
    return "faces" if rows.annex else "rows"
