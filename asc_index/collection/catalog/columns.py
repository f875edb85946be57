"""A face's attribute probabilities: bundled or taught, adjusted, and overruled by its marks."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from asc_index.attributes.adjustments import Adjustment, Evidence
from asc_index.attributes.classifiers import AttributeModel
from asc_index.attributes.logistic import logit, sigmoid
from asc_index.attributes.teaching import TaughtClassifier
from asc_index.collection.catalog.records import name_key, number_key
from asc_index.collection.catalog.tables import Catalog
from asc_index.modelstore.archive import unpack_arrays
from asc_index.pipeline.preset import find_preset

_FACES_AT_ONCE = 4096


def attribute_key(name: str) -> bytes:
    return name_key(name.encode())


class Columns:
    """Works out attributes from one transaction's records."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._epoch = catalog.meta["epoch"]

    @cached_property
    def bundled(self) -> tuple[str, ...]:
        return self._model.names if self._model else ()

    def probabilities(self, faces: Sequence[int], names: Sequence[str]) -> np.ndarray:
        """One row a face, one column a name."""
        table = np.empty((len(faces), len(names)), np.float32)
        for start in range(0, len(faces), _FACES_AT_ONCE):
            batch = slice(start, start + _FACES_AT_ONCE)
            table[batch] = self._adjusted(faces[batch], names)
        for row, face in enumerate(faces):
            for name, has_it in (self._catalog.marks.get(face) or {}).items():
                if name in names:
                    table[row, names.index(name)] = has_it
        return table

    def unadjusted(self, faces: Sequence[int], names: Sequence[str]) -> np.ndarray:
        """What the classifiers say. A taught one knows nothing until it reads today's features."""
        catalog, table = self._catalog, np.full((len(faces), len(names)), np.nan, np.float32)
        known = list(catalog.transaction.attribute_names)
        stored = appearance = None
        for column, name in enumerate(names):
            taught = catalog.taught.get(attribute_key(name))
            if taught is None:
                if stored is None:
                    stored = np.stack([catalog.faces[face].probabilities for face in faces])
                table[:, column] = stored[:, known.index(name)]
            elif taught.classifier and taught.epoch == self._epoch:
                appearance = appearance_of(catalog, faces) if appearance is None else appearance
                classifier = TaughtClassifier.from_bytes(taught.classifier)
                table[:, column] = classifier.probabilities(appearance)
        return table

    def evidence(self, faces: Sequence[int]) -> Evidence:
        contents, ids = self._catalog.transaction, np.array(faces, np.int64)
        described = contents.has_side_vector(ids)
        vectors = contents.side_vectors(ids[described]) if described.any() else np.empty((0, 0))
        return Evidence(appearance_of(self._catalog, faces), described, vectors)

    def adjustment_key(self, name: str) -> bytes:
        return attribute_key(name) + number_key(self._epoch)

    def bundled_adjustment(self, name: str) -> Adjustment:
        return self._model.with_words(name) if self._model else Adjustment()

    def _adjusted(self, faces: Sequence[int], names: Sequence[str]) -> np.ndarray:
        catalog, table, evidence = self._catalog, self.unadjusted(faces, names), None
        has_vectors = catalog.transaction.has_side_vector(np.array(faces, np.int64)).any()
        for column, name in enumerate(names):
            if stored := catalog.adjustments.get(self.adjustment_key(name)):
                adjustment = Adjustment.from_bytes(stored)
            elif has_vectors and attribute_key(name) not in catalog.taught:
                adjustment = self.bundled_adjustment(name)
            else:
                continue
            evidence = evidence or self.evidence(faces)
            table[:, column] = sigmoid(adjustment.apply(logit(table[:, column]), evidence))
        return table

    @cached_property
    def _model(self) -> AttributeModel | None:
        name = find_preset(self._catalog.meta["settings"]["preset"]).attributes
        return AttributeModel(unpack_arrays(self._catalog.models[name], name)) if name else None


def attribute_probabilities(catalog: Catalog, faces: Sequence[int]) -> np.ndarray:
    """One row a face, one column for each of the engine's attributes."""
    return Columns(catalog).probabilities(faces, list(catalog.transaction.attribute_names))


def refresh_columns(
    catalog: Catalog, faces: Sequence[int], names: Sequence[str] | None = None
) -> None:
    """Make searches see the present attributes of faces in the engine; by default, all of them."""
    names = list(catalog.writer.attribute_names) if names is None else names
    for name, column in zip(names, Columns(catalog).probabilities(faces, names).T, strict=True):
        catalog.writer.set_attribute(name, faces, column)


def appearance_of(catalog: Catalog, faces: Sequence[int]) -> np.ndarray:
    return np.stack([catalog.appearance[face] for face in faces], dtype=np.float32)
