"""What is left for the user to look at: rejected faces, ungrouped ones, and open questions."""

import itertools
import math
from collections.abc import Iterable, Iterator

import numpy as np

from asc_index.collection.annotations.results import (
    Member,
    MemberList,
    Question,
    Rejected,
    RejectedList,
)
from asc_index.collection.annotations.roster import Roster, span
from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.profile import Profile
from asc_index.collection.lifecycle.erase import Offers
from asc_index.collection.search.person_search import PersonSearch
from asc_index.ranking.calibration import MATCH

_SUBJECTS = 512  # the most important people, with whom all the others are compared
_SAMPLE = 4  # faces that stand for a person
_COLUMNS_AT_ONCE = 8192
_FEWEST_JUDGED = 40
_MOST_TRIED = 1000
_LEAST_CHANCE = 0.02  # a less likely pair is not worth a question
_NAMED_WORTH = 2  # an answer that gives faces a name, against one that joins two groups


def ungrouped_faces(catalog: Catalog, grouped: np.ndarray | None = None) -> np.ndarray:
    grouped = catalog.pairs()[1] if grouped is None else grouped
    ids = catalog.transaction.ids()
    return ids[~np.isin(ids, grouped)]


def ungrouped_page(catalog: Catalog, offset: int, limit: int | None) -> MemberList:
    faces = ungrouped_faces(catalog)
    chosen = faces[slice(*span(offset, limit, len(faces)))].tolist()
    return MemberList(len(faces), tuple(Member(face, False) for face in chosen))


def rejected_page(
    catalog: Catalog, who: int | None, offset: int, limit: int | None
) -> RejectedList:
    """Faces that have since been confirmed as someone else are settled, and left out."""
    people, faces = catalog.pairs(rejected=True)
    pairs = [
        (face, person)
        for face, person in zip(faces.tolist(), people.tolist(), strict=True)
        if who in (None, person) and not catalog.tag(face).confirmed
    ]
    chosen = pairs[slice(*span(offset, limit, len(pairs)))]
    return RejectedList(
        len(pairs), tuple(Rejected(f, p, catalog.person_name(p)) for f, p in chosen)
    )


def likely_page(
    catalog: Catalog, profile: Profile, person: int, offset: int, limit: int | None
) -> MemberList:
    search, likely = PersonSearch(catalog, profile), []
    if examples := search.examples_of(person):
        ranking, depth = search.ranking_by(examples), 128
        among = np.setdiff1d(ungrouped_faces(catalog), catalog.faces_rejected_as(person))
        while True:
            chances = search.chances(ranking, among, depth)
            likely = [Member(face, False, p) for face, p in chances.items() if p >= MATCH]
            if 2 * len(likely) < depth:
                break
            depth *= 4
    return MemberList(len(likely), tuple(likely[slice(*span(offset, limit, len(likely)))]))


def questions(
    catalog: Catalog, profile: Profile, limit: int, about: int | None = None
) -> tuple[Question, ...]:
    """Pairs that may be one person, by the number of faces that a yes is expected to settle."""
    limit = span(0, limit, _MOST_TRIED)[1]
    if not (profile.pipeline.has_vectors and catalog.sorted_counts()[1]):
        return ()
    search, rankings, found = PersonSearch(catalog, profile), {}, []
    left_out = catalog.hidden_people() if about is None else set()
    pairs = (
        pair
        for pair in itertools.islice(_alike_pairs(catalog, left_out), _MOST_TRIED)
        if about in (None, *pair[:2]) and not _are_seen_together(catalog, pair[0], pair[2])
    )
    for person, other, faces in itertools.islice(pairs, max(2 * limit, _FEWEST_JUDGED)):
        if person not in rankings:
            rankings[person] = search.ranking_by(search.examples_of(person), expand=False)
        chances = search.chances(rankings[person], np.array(faces))
        if (chance := float(np.median(list(chances.values())))) >= _LEAST_CHANCE:
            size = min(catalog.person(other).faces, catalog.person(person).faces) if other else 1
            is_naming = catalog.person_name(person) and not catalog.person_name(other)
            worth = chance * math.sqrt(size) * (_NAMED_WORTH if is_naming else 1)
            found.append((worth, person, other, next(iter(chances)), chance))
    best = sorted(found, reverse=True)[:limit]
    ids = sorted({each for _, person, other, *_ in best for each in (person, other) if each})
    people = dict(zip(ids, Roster(catalog).people(ids), strict=True))
    return tuple(Question(people[p], people.get(o), face, chance) for _, p, o, face, chance in best)


