"""All that clustering needs to know of an index's faces, copied into arrays."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.records import PersonEntry
from asc_index.collection.search.facts import unnamed_facts_of
from asc_index.ranking.gallery import Facts

NOBODY = -1
_FACES_AT_ONCE = 16_384


@dataclass(frozen=True)
class Snapshot:
    """Each array has a row a face."""

    faces: Facts  # by ascending id, with no people
    before: np.ndarray  # the person that each has now, or NOBODY
    fixed: np.ndarray  # the person that each must keep, or NOBODY
    rejections: dict[int, tuple[int, ...]]  # by row: the people that a face is not
    judged: frozenset[int] = frozenset()  # people about whom the user has said something
    dissolved: frozenset[int] = frozenset()  # unnamed groups of which every face was rejected
    is_whole: bool = True  # whether these are all the faces that a search can find

    @property
    def ids(self) -> np.ndarray:
        return self.faces.ids

    def inheritable(self) -> np.ndarray:
        """`before`, for groups whose id may pass to whichever cluster has most of their faces."""
        return np.where(np.isin(self.before, list(self.judged)), NOBODY, self.before)


def is_dissolved(catalog: Catalog, person: int) -> bool:
    """Whether this is an unnamed group of which every face was rejected."""
    return catalog.has_person(person) and catalog.person(person) == PersonEntry()


def take_snapshot(
    catalog: Catalog,
    some: np.ndarray | None,
    on_step: Callable[[], None],
) -> Snapshot:
    """Of all faces, of which only the user's are fixed; or of `some`, which keep their people."""
    reader = catalog.transaction
    is_whole = some is None
    ids = reader.ids() if some is None else some[reader.contains(some)]
    parts = []
    for part in np.array_split(ids, len(ids) // _FACES_AT_ONCE + 1):
        read = unnamed_facts_of(catalog, part)
        parts.append(replace(read, vectors=read.vectors.astype(np.float16)))  # the largest array
        on_step()
    before, is_confirmed = np.full(len(ids), NOBODY), np.zeros(len(ids), bool)
    is_pinned, rejections = np.zeros(len(ids), bool), {}
    for row, tag in catalog.tags_among(ids.tolist()):
        if row % _FACES_AT_ONCE == 0:
            on_step()
        if tag.person is not None:
            before[row], is_confirmed[row], is_pinned[row] = tag.person, tag.confirmed, tag.pinned
        if tag.rejected:
            rejections[row] = tag.rejected
    refused = set().union(*rejections.values())
    dissolved = frozenset(each for each in refused if is_dissolved(catalog, each))
    facts = Snapshot(Facts.joined(parts), before, before, rejections, dissolved=dissolved)
    if not is_whole:
        return replace(facts, is_whole=False)

    judged = catalog.judged_people()
    # What was said of a group, or of a name with no confirmed face, means its faces as they are.
    anchored = catalog.names().keys() & before[is_confirmed].tolist()
    fixed = np.where(
        is_confirmed | is_pinned | np.isin(before, list(judged - anchored)), before, NOBODY
    )
    return replace(facts, fixed=fixed, judged=frozenset(judged))
