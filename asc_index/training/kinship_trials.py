"""The neighbourhoods that the kinship networks learn from, with the truth about each face."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from asc_index.descriptors.subspaces import person_means
from asc_index.ranking.gallery import ArrayGallery, Facts, unit
from asc_index.ranking.kinship import Kinship
from asc_index.ranking.neighbourhood import Members, gather_members
from asc_index.training.identity_faces import TrainingFaces
from asc_index.training.searches import Search, searches_in, usual_searches

_OUTSIDERS = 40  # of a search's nearest faces that are no members
_SEARCHES_A_SET = 10


class Kind(NamedTuple):
    """Of made-up collection."""

    searches: int
    strangers: float  # their share of the queries
    pairs: int  # that are learned from in each search
    wariness: float  # what a false match costs there, against a missed one
    people: int  # at most; for FAMILY, families
    kin: float  # the share of collections whose people are made to look related
    shots: tuple[int, ...] = (1,) * 8 + (3, 10)  # into which each photo is multiplied


FAMILY = Kind(2400, 0.15, 60, 1.8, 3, 0.25)
LIVES = Kind(1400, 0.3, 80, 2, 80, 0.7)
PAGES = Kind(400, 0.3, 60, 1, 8, 0.2)  # of an album, which show one person many times
LAMPS = Kind(1100, 0.5, 70, 10, 30, 0.8, (1, 3, 5))  # everyone in the same poor conditions
SITTINGS = Kind(500, 0.4, 70, 6, 60, 0.6, (3, 6, 10))  # one visit each to one photographer
PORTRAITS = Kind(2000, 0.5, 30, 1, 600, 0)  # of people who are no kin, with a photo or two each
USUAL = Kind(0, 0.5, 40, 4, 0, 0)  # see `usual_searches`


class Trial(NamedTuple):
    kind: Kind
    members: Members
    groups: np.ndarray  # see `Kinship.logits`
    penalties: np.ndarray  # of the members
    outsiders: Facts
    is_stranger: bool


def make_trials(
    faces: TrainingFaces, is_family: np.ndarray, is_life: np.ndarray, draft: Kinship
) -> Iterator[Trial]:
    """The ids in each trial are rows of `faces`, whose `features` are vectors."""
    rng = np.random.default_rng(0)
    everyone = replace(Facts.of(faces.features), ids=np.arange(len(faces.people)))
    usual = np.flatnonzero(~is_family & ~is_life)
    # A search names its faces by their rows in its own part, so each carries its row in the whole.
    numbered = replace(faces, qualities=everyone.ids)[usual]
    for search in usual_searches(numbered, draft.calibration, rng):
        yield _trial(USUAL, search, everyone[search.faces.qualities], draft, rng)

    plain = usual[faces.are_plain[usual]]
    for _ in range(PORTRAITS.searches // _SEARCHES_A_SET):
        some = replace(faces, qualities=everyone.ids)[_portraits(faces.people, plain, rng)]
        for search in searches_in("", some, _SEARCHES_A_SET, rng):
            yield _trial(PORTRAITS, search, everyone[search.faces.qualities], draft, rng)

    poor = faces.features[usual[faces.conditions[usual] > 0]]
    means, places = person_means(faces.features, faces.people * 2 + (faces.conditions > 0))
    differences = faces.features - means[places]
    pool = differences[(np.bincount(places)[places] >= 4) & (faces.conditions == 0)]
    kinds = {FAMILY: np.flatnonzero(is_family), LIVES: np.flatnonzero(is_life)}
    for kind, rows in (kinds | {PAGES: plain, LAMPS: plain, SITTINGS: plain}).items():
        for _ in range(kind.searches):
            own = _household(kind, faces, rows, rng)
            pictures = _pictures(kind, faces[own], rng)
            shots = rng.choice(kind.shots)
            own, pictures = np.tile(own, shots), _retaken(pictures, shots)
            crowd = rng.choice(plain, min(rng.choice([0, 0, 0, 300, 3000]), len(plain)), False)
            both = np.r_[own, crowd[~np.isin(faces.people[crowd], faces.people[own])]]
            facts = replace(everyone[both], pictures=np.full(len(both), -1))
            facts.pictures[: len(own)] = pictures
            vectors = facts.vectors[: len(own)]
            if shots > 1:
                vectors[:] = _varied(vectors, differences[own], pool, rng)
            if rng.random() < kind.kin:
                vectors[:] = _related(
                    vectors, faces.people[own], 0.65 if kind is FAMILY else 0.45, rng
                )
            if kind in (LAMPS, SITTINGS) and len(poor):
                vectors[:] = _under_lamps(vectors, poor, 1.4 if kind is LAMPS else 0.1, rng)
            if rng.random() < 0.2:
                is_confirmed = rng.random(len(both)) < rng.uniform(0.05, 0.6)
                facts = replace(facts, people=(faces.people[both] + 1) * is_confirmed)
            yield _trial(kind, _search(kind, faces[both], len(own), rng), facts, draft, rng)


def _portraits(people: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One face each of some people, and a second or third of a few."""
    rows = rng.permutation(rows)
    chosen = rng.permutation(np.unique(people[rows]))[: round(PORTRAITS.people ** rng.uniform(0.5))]
    most = 1 + rng.binomial(2, rng.uniform(0.1, 0.8), len(chosen))
    pairs = zip(chosen, most, strict=True)
    return np.concatenate([rows[people[rows] == person][:count] for person, count in pairs])


