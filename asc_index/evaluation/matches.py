"""How well an index tells who is who: its matches, its groups, and names from one face each."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from asc_index.collection.index import Index
from asc_index.evaluation.intervals import Ratio
from asc_index.evaluation.retrieval import Protocol

NOT_FOUND = -1  # in place of the id of a labelled face that the index lacks
TITLES = {
    "match_precision": "Matches: precision",
    "match_recall": "Matches: recall",
    "group_purity": "Groups: pure",
    "group_wholeness": "Groups: whole",
    "named": "Named, from one face each",
    "misnamed": "Misnamed (lower is better)",
}


class LabelledFaces(NamedTuple):
    """Faces of one index whose people are known. Its other faces count neither way."""

    ids: np.ndarray
    people: np.ndarray
    queries: np.ndarray  # positions in those


def score_people(
    index: Index, labelled: LabelledFaces, protocol: Protocol, on_query: Callable[[], None]
) -> dict[str, Ratio]:
    """The figures of `TITLES`. The index is not changed, and `paper` is not grouped."""
    figures = _score_matches(index, labelled, protocol, on_query)
    if not index.pipeline.has_vectors:
        return figures
    with tempfile.TemporaryDirectory() as folder:
        index.backup(copy := Path(folder, "grouped.asc"))
        with Index.open(copy, models=index.profile.models_folder) as grouped:
            grouped.people.group()
            figures |= score_groups(_groups_of(grouped, labelled.ids), labelled.people)
            grouped.people.undo()
            return figures | _score_naming(grouped, labelled)


def score_groups(groups: np.ndarray, people: np.ndarray) -> dict[str, Ratio]:
    """B-cubed: for each face, the share of its group that is its person, and the reverse."""

    def sizes(*labels: np.ndarray) -> np.ndarray:
        numbers = np.column_stack([np.unique(each, return_inverse=True)[1] for each in labels])
        _, places, counts = np.unique(numbers, axis=0, return_inverse=True, return_counts=True)
        return np.asarray(counts[places.ravel()])

    shared, ones = sizes(groups, people), np.ones(len(people))
    return {
        "group_purity": Ratio(shared / sizes(groups), ones, people),
        "group_wholeness": Ratio(shared / sizes(people), ones, people),
    }


def _score_matches(
    index: Index, labelled: LabelledFaces, protocol: Protocol, on_query: Callable[[], None]
) -> dict[str, Ratio]:
    ids, people, queries = labelled
    counts = np.zeros((3, len(queries)))  # right matches, all matches, and the person's other faces
    for column, query in enumerate(queries):
        is_other, is_match = np.arange(len(ids)) != query, np.zeros(len(ids), bool)
        if ids[query] != NOT_FOUND:
            held = index.hold_search(face=ids[query], each_face=True, **protocol.search_options)
            is_match = np.isin(ids, held.faces[: held.matches]) & is_other
        is_theirs = (people == people[query]) & is_other
        counts[:, column] = (is_match & is_theirs).sum(), is_match.sum(), is_theirs.sum()
        on_query()
    return {
        "match_precision": Ratio(counts[0], counts[1], people[queries]),
        "match_recall": Ratio(counts[0], counts[2], people[queries]),
    }


def _score_naming(index: Index, labelled: LabelledFaces) -> dict[str, Ratio]:
    """Confirm the face with the lowest id of each person who has queries, and group."""
    ids, people, queries = labelled
    is_asked, is_given = np.isin(people, people[queries]), np.zeros(len(ids), bool)
    wanted = np.zeros(len(ids), np.int64)  # the id of each face's person in the index
    for number, person in enumerate(np.unique(people[queries])):
        is_theirs = people == person
        if (found := ids[is_theirs & (ids != NOT_FOUND)]).size:
            wanted[is_theirs] = index.people.name_faces([found.min()], f"Person {number}").person
            is_given |= ids == found.min()
    index.people.group()
    got, is_open = _groups_of(index, ids), ~is_given
    is_wrong = np.isin(got, wanted) & (got != wanted)
    return {
        "named": Ratio(is_open & (got == wanted), is_open & is_asked, people),
        "misnamed": Ratio(is_open & is_wrong, is_open, people),
    }


def _groups_of(index: Index, ids: np.ndarray) -> np.ndarray:
    """Each face's person. One that has none gets a negative number of its own."""
    with index.catalog() as catalog:
        people, faces = (each.tolist() for each in catalog.all_members())
    known = dict(zip(faces, people, strict=True))
    return np.array([known.get(face, -1 - place) for place, face in enumerate(ids.tolist())])
