"""`evaluate`: from a folder of known people to figures, through a real index."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from asc_index.attributes.names import resolve
from asc_index.collection.index import Index
from asc_index.engine import is_index
from asc_index.errors import InputError
from asc_index.evaluation.datasets import Dataset, read_dataset, some_of
from asc_index.evaluation.rankings import KEPT_DEPTH
from asc_index.evaluation.results import Evaluation, flat_settings
from asc_index.evaluation.retrieval import IndexedDataset, Progress, Protocol
from asc_index.pipeline import Settings, default_preset, gather_models, needs_fitting
from asc_index.tables import read_attribute_table

PathLike = str | os.PathLike[str]

USUAL_FILTERS = ("eyeglasses", "smiling", "teeth_not_visible")


def evaluate(
    photos: PathLike | Dataset,
    *,
    labels: PathLike | None = None,
    layout: str | None = None,
    attributes: PathLike | None = None,
    filters: Sequence[str] = (),
    preset: str | None = None,
    settings: Settings | None = None,
    cropped: bool | None = None,
    index: PathLike | None = None,
    models: PathLike | None = None,
    workers: int | None = None,
    whole_rankings: bool = False,
    progress: Progress | None = None,
    **protocol: Any,
) -> Evaluation:
    """Index photos of known people, search for each query's person, and measure the rankings.

    The index is temporary unless `index` names a folder, where it is kept or reused. With the
    table `attributes`, the queries are also run with each of `filters` required. The other
    keywords are the fields of `Protocol`. `progress` counts photos, and then queries.
    """
    rules = Protocol(**protocol)
    dataset = photos if isinstance(photos, Dataset) else read_dataset(photos, labels, layout)
    queries = dataset.queries(rules.min_photos, rules.queries_per_person)
    notes = [*dataset.notes, *dataset.too_few_note(rules.min_photos, "are searched, not queried")]
    filtered = _filtered_queries(dataset, queries, attributes, filters, notes)
    changes = {name: v for name, v in (("preset", preset), ("cropped", cropped)) if v is not None}
    with _opened(index, settings, changes, models) as opened:
        for name in filtered:
            resolve(name, opened.attribute_names)
        indexed = _indexed(opened, dataset, workers, progress)
        used = opened.profile.settings
        if needs_fitting(used, gather_models(used, models)):
            notes.append(
                "No trained model fits these settings; one was learned from indexed photos"
            )
        if rules.codewords:
            opened.engine.maintain(force_dictionary=True)
        done = count(1)
        total = len(queries) + sum(len(asked) for asked, _ in filtered.values())

        def on_query() -> None:
            if progress:
                progress(next(done), total)

        depth = None if whole_rankings else KEPT_DEPTH
        return Evaluation(
            dataset,
            used,
            rules,
            sum(len(file.faces) for file in indexed.files),
            indexed.rankings(queries, rules, depth=depth, on_query=on_query),
            {
                name: indexed.rankings(asked, rules, {name: True}, having, on_query=on_query)
                for name, (asked, having) in filtered.items()
            },
            (*notes, *indexed.notes(queries)),
            whole_rankings,
        )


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
    names = list(dict.fromkeys(table.names[table.place_of(name)] for name in filters or usual))
    if not names:
        raise InputError(
            f"{table.rows.path}: it has none of {', '.join(USUAL_FILTERS)}; choose by --with"
        )
    labels = table.labels_for(dataset.paths, names)
    if unknown := [dataset.names[n] for n in np.flatnonzero(np.isnan(labels).any(axis=1))]:
        notes.append(f"Photos whose attributes are not given count as without: {some_of(unknown)}")
    people = np.unique(dataset.people, return_inverse=True)[1]
    filtered = {}
    for name, having in zip(names, (labels == 1).T, strict=True):
        others = np.bincount(people, having)[people[queries]] - having[queries]
        if others.any():
            filtered[name] = queries[others > 0], having
        else:
            notes.append(f"No query's person has another photo with {name}, so it is not measured")
    return filtered


@contextmanager
def _opened(
    folder: PathLike | None,
    settings: Settings | None,
    changes: dict[str, Any],
    models: PathLike | None,
) -> Iterator[Index]:
    with ExitStack() as stack:
        if folder is None:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()), "evaluation.asc")
        if is_index(folder):
            index = stack.enter_context(Index.open(folder, models=models))
            built = index.profile.settings
            _require_same(folder, built, replace(settings or built, **changes))
        else:
            wanted = replace(settings or Settings(default_preset(models)), **changes)
            index = stack.enter_context(Index.create(folder, settings=wanted, models=models))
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
    if not any(file.faces for file in indexed.files):
        reason = next((file.reason for file in indexed.files if file.state == "unreadable"), None)
        advice = reason or "if the photos are tight crops, give --cropped"
        raise InputError(f"{dataset.folder}: no face was found in any photo; {advice}")
    return indexed
