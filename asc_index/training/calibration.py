"""Fit the chances of a match, by searching for held-out people in galleries of several sizes.

Half of the queries are strangers to their gallery. So a chance is calibrated for a user whose
searches are as likely as not to be for someone who is in the index.
"""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from asc_index.attributes.logistic import fit_logistic
from asc_index.descriptors.subspaces import person_means
from asc_index.engine import Engine, tie_order
from asc_index.errors import InputError
from asc_index.pipeline import FaceRecord, Pipeline
from asc_index.ranking.calibration import (
    FAR_SHARE,
    GROUP_COSINES,
    GROUP_TERMS,
    PAIR_TERMS,
    SAMPLE,
    Calibration,
    pair_evidence,
    size_logit,
)
from asc_index.ranking.codeword import CodewordRanker, codeword_evidence, stranger_levels
from asc_index.ranking.expansion import NEIGHBOURS, Evidence, gather_evidence, unit
from asc_index.training.sampling import spread_sample

STRANGERS_MATCHED = 0.03  # the most that training allows, which leaves room for other collections
_COHORT = 512
_BLENDED = 4  # people in each face of the cohort
_QUERIES = 1000  # for each fold; half are strangers
_GALLERY_SHARES = (1, 1, 1, 1 / 8)  # of the fold's people
_EXAMPLE_COUNTS = (1, 1, 1, 1, 2, 4)
_CODEWORD_QUERIES = 600
_CODEWORD_RANKING = 200


class Fold(NamedTuple):
    """Vectors by one projection: of the people whom it left out, and of those it learned from."""

    vectors: np.ndarray
    people: np.ndarray
    known_vectors: np.ndarray
    known_people: np.ndarray


