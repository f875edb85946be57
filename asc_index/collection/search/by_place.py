"""The faces that were photographed in a place, and the place that a search means."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.numbers import LATITUDE, LONGITUDE
from asc_index.collection.search.hits import FaceLookup
from asc_index.engine import Near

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
        return list(map(sum, zip(*on_each(partial(_count_faces, places)), strict=True)))

    return {**options, "place": find_place(name, count)}


def faces_not_outside(catalog: Catalog, lookup: FaceLookup, area: "Place") -> np.ndarray:
    """The faces in a country, region or island, and those whose position is unknown."""
    ids = catalog.reader.ids()
    is_unknown = np.isnan(catalog.reader.numbers(LATITUDE, ids))
    return ids[is_unknown | area.holds(_towns(catalog, lookup))]


def _count_faces(places: Sequence["Place"], index: _Index) -> list[int]:
    with index.catalog() as catalog:
        return [
            len(catalog.reader.passing(where=[Near(*place.centre, place.km)]))
            if place.area is None
            else int(place.holds(_towns(catalog, index.lookup_for(catalog))).sum())
            for place in places
        ]


def _towns(catalog: Catalog, lookup: FaceLookup) -> np.ndarray:
    """Each face's. They are not stored, so that every index gains from a better gazetteer."""
    from asc_index.places import NOWHERE, nearest_towns

    def find() -> np.ndarray:
        ids = catalog.reader.ids()
        north, east = (catalog.reader.numbers(name, ids) for name in (LATITUDE, LONGITUDE))
        towns, is_known = np.full(len(ids), NOWHERE), ~np.isnan(north)
        towns[is_known] = nearest_towns(north[is_known], east[is_known])
        return towns

    return lookup.remembered("towns", find)
