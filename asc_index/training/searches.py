"""Made-up searches for training, in collections of many kinds.

Half of the queries are strangers to their collection. So a probability is calibrated for a user
whose searches are as likely as not to be for someone who is in the index.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from asc_index.ranking.calibration import Calibration
from asc_index.training.identity_faces import UNNAMED, TrainingFaces

PLAIN = "set"  # starts the kind of a collection of photos as they are
_QUERIES = 1000  # of the first set's photos as they are
_OTHER_QUERIES = 300  # of each other kind of collection
_GALLERY_SHARES = (1, 1, 1, 1 / 8, 1 / 100)  # of the people
_EXAMPLE_COUNTS = (1, 1, 1, 1, 2, 4)
_LOOK_ALIKES = 80  # unnamed faces near a random one: children, say, or men in helmets


class Search(NamedTuple):
    kind: str  # of collection
    faces: TrainingFaces
    rows: np.ndarray  # those that the collection holds
    examples: np.ndarray
    is_stranger: bool


def queries_of(
    people: np.ndarray, count: int, rng: np.random.Generator
) -> Iterator[tuple[int, bool]]:
    """Faces to search for, by turns as a stranger and as someone with other photos there."""
    _, person, photos = np.unique(people, return_inverse=True, return_counts=True)
    photos = photos[person]
    for is_stranger, odds in (
        (True, 1 / photos),
        (False, (photos > 1) / np.maximum(photos / 10, 1)),
    ):
        if odds.any():
            for face in rng.choice(len(people), min(count // 2, len(people)), p=odds / odds.sum()):
                yield int(face), is_stranger


def usual_searches(
    faces: TrainingFaces, draft: Calibration, rng: np.random.Generator
) -> Iterator[Search]:
    """In each set as it is, in poor conditions, and among strangers. `features` are vectors."""
    named = faces.sources != UNNAMED
    for source in np.unique(faces.sources[named]):
        count = _QUERIES if source == 0 else _OTHER_QUERIES
        own = faces[faces.are_plain & (faces.sources == source)]
        yield from searches_in(f"{PLAIN} {source}", own, count, rng)
    first = faces[faces.sources == 0]  # one person may be in two sets, under two names
    for condition in range(1, faces.conditions.max() + 1):
        own = first[first.conditions == condition]
        yield from searches_in(f"condition {condition}", own, _OTHER_QUERIES, rng)
        # One lens or one scanner can spoil all of a collection's faces badly.
        worse = np.argsort(draft.qualities(own.features))[: len(own.people) // 2]
        yield from searches_in(f"worse half of {condition}", own[worse], _OTHER_QUERIES, rng)
    varied = first[np.isin(first.photos, first.photos[first.conditions > 0])]
    chosen = rng.integers(faces.conditions.max() + 1, size=faces.photos.max() + 1)
    yield from searches_in(
        "mixed", varied[varied.conditions == chosen[varied.photos]], _OTHER_QUERIES, rng
    )

    # Unnamed faces can show one person twice. Those as alike as a person's photos are left out.
    plain, unnamed = first[first.are_plain], faces[~named]
    is_same = np.triu(plain.people[:, np.newaxis] == plain.people, 1)
    usual = np.quantile((plain.features @ plain.features.T)[is_same], 0.25)
    cosines = unnamed.features @ unnamed.features.T
    unnamed = unnamed[~np.tril(cosines > usual, -1).any(axis=1)]
    yield from searches_in("unnamed", unnamed, _OTHER_QUERIES, rng)
    for seed in rng.permutation(unnamed.features)[: _OTHER_QUERIES // 20]:
        centre = unnamed.features[np.argsort(-unnamed.features @ seed)[1:_LOOK_ALIKES]].mean(axis=0)
        alike = unnamed[np.argsort(-unnamed.features @ centre)[:_LOOK_ALIKES]]
        yield from searches_in("look-alikes", alike, 20, rng)


def searches_in(
    kind: str, faces: TrainingFaces, count: int, rng: np.random.Generator
) -> Iterator[Search]:
    people = np.unique(faces.people, return_inverse=True)[1]
    for face, is_stranger in queries_of(people, count, rng):
        is_own = people == people[face]
        spare = rng.permutation(np.setdiff1d(np.flatnonzero(is_own), face))[not is_stranger :]
        examples = [face, *spare[: rng.choice(_EXAMPLE_COUNTS) - 1]]
        kept = (rng.random(people.max() + 1) < rng.choice(_GALLERY_SHARES))[people]
        kept[is_own], kept[examples] = not is_stranger, False
        if kept.any():
            yield Search(kind, faces, np.flatnonzero(kept), np.array(examples), is_stranger)