def _household(
    kind: Kind, faces: TrainingFaces, rows: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The faces of a few families, or of some people, of which some are left out."""
    if kind is FAMILY:
        labels, count = faces.sources[rows], rng.choice([1, 1, 1, 1, kind.people])
        choices = np.unique(labels)
    else:
        labels = faces.people[rows]
        choices, photos = np.unique(labels, return_counts=True)
        choices = choices[photos >= min(6, photos.max())]
        count = rng.integers(1, kind.people + 1)
    own = rng.permutation(rows[np.isin(labels, rng.permutation(choices)[:count])])
    if kind is SITTINGS:
        return np.asarray(own[np.unique(faces.people[own], return_index=True)[1]])
    return np.asarray(own[: max(round(len(own) * rng.uniform(0.6, 1.4)), 2)])


def _pictures(kind: Kind, faces: TrainingFaces, rng: np.random.Generator) -> np.ndarray:
    """The photos as they are; or pasted on an album's pages; or a few in one frame or mirror."""
    count, draw = len(faces.people), rng.random()
    if kind is PAGES or draw < 0.06:
        is_by_person = rng.random() < 0.4
        order = np.argsort(faces.people if is_by_person else faces.photos % 97, kind="stable")
        order = order if is_by_person or kind is FAMILY else rng.permutation(count)
        return np.asarray(np.argsort(order) // rng.integers(4, 9))
    pictures = np.full(count, -1) if draw < 0.15 else faces.photos.copy()
    for face in rng.integers(count, size=rng.choice([0, 0, 0, 0, 0, 0, 1, 2])):
        pictures[face] = pictures[rng.choice(np.flatnonzero(faces.people == faces.people[face]))]
    return pictures


def _retaken(pictures: np.ndarray, shots: int) -> np.ndarray:
    """The pictures of so many shots of each photo."""
    taken = pictures * shots + np.arange(shots)[:, np.newaxis]
    return np.where(pictures < 0, -1, taken).ravel()


def _related(
    vectors: np.ndarray, people: np.ndarray, most: float, rng: np.random.Generator
) -> np.ndarray:
    """Each person takes after another. There are too few real look-alikes to learn them from."""
    means, rows = person_means(vectors, people)
    kin = rng.integers(len(means), size=len(means))
    shares = most * rng.random(len(means)) ** 2 * (kin != np.arange(len(means)))
    return unit(vectors + (shares[:, np.newaxis] * (means[kin] - 0.4 * means))[rows])


def _varied(
    vectors: np.ndarray, own: np.ndarray, pool: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """As the shots of one occasion: part of what sets each photo apart is drawn again.

    That is its `own` difference from its person's mean. Noise on top of it would make a person's
    other days less alike than they are.
    """
    kept = rng.uniform(0.6, 0.85)
    others = pool[rng.integers(len(pool), size=len(vectors))]
    return unit(vectors - (1 - kept) * own + np.sqrt(1 - kept**2) * others)


def _under_lamps(
    vectors: np.ndarray, poor: np.ndarray, strongest: float, rng: np.random.Generator
) -> np.ndarray:
    """Everyone is seen in the same few conditions, each of which draws strangers together."""
    seeds = poor[rng.integers(len(poor), size=rng.integers(1, 5))]
    lamps = unit(poor[np.argsort(-seeds @ poor.T)[:, :30]].mean(axis=1))
    strengths = rng.uniform(0, strongest) * rng.random((len(vectors), 1)) ** 2 + rng.uniform(0, 0.4)
    return unit(vectors + strengths * lamps[rng.integers(len(lamps), size=len(vectors))])


def _search(kind: Kind, faces: TrainingFaces, own: int, rng: np.random.Generator) -> Search:
    """For one of the first `own` faces. The collection holds it, unless it is a stranger's."""
    face, is_stranger = rng.integers(own), rng.random() < kind.strangers
    is_theirs = faces.people == faces.people[face]
    examples = np.unique([face, *rng.choice(np.flatnonzero(is_theirs), rng.choice([0, 0, 0, 3]))])
    rows = np.flatnonzero(~is_theirs) if is_stranger else np.arange(len(is_theirs))
    return Search("", faces, rows, examples, is_stranger)


def _trial(
    kind: Kind, search: Search, facts: Facts, draft: Kinship, rng: np.random.Generator
) -> Trial:
    gallery, examples = ArrayGallery(facts, search.rows), facts[search.examples]
    members = gather_members(gallery, examples, draft)
    # A member that is taken out shows how to judge a face which a sample has passed over.
    is_out = rng.random(len(members.faces)) < rng.choice([0, 0, 0.3])
    if rng.random() < 0.2:  # sorting a few new faces brings few neighbours along
        is_out[rng.integers(2, 8) ** 2 - rng.integers(3) :] = True
    is_out[: members.examples] = False
    members = replace(members, faces=members.faces[~is_out])
    near = facts[gallery.nearest(examples.vectors.sum(axis=0), 4 * len(is_out)).ids]
    copies = near.vectors @ members.faces.vectors.T > draft.calibration.copy
    others = np.flatnonzero(~copies.any(axis=1))
    further = rng.permutation(others[_OUTSIDERS // 2 :])[: _OUTSIDERS // 2]
    outsiders = near[np.r_[others[: _OUTSIDERS // 2], further]]
    penalties, groups = draft.see(members.faces).penalties, members.groups
    if kind is not USUAL and len(members.faces) > 1 and rng.random() < 0.3:
        groups = np.where(groups == 0, _first_pass(members.faces, draft, rng), groups)
    return Trial(kind, members, groups, penalties, outsiders, search.is_stranger)


def _first_pass(faces: Facts, draft: Kinship, rng: np.random.Generator) -> np.ndarray:
    """Groups such as clustering has made when it looks again, numbered apart from all people."""
    least = draft.cosine_at(rng.uniform(2, 7), 100)
    tree = linkage(faces.vectors, "average", "cosine")
    return np.asarray(-2 - fcluster(tree, 1 - least, "distance"))
