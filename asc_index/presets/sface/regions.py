"""What the attribute classifiers of `sface` read of a face."""

import numpy as np

from asc_index.pipeline.records import FoundFace

INNER_LAYERS = (10, 16, 22)  # of SFace's 27. They still show the glasses and hats that it unlearns


def sface_regions(face: FoundFace, vector: np.ndarray, inner: list[np.ndarray]) -> list[np.ndarray]:
    """`inner` has a (rows, columns, channels) map for each of INNER_LAYERS."""
    return [vector, *(maps.mean(axis=(0, 1)) for maps in inner)]
