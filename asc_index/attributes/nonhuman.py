"""Whether a face is an animal's or an artwork's.

These classifiers read the appearance features, which an index stores. So an index can gain them, or
better ones, without its photos.
"""

from zlib import crc32

import numpy as np

from asc_index.attributes.adjustments import Adjustment
from asc_index.attributes.classifiers import words_adjustment
from asc_index.attributes.logistic import sigmoid
from asc_index.attributes.names import NONHUMAN_ATTRIBUTES
from asc_index.modelstore.archive import ModelArrays
from asc_index.modelstore.arrays import numbers, texts


def features_id(attributes_file: bytes) -> str:
    """It stands for the appearance features that a preset's attribute model gives."""
    return f"{crc32(attributes_file):08x}"


class NonhumanModel:
    """A linear classifier for each of `NONHUMAN_ATTRIBUTES`."""

    def __init__(self, arrays: ModelArrays) -> None:
        self._arrays = arrays

    def reads(self, attributes_file: bytes) -> bool:
        """Features of another attribute model than it was trained on mean nothing to it."""
        return texts(self._arrays, "features", 1) == (features_id(attributes_file),)

    def probabilities(self, appearance: np.ndarray) -> np.ndarray:
        """From (..., features) to (..., attributes)."""
        count = len(NONHUMAN_ATTRIBUTES)
        weights = numbers(self._arrays, "weights", appearance.shape[-1], count)
        logits = appearance @ weights + numbers(self._arrays, "biases", count)
        return sigmoid(logits).astype(np.float32)

    def with_words(self, name: str) -> Adjustment:
        return words_adjustment(self._arrays, NONHUMAN_ATTRIBUTES, name)
