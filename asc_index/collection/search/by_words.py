"""Judge a search's faces and photos by descriptions. collection/words keeps the vectors."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from asc_index.collection.catalog.numbers import FIRST_PHOTO_ROW
from asc_index.collection.search import notes
from asc_index.collection.search.candidates import Candidates
from asc_index.collection.search.held import Shards
from asc_index.collection.search.query import Query
from asc_index.collection.search.shard import numbers_of
from asc_index.collection.words import describe, phrases
from asc_index.errors import InputError
from asc_index.progress import Progress
from asc_index.ranking.calibration import MATCH


class Judged(NamedTuple):
    found: Candidates  # each scored by the phrase that fits it least; 0 if one could not be judged
    coverage: float  # the share that could be
    notes: list[str]


class Wording:
    """A query's phrases, read by the model."""

    def __init__(self, query: Query, models: Path | None) -> None:
        self._scorers: dict[str, Callable[..., np.ndarray]] = {}
        if query.has_scene:  # first, as a photo that fails it saves describing its faces
            scene = phrases.encode_scene(query.scene, query.not_scene, models)
            self._scorers["photo"] = partial(phrases.scene_scores, phrase=scene)
        if query.has_text:
            text = phrases.encode(query.text, query.not_text, models)
            self._scorers["face"] = partial(phrases.phrase_scores, phrase=text)

    def judge(
        self, shards: Shards, found: Candidates, is_narrowed: bool, progress: Progress | None
    ) -> Judged:
        """If the search `is_narrowed` by a person or a filter, what it needs is described now."""
        fits, remarks, describes = np.ones(len(found)), [], is_narrowed
        for noun, scorer in self._scorers.items():
            ids = found.faces if noun == "face" else FIRST_PHOTO_ROW + found.photos
            distinct, places = np.unique(ids, return_inverse=True)
            scores, is_open = _scores(shards, scorer, distinct), fits >= MATCH
            lacking = list(dict.fromkeys(places[is_open & np.isnan(scores[places])].tolist()))
            if lacking and describes:
                shards.describe_in_words(distinct[lacking], progress)
                scores[lacking] = _scores(shards, scorer, distinct[lacking])
            elif lacking and np.isnan(scores).all():
                raise InputError(
                    f"no {noun} is described in words yet: narrow the search by a person or a "
                    "filter, or run 'asc-index build --words'"
                ).mended_by("build_words")
            left = np.isnan(scores[lacking])
            tried = describe.MOST_FOR_A_SEARCH if describes and noun == "photo" else 0
            remarks += notes.undescribed(noun, int(left[tried:].sum()), int(left[:tried].sum()))
            own = scores[places]  # what has failed already need not be judged further
            fits = np.where(fits < MATCH, np.fmin(fits, own), np.minimum(fits, own))
            describes = True  # by this phrase
        is_judged = ~np.isnan(fits)
        listed = is_judged | is_narrowed
        coverage = float(is_judged.mean()) if len(found) else 1.0
        return Judged(found[listed].by_score(np.nan_to_num(fits[listed])), coverage, remarks)


def _scores(shards: Shards, scorer: Callable[..., np.ndarray], ids: np.ndarray) -> np.ndarray:
    with shards.snapshot() as gather:
        return numbers_of(gather, ids, scorer)
