"""A face's attribute probabilities: bundled or taught, adjusted, and overruled by its marks."""

from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np

from asc_index.attributes.adjustments import Adjustment, FaceFeatures
from asc_index.attributes.classifiers import AttributeModel
from asc_index.attributes.logistic import logit, sigmoid
from asc_index.attributes.teaching import TaughtClassifier
from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.records import FaceEntry, attribute_key, number_key
from asc_index.modelstore.archive import unpack_arrays
from asc_index.pipeline.preset import find_preset

_FACES_AT_ONCE = 4096


class Columns:
    """Works out attributes from one transaction's records."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._epoch = catalog.epoch

    @cached_property
    def bundled(self) -> tuple[str, ...]:
        return self._model.names if self._model else ()

    def probabilities(self, faces: Sequence[int], names: Sequence[str] = ()) -> np.ndarray:
        """One row a face, one column a name: by default, each of the engine's attributes."""
        names = names or self._catalog.transaction.attribute_names
        table = np.empty((len(faces), len(names)), np.float32)
        for start in range(0, len(faces), _FACES_AT_ONCE):
            batch = slice(start, start + _FACES_AT_ONCE)
            table[batch] = self._adjusted(faces[batch], names)
        for row, marks in self._catalog.marks.among(faces):
            for name in marks.keys() & names:
                table[row, names.index(name)] = marks[name]
        return table

    def bundled_probabilities(self, faces: Sequence[int]) -> np.ndarray:
        """What the bundled classifiers said, with a column for each of `bundled`."""
        return FaceEntry.probabilities_in(self._catalog.faces.packed(faces))

    def evidence(self, faces: Sequence[int]) -> FaceFeatures:
        catalog, ids = self._catalog, np.array(faces, np.int64)
        halves = np.frombuffer(b"".join(catalog.appearance.packed(faces)), "<f2")
        appearance = halves.reshape(len(faces), -1).astype(np.float32)
        described = catalog.transaction.has_side_vector(ids)
        return FaceFeatures(appearance, described, catalog.transaction.side_vectors(ids[described]))

    def adjustment_key(self, name: str) -> bytes:
        return attribute_key(name) + number_key(self._epoch)

    def bundled_adjustment(self, name: str) -> Adjustment:
        return self._model.with_words(name) if self._model else Adjustment()

    def _adjusted(self, faces: Sequence[int], names: Sequence[str]) -> np.ndarray:
        """A taught classifier knows nothing until it reads today's features."""
        catalog, table = self._catalog, np.full((len(faces), len(names)), np.nan, np.float32)
        bundled = cache(lambda: self.bundled_probabilities(faces))  # read only if it is needed
        evidence = cache(lambda: self.evidence(faces))
        has_vectors = catalog.transaction.has_side_vector(np.array(faces, np.int64)).any()
        for column, name in enumerate(names):
            if (taught := catalog.taught.get(attribute_key(name))) is None:
                table[:, column] = bundled()[:, catalog.transaction.attribute_names.index(name)]
            elif taught.classifier and taught.epoch == self._epoch:
                classifier = TaughtClassifier.from_bytes(taught.classifier)
                table[:, column] = classifier.probabilities(evidence().appearance)
            if stored := catalog.adjustments.get(self.adjustment_key(name)):
                adjustment = Adjustment.from_bytes(stored)
            elif has_vectors and taught is None:
                adjustment = self.bundled_adjustment(name)
            else:
                continue
            table[:, column] = sigmoid(adjustment.apply(logit(table[:, column]), evidence()))
        return table

    @cached_property
    def _model(self) -> AttributeModel | None:
        name = find_preset(self._catalog.meta["settings"]["preset"]).attributes
        return AttributeModel(unpack_arrays(self._catalog.models[name], name)) if name else None
