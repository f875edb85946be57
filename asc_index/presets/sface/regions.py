"""What the attribute classifiers of `sface` read of a face."""

import numpy as np

from asc_index.pipeline.appearance import head_regions
from asc_index.pipeline.records import FoundFace

# The last of SFace's 27 tells attributes best, and still shows the glasses and hats that the
# vector leaves out. Earlier layers add nothing to it.
INNER_LAYERS = (26,)


def sface_regions(face: FoundFace, vector: np.ndarray, inner: list[np.ndarray]) -> list[np.ndarray]:
    """`inner` has a (rows, columns, channels) map for each of INNER_LAYERS. A row is a region."""
    rows = (row for maps in inner for row in maps.mean(axis=1))
    return [*rows, vector, *head_regions(face)]
