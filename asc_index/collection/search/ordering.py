"""Which of a search's faces and photos are listed, and in what order."""

from operator import methodcaller

import numpy as np

from asc_index.collection.catalog.quality import quality_of
from asc_index.collection.search.candidates import Candidates, best_first
from asc_index.collection.search.query import Query
from asc_index.collection.search.shard import Gather, numbers_of, seconds_taken

_FEWEST_COMPARED = 400


def matches_in_order(gather: Gather, matches: Candidates, query: Query) -> Candidates:
    """One for each hit, by date or by quality; with `best`, only those that are chosen."""
    if query.best or query.sort == "quality":
        matches = matches[best_first(matches.faces, _quality(gather, matches))]
    matches = matches.distinct(query.each_face)
    if query.best:
        matches = matches[_chosen(gather, matches, query.best)]
    if query.sort == "date":
        matches = matches[
            np.argsort(numbers_of(gather, matches.faces, seconds_taken), kind="stable")
        ]
    return matches


def _quality(gather: Gather, found: Candidates) -> np.ndarray:
    """A photo of several people is as good as the worst of their faces."""
    people = (found, *found.companions)
    return np.nan_to_num(np.min([numbers_of(gather, p.faces, quality_of) for p in people], axis=0))


def _chosen(gather: Gather, matches: Candidates, count: int) -> np.ndarray:
    """Comparing pictures is slow, so it starts with each year's best, and goes on if it must."""
    from asc_index.collection.search.best import Look, choose, fair_turns

    seconds = numbers_of(gather, matches.faces, seconds_taken)
    turns, depth = fair_turns(seconds), max(_FEWEST_COMPARED, 10 * count)
    while True:
        rows = np.sort(turns[:depth])
        pool, answers = matches[rows], gather(methodcaller("looks", matches.faces[rows]))
        known = {hit: look for answer in answers for hit, look in answer.items()}
        looks = [known.get(hit, Look(b"", b"", None)) for hit in pool.faces.tolist()]
        chosen = choose(count, _quality(gather, pool), seconds[rows], looks)
        if len(chosen) == count or depth >= len(matches):
            return rows[chosen]
        depth *= 4
