"""`evaluate`: from a folder of known people to figures, through a real index."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np

from asc_index.attributes.names import resolve
from asc_index.collection.arguments import one_or_many
from asc_index.collection.index import Index
from asc_index.engine import is_index
from asc_index.errors import InputError
from asc_index.evaluation.datasets import Dataset, read_dataset, some_of
from asc_index.evaluation.detection import MarkedPhotos, judge_faces, read_marked_photos
from asc_index.evaluation.families import FEWEST_FOR_QUERIES, evaluate_albums, read_albums
from asc_index.evaluation.layouts import CFP
from asc_index.evaluation.matches import NOT_FOUND, LabelledFaces, score_people
from asc_index.evaluation.own_vectors import rank_by_vectors
from asc_index.evaluation.paired import PairedEvaluation
from asc_index.evaluation.rankings import KEPT_DEPTH
from asc_index.evaluation.results import (
    AlbumEvaluation,
    DetectionEvaluation,
    Evaluation,
    Measured,
    flat_settings,
)
from asc_index.evaluation.retrieval import IndexedDataset, Protocol
from asc_index.pipeline import Settings, default_preset, gather_models, needs_fitting
from asc_index.progress import Progress, stepper
from asc_index.tables import read_attribute_table

PathLike = str | os.PathLike[str]

USUAL_FILTERS = ("eyeglasses", "smiling", "teeth_not_visible")
_CFP_QUERIES = 2  # a person: the first frontal photos


def evaluate(
    photos: PathLike | Dataset,
    *,
    preset: str | Sequence[str] | None = None,
    settings: Settings | Sequence[Settings] | None = None,
    vectors: PathLike | None = None,
    **options: Any,
) -> Evaluation | DetectionEvaluation | AlbumEvaluation | PairedEvaluation:
    """Index photos of known people, and measure its rankings, matches and groups.

    Several presets or settings are compared in pairs, and so is a file of one's own `vectors`.
    The other keywords are those of `evaluate_one`.
    """
    presets = list(dict.fromkeys(one_or_many(preset))) or [None]
    ways = [(name, each) for each in dict.fromkeys(one_or_many(settings)) for name in presets]
    if len(ways) == 1 and vectors is None:
        return evaluate_one(photos, preset=ways[0][0], settings=ways[0][1], **options)
    if len(ways) > 1 and options.get("index"):
        raise InputError("one --index cannot hold several presets: leave it out")
    own = {}
    if vectors is not None:  # first, so that a bad file is refused before the long work
        is_labelled = isinstance(photos, Dataset) or options.get("labels") or options.get("layout")
        has_albums = not is_labelled and read_albums(Path(cast(PathLike, photos)))
        if has_albums or options.get("faces") or options.get("boxes"):
            raise InputError("--vectors ranks whole photos, and takes no table of faces or boxes")
        if not isinstance(photos, Dataset):
            photos = read_dataset(photos, options.pop("labels", None), options.pop("layout", None))
        rules = Protocol(**{f.name: options[f.name] for f in fields(Protocol) if f.name in options})
        queries = _queries(photos, rules)[1]
        own[Path(vectors).name] = rank_by_vectors(Path(vectors), photos, queries, rules.seed)
    runs: dict[str, Measured] = {}
    for name, each in ways:
        run = evaluate_one(photos, preset=name, settings=each, **options)
        label = run.settings.preset
        runs[f"{label} {len(runs) + 1}" if label in runs else label] = run
    return PairedEvaluation(runs, own, options.get("seed", 0))


def evaluate_one(
    photos: PathLike | Dataset,
    *,
    labels: PathLike | None = None,
    layout: str | None = None,
    boxes: PathLike | None = None,
    faces: PathLike | None = None,
    attributes: PathLike | None = None,
    filters: Sequence[str] = (),
    preset: str | None = None,
    settings: Settings | None = None,
    cropped: bool | None = None,
    recognizer: PathLike | None = None,
    device: str | None = None,
    index: PathLike | None = None,
    models: PathLike | None = None,
    workers: int | None = None,
    whole_rankings: bool = False,
    progress: Progress | None = None,
    **protocol: Any,
) -> Evaluation | DetectionEvaluation | AlbumEvaluation:
    """Index photos of known people, search for each query's person, and measure the rankings.

    The index is temporary unless `index` names a folder, where it is kept or reused. With the
    table `attributes`, the queries are also run with each of `filters` required. The other
    keywords are the fields of `Protocol`. `progress` counts photos, and then queries.

    With a table of `boxes`, given or found beside the photos, it measures detection instead. With
    one of `faces`, which names a person for each box, each folder gets an index of its own.
    """
    rules = Protocol(**protocol)
    given: dict[str, Any] = {"preset": preset, "cropped": cropped, "recognizer": recognizer}
    changes = {name: value for name, value in given.items() if value is not None}
    settings = replace(settings or base_settings(index, models), **changes)
    opening = _opened(index, settings, models, device)
    asks_about_people = labels or layout or attributes or filters or whole_rankings
    if isinstance(photos, Dataset) or labels or layout or boxes:
        if faces is not None:
            raise InputError(
                "--faces says who is where, and takes no --labels, --layout or --boxes"
            )
    elif albums := read_albums(Path(photos), Path(faces) if faces else None):
        if index or asks_about_people:
            raise InputError(
                f"{photos}: its table of faces has each folder measured in an index of its own, "
                "which allows no --index, --attributes, --with or --trec"
            )
        create = partial(Index.create, settings=settings, models=models, device=device)
        rules = replace(rules, min_photos=protocol.get("min_photos", FEWEST_FOR_QUERIES))
        return evaluate_albums(albums, create, rules, workers, progress)
    if isinstance(photos, Dataset) or asks_about_people or rules != Protocol(seed=rules.seed):
        if boxes is not None:
            raise InputError("--boxes measures detection, and takes no option of retrieval")
    elif marked := read_marked_photos(Path(photos), Path(boxes) if boxes else None):
        with opening as opened:
            indexed = _indexed(opened, marked.dataset, workers, progress)
            return _detection(indexed, marked, rules.seed)
    dataset = photos if isinstance(photos, Dataset) else read_dataset(photos, labels, layout)
    is_profile = np.zeros(len(dataset.names), bool)
    if dataset.layout == "cfp":
        is_profile[:] = [CFP.findall(name)[-1][1] == "profile" for name in dataset.names]
    rules, queries = _queries(dataset, rules)
    notes = [*dataset.notes, *dataset.too_few_note(rules.min_photos, "are searched, not queried")]
    filtered = _filtered_queries(dataset, queries, attributes, filters, notes)
    for_profiles = dataset.with_relevant(queries, is_profile)
    with opening as opened:
        for name in filtered:
            resolve(name, opened.attribute_names)
        indexed = _indexed(opened, dataset, workers, progress)
        if not indexed.face_count:
            reason = next((f.reason for f in indexed.files if f.state == "unreadable"), None)
            advice = reason or "if the photos are tight crops, give --cropped"
            raise InputError(f"{dataset.folder}: no face was found in any photo; {advice}")
        used = opened.profile.settings
        if needs_fitting(used, gather_models(used, models)):
            notes.append(
                "No trained model fits these settings; one was learned from indexed photos"
            )
        if rules.codewords:
            opened.engine.maintain(force_dictionary=True)
        total = len(queries) + len(for_profiles) + sum(len(asked) for asked, _ in filtered.values())
        on_query = stepper(progress, total + len(queries))
        rank = partial(indexed.rankings, protocol=rules, on_query=on_query)
        central = (indexed.central_face(photo) for photo in range(len(dataset.names)))
        ids = np.array([NOT_FOUND if face is None else face for face in central], np.int64)
        profiles = partial(rank, eligible=is_profile, among=is_profile)
        return Evaluation(
            dataset,
            used,
            indexed.face_count,
            (*notes, *indexed.notes(queries)),
            rules,
            rank(queries, depth=None if whole_rankings else KEPT_DEPTH),
            {
                name: rank(asked, require={name: True}, eligible=having)
                for name, (asked, having) in filtered.items()
            },
            profiles(for_profiles) if len(for_profiles) else None,
            whole_rankings,
            score_people(
                opened, LabelledFaces(ids, np.array(dataset.people), queries), rules, on_query
            ),
        )


def _queries(dataset: Dataset, rules: Protocol) -> tuple[Protocol, np.ndarray]:
    if dataset.layout == "cfp":
        rules = replace(rules, queries_per_person=rules.queries_per_person or _CFP_QUERIES)
    return rules, dataset.queries(rules.min_photos, rules.queries_per_person)


def _detection(indexed: IndexedDataset, marked: MarkedPhotos, seed: int) -> DetectionEvaluation:
    found = ([face.box for face in file.faces] for file in indexed.files)
    counts = np.array(list(map(judge_faces, found, marked.marks)))
    notes = (*marked.dataset.notes, *indexed.unreadable())
    settings = indexed.index.profile.settings
    return DetectionEvaluation(marked.dataset, settings, indexed.face_count, notes, counts, seed)


def _filtered_queries(
    dataset: Dataset,
    queries: np.ndarray,
    attributes: PathLike | None,
    filters: Sequence[str],
    notes: list[str],
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each filter, the queries that have a relevant photo, and a mask of those that pass."""
    if attributes is None:
        if filters:
            raise InputError("--with needs --attributes, a table of which photos have them")
        return {}
    table = read_attribute_table(attributes)
    usual = [name for name in USUAL_FILTERS if name in (*table.names, *table.ignored)]
    names = list(dict.fromkeys(table.names[table.origin_of(name)] for name in filters or usual))
    if not names:
        raise InputError(
            f"{table.rows.path}: it has none of {', '.join(USUAL_FILTERS)}; choose by --with"
        )
    labels = table.labels_for(dataset.paths, names)
    if unknown := [dataset.names[n] for n in np.flatnonzero(np.isnan(labels).any(axis=1))]:
        notes.append(f"Photos whose attributes are not given count as without: {some_of(unknown)}")
    filtered = {}
    for name, having in zip(names, (labels == 1).T, strict=True):
        if len(asked := dataset.with_relevant(queries, having)):
            filtered[name] = asked, having
        else:
            notes.append(f"No query's person has another photo with {name}, so it is not measured")
    return filtered


