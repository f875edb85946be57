"""A face's attribute probabilities: bundled or taught, adjusted, and overruled by its marks."""

from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np

from asc_index.attributes.adjustments import Adjustment, FaceFeatures
from asc_index.attributes.classifiers import AttributeModel
from asc_index.attributes.logistic import logit, sigmoid
from asc_index.attributes.names import FLAW_ATTRIBUTES, NONHUMAN_ATTRIBUTES
from asc_index.attributes.nonhuman import NonhumanModel
from asc_index.attributes.teaching import TaughtClassifier
from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.records import FaceEntry, attribute_key, number_key
from asc_index.modelstore.archive import unpack_arrays
from asc_index.pipeline.models import flaw_model, nonhuman_model
from asc_index.pipeline.preset import Preset, find_preset

_FACES_AT_ONCE = 4096


class Columns:
    """Works out attributes from one transaction's records."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._epoch = catalog.epoch

    @cached_property
    def bundled(self) -> tuple[str, ...]:
        return (*(self._model.names if self._model else ()), *self.derived)

    @cached_property
    def derived(self) -> tuple[str, ...]:
        """The bundled ones that follow from a face's appearance, and are in no record."""
        stored = self._model.names if self._model and self._nonhuman else NONHUMAN_ATTRIBUTES
        return tuple(name for name in NONHUMAN_ATTRIBUTES if name not in stored)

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
        """What the bundled classifiers say, with a column for each of `bundled`."""
        stored = FaceEntry.probabilities_in(self._catalog.faces.packed(faces))
        if self._nonhuman is None:
            return stored
        columns = list(map(NONHUMAN_ATTRIBUTES.index, self.derived))
        return np.hstack(
            [stored, self._nonhuman.probabilities(self._appearance(faces))[:, columns]]
        )

    def evidence(self, faces: Sequence[int]) -> FaceFeatures:
        catalog, ids = self._catalog, np.array(faces, np.int64)
        appearance, described = self._appearance(faces), catalog.transaction.has_side_vector(ids)
        return FaceFeatures(appearance, described, catalog.transaction.side_vectors(ids[described]))

    def adjustment_key(self, name: str) -> bytes:
        return attribute_key(name) + number_key(self._epoch)

    def bundled_adjustment(self, name: str) -> Adjustment:
        if name in FLAW_ATTRIBUTES and self._reads_crops:
            return Adjustment()  # SigLIP's part was fitted to the classifiers that those replace
        model = self._nonhuman if name in self.derived else self._model
        return model.with_words(name) if model else Adjustment()

    def _appearance(self, faces: Sequence[int]) -> np.ndarray:
        halves = np.frombuffer(b"".join(self._catalog.appearance.packed(faces)), "<f2")
        return halves.reshape(len(faces), -1).astype(np.float32)

    def _adjusted(self, faces: Sequence[int], names: Sequence[str]) -> np.ndarray:
        """A taught classifier knows nothing until it reads today's features."""
        catalog, table = self._catalog, np.full((len(faces), len(names)), np.nan, np.float32)
        bundled = cache(lambda: self.bundled_probabilities(faces))  # read only if it is needed
        evidence = cache(lambda: self.evidence(faces))
        has_vectors = catalog.transaction.has_side_vector(np.array(faces, np.int64)).any()
        for column, name in enumerate(names):
            if (taught := catalog.taught.get(attribute_key(name))) is None:
                table[:, column] = bundled()[:, self.bundled.index(name)]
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
        name = self._preset.attributes
        return AttributeModel(unpack_arrays(self._catalog.models[name], name)) if name else None

    @cached_property
    def _nonhuman(self) -> NonhumanModel | None:
        return nonhuman_model(self._preset, self._catalog.models.get)

    @cached_property
    def _reads_crops(self) -> bool:
        return flaw_model(self._preset, self._catalog.models.get) is not None

    @property
    def _preset(self) -> Preset:
        return find_preset(self._catalog.meta["settings"]["preset"])
