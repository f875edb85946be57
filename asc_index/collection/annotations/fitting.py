"""The classifiers that are fitted to marks, and the engine's columns that they fill: a cache."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from asc_index.attributes import teaching
from asc_index.attributes.adjustments import Adjustment
from asc_index.attributes.logistic import logit
from asc_index.collection.annotations.taught import adopt_marks, lessons_of, marks_by_name
from asc_index.collection.catalog.catalog import Catalog, reading, writing
from asc_index.collection.catalog.columns import Columns
from asc_index.collection.catalog.records import TaughtEntry, attribute_key
from asc_index.engine import Engine

_BACKGROUND_FACES = 2000
_WORDS_SHARE, _APPEARANCE_SHARE = 0.7, 0.4  # of a taught logit, in a face that has a SigLIP vector


def refit(catalog: Catalog, names: Collection[str]) -> None:
    """Fit attributes to their marks and phrases, and score every face."""
    if not names:
        return
    columns, marks, writer = Columns(catalog), marks_by_name(catalog), catalog.writer
    everyone, kept = writer.ids().tolist(), []
    for name in sorted(names):
        # A face that has no description was left by another preset, whose features differ.
        usable = set(catalog.searchable(marks[name]).tolist())
        examples = {f: it for f, it in marks[name].items() if f in usable or f in catalog.shelved}
        # Ids are hashes, so the first ones are a fair sample.
        background = [face for face in everyone[:_BACKGROUND_FACES] if face not in examples]
        adjustment = None
        if attribute_key(name) in catalog.taught:
            adjustment = _fit_taught(catalog, columns, name, examples, background)
            kept.append(name)
        elif name in columns.bundled:
            adjustment = _correct_bundled(columns, name, examples, background)
            kept.append(name)
        elif name in writer.attribute_names:
            writer.drop_attribute(name)
        stored = adjustment.to_bytes() if adjustment else None
        catalog.adjustments[columns.adjustment_key(name)] = stored
    if kept:
        refresh_columns(catalog, everyone, kept)


def refit_all(catalog: Catalog) -> None:
    """Fit again all that was learned from marks, after faces or their features have changed."""
    columns = Columns(catalog)
    adjusted = [n for n in columns.bundled if columns.adjustment_key(n) in catalog.adjustments]
    catalog.adjustments.clear()
    refit(catalog, {*adjusted, *adopt_marks(catalog), *lessons_of(catalog)})
    catalog.meta["marks_epoch"] = catalog.epoch


def refit_derived(catalog: Catalog, names: Collection[str]) -> None:
    """Add, renew or drop the columns of bundled classifiers that read what the index stores."""
    names = [name for name in names if attribute_key(name) not in catalog.taught]
    adopt_marks(catalog)
    refit(catalog, names)


def refit_outdated(engine: Engine, has_new_vectors: bool = False) -> None:
    """After a change of settings or models, or a pass of SigLIP, fit the marks to the features."""
    with reading(engine) as catalog:
        epochs = {entry.epoch for entry in catalog.taught.values()}
        # Format 1's settings have no recipe. Such an index answers as before until it is changed.
        if len(catalog.marks) and "recipe" in catalog.meta:
            epochs.add(catalog.meta.get("marks_epoch") or 1)
        is_due = epochs - {catalog.epoch} or (has_new_vectors and len(catalog.marks))
    if is_due:
        writing(engine, refit_all)


def refresh_columns(catalog: Catalog, faces: Sequence[int], names: Sequence[str] = ()) -> None:
    """Make searches see the present probabilities of live faces: by default, of every attribute."""
    names = names or catalog.writer.attribute_names
    for name, column in zip(names, Columns(catalog).probabilities(faces, names).T, strict=True):
        catalog.writer.set_attribute(name, faces, column)


def _correct_bundled(
    columns: Columns, name: str, examples: Mapping[int, bool], background: list[int]
) -> Adjustment | None:
    if not examples:
        return None
    faces = [*examples, *background]
    marks = np.r_[list(examples.values()), np.full(len(background), np.nan)]
    logits = logit(columns.bundled_probabilities(faces)[:, columns.bundled.index(name)])
    return columns.bundled_adjustment(name).corrected(logits, columns.evidence(faces), marks)


def _fit_taught(
    catalog: Catalog,
    columns: Columns,
    name: str,
    examples: Mapping[int, bool],
    background: list[int],
) -> Adjustment | None:
    """Store the classifier of appearance, and return what SigLIP's vectors add to it."""
    entry = TaughtEntry(name, catalog.epoch, None, b"")
    phrase = catalog.phrases.get(attribute_key(name))
    adjustment = phrase and Adjustment(np.array(phrase["weights"], "f4"), phrase["bias"], share=0)
    if examples:
        labels, count = np.array(list(examples.values())), len(examples)
        faces = columns.evidence([*examples, *background])
        seen = faces.described[:count]
        if teaching.is_enough(labels):
            fitted = teaching.teach(faces.appearance[:count], labels, faces.appearance)
            entry = entry._replace(accuracy=fitted.accuracy, classifier=fitted.to_bytes())
        if adjustment:
            marks = np.r_[labels, np.full(len(background), np.nan)]
            adjustment = adjustment.corrected(np.full(len(marks), np.nan), faces, marks)
        elif teaching.is_enough(labels[seen]):
            fitted = teaching.teach_words(faces.vectors[: seen.sum()], labels[seen], faces.vectors)
            weights, bias = _WORDS_SHARE * fitted.weights, _WORDS_SHARE * fitted.bias
            adjustment = Adjustment(weights, bias, _APPEARANCE_SHARE)
            entry = entry._replace(accuracy=fitted.accuracy) if seen.all() else entry
    catalog.taught[attribute_key(name)] = entry
    return adjustment