def base_settings(index: PathLike | None, models: PathLike | None) -> Settings:
    """Those of the index, if there is one, and else those that a new one would get."""
    if index is None or not is_index(index):
        return Settings(default_preset(models))
    with Index.open(index, models=models) as opened:
        return opened.profile.settings


@contextmanager
def _opened(
    folder: PathLike | None, settings: Settings, models: PathLike | None, device: str | None
) -> Iterator[Index]:
    with tempfile.TemporaryDirectory() as temporary:
        folder = folder or Path(temporary, "evaluation.asc")
        if is_index(folder):
            _require_same(folder, base_settings(folder, models), settings)
            index = Index.open(folder, models=models, device=device)
        else:
            index = Index.create(folder, settings=settings, models=models, device=device)
        with index:
            yield index


def _require_same(folder: PathLike, built: Settings, wanted: Settings) -> None:
    have, want = flat_settings(built), flat_settings(wanted)
    for name, value in have.items():
        if value != want[name]:
            raise InputError(
                f"{os.fspath(folder)} was built with {name} {value}, not {want[name]}: "
                "name another --index, or none"
            )


def _indexed(
    index: Index, dataset: Dataset, workers: int | None, progress: Progress | None
) -> IndexedDataset:
    """Bring the index up to date if it is of these photos alone; any other stays untouched."""
    sources = [dataset.folder] if dataset.is_whole_folder else dataset.paths
    roots = {Path(root.path) for root in index.status().roots}
    if roots <= set(sources) and os.access(index.folder, os.W_OK):
        index.add(sources, workers=workers, progress=progress)
    indexed = IndexedDataset(index, dataset)
    if absent := indexed.names_in_state("new", "ignored", "missing"):
        raise InputError(
            f"{index.folder} lacks {some_of(absent)}: build it first, or name a new --index"
        )
    return indexed
