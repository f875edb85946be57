"""The bundled attribute classifiers, and the appearance features that an index keeps."""

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

from asc_index.attributes.adjustments import Adjustment
from asc_index.attributes.logistic import sigmoid
from asc_index.attributes.names import COLOUR_ATTRIBUTES
from asc_index.modelstore.archive import ModelArrays
from asc_index.modelstore.arrays import misfit, numbers, texts

REGION_LENGTH = 20  # appearance features kept of each region of a face
WORDS_WIDTH = 768  # of SigLIP's vectors
_WILDEST_FEATURE = 30  # standard deviations


def words_adjustment(arrays: ModelArrays, names: Sequence[str], name: str) -> Adjustment:
    """How a face's SigLIP vector improves an attribute; not at all if it had no teacher."""
    if not {"words_weights", "words_terms"} & arrays.keys():
        return Adjustment()
    weights = numbers(arrays, "words_weights", len(names), WORDS_WIDTH)
    terms = numbers(arrays, "words_terms", len(names), 2)
    row = names.index(name)
    return Adjustment(weights[row], *terms[row].tolist())


class AttributeModel:
    """Two linear classifiers an attribute: one for colour photos, one for monochrome."""

    def __init__(self, arrays: ModelArrays) -> None:
        self._arrays = arrays
        self.names = texts(arrays, "names")
        if len(set(self.names)) < len(self.names):
            raise misfit(arrays, "names")
        self._needs_colour = np.array([name in COLOUR_ATTRIBUTES for name in self.names])

    def read(
        self, regions: Sequence[np.ndarray], monochrome: bool, cut_off: Collection[str] = ()
    ) -> tuple[np.ndarray, np.ndarray]:
        """A face's probabilities, NaN where unknown, and its float16 appearance features.

        The appearance features were learned without labels. They have mean 0 and variance 1.
        """
        weights, biases, axes, offsets = self._parameters
        features = np.concatenate(regions)
        if len(features) != len(axes) or len(regions) != len(offsets):
            raise misfit(self._arrays, "axes")
        head = int(monochrome)
        probabilities = sigmoid(features @ weights[head] + biases[head]).astype(np.float32)
        if monochrome:
            probabilities[self._needs_colour] = np.nan
        worn = [name for name, p in zip(self.names, probabilities, strict=True) if p > 0.5]
        for cover in self._hidden_below.keys() & {*cut_off, *worn}:
            probabilities[probabilities <= self._hidden_below[cover]] = np.nan

        appearance, start = offsets.copy(), 0
        for row, region in zip(appearance, regions, strict=True):
            row += region @ axes[start : start + len(region)]
            start += len(region)
        appearance = appearance.clip(-_WILDEST_FEATURE, _WILDEST_FEATURE)
        return probabilities, appearance.ravel().astype(np.float16)

    def with_words(self, name: str) -> Adjustment:
        return words_adjustment(self._arrays, self.names, name)

    @cached_property
    def _hidden_below(self) -> dict[str, np.ndarray]:
        """See `hidden_arrays`. Format 1's models have none."""
        if not {"covers", "hidden_below"} & self._arrays.keys():
            return {}
        covers = texts(self._arrays, "covers")
        limits = numbers(self._arrays, "hidden_below", len(covers), len(self.names))
        return dict(zip(covers, limits, strict=True))

    @cached_property
    def _parameters(self) -> tuple[np.ndarray, ...]:
        self.with_words(self.names[0])  # a faulty file is refused before any face is stored
        axes = numbers(self._arrays, "axes", None, REGION_LENGTH)
        return (
            numbers(self._arrays, "weights", 2, len(axes), len(self.names)),
            numbers(self._arrays, "biases", 2, len(self.names)),
            axes,
            numbers(self._arrays, "offsets", None, REGION_LENGTH),
        )
