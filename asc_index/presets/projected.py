"""What the presets with a learned projection share."""

from collections.abc import Iterator

import numpy as np

from asc_index.pipeline.preset import Setup, identity_file
from asc_index.ranking.calibration import Calibration
from asc_index.ranking.vector import VectorRanker

_PROJECTION = ("patch_axes", "patch_axes_scales", "axes", "axes_scales", "offset")


def projection_arrays(setup: Setup) -> Iterator[np.ndarray]:
    """The part of the identity file that decides vectors. Its calibration only judges them."""
    arrays = setup.arrays(identity_file(setup.settings.preset))
    return (arrays[key] for key in _PROJECTION if key in arrays)


def vector_ranker(setup: Setup, preference_step: float, sameness_gain: float = 1.0) -> VectorRanker:
    def calibration() -> Calibration:
        arrays = setup.arrays(identity_file(setup.settings.preset))
        return Calibration.from_arrays(arrays, sameness_gain)

    return VectorRanker(calibration, preference_step)
