"""Fit match probabilities, by searching for held-out people in collections of many kinds."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from asc_index.attributes.logistic import fit_logistic
from asc_index.descriptors.subspaces import person_means
from asc_index.engine import Engine
from asc_index.errors import InputError
from asc_index.evaluation.datasets import spread_sample
from asc_index.pipeline import FaceRecord, Pipeline
from asc_index.ranking.calibration import (
    FAR_SHARE,
    GROUP_COSINES,
    Calibration,
    size_logit,
)
from asc_index.ranking.codeword import CodewordRanker, codeword_evidence, stranger_levels
from asc_index.ranking.expansion import NEIGHBOURS, Evidence, gather_evidence
from asc_index.ranking.gallery import ArrayGallery, Facts, unit
from asc_index.training.identity_faces import TrainingFaces
from asc_index.training.searches import PLAIN, queries_of, usual_searches

# The most strangers that training lets match in photos as they are, which leaves room for other
# collections; and in the hard ones that it makes up, whose offset every collection pays.
STRANGERS_MATCHED, IN_HARD_COLLECTIONS = 0.025, 0.05
_COPY_LIMITS = 0.88, 0.995  # one sitting's portraits are closer than any two of the training photos
_COHORT = 1024
_BLENDED = 4  # people in each face of the cohort
_CODEWORD_QUERIES = 600
_CODEWORD_RANKING = 200


class Fold(NamedTuple):
    """By one projection: the faces that it left out, and those it learned from.

    Their `features` are vectors.
    """

    held: TrainingFaces
    known: TrainingFaces


class _Outcome(NamedTuple):
    kind: str  # of collection
    prior: float  # the logit that each hit starts from
    is_same: np.ndarray  # of each hit
    is_stranger: bool


class _Trial(NamedTuple):
    gallery: ArrayGallery
    examples: np.ndarray
    hits: np.ndarray  # their vectors
    outcome: _Outcome


def calibrate(folds: Sequence[Fold], everyone: TrainingFaces, is_robust: bool) -> Calibration:
    """The calibration for the final projection, which gave the vectors of `everyone`.

    An embedder that is not robust to poor conditions is weighed on the plain photos alone, and
    held less strictly in the hard collections: else they would cost it its good matches.
    """
    rng = np.random.default_rng(0)
    drafts = [_draft(fold) for fold in folds]
    trials = [(t, n) for n, fold in enumerate(folds) for t in _trials(fold, drafts[n], rng)]
    outcomes = [trial.outcome for trial, _ in trials]
    fitted = [place for place, each in enumerate(outcomes) if is_robust or PLAIN in each.kind]

    def fit(terms: Sequence[np.ndarray]) -> np.ndarray:
        return _fit([terms[n] for n in fitted], [outcomes[n] for n in fitted])

    # Each fit decides the next one's evidence: what a poor face is worth, then who is a stranger.
    by_penalty, gain = _penalty_gains([(trial, drafts[number]) for trial, number in trials])
    drafts = [
        _with_usual(replace(draft, quality_gain=gain), fold.held)
        for draft, fold in zip(drafts, folds, strict=True)
    ]
    # The penalties and the likeness are in units of the cosine, so all three share its weight.
    tied = np.array([[1, -by_penalty, 0, 0, -drafts[0].likeness_gain], *np.eye(5)[2:4]])
    for with_likeness in (False, True):
        plain = [_plain_terms(trial, drafts[number], with_likeness) for trial, number in trials]
        pair = (fit([each @ tied.T for each in plain]) @ tied)[:-1]
        drafts = [replace(draft, pair=pair) for draft in drafts]
    if pair[0] < 1:
        raise InputError("the photos of one person are no more alike than others: check the labels")

    grouped, expanded = [], []
    for place, (trial, number) in enumerate(trials):
        offset = drafts[0].likeness_gain * pair[0] * plain[place][0, -1]
        evidence = replace(_evidence(trial, drafts[number], expand=True), offset=offset)
        grouped.append(np.column_stack(evidence.of(trial.hits, evidence.penalties(trial.hits))))
        expanded.append(trial.hits @ evidence.expanded)
        outcomes[place] = trial.outcome._replace(prior=trial.outcome.prior - float(offset))
    plain = [terms[:, :-1] for terms in plain]
    group = fit(grouped)
    slope = group[GROUP_COSINES].sum()
    anchors = [
        np.median(np.concatenate(plain)[:, 0] - np.concatenate(plain) @ pair / pair[0]),
        np.median(np.concatenate(expanded) - np.concatenate(grouped) @ group / slope),
    ]
    in_hard = STRANGERS_MATCHED if is_robust else IN_HARD_COLLECTIONS
    offsets = _offset(plain, pair, outcomes, in_hard), _offset(grouped, group, outcomes, in_hard)
    return replace(
        drafts[0],
        cohort=_cohort(everyone),
        quality_axis=_quality_axis(everyone),
        usual_penalty=float(np.mean([draft.usual_penalty for draft in drafts])),
        far=float(np.mean([draft.far for draft in drafts])),
        copy=float(np.mean([draft.copy for draft in drafts])),
        group=group,
        offsets=np.array(offsets),
        anchors=np.array(anchors),
    )


def calibrate_codewords(
    pipeline: Pipeline, records: Sequence[FaceRecord], people: np.ndarray
) -> dict[str, ArrayLike]:
    """The arrays that `CodewordCalibration` reads, from searches of a temporary index."""
    spec, ranker = pipeline.spec, pipeline.ranker
    assert isinstance(ranker, CodewordRanker)
    codewords = [np.asarray(record.codewords) for record in records]
    probabilities = np.array([record.attributes for record in records])
    ids, searches, outcomes = np.arange(len(records)), [], []
    with (
        tempfile.TemporaryDirectory() as folder,
        Engine.create(Path(folder, "index"), spec) as engine,
    ):
        engine.write(lambda writer: writer.add(ids, None, codewords, probabilities))
        with engine.read() as reader:
            for face, is_stranger in queries_of(
                people, _CODEWORD_QUERIES, np.random.default_rng(0)
            ):
                rows = ids[people != people[face] if is_stranger else ids != face]
                query, weights = ranker.weigh([codewords[face]], probabilities[face], {})
                hits, scores = reader.search_codewords(
                    query, _CODEWORD_RANKING, weights=weights, within=rows
                )
                searches.append((scores, len(rows)))
                is_same = people[hits] == people[face]
                outcomes.append(_Outcome(PLAIN, size_logit(len(rows)), is_same, is_stranger))
    levels = [stranger_levels(*search) for search in searches]
    usual = np.median([level for level in levels if level is not None], axis=0)
    terms = [codeword_evidence(scores, scores, size, usual) for scores, size in searches]
    fitted = _fit(terms, outcomes)
    return {"levels": usual, "weights": fitted - (0, _offset(terms, fitted, outcomes))}


def _cohort(faces: TrainingFaces) -> np.ndarray:
    """Blends of look-alikes in each condition, so that the model holds no one person's vector."""
    seen = faces.people * (faces.conditions.max() + 1) + faces.conditions
    means = unit(person_means(faces.features, seen)[0])
    people = np.unique(seen) // (faces.conditions.max() + 1)
    seeds = np.random.default_rng(0).permutation(len(means))[:_COHORT]
    cosines = means[seeds] @ means.T
    cosines[people[seeds, np.newaxis] == people] = -1
    alike = np.argsort(-cosines, axis=1)[:, : _BLENDED - 1]
    return unit(means[seeds] + means[alike].sum(axis=1))


