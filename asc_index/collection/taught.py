"""Attributes that the user teaches or corrects. Both are marks on faces, and need no photo."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from asc_index.attributes import teaching
from asc_index.attributes.adjustments import Adjustment
from asc_index.attributes.logistic import logit
from asc_index.attributes.names import find_attribute, new_name, resolve, resolve_sense
from asc_index.collection.arguments import FACE, each
from asc_index.collection.catalog.columns import Columns, attribute_key
from asc_index.collection.catalog.records import TaughtEntry
from asc_index.collection.catalog.tables import Catalog, reading
from asc_index.collection.history import undoable
from asc_index.engine import Engine, Writer
from asc_index.errors import InputError
from asc_index.words.phrase import Phrase

_BACKGROUND_FACES = 2000
_WORDS_SHARE, _APPEARANCE_SHARE = 0.7, 0.4  # of a taught logit, in a face that has a SigLIP vector


@dataclass(frozen=True)
class Attribute:
    name: str
    taught: bool
    positives: int  # faces that the user marked as having it
    negatives: int
    accuracy: float | None = None  # cross-validated on the marked faces, if taught
    learned: bool = True  # False while a taught one has too few marks, and is unknown elsewhere
    text: str | None = None  # the phrase that it started from


class SavedPhrase(TypedDict):
    """A phrase with its classifier of SigLIP's vectors, so that using it needs no model."""

    text: str
    weights: list[float]
    bias: float


def saved_phrase(text: str, phrase: Phrase) -> SavedPhrase:
    return SavedPhrase(text=text, weights=phrase.weights[0].tolist(), bias=float(phrase.biases[0]))


def list_attributes(catalog: Catalog) -> list[Attribute]:
    counts = Counter(mark for marks in catalog.marks.values() for mark in marks.items())

    def listed(name: str) -> Attribute:
        entry = catalog.taught.get(attribute_key(name))
        phrase = catalog.phrases.get(attribute_key(name))
        marks = counts[name, True], counts[name, False]
        if entry is None:
            return Attribute(name, False, *marks)
        learned = bool(entry.classifier or phrase)
        return Attribute(name, True, *marks, entry.accuracy, learned, phrase and phrase["text"])

    return list(map(listed, catalog.transaction.attribute_names))


def teach(
    engine: Engine,
    name: str,
    positives: Iterable[int],
    negatives: Iterable[int],
    phrase: SavedPhrase | None = None,
) -> Attribute:
    """As `mark`, but nothing changes unless the attribute can then be searched."""
    marks = dict.fromkeys(each(FACE)(positives, "positives"), True)
    for face in each(FACE)(negatives, "negatives"):
        if marks.setdefault(face, False):
            raise InputError(f"face {face} is marked both as having {name} and as not having it")

    def store(writer: Writer) -> Attribute:
        attribute = _edit(Catalog(writer), "teach", new_name(name), marks, phrase)
        if not attribute.learned:
            fewest = teaching.FEWEST_EXAMPLES
            raise InputError(
                f"teaching {attribute.name} needs at least {fewest} faces that have it and "
                f"{fewest} that don't; ten of each work well"
            )
        return attribute

    return engine.write(store)


def mark(engine: Engine, name: str, marks: Mapping[int, bool | None]) -> Attribute:
    """Keep marks, of which None withdraws one, and learn from them as soon as they are enough.

    A name that the index lacks starts a new attribute, even with no marks.
    """
    marks = {FACE(face, "a marked face"): has_it for face, has_it in marks.items()}
    return engine.write(lambda writer: _edit(Catalog(writer), "mark", new_name(name), marks))


def correct(engine: Engine, face: int, name: str, value: bool | None) -> None:
    def store(writer: Writer) -> None:
        known, is_same = resolve_sense(name, writer.attribute_names)
        has_it = None if value is None else bool(value) == is_same
        _edit(Catalog(writer), "correct", known, {face: has_it})

    engine.write(store)


def unteach(engine: Engine, name: str) -> None:
    def store(writer: Writer) -> None:
        catalog, known = Catalog(writer), resolve(name, writer.attribute_names)
        if attribute_key(known) not in catalog.taught:
            raise InputError(f"{known} is a bundled attribute, which cannot be deleted")
        with undoable(catalog, "unteach") as edit:
            edit.keep(catalog.phrases, attribute_key(known))
            for face in _marks_by_name(catalog)[known]:
                set_mark(catalog, face, known, None)
            drop(catalog, known)

    engine.write(store)


def set_mark(catalog: Catalog, face: int, name: str, value: bool | None) -> None:
    """Store a mark. `train` then makes searches see it."""
    catalog.face(face)
    marks = {key: has_it for key, has_it in catalog.marks_of(face).items() if key != name}
    if value is not None:
        marks[name] = bool(value)
    catalog.marks[face] = marks or None


