"""Questions for the user: the pairs about which an answer would settle the most."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from asc_index.collection.annotations.results import Question
from asc_index.collection.annotations.roster import Roster, page_bounds, sample_of
from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.numbers import TAKEN
from asc_index.collection.catalog.profile import Profile
from asc_index.collection.search.facts import unnamed_facts_of
from asc_index.collection.search.person_search import kinship_of
from asc_index.ranking.gallery import unit
from asc_index.ranking.kinship import Kinship, chances_of

MOST_QUESTIONS = 1000
_SUBJECTS = 512  # the most important people, with whom all the others are compared
_SAMPLE = 6  # faces that stand for a person
_COLUMNS_AT_ONCE = 8192
_PAIRS_AT_ONCE = 16  # are judged together, each among the rivals that the others bring
_FEWEST_JUDGED = 96
_LEAST_CHANCE = 0.02  # a less likely pair is not worth a question
_NAMED_WORTH = 2  # an answer that gives faces a name, against one that joins two groups


class _Pair(NamedTuple):
    person: int
    other: int  # 0 for a lone face
    faces: list[int]  # some of the other's, or the lone one
    gain: int  # the faces that a yes would join to others, by their worth


def questions(catalog: Catalog, profile: Profile, limit: int) -> tuple[Question, ...]:
    """Pairs that may be one person, by the number of faces that a yes is expected to join."""
    limit = page_bounds(0, limit, MOST_QUESTIONS)[1]
    if not _can_ask(catalog, profile):
        return ()
    kinship = kinship_of(catalog, profile)
    alike = _alike_pairs(catalog, kinship, left_out=catalog.hidden_people())
    best = _worth_asking(catalog, kinship, alike, limit)
    ids = sorted({each for pair, _, _ in best for each in (pair.person, pair.other) if each})
    people = dict(zip(ids, Roster(catalog).people(ids), strict=True))
    years = {person: _years(catalog, catalog.faces_of(person)) for person in ids}
    return tuple(
        Question(
            people[pair.person],
            people.get(pair.other),
            face,
            chance,
            years[pair.person],
            years[pair.other] if pair.other else _years(catalog, [face]),
        )
        for pair, face, chance in best
    )


def faces_in_question(catalog: Catalog, profile: Profile, people: Collection[int]) -> set[int]:
    """The faces of all that a question would pair with these people, even if it is hidden."""
    if not _can_ask(catalog, profile):
        return set()
    kinship = kinship_of(catalog, profile)
    alike, faces = list(_alike_pairs(catalog, kinship, about=people)), set[int]()
    for person in people:
        theirs = (pair for pair in alike if person in (pair.person, pair.other))
        for pair, face, _ in _worth_asking(catalog, kinship, theirs, MOST_QUESTIONS):
            other = pair.other if pair.person == person else pair.person
            faces.update(catalog.faces_of(other) if other else [face])
    return faces


def _can_ask(catalog: Catalog, profile: Profile) -> bool:
    return bool(profile.pipeline.has_vectors and catalog.people_and_member_counts()[1])


def _worth_asking(
    catalog: Catalog, kinship: Kinship, alike: Iterable[_Pair], limit: int
) -> list[tuple[_Pair, int, float]]:
    """The most useful of these pairs, as `_judged` gives them."""
    apart = (pair for pair in alike if not _are_seen_together(catalog, pair))
    pairs = sorted(itertools.islice(apart, max(2 * limit, _FEWEST_JUDGED)))
    found = [
        (chance * pair.gain, pair, face, chance)
        for start in range(0, len(pairs), _PAIRS_AT_ONCE)
        for pair, face, chance in _judged(catalog, kinship, pairs[start : start + _PAIRS_AT_ONCE])
        if chance >= _LEAST_CHANCE
    ]
    return [each[1:] for each in sorted(found, reverse=True)[:limit]]


def _judged(
    catalog: Catalog, kinship: Kinship, pairs: Sequence[_Pair]
) -> Iterator[tuple[_Pair, int, float]]:
    """Each pair with the likest of the other's faces, and its chance as grouping would see it."""
    sides = {pair.person: sample_of(catalog, pair.person, 2 * _SAMPLE) for pair in pairs}
    sides = {pair.other or -pair.faces[0]: pair.faces for pair in pairs} | sides
    ids = np.array([face for faces in sides.values() for face in faces], np.int64)
    groups = np.repeat(list(sides), [len(faces) for faces in sides.values()])
    people, grouped = catalog.people_and_member_counts()
    size = min(_SAMPLE * people, grouped) + max(catalog.reader.size - grouped, 0)
    chances = kinship.chances(unnamed_facts_of(catalog, ids), size, groups)
    for pair in pairs:
        is_other = groups == (pair.other or -pair.faces[0])
        each = chances[groups == pair.person][:, is_other].mean(axis=0)
        yield pair, int(ids[is_other][each.argmax()]), float(each.mean())


