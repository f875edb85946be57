"""The tables and figures of the MASCDL paper, on any data set.

Suchitra, "Face Image Retrieval of Efficient Sparse Code words and Multiple Attribute in Binning
Image" (2017). docs/methods.md says how each of its steps is read.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np

from asc_index.attributes.teaching import FEWEST_EXAMPLES, teach
from asc_index.descriptors import PATCH_COUNT
from asc_index.errors import InputError
from asc_index.evaluation.datasets import Dataset, some_of
from asc_index.evaluation.papers import mascdl_figures as figures
from asc_index.evaluation.papers import mascdl_tables as tables
from asc_index.evaluation.papers.mascdl_faces import Faces, read_faces
from asc_index.evaluation.papers.mascdl_lab import Experiment, Lab, scattered_patches
from asc_index.evaluation.report import METHOD, Report
from asc_index.pipeline import Pipeline, Settings, gather_models
from asc_index.pipeline.models import ModelsDir
from asc_index.presets.paper.learner import Learner
from asc_index.tables import read_attribute_table

MOST_PHOTOS = 60_000  # all of PubFig; their faces are held in memory, at about 150 kB each


@dataclass(frozen=True)
class Scope:
    """How much is computed. Time grows with the patches, and with the faces of both sets."""

    min_photos: int = 2
    queries_per_person: int | None = None
    most_queries: int = 500  # more are sampled evenly
    most_training_photos: int = 1500
    patches: int = PATCH_COUNT  # for Table II and the comparison of coders
    study_patches: int = 35  # for Tables III and IV, the threshold T and binning
    sweep_patches: int = 10  # for the sweeps of K and lambda
    seed: int = 0

    def __post_init__(self) -> None:
        for patches in (self.patches, self.study_patches, self.sweep_patches):
            if not 1 <= patches <= PATCH_COUNT:
                raise InputError(f"the patches must number 1 to {PATCH_COUNT}, not {patches}")
        if min(self.most_queries, self.most_training_photos) < 1:
            raise InputError("there must be at least one query and one training photo")


def reproduce_mascdl(
    dataset: Dataset,
    *,
    training: Sequence[Path] = (),
    attributes: Path | None = None,
    settings: Settings | None = None,
    scope: Scope | None = None,
    models: ModelsDir = None,
    progress: Callable[[int, int], None] | None = None,
) -> Report:
    """Tables II to IV, the sweeps of T, K and lambda, binning, and ranked results.

    Dictionaries are learned from the `training` photos, or else from the data set's own. Table IV
    names attributes that no bundled classifier infers; for this run only, they are learned from
    the table `attributes`. `progress` counts photos, and then the report's parts.
    """
    settings, scope = replace(settings or Settings(), preset="paper"), scope or Scope()
    if len(dataset.names) > MOST_PHOTOS:
        raise InputError(f"{dataset.folder}: more than {MOST_PHOTOS:,} photos; give a subset")
    pipeline = Pipeline(settings, gather_models(settings, models, missing_ok=True), models)
    # Every coder is compared, whichever one the settings name.
    replace(settings.paper, coder="mascdl").check_attributes(pipeline.attribute_names)
    report = Report(f"MASCDL and its baselines on {dataset.folder.name}")
    experiment = _experiment(pipeline, dataset, training, attributes, scope, report, progress)
    signature = settings.paper.compared_attributes(pipeline.attribute_names)
    paper = replace(settings.paper, signature=signature)
    report.text(
        f"{len(experiment.queries):,} queries search {len(experiment.gallery.all):,} faces in "
        f"{len(dataset.names):,} photos. K is {paper.atoms}, lambda {paper.lam:g}, sigma "
        f"{paper.sigma:g} and beta {paper.beta:g}; the seed is {scope.seed}. {METHOD} The paper "
        "used 20 queries on a part of PubFig, so compare the order of its methods, not the values."
    )

    def labs(patch_count: int) -> dict[str, Lab]:
        """One for LBP and one for the chosen descriptor, which comes last."""
        patches = scattered_patches(patch_count)
        names = dict.fromkeys(["lbp", settings.descriptor])
        return {name.upper(): Lab(experiment, name, patches, paper) for name in names}

    whole, study = labs(scope.patches), labs(scope.study_patches)
    *_, whole_lab = whole.values()
    *_, study_lab = study.values()
    *_, sweep_lab = labs(scope.sweep_patches).values()
    parts: list[Callable[[], None]] = [
        lambda: figures.add_stages(report, pipeline, dataset, experiment),
        lambda: tables.add_descriptors(report, whole, paper),
        lambda: tables.add_coders(report, whole_lab, paper),
        lambda: tables.add_attribute_tables(report, study_lab, paper),
        lambda: figures.add_threshold_sweeps(report, study, paper),
        lambda: figures.add_size_and_lambda_sweeps(report, sweep_lab, paper),
        lambda: figures.add_binning(report, study_lab),
        lambda: figures.add_ranked_results(report, whole_lab, paper),
    ]
    for done, add_part in enumerate(parts):
        if progress:
            progress(done, len(parts))
        add_part()
    return report


def _experiment(
    pipeline: Pipeline,
    dataset: Dataset,
    training: Sequence[Path],
    attributes: Path | None,
    scope: Scope,
    report: Report,
    progress: Callable[[int, int], None] | None,
) -> Experiment:
    """Read the photos, and note in the report whatever bears on the figures."""
    asked = dataset.queries(scope.min_photos, scope.queries_per_person)
    queries = asked[_spread(len(asked), scope.most_queries)]
    source = training or dataset.paths
    sample = [source[place] for place in _spread(len(source), scope.most_training_photos)]
    labels = _extra_labels(attributes, sample, pipeline.attribute_names)
    done = count(1)

    def on_photo() -> None:
        if progress:
            progress(next(done), len(dataset.names) + len(sample))

    gallery = read_faces(pipeline, dataset.paths, set(queries.tolist()), scope.seed, on_photo)
    if not any(query in gallery.central for query in queries):
        raise InputError(
            f"{dataset.folder}: no query shows a face; for tight crops, give --cropped"
        )
    learned_from = read_faces(pipeline, sample, on_photo=on_photo).only_central()
    if not learned_from.all:
        raise InputError(f"no face was found in the training photos, such as {sample[0]}")

    for note in (*dataset.notes, *dataset.too_few_note(scope.min_photos, "are not queried")):
        report.note(note)
    if len(queries) < len(asked):
        report.note(f"Of {len(asked):,} possible queries, {len(queries):,} are sampled evenly")
    if not training:
        report.note("No training photos were given, so everything is learned from those searched")
    for error in (*gallery.unreadable, *(learned_from.unreadable if training else ())):
        report.note(f"Unreadable, and so never found nor learned from: {error}")
    if faceless := [name for n, name in enumerate(dataset.names) if n not in gallery.central]:
        report.note(f"Photos with no face are never found, and score 0: {some_of(faceless)}")
    names, known = _probabilities(pipeline.attribute_names, labels, gallery, learned_from)
    learner = Learner(seed=scope.seed)
    return Experiment(
        dataset.people,
        queries,
        gallery,
        learned_from,
        names,
        known[0],
        known[1],
        learner,
        not training,
    )


def _extra_labels(
    attributes: Path | None, photos: Sequence[Path], bundled: Sequence[str]
) -> dict[str, np.ndarray]:
    """The table's columns for those of the paper's attributes that are not bundled."""
    if attributes is None:
        return {}
    table = read_attribute_table(attributes)
    names = [name for name in tables.ATTRIBUTES if name in table.names and name not in bundled]
    return dict(zip(names, table.labels_for(photos, names).T, strict=True))


def _probabilities(
    bundled: Sequence[str], labels: dict[str, np.ndarray], gallery: Faces, training: Faces
) -> tuple[tuple[str, ...], list[np.ndarray]]:
    """All attributes' names, and their probabilities in the gallery and in the training faces."""
    sets = (gallery.all, training.all)
    appearances = [np.array([face.appearance for face in faces]) for faces in sets]
    columns = [[np.array([face.probabilities for face in faces])] for faces in sets]
    names = list(bundled)
    for name, by_photo in labels.items():
        marks = by_photo[[face.photo for face in training.all]]
        if min((marks == 0).sum(), (marks == 1).sum()) >= FEWEST_EXAMPLES:
            marked = ~np.isnan(marks)
            classifier = teach(appearances[1][marked], marks[marked] == 1, appearances[1])
            for own, appearance in zip(columns, appearances, strict=True):
                own.append(classifier.probabilities(appearance)[:, None])
            names.append(name)
    return tuple(names), [np.hstack(own) for own in columns]


def _spread(total: int, most: int) -> np.ndarray:
    kept = min(total, most)
    return np.arange(kept) * total // kept
