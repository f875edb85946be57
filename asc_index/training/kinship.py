"""Train kinship-PRESET.npz: how to tell relatives apart, and follow one person through life."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np

from asc_index.attributes.logistic import fit_logistic
from asc_index.descriptors.subspaces import person_means
from asc_index.errors import InputError
from asc_index.evaluation import read_dataset
from asc_index.evaluation.families import read_albums
from asc_index.modelstore.archive import pack_arrays
from asc_index.pipeline import FoundFace, Pipeline, Settings, gather_models
from asc_index.pipeline.models import ModelsDir
from asc_index.pipeline.preset import kinship_file
from asc_index.presets.projected import identity_stamp
from asc_index.progress import Progress
from asc_index.ranking.calibration import Calibration, size_logit
from asc_index.ranking.gallery import Facts
from asc_index.ranking.kinship import (
    LARGEST_TRAINED,
    ROUNDS,
    SURE,
    Kinship,
    Network,
    Pairs,
    Seen,
    chances_of,
)
from asc_index.ranking.neighbourhood import Neighbourhood
from asc_index.ranking.vector import VectorRanker
from asc_index.training.identity_faces import TrainingFaces, measure_albums, measure_faces
from asc_index.training.kinship_trials import Trial, make_trials
from asc_index.training.sampling import list_photos, write_model

_FEWEST = 5  # families, and people whose lives are shown
_FOLDS = 5
_SHRINKAGE = 1.0  # the identity's share in the metric, against the mean variance within a person
_UNITS, _RIDGE = 32, 0.1


@dataclass(frozen=True, eq=False)
class KinshipFaces:
    """What the model learns from. The `features` are vectors as an index stores them."""

    usual: TrainingFaces  # as for the identity model
    families: TrainingFaces
    lives: TrainingFaces


def train_kinship(
    photos: Path,
    out: Path,
    settings: Settings,
    *,
    families: Path,
    ages: Path,
    also: Sequence[Path] = (),
    strangers: Path | None = None,
    models: ModelsDir = None,
    progress: Progress | None = None,
) -> Path:
    """Write a preset's kinship model into `out`. It fits only the identity model that it saw.

    `photos`, `also` and `strangers` are as for `train_identity`. `families` has albums as
    `evaluate` reads them. `ages` has a folder a person, with photos through life.
    """
    pipeline = Pipeline(settings, gather_models(settings, models, missing_ok=True), models)
    if kinship_file(settings.preset) not in pipeline.preset.model_names:
        raise InputError(f"the {settings.preset} preset takes no kinship model: see --preset")
    ranker = pipeline.ranker
    assert isinstance(ranker, VectorRanker)
    faces = measure_kinship_faces(pipeline, [photos, *also], families, ages, strangers, progress)
    return write_kinship(pipeline, learn_kinship(faces, ranker.calibration), out)


def write_kinship(pipeline: Pipeline, kinship: Kinship, out: Path) -> Path:
    arrays = kinship.to_arrays() | {"identity": [identity_stamp(pipeline.setup)]}
    return write_model(out, kinship_file(pipeline.preset.name), pack_arrays(arrays))


def measure_kinship_faces(
    pipeline: Pipeline,
    named: Sequence[Path],
    families: Path,
    ages: Path,
    strangers: Path | None,
    progress: Progress | None,
) -> KinshipFaces:
    if (albums := read_albums(families)) is None or len(albums.by_folder()) < _FEWEST:
        raise InputError(f"{families}: training needs {_FEWEST} folders that a faces.csv names")
    if len(set((lives := read_dataset(ages)).people)) < _FEWEST:
        raise InputError(f"{ages}: training needs the photos of {_FEWEST} people or more")
    datasets, unnamed = list(map(read_dataset, named)), list_photos(strangers) if strangers else []

    def vector(face: FoundFace) -> tuple[np.ndarray, float]:
        return pipeline.embedder.embed([face]).vectors[0], 1.0

    return KinshipFaces(
        measure_faces(pipeline, datasets, unnamed, vector, progress),
        measure_albums(pipeline, albums, vector, progress),
        (aged := measure_faces(pipeline, [lives], [], vector, progress))[aged.are_plain],
    )


def learn_kinship(given: KinshipFaces, calibration: Calibration) -> Kinship:
    """Each stage learns from what the stages before it make of the trials."""
    faces = _joined([given.usual, given.families, given.lives])
    counts = [len(each.people) for each in (given.usual, given.families, given.lives)]
    is_family, is_life = (np.repeat([0, 1, 2], counts) == part for part in (1, 2))
    metric = _metric(faces[is_family], faces[is_life])
    kinship = replace(Kinship.untrained(calibration), metric=metric)
    # The networks must see each face through a metric that has not learned from its person.
    folds = np.where(is_family, faces.sources, faces.people) % _FOLDS
    viewers = [
        replace(kinship, metric=_metric(faces[is_family & kept], faces[is_life & kept]))
        for kept in folds != np.arange(_FOLDS)[:, np.newaxis]
    ]

    def view(some: Facts) -> np.ndarray:
        views = np.empty_like(some.vectors)
        for fold, viewer in enumerate(viewers):
            is_held = folds[some.ids] == fold
            views[is_held] = viewer.view(some.vectors[is_held])
        return views

    school = _School(faces.people, view, list(make_trials(faces, is_family, is_life, kinship)))

    kinship = replace(kinship, start=fit_logistic(*school.first_pairs()).astype(np.float32))
    for _ in range(ROUNDS):
        network = _fit_network(*school.next_pairs(kinship))
        kinship = replace(kinship, rounds=[*kinship.rounds, network])
    return replace(kinship, hits=_fit_network(*school.outsiders(kinship)))


class _School:
    """Turns the trials into examples for each stage: (n, terms) evidence, and the truth."""

    def __init__(
        self, people: np.ndarray, view: Callable[[Facts], np.ndarray], trials: Sequence[Trial]
    ) -> None:
        self._people, self._view, self._trials = people, view, trials
        self._rng = np.random.default_rng(0)

    def first_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        def examples(trial: Trial) -> tuple[np.ndarray, np.ndarray]:
            seen, size = self._seen(trial), min(trial.members.size, LARGEST_TRAINED)
            one, other = self._chosen(trial, seen.views @ seen.views.T * 20 - 8)
            cosines = np.einsum("ij,ij->i", seen.views[one], seen.views[other])
            rest = np.tile([size_logit(size), 1], (len(one), 1))
            terms = np.column_stack([cosines, seen.penalties[one] + seen.penalties[other], rest])
            return terms, self._are_same(trial, one, other)

        return _stacked(map(examples, self._trials))

    def next_pairs(self, kinship: Kinship) -> tuple[np.ndarray, ...]:
        def examples(trial: Trial) -> tuple[np.ndarray, np.ndarray]:
            members = trial.members
            size = min(members.size, LARGEST_TRAINED)
            pairs = Pairs(kinship, self._seen(trial), size, trial.groups)
            logits = pairs.first_logits()
            for network in kinship.rounds:
                logits = pairs.judged(network, logits)
            one, other = self._chosen(trial, logits)
            return pairs.terms(logits, one, other).T, self._are_same(trial, one, other)

        return self._weighed(examples)

    def outsiders(self, kinship: Kinship) -> tuple[np.ndarray, ...]:
        def examples(trial: Trial) -> tuple[np.ndarray, np.ndarray]:
            around, outsiders = self._settled(trial, kinship), trial.outsiders
            seen = around.see_hits(outsiders.vectors, outsiders.__getitem__)
            terms = around.hit_terms(seen._replace(views=self._view(outsiders)))
            return terms.T, self._people[outsiders.ids] == self._people[trial.members.faces.ids[0]]

        return self._weighed(examples)

    def _weighed(
        self, examples: Callable[[Trial], tuple[np.ndarray, np.ndarray]]
    ) -> tuple[np.ndarray, ...]:
        """Those of all the trials, and a weight for each."""
        parts = list(map(examples, self._trials))
        costs = np.repeat([t.kind.wariness for t in self._trials], [len(each) for each, _ in parts])
        terms, is_same = _stacked(iter(parts))
        return terms, is_same, np.where(is_same, 1, costs)

    def _seen(self, trial: Trial) -> Seen:
        return Seen(trial.members.faces, self._view(trial.members.faces), trial.penalties)

    def _settled(self, trial: Trial, kinship: Kinship) -> Neighbourhood:
        members, seen = trial.members, self._seen(trial)
        logits = kinship.logits(seen, members.size, trial.groups, members.examples)
        return Neighbourhood(kinship, seen, members.examples, members.size, logits)

    def _chosen(self, trial: Trial, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pairs to learn from: mostly those that may be one person, and the query's above all."""
        one, other = np.triu_indices(len(logits), 1)
        values = logits[one, other]
        odds = (chances_of(values + 3) + 0.03) * np.where(one == 0, len(logits) / 2, 1)
        odds *= np.abs(values) != SURE
        is_chosen = self._rng.random(len(odds)) * odds.sum() < trial.kind.pairs * odds
        return one[is_chosen], other[is_chosen]

    def _are_same(self, trial: Trial, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        people = self._people[trial.members.faces.ids]
        return np.asarray(people[one] == people[other])


def _stacked(parts: Iterator[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    evidence, truth = zip(*parts, strict=True)
    return np.concatenate(evidence), np.concatenate(truth)


def _joined(parts: Sequence[TrainingFaces]) -> TrainingFaces:
    """No person or photo is in two of the parts."""
    columns = {each.name: [getattr(p, each.name) for p in parts] for each in fields(TrainingFaces)}
    for name in ("people", "photos"):
        starts = np.cumsum([0, *(each.max() + 1 for each in columns[name][:-1])])
        columns[name] = [each + start for each, start in zip(columns[name], starts, strict=True)]
    return TrainingFaces(**{name: np.concatenate(each) for name, each in columns.items()})


def _metric(families: TrainingFaces, lives: TrainingFaces) -> np.ndarray:
    """Whiten the spread within a person, and take away half of what such faces have in common."""

    def spread(faces: TrainingFaces) -> np.ndarray:
        means, rows = person_means(faces.features, faces.people)
        counts = np.bincount(rows)[rows, np.newaxis]
        residuals = (faces.features - means[rows]) * np.sqrt(counts / np.maximum(counts - 1, 1))
        return np.asarray(residuals.T @ residuals / max((counts > 1).sum(), 1))

    variances, axes = np.linalg.eigh(spread(families) + spread(lives))
    matrix = axes / np.sqrt(variances / variances.mean() + _SHRINKAGE) @ axes.T
    centre = (families.features.mean(axis=0) + lives.features.mean(axis=0)) / 4
    return np.vstack([matrix, -centre @ matrix]).astype(np.float32)


def _fit_network(terms: np.ndarray, is_same: np.ndarray, weights: np.ndarray) -> Network:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    mean, scale = terms.mean(axis=0), terms.std(axis=0) + 1e-6
    model = MLPClassifier(
        [_UNITS], alpha=_RIDGE, batch_size=512, random_state=0, warm_start=True, n_iter_no_change=99
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for rate, epochs in ((3e-3, 30), (3e-4, 6)):  # small steps last, to settle
            model.set_params(learning_rate_init=rate, max_iter=epochs)
            model.fit(((terms - mean) / scale).astype(np.float32), is_same, weights)
    hidden = model.coefs_[0].T / scale
    return Network(
        np.column_stack([hidden, model.intercepts_[0] - hidden @ mean]).astype(np.float32),
        np.append(model.coefs_[1], model.intercepts_[1]).astype(np.float32),
    )