@dataclass(frozen=True, eq=False)
class ArrayGallery:
    """Some rows of an array of vectors, searched exactly."""

    faces: np.ndarray
    rows: np.ndarray

    @property
    def size(self) -> int:
        return len(self.rows)

    def nearest(self, vector: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
        cosines = (self.faces @ vector)[self.rows]
        best = np.argsort(-cosines, kind="stable")[:top]
        return self.rows[best], cosines[best]

    def vectors(self, ids: np.ndarray) -> np.ndarray:
        return self.faces[ids]

    def sample(self) -> np.ndarray:
        return self.faces[self.rows[np.argsort(tie_order(self.rows))[:SAMPLE]]]


class _Trial(NamedTuple):
    evidence: Evidence
    hits: np.ndarray
    is_same: np.ndarray
    is_stranger: bool


class _Fit(NamedTuple):
    weights: np.ndarray
    caution: float


def calibrate(folds: Sequence[Fold], vectors: np.ndarray, people: np.ndarray) -> Calibration:
    """The calibration for the final projection, which gave these `vectors` of everyone."""
    rng = np.random.default_rng(0)
    drafts = [_draft(fold) for fold in folds]
    trials = [trial for pair in zip(folds, drafts, strict=True) for trial in _trials(*pair, rng)]

    plain = [_plain_terms(trial) for trial in trials]
    pair = _fit(plain, *_outcomes(trials))
    # The pair's weights decide who joins each average, so the groups are judged after them.
    grouped, expanded = [], []
    for trial in trials:
        calibration = replace(trial.evidence.calibration, pair=pair.weights)
        evidence = replace(trial.evidence, calibration=calibration)
        grouped.append(evidence.of(trial.hits, evidence.crowding(trial.hits)))
        expanded.append(trial.hits @ evidence.expanded)
    group = _fit(grouped, *_outcomes(trials))

    slopes = pair.weights[0], group.weights[GROUP_COSINES].sum()
    if min(slopes) < 1:
        raise InputError("the photos of one person are no more alike than others: check the labels")
    anchors = [
        np.median(np.concatenate(plain)[:, 0] - np.concatenate(plain) @ pair.weights / slopes[0]),
        np.median(np.concatenate(expanded) - np.concatenate(grouped) @ group.weights / slopes[1]),
    ]
    return Calibration(
        _cohort(vectors, people),
        float(np.mean([draft.usual_crowding for draft in drafts])),
        float(np.mean([draft.far for draft in drafts])),
        float(np.mean([draft.copy for draft in drafts])),
        pair.weights,
        group.weights,
        np.array([pair.caution, group.caution]),
        np.array(anchors),
    )


def calibrate_codewords(
    pipeline: Pipeline, records: Sequence[FaceRecord], people: np.ndarray
) -> dict[str, ArrayLike]:
    """The arrays that `codeword_chances` reads, from searches of a temporary index."""
    spec, ranker = pipeline.spec, pipeline.ranker
    assert isinstance(ranker, CodewordRanker)
    codewords = [np.asarray(record.codewords) for record in records]
    probabilities = np.array([record.attributes for record in records])
    ids, searches = np.arange(len(records)), []
    with (
        tempfile.TemporaryDirectory() as folder,
        Engine.create(Path(folder, "index"), spec) as engine,
    ):
        engine.write(lambda writer: writer.add(ids, None, codewords, probabilities))
        with engine.read() as reader:
            for face, is_stranger in _queries(people, _CODEWORD_QUERIES, np.random.default_rng(0)):
                rows = ids[people != people[face] if is_stranger else ids != face]
                query = ranker.weigher.query([codewords[face]], probabilities[face], {})
                weights = ranker.weigher.attribute_weights(probabilities[face], {})
                hits, scores = reader.search_codewords(
                    query, _CODEWORD_RANKING, weights=weights, within=rows
                )
                searches.append((scores, len(rows), people[hits] == people[face], is_stranger))
    rankings, sizes, same, strangers = zip(*searches, strict=True)
    levels = [stranger_levels(*pair) for pair in zip(rankings, sizes, strict=True)]
    usual = np.median([level for level in levels if level is not None], axis=0)
    terms = [codeword_evidence(r, r, size, usual) for r, size in zip(rankings, sizes, strict=True)]
    fit = _fit(terms, same, sizes, strangers)
    return {"levels": usual, "weights": fit.weights - (0, fit.caution)}


def _cohort(vectors: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Blends of look-alikes, so that the model holds no one person's vector."""
    means = unit(person_means(vectors, people)[0])
    seeds = means[spread_sample(len(means), _COHORT)]
    alike = np.argsort(-seeds @ means.T, axis=1)[:, :_BLENDED]
    return unit(means[alike].sum(axis=1))


def _draft(fold: Fold) -> Calibration:
    """A fold's cohort and levels, with no weights yet."""
    sample = np.argsort(fold.people, kind="stable")[:3000]
    vectors, people = fold.vectors[sample], fold.people[sample]
    pairs = np.triu_indices(len(vectors), 1)
    cosines, is_same = (vectors @ vectors.T)[pairs], (people[:, np.newaxis] == people)[pairs]
    closest = float(np.quantile(cosines[is_same], 0.999))
    draft = Calibration(
        _cohort(fold.known_vectors, fold.known_people),
        usual_crowding=0,
        far=float(np.quantile(cosines[~is_same], FAR_SHARE)),
        copy=min((2 * closest + 1) / 3, 0.995),
        pair=np.zeros(PAIR_TERMS),
        group=np.zeros(GROUP_TERMS),
        cautions=np.zeros(2),
        anchors=np.zeros(2),
    )
    return replace(draft, usual_crowding=float(draft.crowding(vectors).mean()))


def _queries(
    people: np.ndarray, count: int, rng: np.random.Generator
) -> Iterator[tuple[int, bool]]:
    """Faces to search for, by turns as a stranger and as someone with other photos there."""
    _, person, photos = np.unique(people, return_inverse=True, return_counts=True)
    photos = photos[person]
    for is_stranger, odds in (
        (True, 1 / photos),
        (False, (photos > 1) / np.maximum(photos / 10, 1)),
    ):
        for face in rng.choice(len(people), min(count // 2, len(people)), p=odds / odds.sum()):
            yield int(face), is_stranger


def _trials(fold: Fold, draft: Calibration, rng: np.random.Generator) -> Iterator[_Trial]:
    for face, is_stranger in _queries(fold.people, _QUERIES, rng):
        is_own = fold.people == fold.people[face]
        spare = rng.permutation(np.setdiff1d(np.flatnonzero(is_own), face))[not is_stranger :]
        examples = [face, *spare[: rng.choice(_EXAMPLE_COUNTS) - 1]]
        kept = (rng.random(fold.people.max() + 1) < rng.choice(_GALLERY_SHARES))[fold.people]
        kept[is_own], kept[examples] = not is_stranger, False
        if not kept.any():
            continue
        gallery = ArrayGallery(fold.vectors, np.flatnonzero(kept))
        evidence = gather_evidence(gallery, fold.vectors[examples], fold.vectors[:0], draft, True)
        hits, _ = gallery.nearest(evidence.query, NEIGHBOURS)
        yield _Trial(evidence, fold.vectors[hits], is_own[hits], is_stranger)


def _plain_terms(trial: _Trial) -> np.ndarray:
    evidence = trial.evidence
    crowding = evidence.calibration.crowding(trial.hits) + evidence.query_crowding
    return pair_evidence(trial.hits @ evidence.query, crowding, len(evidence.examples))


def _outcomes(trials: Sequence[_Trial]) -> tuple[list[np.ndarray], list[int], list[bool]]:
    return (
        [trial.is_same for trial in trials],
        [trial.evidence.size for trial in trials],
        [trial.is_stranger for trial in trials],
    )


def _fit(
    terms: Sequence[np.ndarray],
    same: Sequence[np.ndarray],
    sizes: Sequence[int],
    strangers: Sequence[bool],
) -> _Fit:
    """Each argument has an entry for each search."""
    offsets = [size_logit(size) for size in sizes]
    each_hit = np.repeat(offsets, [len(rows) for rows in terms])
    weights = fit_logistic(np.concatenate(terms), np.concatenate(same), each_hit, ridge=1e-3)
    best_for_strangers = [
        (rows @ weights).max() + offset
        for rows, offset, is_stranger in zip(terms, offsets, strangers, strict=True)
        if is_stranger and len(rows)
    ]
    caution = max(float(np.quantile(best_for_strangers, 1 - STRANGERS_MATCHED)), 0)
    return _Fit(weights.astype(np.float32), caution)
