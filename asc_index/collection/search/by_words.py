"""Order a search's faces by a description. collection/words makes and keeps the vectors."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from asc_index.collection.search.candidates import Candidates
from asc_index.collection.search.held import Shards
from asc_index.collection.search.shard import numbers_of
from asc_index.collection.words import phrases
from asc_index.errors import InputError
from asc_index.progress import Progress

if TYPE_CHECKING:
    from asc_index.words.phrase import Phrase


def order_by_words(
    shards: Shards,
    phrase: "Phrase",
    found: Candidates,
    is_narrowed: bool,
    progress: Progress | None,
) -> tuple[Candidates, float]:
    """The faces with the phrase's probability as their score, and the share that it could read.

    The faces of a search that `is_narrowed` by a person or a filter are described now, and any
    that still have no vector come last. Otherwise only faces that have one take part.
    """
    scores = _scores(shards, phrase, found.faces)
    if is_narrowed and (lacking := np.isnan(scores)).any():
        shards.describe_in_words(found.faces[lacking], progress)
        scores[lacking] = _scores(shards, phrase, found.faces[lacking])
    is_read = ~np.isnan(scores)
    coverage = float(is_read.mean()) if len(found) else 1.0
    if is_narrowed:
        return found.by_score(np.nan_to_num(scores)), coverage
    if not coverage:
        raise InputError(
            "no face is described in words yet: narrow the search by a person or a filter, "
            "or run 'asc-index build --words'"
        )
    return found[is_read].by_score(scores[is_read]), coverage


def _scores(shards: Shards, phrase: "Phrase", faces: np.ndarray) -> np.ndarray:
    with shards.snapshot() as gather:
        return numbers_of(gather, faces, partial(phrases.phrase_scores, phrase=phrase))
