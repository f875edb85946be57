"""Attributes that the user teaches or corrects. Both are marks on faces, and need no photo."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from asc_index.attributes.names import find_attribute
from asc_index.collection.annotations.history import Lesson
from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.columns import Columns
from asc_index.collection.catalog.records import TaughtEntry, attribute_key
from asc_index.errors import InputError

if TYPE_CHECKING:
    from asc_index.words.phrase import Phrase


@dataclass(frozen=True)
class Attribute:
    name: str
    taught: bool
    positives: int  # faces that the user marked as having it
    negatives: int
    accuracy: float | None = None  # cross-validated on the marked faces, if taught
    learned: bool = True  # False while a taught one has too few marks, and is unknown elsewhere
    text: str | None = None  # the phrase that it started from


def saved_phrase(text: str, phrase: "Phrase") -> Lesson:
    """A phrase with its classifier of SigLIP's vectors, so that using it needs no model."""
    return {"text": text, "weights": phrase.weights[0].tolist(), "bias": float(phrase.biases[0])}


def list_attributes(catalog: Catalog) -> list[Attribute]:
    counts = Counter(mark for marks in catalog.marks.values() for mark in marks.items())

    def listed(name: str) -> Attribute:
        entry = catalog.taught.get(attribute_key(name))
        phrase = catalog.phrases.get(attribute_key(name))
        marks = counts[name, True], counts[name, False]
        if entry is None:
            return Attribute(name, False, *marks)
        learned = bool(entry.classifier or phrase)
        return Attribute(
            name, True, *marks, entry.accuracy, learned, phrase["text"] if phrase else None
        )

    return list(map(listed, catalog.transaction.attribute_names))


def set_marks(catalog: Catalog, name: str, marks: Mapping[int, bool | None]) -> None:
    """Store marks, of which None withdraws one."""
    for face, has_it in marks.items():
        catalog.face(face)
        own = {key: value for key, value in catalog.marks_of(face).items() if key != name}
        catalog.marks[face] = (own if has_it is None else own | {name: bool(has_it)}) or None


def lessons_of(catalog: Catalog) -> dict[str, Lesson]:
    """The taught attributes. All else that is stored of them follows from these and the marks."""
    return {entry.name: catalog.phrases.get(key) or {} for key, entry in catalog.taught.items()}


def set_lesson(catalog: Catalog, name: str, lesson: Lesson | None) -> None:
    """Start a taught attribute or change its phrase. None deletes it."""
    key = attribute_key(name)
    catalog.phrases[key] = lesson or None
    if lesson is None or key not in catalog.taught:
        catalog.taught[key] = (
            None if lesson is None else TaughtEntry(name, catalog.epoch, None, b"")
        )


def teach(
    catalog: Catalog, name: str, marks: Mapping[int, bool | None], phrase: Lesson | None = None
) -> None:
    """Add marks or a phrase. A name that the index lacks starts a taught attribute."""
    if not catalog.holds_photos:
        raise InputError("this index holds vectors, not photos: its attributes cannot be taught")
    is_known = name in catalog.writer.attribute_names
    if phrase and is_known and attribute_key(name) not in catalog.taught:
        raise InputError(f"{name} is a bundled attribute: save the phrase by another name")
    if phrase or not is_known:
        set_lesson(catalog, name, phrase or {})
    set_marks(catalog, name, marks)


def unteach(catalog: Catalog, name: str) -> None:
    """Delete a taught attribute with its marks. A bundled one of that name takes its place."""
    if attribute_key(name) not in catalog.taught:
        raise InputError(f"{name} is a bundled attribute, which cannot be deleted")
    set_marks(catalog, name, dict.fromkeys(catalog.marked(name)))
    set_lesson(catalog, name, None)


def adopt_marks(catalog: Catalog) -> set[str]:
    """Give each name that has marks an attribute, and return those.

    The marks of a renamed one, such as `no_beard`, follow it. One that is not bundled is taught.
    """
    bundled, names = Columns(catalog).bundled, set()
    for name, marks in marks_by_name(catalog).items():
        is_taught = attribute_key(name) in catalog.taught
        found = None if is_taught else find_attribute(name, bundled)
        if found and found[0] != name and attribute_key(found[0]) not in catalog.taught:
            set_marks(catalog, name, dict.fromkeys(marks))
            set_marks(catalog, name := found[0], {f: it == found[1] for f, it in marks.items()})
        elif not is_taught and name not in bundled:
            set_lesson(catalog, name, {})
        names.add(name)
    return names


def marks_by_name(catalog: Catalog) -> dict[str, dict[int, bool]]:
    found: dict[str, dict[int, bool]] = defaultdict(dict)
    for face, marks in catalog.marks.items():
        for name, has_it in marks.items():
            found[name][face] = has_it
    return found