def _quality_axis(faces: TrainingFaces) -> np.ndarray:
    """Least squares from the vector to its quality.

    Where none was measured, a face in a poor condition has its cosine with the photo as it was.
    """
    vectors, qualities = faces.features.astype(float), faces.qualities
    if np.isnan(qualities).any():
        plain = np.flatnonzero(faces.conditions == 0)
        original = plain[np.searchsorted(faces.photos[plain], faces.photos)]
        is_varied = np.isin(faces.photos, faces.photos[faces.conditions > 0])
        stranger = np.median(np.einsum("ij,ij->i", vectors[plain], vectors[plain[::-1]]))
        kept = (np.einsum("ij,ij->i", vectors, vectors[original]) - stranger) / (1 - stranger)
        vectors, qualities = vectors[is_varied], kept[is_varied]
    terms = np.column_stack([vectors, np.ones(len(vectors))])
    ridge = (1 if np.isnan(faces.qualities).any() else 1e-6) * np.eye(terms.shape[1])
    return np.linalg.solve(terms.T @ terms + ridge, terms.T @ qualities).astype(np.float32)


def _draft(fold: Fold) -> Calibration:
    """A fold's cohort and levels, with no weights yet."""
    plain = fold.held[fold.held.are_plain]
    plain = plain[np.argsort(plain.people, kind="stable")[:3000]]
    pairs = np.triu_indices(len(plain.people), 1)
    cosines = (plain.features @ plain.features.T)[pairs]
    is_same = (plain.people[:, np.newaxis] == plain.people)[pairs]
    closest = float(np.quantile(cosines[is_same], 0.995))
    draft = replace(
        Calibration.untrained(plain.features.shape[1]),
        cohort=_cohort(fold.known),
        quality_axis=_quality_axis(fold.known),
        far=float(np.quantile(cosines[~is_same], FAR_SHARE)),
        copy=float(np.clip((3 * closest + 1) / 4, *_COPY_LIMITS)),
    )
    return _with_usual(draft, fold.held)


