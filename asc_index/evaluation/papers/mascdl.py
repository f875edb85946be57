"""The tables and figures of the MASCDL paper, on any data set.

Suchitra, "Face Image Retrieval of Efficient Sparse Code words and Multiple Attribute in Binning
Image" (2017). docs/methods.md says how each of its steps is read.
"""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from asc_index.attributes.teaching import FEWEST_EXAMPLES, teach
from asc_index.errors import InputError
from asc_index.evaluation.datasets import Dataset, some_of, spread_sample
from asc_index.evaluation.papers import mascdl_figures as figures
from asc_index.evaluation.papers import mascdl_tables as tables
from asc_index.evaluation.papers.mascdl_faces import Experiment, TrialFace, read_faces
from asc_index.evaluation.papers.mascdl_trials import Trials
from asc_index.evaluation.report import METHOD, Report
from asc_index.pipeline import Pipeline, Settings, gather_models
from asc_index.pipeline.models import ModelsDir
from asc_index.progress import Progress, counted
from asc_index.tables import read_attribute_table

MOST_PHOTOS = 60_000  # all of PubFig; their faces are held in memory, at about 150 kB each


@dataclass(frozen=True)
class TrialSize:
    """How much is computed. Time grows with the patches, and with the faces of both sets."""

    min_photos: int
    queries_per_person: int | None
    most_queries: int  # more are sampled evenly
    most_training_photos: int
    patches: int  # for Table II and the comparison of coders
    study_patches: int  # for Tables III and IV, the threshold T and binning
    sweep_patches: int  # for the sweeps of K and lambda
    seed: int


def reproduce_mascdl(
    dataset: Dataset,
    *,
    training: Sequence[Path] = (),
    attributes: Path | None = None,
    settings: Settings,
    scope: TrialSize,
    models: ModelsDir = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Report:
    """Tables II to IV, the sweeps of T, K and lambda, binning, and ranked results.

    Dictionaries are learned from the `training` photos, or else from the data set's own. Table IV
    names attributes that no bundled classifier infers; for this run only, they are learned from
    the table `attributes`. `progress` counts photos, and then the report's parts.
    """
    if len(dataset.names) > MOST_PHOTOS:
        raise InputError(f"{dataset.folder}: more than {MOST_PHOTOS:,} photos; give a subset")
    pipeline = Pipeline(settings, gather_models(settings, models, missing_ok=True), models)
    # Every coder is compared, whichever one the settings name.
    replace(settings.paper, coder="mascdl").check_attributes(pipeline.attribute_names)
    report = Report(f"MASCDL and its baselines on {dataset.folder.name}")
    asked = dataset.queries(scope.min_photos, scope.queries_per_person)
    queries = np.array(spread_sample(asked, scope.most_queries))
    sample = spread_sample(training or dataset.paths, scope.most_training_photos)
    report.note(*dataset.notes, *dataset.too_few_note(scope.min_photos, "are not queried"))
    if len(queries) < len(asked):
        report.note(f"Of {len(asked):,} possible queries, {len(queries):,} are sampled evenly")
    labels = _extra_labels(attributes, sample, pipeline.attribute_names, report)

    faces, errors = read_faces(pipeline, dataset.paths, set(queries), scope.seed, workers, progress)
    shown = {face.photo for face in faces}
    if shown.isdisjoint(queries):
        raise InputError(f"{dataset.folder}: no query shows a face; for crops, give --cropped")
    seen, unseen = read_faces(pipeline, sample, workers=workers, progress=progress)
    if not (seen := [face for face in seen if face.is_central]):
        raise InputError(f"no face was found in the training photos, such as {sample[0]}")
    if not training:
        report.note("No training photos were given, so all is learned from those searched")
    for error in dict.fromkeys(map(str, errors + unseen)):
        report.note(f"Unreadable, so never found nor learned from: {error}")
    if faceless := [name for photo, name in enumerate(dataset.names) if photo not in shown]:
        report.note(f"Photos with no face are never found, and score 0: {some_of(faceless)}")
    names = (*pipeline.attribute_names, *_teach(labels, faces, seen, report))
    experiment = Experiment(
        pipeline, dataset.people, queries, faces, seen, names, not training, scope.seed, workers
    )
    signature = settings.paper.compared_attributes(pipeline.attribute_names)
    paper = replace(settings.paper, signature=signature)
    report.text(
        f"{len(queries):,} queries search {len(faces):,} faces in "
        f"{len(dataset.names):,} photos. K is {paper.atoms}, lambda {paper.lam:g}, sigma "
        f"{paper.sigma:g} and beta {paper.beta:g}; the seed is {scope.seed}. {METHOD} The paper "
        "used 20 queries on a part of PubFig, so compare the order of its methods, not the values."
    )
    with tempfile.TemporaryDirectory() as folder:
        own = settings.descriptor
        whole, study, sweep = (
            {name.upper(): Trials(experiment, name, patches, folder) for name in ("lbp", own)}
            for patches in (scope.patches, scope.study_patches, scope.sweep_patches)
        )
        own = own.upper()
        parts: list[Callable[[], None]] = [
            lambda: figures.add_stages(report, dataset, experiment),
            lambda: tables.add_descriptors(report, whole, paper),
            lambda: tables.add_coders(report, whole[own], paper),
            lambda: tables.add_attribute_tables(report, study[own], paper),
            lambda: figures.add_threshold_sweeps(report, study, paper),
            lambda: figures.add_size_and_lambda_sweeps(report, sweep[own], paper),
            lambda: figures.add_binning(report, study[own], paper),
            lambda: figures.add_ranked_results(report, whole[own], paper),
        ]
        for add_part in counted(parts, progress, len(parts)):
            add_part()
    return report


def _extra_labels(
    attributes: Path | None, photos: Sequence[Path], bundled: Sequence[str], report: Report
) -> dict[str, np.ndarray]:
    """The table's columns for those of the paper's attributes that are not bundled."""
    wanted = [name for name in tables.ATTRIBUTES if name not in bundled]
    if attributes is None:
        report.note(f"Rows with {', '.join(wanted)} are empty: they need a table, --attributes")
        return {}
    table, names = read_attribute_table(attributes), []
    for name in wanted:
        try:
            names.append(table.names[table.origin_of(name)])
        except InputError as error:
            report.note(f"Rows with {name} are empty: {error}")
    return dict(zip(names, table.labels_for(photos, names).T, strict=True))


def _teach(
    labels: dict[str, np.ndarray],
    gallery: list[TrialFace],
    training: list[TrialFace],
    report: Report,
) -> list[str]:
    """Add each attribute that can be learned to every face's probabilities, and name those."""
    faces, names = training + gallery, []
    looks = np.array([face.appearance for face in faces])
    for name, by_photo in labels.items():
        marks, seen = by_photo[[face.photo for face in training]], looks[: len(training)]
        if min((marks == 0).sum(), (marks == 1).sum()) < FEWEST_EXAMPLES:
            report.note(f"Rows with {name} are empty: too few training photos have or lack it")
            continue
        classifier = teach(seen[~np.isnan(marks)], marks[~np.isnan(marks)] == 1, seen)
        for face, probability in zip(faces, classifier.probabilities(looks), strict=True):
            face.probabilities = np.append(face.probabilities, probability)
        names.append(name)
    return names