def offers(catalog: Catalog, profile: Profile, people: Iterable[int]) -> Offers:
    """For forgetting people: the lone faces that match them, and all that a question is about."""
    likely, possible = set[int](), set[int]()
    for person in people:
        likely.update(each.face for each in likely_page(catalog, profile, person, 0, None))
        for question in questions(catalog, profile, _MOST_TRIED, about=person):
            other = question.other if question.person.person == person else question.person
            possible.update(catalog.faces_of(other.person) if other else [question.face])
    return Offers(frozenset(likely), frozenset(possible))


def _alike_pairs(catalog: Catalog, left_out: set[int]) -> Iterator[tuple[int, int, list[int]]]:
    """A person, and another one (0 for a lone face) with some faces of it; the likest first."""
    owners, faces = catalog.pairs()
    lone, is_kept = ungrouped_faces(catalog, faces), ~np.isin(owners, list(left_out))
    owners, faces = owners[is_kept], faces[is_kept]
    if not len(faces):
        return
    people, starts, sizes = np.unique(owners, return_index=True, return_counts=True)
    named = list(catalog.names())
    order = np.lexsort((-sizes, ~np.isin(people, named)))
    people, starts, sizes = people[order], starts[order], sizes[order]
    samples = faces[starts[:, None] + np.arange(_SAMPLE) % sizes[:, None]]
    means = catalog.reader.vectors(samples.ravel()).reshape(*samples.shape, -1).sum(axis=1)
    means /= np.linalg.norm(means, axis=1, keepdims=True).clip(min=1e-6)
    subjects = means[:_SUBJECTS]

    # Each person, then each lone face, is a column. It is paired with the likest subject before it.
    ids = np.concatenate([people, lone])
    columns = dict(zip(ids.tolist(), itertools.count()))
    refused, by = (part.tolist() for part in catalog.pairs(rejected=True))
    is_refused = np.isin(faces, by)
    owner_of = dict(zip(faces[is_refused].tolist(), owners[is_refused].tolist(), strict=True))
    closed = [
        sorted((columns[person], columns[owner_of.get(face, face)]))
        for person, face in zip(refused, by, strict=True)
        if person in columns and owner_of.get(face, face) in columns
    ]
    rows, places = np.array([p for p in closed if p[0] < len(subjects)], int).reshape(-1, 2).T
    nearest, likeness = np.empty(len(ids), int), np.empty(len(ids), np.float32)
    for start in range(0, len(ids), _COLUMNS_AT_ONCE):
        part = slice(start, start + _COLUMNS_AT_ONCE)
        vectors = np.concatenate(
            [means[part], catalog.reader.vectors(ids[part][len(means[part]) :])]
        )
        cosines = vectors @ subjects.T
        if not start:
            cosines[np.triu_indices(len(subjects))] = -np.inf
        is_here = (places >= part.start) & (places < part.stop)
        cosines[places[is_here] - start, rows[is_here]] = -np.inf
        nearest[part] = cosines.argmax(axis=1)
        likeness[part] = cosines[np.arange(len(cosines)), nearest[part]]
    for column in np.argsort(-likeness, kind="stable")[: np.isfinite(likeness).sum()].tolist():
        person = int(people[nearest[column]])
        if column < len(people):
            yield person, int(ids[column]), np.unique(samples[column]).tolist()
        else:
            yield person, 0, [int(ids[column])]


def _are_seen_together(catalog: Catalog, person: int, faces: list[int]) -> bool:
    others = (other for face in faces for other in catalog.companions(face))
    return any(catalog.tag(other).person == person for other in others)