def _alike_pairs(
    catalog: Catalog, kinship: Kinship, left_out: Collection[int] = (), about: Collection[int] = ()
) -> Iterator[_Pair]:
    """Each group and lone face with the likest more important person.

    Only the `MOST_QUESTIONS` most promising pairs are given, the best first. With `about`, they
    are chosen among the pairs that hold one of these people.
    """
    owners, faces = catalog.all_members()
    lone, is_kept = catalog.ungrouped_faces(faces), ~np.isin(owners, list(left_out))
    owners, faces = owners[is_kept], faces[is_kept]
    if not len(faces):
        return
    people, starts, sizes = np.unique(owners, return_index=True, return_counts=True)
    is_named = np.isin(people, list(catalog.names()))
    order = np.lexsort((-sizes, ~is_named))
    people, starts, sizes, is_named = people[order], starts[order], sizes[order], is_named[order]
    samples = faces[starts[:, None] + np.arange(_SAMPLE) % sizes[:, None]]
    means = unit(catalog.reader.vectors(samples.ravel()).reshape(*samples.shape, -1).sum(axis=1))
    subjects = kinship.view(means[:_SUBJECTS])

    # Each person, then each lone face, is a column. It is paired with the likest subject before it.
    ids = np.concatenate([people, lone])
    rows, places = _closed(catalog, ids, owners, faces)
    nearest, likeness = np.empty(len(ids), int), np.empty(len(ids), np.float32)
    for start in range(0, len(ids), _COLUMNS_AT_ONCE):
        part = slice(start, start + _COLUMNS_AT_ONCE)
        vectors = [means[part], catalog.reader.vectors(ids[part][len(means[part]) :])]
        cosines = kinship.view(np.concatenate(vectors)) @ subjects.T
        if not start:
            cosines[np.triu_indices(len(subjects))] = -np.inf
        is_here = (places >= part.start) & (places < part.stop) & (rows < len(subjects))
        cosines[places[is_here] - start, rows[is_here]] = -np.inf
        nearest[part] = cosines.argmax(axis=1)
        likeness[part] = cosines[np.arange(len(cosines)), nearest[part]]

    sizes = np.pad(sizes, (0, len(lone)), constant_values=1)
    is_named = np.pad(is_named, (0, len(lone)))
    gains = np.minimum(sizes, sizes[nearest])
    gains = np.where(is_named[nearest] & ~is_named, _NAMED_WORTH * sizes, gains)
    rough = chances_of(kinship.start[0] * (likeness - kinship.cosine_at(0, len(ids))))
    order = np.lexsort((-likeness, -rough * gains))
    is_wanted = np.isfinite(likeness)
    if about:
        is_about = np.pad(np.isin(people, list(about)), (0, len(lone)))
        is_wanted &= is_about | is_about[nearest]
    for column in order[is_wanted[order]][:MOST_QUESTIONS].tolist():
        person, own, gain = int(people[nearest[column]]), int(ids[column]), int(gains[column])
        if column < len(people):
            yield _Pair(person, own, np.unique(samples[column]).tolist(), gain)
        else:
            yield _Pair(person, 0, [own], gain)


def _closed(catalog: Catalog, ids: np.ndarray, owners: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(2, n) places in `ids` of the pairs that the user has said are different, the lower first."""
    columns = dict(zip(ids.tolist(), itertools.count()))
    refused, by = (part.tolist() for part in catalog.all_rejections())
    is_refused = np.isin(faces, by)
    owner_of = dict(zip(faces[is_refused].tolist(), owners[is_refused].tolist(), strict=True))
    closed = [
        sorted((columns[person], columns[owner_of.get(face, face)]))
        for person, face in zip(refused, by, strict=True)
        if person in columns and owner_of.get(face, face) in columns
    ]
    return np.array(closed, int).reshape(-1, 2).T


def _are_seen_together(catalog: Catalog, pair: _Pair) -> bool:
    """Whether many of the other's faces have the person beside them. One mirror proves nothing."""
    beside = (map(catalog.tag, catalog.companions(face)) for face in pair.faces)
    return 3 * sum(any(t.person == pair.person for t in tags) for tags in beside) > len(pair.faces)


def _years(catalog: Catalog, faces: Sequence[int]) -> tuple[int, int] | None:
    """Those of the first and the last of the faces' photos that have a date."""
    seconds = catalog.reader.numbers(TAKEN, catalog.searchable(faces))
    if not len(seconds := seconds[~np.isnan(seconds)]):
        return None
    ends = np.array([seconds.min(), seconds.max()]).astype("datetime64[s]")
    first, last = (ends.astype("datetime64[Y]").astype(int) + 1970).tolist()
    return first, last
