"""A query's filters as the engine takes them, in one snapshot of one index."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.names import find_person, require_person
from asc_index.collection.catalog.numbers import LATITUDE, TAKEN, TAKEN_END, local_seconds
from asc_index.collection.search.by_place import faces_not_outside
from asc_index.collection.search.hits import FaceLookup
from asc_index.collection.search.query import Query
from asc_index.engine import AnyOf, Between, Condition, Likely, Near, Unknown


class Conditions:
    def __init__(self, catalog: Catalog, lookup: FaceLookup) -> None:
        self._catalog = catalog
        self._lookup = lookup

    def rules(self, query: Query, has_example: bool) -> dict[str, Any]:
        """The engine's keywords `require`, `where` and `within`."""
        if any(name not in self._catalog.reader.attribute_names for name in query.require):
            return {"within": np.empty(0, np.int64)}  # taught in another shard only
        return {
            "require": {name: each for name, each in query.require.items() if type(each) is bool},
            "where": _conditions(query),
            "within": self._allowed(query, has_example),
        }

    def knows(self, folder: str) -> bool:
        """Whether any indexed folder lies in this one, or holds it."""
        from asc_index.collection.media.roots import parts_under

        return bool(parts_under(self._catalog, folder))

    def _allowed(self, query: Query, has_example: bool) -> np.ndarray | None:
        """The faces that pass the filters by person, area and folder; None for all."""
        allowed = self._faces_with(query.person, has_example) if query.person else None
        if (area := query.place) and area.area is not None:
            there = self._lookup.remembered(
                f"area {area.area}", lambda: faces_not_outside(self._catalog, self._lookup, area)
            )
            allowed = there if allowed is None else np.intersect1d(allowed, there)
        if not query.under:
            return allowed
        from asc_index.collection.media.roots import parts_under, photos_under

        parts = parts_under(self._catalog, query.under)
        if parts == {root.number: b"" for root in self._catalog.all_roots()}:
            return allowed  # the folder holds every photo
        under = self._lookup.remembered(
            repr(parts), lambda: self._faces_in(photos_under(self._catalog, parts))
        )
        return under if allowed is None else np.intersect1d(allowed, under)

    def _faces_with(self, people: tuple[str | int, ...], has_example: bool) -> np.ndarray:
        """In the photos that show all of the people: their faces, or all if an example picks."""
        catalog = self._catalog
        ids = [
            find_person(catalog, each) if isinstance(each, str) else require_person(catalog, each)
            for each in people
        ]
        theirs = [[] if person is None else catalog.faces_of(person) for person in ids]
        if len(theirs) == 1 and not has_example:
            return catalog.searchable(theirs[0])
        photo = {face: catalog.face(face).photo for faces in theirs for face in faces}
        shared = set.intersection(*({photo[face] for face in faces} for faces in theirs))
        if has_example:
            return self._faces_in(shared)
        return catalog.searchable(face for face in photo if photo[face] in shared)

    def _faces_in(self, photos: Iterable[bytes]) -> np.ndarray:
        catalog = self._catalog
        return catalog.searchable(face for photo in photos for face in catalog.photo(photo).faces)


def _conditions(query: Query) -> list[Condition]:
    conditions: list[Condition] = [
        Likely(name, low=least) if least > 0 else Likely(name, high=1 + least)
        for name, least in query.require.items()
        if type(least) is not bool
    ]
    filters = {TAKEN: _dated(query), LATITUDE: _located(query)}
    if not query.wants_unknowns:
        return conditions + [each for own in filters.values() for each in own]
    conditions += [AnyOf((each, Unknown(name))) for name, own in filters.items() for each in own]
    return [*conditions, AnyOf(tuple(Unknown(name) for name, own in filters.items() if own))]


def _dated(query: Query) -> list[Condition]:
    """A photo of which only the year, month or day is known may be of any moment in that."""
    conditions: list[Condition] = []
    if query.from_:
        start = local_seconds(query.from_)
        conditions.append(AnyOf((Between(TAKEN, start), Between(TAKEN_END, start))))
    if query.to:
        conditions.append(Between(TAKEN, high=local_seconds(query.to)))
    return conditions


def _located(query: Query) -> list[Condition]:
    conditions: list[Condition] = []
    if query.near:
        conditions.append(Near(*query.near))
    if place := query.place:
        # An area leaves out the positions elsewhere by `within`.
        is_town = place.area is None
        conditions.append(Near(*place.centre, place.km) if is_town else Between(LATITUDE))
    return conditions
