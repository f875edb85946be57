"""The photos, and the moments of videos, in which several people appear together."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.search.candidates import Candidates
from asc_index.geometry import Span


def together(matches: Sequence[Candidates], catalog: Catalog) -> Candidates:
    """Those of the first person's faces beside which each of the others has a face of their own."""
    photos = reduce(np.intersect1d, (each.photos for each in matches))
    matches = [each[np.isin(each.photos, photos)] for each in matches]
    # For each page and person, the row of each face that may be theirs, best first.
    pages: dict[object, list[dict[int, int]]] = defaultdict(lambda: [{} for _ in matches])
    spans: dict[int, Span | None] = {}
    for person, found in enumerate(matches):
        for row, face in enumerate(found.faces.tolist()):
            entry = catalog.live_face(face)
            pages[entry.photo, entry.locator.page][person][face] = row
            spans[face] = entry.locator.span
    tries = (
        (_assigned([{face: row}, *seen]) for seen in _seen_with(spans[face], others, spans))
        for first, *others in pages.values()
        for face, row in first.items()
    )
    chosen = sorted(rows for each in tries if (rows := next(filter(None, each), None)))
    columns = np.array(chosen, np.int64).reshape(-1, len(matches)).T
    first, *others = (found[rows] for found, rows in zip(matches, columns, strict=True))
    return replace(first, companions=tuple(others))


def _seen_with(
    span: Span | None, options: list[dict[int, int]], spans: Mapping[int, Span | None]
) -> Iterator[list[dict[int, int]]]:
    """The options that are in view together, at each time within a span when one of them comes."""
    if span is None:
        yield options
        return
    near = {f: own for rows in options for f in rows if (own := spans[f]) and own.overlap(span)}
    for time in sorted({max(each.start, span.start) for each in near.values()}):
        seen = {face for face, own in near.items() if own.start <= time < own.end}
        yield [{face: row for face, row in rows.items() if face in seen} for rows in options]


def _assigned(options: Sequence[dict[int, int]]) -> list[int] | None:
    """A row for each person, with no face used twice: bipartite matching by augmenting paths."""
    owners: dict[int, int] = {}

    def place(person: int, tried: set[int]) -> bool:
        for face in sorted(options[person], key=owners.__contains__):
            if face not in tried:
                tried.add(face)
                if face not in owners or place(owners[face], tried):
                    owners[face] = person
                    return True
        return False

    if not all(place(person, set()) for person in range(len(options))):
        return None
    return [options[owners[face]][face] for face in sorted(owners, key=owners.__getitem__)]
