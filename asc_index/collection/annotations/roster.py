"""Pages of people, at a cost that does not grow with the index."""

import heapq
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from asc_index.collection.annotations.results import (
    Membership,
    Person,
    PersonList,
)
from asc_index.collection.arguments import COUNT, optional
from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.names import plain_name
from asc_index.collection.catalog.records import PersonEntry, group_key, key_number, number_key

_COVER_CANDIDATES = 12
_VECTORS_AT_ONCE = 16_384


class Roster:
    """Reads one snapshot. Faces whose photos are gone keep their person, but are not shown."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._strangers = catalog.hidden_people()
        self._gone: Counter[int] = Counter()
        self._gone_confirmed: Counter[int] = Counter()
        for face in catalog.shelved.keys():
            if (tag := catalog.tags.get(face)) and tag.person is not None:
                self._gone[tag.person] += 1
                self._gone_confirmed[tag.person] += tag.confirmed

    def page(
        self,
        offset: int,
        limit: int | None,
        named: bool | None,
        containing: str,
        hidden: bool = False,
    ) -> PersonList:
        """Of the people who are not hidden, or else of those who are."""
        with_name = [] if named is False else self._named(plain_name(containing))
        with_name = [person for person in with_name if (person in self._strangers) == hidden]
        group_count, groups = (0, iter(())) if named or containing else self._groups(hidden)
        total = len(with_name) + group_count
        chosen = itertools.islice(
            itertools.chain(with_name, groups), *page_bounds(offset, limit, total)
        )
        return PersonList(total, self.people(list(chosen)), self._catalog.grouping is not None)

    def people(self, people: Sequence[int]) -> tuple[Person, ...]:
        return tuple(
            Person(person, *self._shown(person), cover, hidden=person in self._strangers)
            for person, cover in zip(people, self._covers(people), strict=True)
        )

    def _shown(self, person: int) -> PersonEntry:
        name, faces, confirmed = self._catalog.people[person]
        return PersonEntry(
            name, faces - self._gone[person], confirmed - self._gone_confirmed[person]
        )

    def _named(self, part: str) -> list[int]:
        catalog = self._catalog
        names = ((plain_name(name), person) for person, name in catalog.named.items())
        found = (person for name, person in sorted(names) if part in name)
        return [person for person in found if catalog.people[person].faces]

    def _groups(self, hidden: bool) -> tuple[int, Iterator[int]]:
        """The stored order holds, but for groups that are hidden or have lost photos."""
        catalog, apart = self._catalog, self._strangers.union(self._gone)
        listed = [n for n in apart if n not in catalog.named and catalog.people[n].faces]
        sizes = {n: self._shown(n).faces for n in listed if (n in self._strangers) == hidden}
        moved = sorted(group_key(person, faces) for person, faces in sizes.items() if faces)
        if hidden:
            return len(moved), map(key_number, moved)
        others = (key for key in catalog.groups.keys() if key_number(key) not in apart)
        count = len(catalog.groups) - len(listed) + len(moved)
        return count, map(key_number, heapq.merge(others, moved))

    def _covers(self, people: Sequence[int]) -> Iterator[int | None]:
        """The most typical of each person's first faces. Ids are hashes, so that is a sample."""
        catalog, step = self._catalog, _VECTORS_AT_ONCE // _COVER_CANDIDATES
        for start in range(0, len(people), step):
            samples = [
                sample_of(catalog, each, _COVER_CANDIDATES) for each in people[start:][:step]
            ]
            ids = catalog.searchable(itertools.chain(*samples))
            rows = {face: row for row, face in enumerate(ids.tolist())}
            vectors = _vectors(catalog, ids)
            for sample in samples:
                own = [rows[face] for face in sample if face in rows]
                likeness = vectors[own] @ vectors[own].sum(axis=0)
                yield int(ids[own[likeness.argmax()]]) if own else None


def sample_of(catalog: Catalog, person: int, count: int) -> list[int]:
    """Up to `count` faces of a person, less those whose photos are gone."""
    faces = map(key_number, catalog.members.keys(number_key(person)))
    if len(catalog.shelved):
        return list(itertools.islice((f for f in faces if f not in catalog.shelved), count))
    return list(itertools.islice(faces, count))


def typical_first(catalog: Catalog, faces: np.ndarray) -> np.ndarray:
    """Live faces of one person, in order of their likeness to the others."""
    centre = _vectors(catalog, faces[:_VECTORS_AT_ONCE]).sum(axis=0)
    parts = np.array_split(faces, len(faces) // _VECTORS_AT_ONCE + 1)
    likeness = np.concatenate([_vectors(catalog, part) @ centre for part in parts])
    return faces[np.argsort(-likeness, kind="stable")]


def membership(catalog: Catalog, face: int) -> Membership:
    drawn, tag = catalog.face(face).drawn, catalog.tag(face)
    rejected = tuple(person for person in tag.rejected if person in catalog.people)
    return Membership(face, tag.person, catalog.name_of(face), tag.confirmed, rejected, drawn)


def _vectors(catalog: Catalog, ids: np.ndarray) -> np.ndarray:
    """With codewords there are none, and all faces count as equally typical."""
    reader = catalog.transaction
    return reader.vectors(ids) if reader.spec.holds_vectors else np.empty((len(ids), 0), np.float32)


def page_bounds(offset: int, limit: int | None, total: int) -> tuple[int, int]:
    """Where a page starts and stops."""
    offset, limit = COUNT(offset, "offset"), optional(COUNT)(limit, "limit")
    return min(offset, total), total if limit is None else min(offset + limit, total)
