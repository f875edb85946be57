"""A face's attribute probabilities: bundled or taught, and overruled by the user's marks."""

from collections.abc import Sequence

import numpy as np

from asc_index.attributes.teaching import TaughtClassifier
from asc_index.collection.catalog.records import TaughtEntry
from asc_index.collection.catalog.tables import Catalog

_FACES_AT_ONCE = 4096


def attribute_probabilities(catalog: Catalog, faces: Sequence[int]) -> np.ndarray:
    """One row a face, one column for each of the engine's attributes."""
    names = list(catalog.transaction.attribute_names)
    table = np.full((len(faces), len(names)), np.nan, np.float32)
    for row, face in enumerate(faces):
        bundled = catalog.faces[face].probabilities
        table[row, : bundled.size] = bundled
    for taught in catalog.taught.values():
        table[:, names.index(taught.name)] = taught_probabilities(catalog, taught, faces)
    for row, face in enumerate(faces):
        for name, has_it in (catalog.marks.get(face) or {}).items():
            if name in names:
                table[row, names.index(name)] = has_it
    return table


def taught_probabilities(catalog: Catalog, taught: TaughtEntry, faces: Sequence[int]) -> np.ndarray:
    """What a taught classifier says; unknown until it is retrained for the present features."""
    probabilities = np.full(len(faces), np.nan, np.float32)
    if taught.classifier and taught.epoch == catalog.meta["epoch"]:
        classifier = TaughtClassifier.from_bytes(taught.classifier)
        for start in range(0, len(faces), _FACES_AT_ONCE):
            batch = slice(start, start + _FACES_AT_ONCE)
            probabilities[batch] = classifier.probabilities(appearance_of(catalog, faces[batch]))
    return probabilities


def appearance_of(catalog: Catalog, faces: Sequence[int]) -> np.ndarray:
    return np.stack([catalog.appearance[face] for face in faces])