def drop(catalog: Catalog, name: str) -> None:
    """Delete what was taught under a name. A bundled attribute of that name takes its place."""
    columns = Columns(catalog)
    catalog.taught.discard(attribute_key(name))
    catalog.phrases.discard(attribute_key(name))
    catalog.adjustments.discard(columns.adjustment_key(name))
    if name in columns.bundled:
        train(catalog, name)
    elif name in catalog.writer.attribute_names:
        catalog.writer.drop_attribute(name)


def train(catalog: Catalog, *names: str) -> None:
    """Fit attributes to their marks, and score every face. One that is not bundled is taught."""
    if not names:
        return
    columns, marks = Columns(catalog), _marks_by_name(catalog)
    everyone = catalog.writer.ids().tolist()
    for name in names:
        # A face that has no description was left by another preset, whose features differ.
        usable = set(catalog.searchable(marks[name]).tolist())
        examples = {f: it for f, it in marks[name].items() if f in usable or f in catalog.shelved}
        # Ids are hashes, so the first ones are a fair sample.
        background = [face for face in everyone[:_BACKGROUND_FACES] if face not in examples]
        if name in columns.bundled and attribute_key(name) not in catalog.taught:
            adjustment = _correct_bundled(columns, name, examples, background)
        else:
            adjustment = _fit_taught(catalog, columns, name, examples, background)
        stored = adjustment.to_bytes() if adjustment else None
        catalog.adjustments[columns.adjustment_key(name)] = stored
    columns.refresh(everyone, names)


def retrain(catalog: Catalog) -> None:
    """Fit again all that was learned from marks, after faces or their features have changed."""
    columns = Columns(catalog)
    adjusted = [n for n in columns.bundled if columns.adjustment_key(n) in catalog.adjustments]
    catalog.adjustments.clear()
    taught = [entry.name for entry in catalog.taught.values()]
    train(catalog, *sorted({*adjusted, *taught, *_adopt_marks(catalog, columns.bundled)}))
    catalog.meta["marks_epoch"] = catalog.meta["epoch"]


def retrain_outdated(engine: Engine, has_new_vectors: bool = False) -> None:
    """After a change of settings or models, or a pass of SigLIP, fit the marks to the features."""
    with reading(engine) as catalog:
        epochs = {entry.epoch for entry in catalog.taught.values()}
        # Format 1's settings have no recipe. Such an index answers as before until it is changed.
        if len(catalog.marks) and "recipe" in catalog.meta:
            epochs.add(catalog.meta.get("marks_epoch") or 1)
        is_due = epochs - {catalog.meta["epoch"]} or (has_new_vectors and len(catalog.marks))
    if is_due:
        engine.write(lambda writer: retrain(Catalog(writer)))


def _edit(
    catalog: Catalog,
    action: str,
    name: str,
    marks: Mapping[int, bool | None],
    phrase: SavedPhrase | None = None,
) -> Attribute:
    if "settings" not in catalog.meta:
        raise InputError("this index holds vectors, not photos: its attributes cannot be taught")
    key = attribute_key(name)
    with undoable(catalog, action) as edit:
        if phrase:
            if name in catalog.writer.attribute_names and key not in catalog.taught:
                raise InputError(f"{name} is a bundled attribute: save the phrase by another name")
            edit.keep(catalog.phrases, key)
            catalog.phrases[key] = phrase
        for face, has_it in marks.items():
            set_mark(catalog, face, name, has_it)
        train(catalog, name)
    return next(listed for listed in list_attributes(catalog) if listed.name == name)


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
    entry = TaughtEntry(name, catalog.meta["epoch"], None, b"")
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


def _adopt_marks(catalog: Catalog, bundled: Collection[str]) -> set[str]:
    """The names that have marks. Those of a renamed attribute, such as `no_beard`, follow it."""
    names = set()
    for name, marks in _marks_by_name(catalog).items():
        found = None if attribute_key(name) in catalog.taught else find_attribute(name, bundled)
        if found and found[0] != name and attribute_key(found[0]) not in catalog.taught:
            for face, has_it in marks.items():
                set_mark(catalog, face, name, None)
                set_mark(catalog, face, found[0], has_it == found[1])
            name = found[0]
        names.add(name)
    return names


def _marks_by_name(catalog: Catalog) -> dict[str, dict[int, bool]]:
    found: dict[str, dict[int, bool]] = defaultdict(dict)
    for face, marks in catalog.marks.items():
        for name, has_it in marks.items():
            found[name][face] = has_it
    return found