def _with_usual(draft: Calibration, faces: TrainingFaces) -> Calibration:
    plain = faces.features[faces.are_plain]
    usual = draft.penalties(np.array(spread_sample(plain, 3000))).mean()
    return replace(draft, usual_penalty=float(usual))


def _trials(fold: Fold, draft: Calibration, rng: np.random.Generator) -> Iterator[_Trial]:
    for kind, faces, rows, examples, is_stranger in usual_searches(fold.held, draft, rng):
        gallery, vectors = ArrayGallery(Facts.of(faces.features), rows), faces.features[examples]
        hits = gallery.nearest(vectors.sum(axis=0), NEIGHBOURS).ids
        is_same = faces.people[hits] == faces.people[examples[0]]
        outcome = _Outcome(kind, size_logit(gallery.size), is_same, is_stranger)
        yield _Trial(gallery, vectors, faces.features[hits], outcome)


def _evidence(trial: _Trial, draft: Calibration, expand: bool) -> Evidence:
    return gather_evidence(trial.gallery, trial.examples, trial.examples[:0], draft, expand)


def _penalty_gains(trials: Sequence[tuple[_Trial, Calibration]]) -> tuple[float, float]:
    """What commonness adds to a stranger's best cosine, and a lack of quality in those units.

    They are fitted on strangers alone: a poor face's true matches are weak too, which would hide
    them, and strangers must be turned away as often among poor faces as among good ones.
    """
    rows = []
    for trial, draft in trials:
        if trial.outcome.is_stranger and len(trial.examples) == 1:
            both = np.stack([trial.examples[0], trial.hits[0]])
            poor = draft.commonness(both).sum(), 2 - draft.qualities(both).sum()
            rows.append([*poor, trial.outcome.prior, 1, both[0] @ both[1]])
    table = np.array(rows)
    by_commonness, by_quality, *_ = np.linalg.lstsq(table[:, :-1], table[:, -1])[0]
    by_commonness = float(np.clip(by_commonness, 0.05, 1))
    return by_commonness, float(np.clip(by_quality / by_commonness, 0, 1))


def _plain_terms(trial: _Trial, draft: Calibration, likeness: bool) -> np.ndarray:
    """`PairTerms`, then the collection's likeness."""
    evidence, hits = _evidence(trial, draft, expand=False), trial.hits
    query, ones = evidence.query, np.ones(len(hits))
    last = ones * (draft.likeness(trial.gallery.sample(), query) if likeness else 0)
    penalties = draft.penalties(hits) + evidence.query_penalty
    return np.column_stack([hits @ query, penalties, ones / len(evidence.examples), ones, last])


def _fit(terms: Sequence[np.ndarray], outcomes: Sequence[_Outcome]) -> np.ndarray:
    """Each argument has an entry for each search."""
    each_hit = np.repeat([each.prior for each in outcomes], [len(rows) for rows in terms])
    is_same = np.concatenate([each.is_same for each in outcomes])
    return fit_logistic(np.concatenate(terms), is_same, each_hit, ridge=1e-3).astype(np.float32)


def _offset(
    terms: Sequence[np.ndarray],
    weights: ArrayLike,
    outcomes: Sequence[_Outcome],
    in_hard: float = STRANGERS_MATCHED,
) -> float:
    """What keeps strangers' matches rare in every kind of collection."""
    best: dict[str, list[float]] = {}
    for rows, outcome in zip(terms, outcomes, strict=True):
        if outcome.is_stranger and len(rows):
            logit = float((rows @ weights).max()) + outcome.prior
            best.setdefault(outcome.kind, []).append(logit)
    allowed = {kind: STRANGERS_MATCHED if kind.startswith(PLAIN) else in_hard for kind in best}
    return max(0.0, *(float(np.quantile(best[kind], 1 - allowed[kind])) for kind in best))
