"""A description of a whole photo, judged against the common scenes that fit that photo best."""

import functools
from dataclasses import dataclass

import numpy as np

from asc_index.modelstore.archive import bundled_models_folder, unpack_arrays
from asc_index.words.files import SCENES_FILE

TEMPLATES = ("{}", "a photo of {}")
VERSION = 1  # raise it when the common scenes, the picture or the level are made in another way
_SLOPE = 117  # SigLIP's own, from a cosine to a logit


def scene_levels(vectors: np.ndarray) -> np.ndarray:
    """For each photo, the cosine from which a phrase fits it."""
    return levels_among(vectors, *_common_scenes())


def levels_among(vectors: np.ndarray, scenes: np.ndarray, rivals: int) -> np.ndarray:
    """Each photo's mean cosine with the `rivals` scenes that are nearest to it.

    Some photos are near every text, and some near none, so no one cosine would do for all.
    """
    return np.sort(vectors @ scenes.T, axis=1)[:, -rivals:].mean(axis=1)


@functools.cache
def _common_scenes() -> tuple[np.ndarray, int]:
    arrays = unpack_arrays((bundled_models_folder() / SCENES_FILE).read_bytes(), SCENES_FILE)
    return arrays["scenes"].astype(np.float32), int(arrays["rivals"])


@dataclass(frozen=True, eq=False)
class ScenePhrase:
    """A photo fits if it fits each of the first `wanted` rows, and none of the others."""

    vectors: np.ndarray  # (rows, 768) float32, of length 1
    wanted: int

    def from_products(self, products: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """How likely photos are to fit, from their (n, rows) products with the vectors."""
        signs = np.where(np.arange(len(self.vectors)) < self.wanted, _SLOPE, -_SLOPE)
        logits = (signs * (products - levels[:, np.newaxis])).min(axis=1)
        return np.asarray(1 / (1 + np.exp(-logits)), np.float32)
