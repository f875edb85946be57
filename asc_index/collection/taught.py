"""Attributes that the user teaches or corrects. Both are marks on faces, and need no photo."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from asc_index.attributes.names import new_name, resolve, resolve_sense
from asc_index.attributes.teaching import FEWEST_EXAMPLES
from asc_index.attributes.teaching import teach as fit_classifier
from asc_index.collection.catalog.columns import (
    appearance_of,
    attribute_probabilities,
    taught_probabilities,
)
from asc_index.collection.catalog.records import TaughtEntry, name_key
from asc_index.collection.catalog.tables import Catalog
from asc_index.engine import Engine, Writer
from asc_index.errors import InputError

_BACKGROUND_FACES = 2000


@dataclass(frozen=True)
class Attribute:
    name: str
    taught: bool
    positives: int  # faces that the user marked as having it
    negatives: int
    accuracy: float | None = None  # cross-validated on the marked faces, if taught
    learned: bool = True  # False while a taught one has too few marks, and is unknown elsewhere


def list_attributes(catalog: Catalog) -> list[Attribute]:
    taught = {entry.name: entry for entry in catalog.taught.values()}
    counts = Counter(mark for marks in catalog.marks.values() for mark in marks.items())
    return [
        Attribute(
            name,
            name in taught,
            counts[name, True],
            counts[name, False],
            taught[name].accuracy if name in taught else None,
            name not in taught or bool(taught[name].classifier),
        )
        for name in catalog.transaction.attribute_names
    ]


def teach(
    engine: Engine, text: str, positives: Iterable[int], negatives: Iterable[int]
) -> Attribute:
    name = new_name(text)
    marks = dict.fromkeys(map(int, positives), True)
    for face in map(int, negatives):
        if marks.setdefault(face, False):
            raise InputError(f"face {face} is marked both as having {name} and as not having it")

    def learn(writer: Writer) -> Attribute:
        catalog = Catalog(writer)
        if name in writer.attribute_names and _key(name) not in catalog.taught:
            raise InputError(
                f"{name} is a bundled attribute: correct its faces, or use another name"
            )
        for face, has_it in marks.items():
            set_mark(catalog, face, name, has_it)
        if not train(catalog, name).classifier:
            raise InputError(
                f"teaching {name} needs at least {FEWEST_EXAMPLES} faces that have it and "
                f"{FEWEST_EXAMPLES} that don't; ten of each work well"
            )
        return next(each for each in list_attributes(catalog) if each.name == name)

    return engine.write(learn)


def mark(engine: Engine, text: str, marks: Mapping[int, bool | None]) -> Attribute:
    """Keep marks, of which None withdraws one, and learn from them as soon as they are enough.

    A name that the index lacks starts a new attribute, even with no marks.
    """

    def store(writer: Writer) -> Attribute:
        catalog, name = Catalog(writer), new_name(text)
        for face, has_it in marks.items():
            set_mark(catalog, face, name, has_it)
        if name in writer.attribute_names and _key(name) not in catalog.taught:
            refresh_column(catalog, name, list(marks))
        else:
            train(catalog, name)
        return next(each for each in list_attributes(catalog) if each.name == name)

    return engine.write(store)


def correct(engine: Engine, face: int, text: str, value: bool | None) -> None:
    def store(writer: Writer) -> None:
        catalog = Catalog(writer)
        name, is_same = resolve_sense(text, writer.attribute_names)
        set_mark(catalog, face, name, None if value is None else bool(value) == is_same)
        refresh_column(catalog, name, [face])

    engine.write(store)


def unteach(engine: Engine, text: str) -> None:
    def drop(writer: Writer) -> None:
        catalog = Catalog(writer)
        name = resolve(text, writer.attribute_names)
        if _key(name) not in catalog.taught:
            raise InputError(f"{name} is a bundled attribute, which cannot be deleted")
        for face in _marked(catalog, name):
            set_mark(catalog, face, name, None)
        catalog.taught.discard(_key(name))
        writer.drop_attribute(name)

    engine.write(drop)


def set_mark(catalog: Catalog, face: int, name: str, value: bool | None) -> None:
    """Store a mark. `refresh_column` or `train` then makes searches see it."""
    catalog.face(face)
    marks = {key: each for key, each in (catalog.marks.get(face) or {}).items() if key != name}
    if value is not None:
        marks[name] = bool(value)
    if marks:
        catalog.marks[face] = marks
    else:
        catalog.marks.discard(face)


def refresh_column(catalog: Catalog, name: str, faces: Sequence[int]) -> None:
    writer = catalog.writer
    if searchable := catalog.searchable(faces).tolist():
        column = list(writer.attribute_names).index(name)
        writer.set_attribute(
            name, searchable, attribute_probabilities(catalog, searchable)[:, column]
        )


def train(catalog: Catalog, name: str) -> TaughtEntry:
    """Fit a taught attribute to its marks, and score every face with it."""
    writer, epoch = catalog.writer, catalog.meta["epoch"]
    everyone = np.sort(writer.ids()).tolist()
    marked = _marked(catalog, name)
    # A face that has no description was left by another preset, whose features differ.
    searchable = set(catalog.searchable(list(marked)).tolist())
    examples = [face for face in marked if face in searchable or face in catalog.shelved]
    labels = np.array([marked[face] for face in examples], bool)
    entry = TaughtEntry(name, epoch, None, b"")
    if min(labels.sum(), (~labels).sum()) >= FEWEST_EXAMPLES:
        # Ids are hashes, so the first ones are a fair sample.
        background = appearance_of(catalog, everyone[:_BACKGROUND_FACES] or examples)
        classifier = fit_classifier(appearance_of(catalog, examples), labels, background=background)
        entry = TaughtEntry(name, epoch, float(classifier.accuracy), classifier.to_bytes())
    catalog.taught[_key(name)] = entry
    writer.set_attribute(name, everyone, taught_probabilities(catalog, entry, everyone))
    writer.set_attribute(name, list(searchable), [float(marked[face]) for face in searchable])
    return entry


def retrain(catalog: Catalog) -> None:
    for entry in list(catalog.taught.values()):
        train(catalog, entry.name)


def retrain_outdated(engine: Engine) -> None:
    """After a change of settings, fit the taught attributes to the new features."""
    with engine.read() as reader:
        catalog = Catalog(reader)
        is_due = any(entry.epoch != catalog.meta["epoch"] for entry in catalog.taught.values())
    if is_due:
        engine.write(lambda writer: retrain(Catalog(writer)))


def _key(name: str) -> bytes:
    return name_key(name.encode())


def _marked(catalog: Catalog, name: str) -> dict[int, bool]:
    return {face: marks[name] for face, marks in catalog.marks.items() if name in marks}
