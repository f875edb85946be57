"""A query's filters as the engine takes them, in one snapshot of one index."""

from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.names import find_person, require_person
from asc_index.collection.catalog.nonhuman_groups import nonhuman_faces
from asc_index.collection.catalog.numbers import (
    FIRST_PHOTO_ROW,
    LATITUDE,
    START,
    TAKEN,
    TAKEN_END,
    local_seconds,
    photo_number,
)
from asc_index.collection.search.by_caption import photos_captioned
from asc_index.collection.search.by_place import rows_not_outside
from asc_index.collection.search.company import Presence
from asc_index.collection.search.facts import photos_of
from asc_index.collection.search.hits import FaceLookup
from asc_index.collection.search.query import Query
from asc_index.engine import AnyOf, Between, Condition, Likely, Near, Reader, Unknown, Unrated


class Conditions:
    def __init__(self, catalog: Catalog, lookup: FaceLookup) -> None:
        self._catalog = catalog
        self._lookup = lookup

    def rules(self, query: Query, has_example: bool) -> dict[str, Any]:
        """The engine's keywords `require`, `where` and `within`."""
        asked = filter(None, [*query.require, query.unrated])
        if any(name not in self._catalog.reader.attribute_names for name in asked):
            return {"within": np.empty(0, np.int64)}  # taught in another shard only
        return {
            "require": {name: each for name, each in query.require.items() if type(each) is bool},
            "where": _conditions(query),
            "within": self._in_company(query, self._allowed(query, has_example), has_example),
        }

    def photo_rules(self, query: Query, annex: Reader) -> dict[str, Any]:
        """The same for photos' rows. Unless the query is about photos, only faceless ones pass."""
        rows = self._lookup.remembered("photo rows", annex.ids)
        photos = rows - FIRST_PHOTO_ROW
        counts = query.faces if query.is_about_photos else (0, 0)
        passes = self._passing(query, photos, Presence.throughout(photos), counts)
        if (under := self._photos_under(query)) is not None:
            passes &= np.isin(photos, under)
        if (there := self._in_area(query, annex)) is not None:
            passes &= np.isin(rows, there)
        return {"where": _conditions(query), "within": None if passes.all() else rows[passes]}

    def faces_of(self, person: str | int) -> np.ndarray:
        """The live ones. A name that only another shard knows has none."""
        found = self.person_id(person)
        return self._catalog.searchable([] if found is None else self._catalog.faces_of(found))

    def person_id(self, person: str | int) -> int | None:
        if isinstance(person, str):
            return find_person(self._catalog, person)
        return require_person(self._catalog, person)

    def knows(self, folder: str) -> bool:
        """Whether any indexed folder lies in this one, or holds it."""
        from asc_index.collection.media.roots import parts_under

        return bool(parts_under(self._catalog, folder))

    def _allowed(self, query: Query, has_example: bool) -> np.ndarray | None:
        """The faces that pass the filters by person, area and folder; None for all."""
        is_by_name = query.person and not query.is_widened
        allowed = self._faces_with(query.person, has_example) if is_by_name else None
        if (there := self._in_area(query, self._catalog.reader)) is not None:
            allowed = there if allowed is None else np.intersect1d(allowed, there)
        if (photos := self._photos_under(query)) is None:
            return allowed
        faces, theirs = self._faces_and_photos(allowed)
        return np.asarray(faces[np.isin(theirs, photos)])

    def _in_area(self, query: Query, rows: Reader) -> np.ndarray | None:
        if query.place is None or query.place.area is None:
            return None
        return rows_not_outside(rows, self._lookup, query.place)

    def _in_company(
        self, query: Query, allowed: np.ndarray | None, has_example: bool
    ) -> np.ndarray | None:
        """Those of them whose photos have the caption, and the other faces, that are asked for."""
        asked = query.caption, query.without_person, query.faces, query.people_asked
        if not (any(asked) or query.not_photo):
            return allowed
        faces, photos = self._faces_and_photos(allowed)
        seen = Presence.of(self._catalog, faces, photos)
        passes = self._passing(query, photos, seen, query.faces)
        if query.people_asked:
            nobodies = self._lookup.remembered("nobodies", self._nobodies)
            most = query.people_asked - np.isin(faces, nobodies)
            for person in query.person if has_example and not query.is_widened else ():
                most -= np.isin(faces, self.faces_of(person))  # the example is one of those named
            passes &= seen.most_at_once(self._crowds("people", nobodies)) <= most
        return np.asarray(faces[passes])

    def _passing(
        self, query: Query, photos: np.ndarray, seen: Presence, counts: tuple[int, int] | None
    ) -> np.ndarray:
        """Which have the caption, so many faces at once, and meanwhile nobody who is ruled out."""
        passes = ~np.isin(photos, [photo_number(bytes.fromhex(each)) for each in query.not_photo])
        if words := " ".join(query.caption):
            captioned = partial(photos_captioned, self._catalog, self._lookup, words)
            passes &= np.isin(photos, self._lookup.remembered(f"caption {words}", captioned))
        for person in query.without_person:
            passes &= ~seen.meets(self._presence(self.faces_of(person)))
        if counts:
            found = seen.most_at_once(self._crowds("faces"))
            passes &= (found >= counts[0]) & (found <= counts[1])
        return passes

    def _nobodies(self) -> np.ndarray:
        """The faces of statues, paintings and animals, unless they have a name, as a pet may."""
        faces = nonhuman_faces(self._catalog)
        return faces[[self._catalog.name_of(face) is None for face in faces.tolist()]]

    def _crowds(self, kind: str, uncounted: ArrayLike = ()) -> np.ndarray:
        def find() -> np.ndarray:
            every = self._faces_and_photos(None)
            return Presence.of(self._catalog, *every[:, ~np.isin(every[0], uncounted)]).crowds()

        return self._lookup.remembered(f"crowds of {kind}", find)

    def _presence(self, faces: np.ndarray) -> Presence:
        return Presence.of(self._catalog, *self._faces_and_photos(faces))

    def _faces_and_photos(self, faces: np.ndarray | None) -> np.ndarray:
        """Two rows: these faces, or all, and the number of each one's photo."""
        if faces is None:
            every = self._catalog.reader.ids
            return self._lookup.remembered("faces", lambda: self._faces_and_photos(every()))
        return np.stack([faces, photos_of(self._catalog, faces)])

    def _photos_under(self, query: Query) -> np.ndarray | None:
        """The numbers of those in the query's folder; None if that holds every photo."""
        if not query.under:
            return None
        from asc_index.collection.media.roots import parts_under, photos_under

        parts = parts_under(self._catalog, query.under)
        if parts == {root.number: b"" for root in self._catalog.all_roots()}:
            return None
        return self._lookup.remembered(
            repr(parts),
            lambda: np.fromiter(map(photo_number, photos_under(self._catalog, parts)), np.int64),
        )

    def _faces_with(self, people: tuple[str | int, ...], has_example: bool) -> np.ndarray:
        """Where all of the people are seen together: their faces, or all if an example picks."""
        theirs = [self.faces_of(person) for person in people]
        if len(theirs) == 1 and not has_example:
            return theirs[0]
        shared = reduce(np.intersect1d, (self._faces_and_photos(each)[1] for each in theirs))
        faces, photos = self._faces_and_photos(None if has_example else np.concatenate(theirs))
        faces = faces[np.isin(photos, shared)]
        seen = self._presence(faces)
        return np.asarray(faces[np.all([seen.meets(self._presence(f)) for f in theirs], axis=0)])


def _conditions(query: Query) -> list[Condition]:
    conditions: list[Condition] = [
        Likely(name, low=least) if least > 0 else Likely(name, high=1 + least)
        for name, least in query.require.items()
        if type(least) is not bool
    ]
    conditions += [Unrated(query.unrated)] if query.unrated else []
    if query.media:
        conditions.append(Between(START) if query.media == "video" else Unknown(START))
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
