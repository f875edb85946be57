"""What is left for the user to look at: rejected faces, ungrouped ones, and open questions."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from asc_index.collection.catalog.tables import Catalog
from asc_index.collection.chances import Judge
from asc_index.collection.people.edit import companions
from asc_index.collection.people.pages import Roster, span
from asc_index.collection.people.results import Member, MemberList, Question, Rejected, RejectedList
from asc_index.collection.profile import Profile
from asc_index.ranking.calibration import MATCH

_SUBJECTS = 512  # the most important people, with whom all the others are compared
_SAMPLE = 4  # faces that stand for a person
_COLUMNS_AT_ONCE = 8192
_FEWEST_JUDGED = 40
_MOST_TRIED = 1000
_LEAST_CHANCE = 0.02  # a less likely pair is not worth a question
_NAMED_WORTH = 2  # an answer that gives faces a name, against one that joins two groups


def pairs_in(catalog: Catalog, table: str) -> tuple[np.ndarray, np.ndarray]:
    """The people and faces of `members` or `rejections`, less the faces whose photos are gone."""
    keys = b"".join(catalog.transaction.keys(table))
    people, faces = np.frombuffer(keys, ">i8").astype(np.int64).reshape(-1, 2).T
    is_here = catalog.transaction.contains(faces)
    return people[is_here], faces[is_here]


def ungrouped_faces(catalog: Catalog, grouped: np.ndarray | None = None) -> np.ndarray:
    grouped = pairs_in(catalog, "members")[1] if grouped is None else grouped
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
    people, faces = pairs_in(catalog, "rejections")
    pairs = [
        (face, person)
        for face, person in zip(faces.tolist(), people.tolist(), strict=True)
        if who in (None, person) and not catalog.tags[face].confirmed
    ]
    chosen = pairs[slice(*span(offset, limit, len(pairs)))]
    return RejectedList(len(pairs), tuple(Rejected(f, p, catalog.named.get(p)) for f, p in chosen))


def likely_page(
    catalog: Catalog, profile: Profile, person: int, offset: int, limit: int | None
) -> MemberList:
    judge, likely = Judge(catalog, profile), []
    if examples := judge.examples_of(person):
        ranking, depth = judge.ranking_by(examples), 128
        among = np.setdiff1d(ungrouped_faces(catalog), catalog.faces_rejected_as(person))
        while True:
            chances = judge.chances(ranking, among, depth)
            likely = [Member(face, False, p) for face, p in chances.items() if p >= MATCH]
            if 2 * len(likely) < depth:
                break
            depth *= 4
    return MemberList(len(likely), tuple(likely[slice(*span(offset, limit, len(likely)))]))


def questions(catalog: Catalog, profile: Profile, limit: int) -> tuple[Question, ...]:
    """Pairs that may be one person, by the number of faces that a yes is expected to settle."""
    limit = span(0, limit, _MOST_TRIED)[1]
    if not (profile.pipeline.has_vectors and len(catalog.members)):
        return ()
    judge, rankings, found = Judge(catalog, profile), {}, []
    pairs = (
        pair
        for pair in itertools.islice(_alike_pairs(catalog), _MOST_TRIED)
        if not _are_seen_together(catalog, pair[0], pair[2])
    )
    for person, other, faces in itertools.islice(pairs, max(2 * limit, _FEWEST_JUDGED)):
        if person not in rankings:
            rankings[person] = judge.ranking_by(judge.examples_of(person), expand=False)
        chances = judge.chances(rankings[person], np.array(faces))
        if (chance := float(np.median(list(chances.values())))) >= _LEAST_CHANCE:
            size = min(catalog.people[other].faces, catalog.people[person].faces) if other else 1
            is_naming = person in catalog.named and other not in catalog.named
            worth = chance * math.sqrt(size) * (_NAMED_WORTH if is_naming else 1)
            found.append((worth, person, other, next(iter(chances)), chance))
    best = sorted(found, reverse=True)[:limit]
    ids = sorted({each for _, person, other, *_ in best for each in (person, other) if each})
    people = dict(zip(ids, Roster(catalog).people(ids), strict=True))
    return tuple(Question(people[p], people.get(o), face, chance) for _, p, o, face, chance in best)


def _alike_pairs(catalog: Catalog) -> Iterator[tuple[int, int, list[int]]]:
    """A person, and another one (0 for a lone face) with some faces of it; the likest first."""
    owners, faces = pairs_in(catalog, "members")
    if not len(faces):
        return
    people, starts, sizes = np.unique(owners, return_index=True, return_counts=True)
    named = np.frombuffer(b"".join(catalog.transaction.keys("named")), ">i8")
    order = np.lexsort((-sizes, ~np.isin(people, named)))
    people, starts, sizes = people[order], starts[order], sizes[order]
    lone = ungrouped_faces(catalog, faces)
    samples = faces[starts[:, None] + np.arange(_SAMPLE) % sizes[:, None]]
    means = catalog.reader.vectors(samples.ravel()).reshape(*samples.shape, -1).sum(axis=1)
    means /= np.linalg.norm(means, axis=1, keepdims=True).clip(min=1e-6)
    subjects = means[:_SUBJECTS]

    # Each person, then each lone face, is a column. It is paired with the likest subject before it.
    ids = np.concatenate([people, lone])
    columns = dict(zip(ids.tolist(), itertools.count()))
    refused, by = (part.tolist() for part in pairs_in(catalog, "rejections"))
    is_refused = np.isin(faces, by)
    owner_of = dict(zip(faces[is_refused].tolist(), owners[is_refused].tolist(), strict=True))
    closed = [
        sorted((columns[person], columns[owner_of.get(face, face)]))
        for person, face in zip(refused, by, strict=True)
        if person in columns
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
    others = (other for face in faces for other in companions(catalog, face))
    return any(catalog.tag(other).person == person for other in others)
