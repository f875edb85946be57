"""The learned linear map from what a preset measures of a face to its compact vector."""

from typing import NamedTuple

import numpy as np

from asc_index.modelstore.archive import ModelArrays
from asc_index.modelstore.arrays import dequantised, misfit, numbers


class IdentityFeatures(NamedTuple):
    """What a projection reads of a face."""

    values: np.ndarray  # flat
    patches: np.ndarray | None = None  # (patches, bins) histograms

    def reduced(self, patch_axes: np.ndarray | None) -> np.ndarray:
        """One flat array. `patch_axes` is (patches, bins, kept)."""
        if self.patches is None or patch_axes is None:
            return self.values
        return np.concatenate([(self.patches[:, np.newaxis] @ patch_axes).ravel(), self.values])


class Projection:
    """Reduces each patch's histogram on its own, if there are patches, then all together."""

    def __init__(self, arrays: ModelArrays) -> None:
        self._arrays = arrays
        self._offset = numbers(arrays, "offset", None)
        self._patch_axes = None
        if "patch_axes" in arrays:
            self._patch_axes = dequantised(arrays, "patch_axes", None, None, None)
            self._axes = dequantised(arrays, "axes", None, len(self._offset))
        else:
            self._axes = numbers(arrays, "axes", None, len(self._offset))

    def project(self, face: IdentityFeatures) -> np.ndarray:
        """A float32 vector of length 1."""
        if self._patch_axes is not None and (
            face.patches is None or face.patches.shape != self._patch_axes.shape[:2]
        ):
            raise misfit(self._arrays, "patch_axes")
        features = face.reduced(self._patch_axes)
        if features.shape != self._axes.shape[:1]:
            raise misfit(self._arrays, "axes")
        vector = (features @ self._axes + self._offset).astype(np.float64)
        length = np.linalg.norm(vector)
        if not 0 < length < np.inf:
            raise misfit(self._arrays, "axes")
        return (vector / length).astype(np.float32)
