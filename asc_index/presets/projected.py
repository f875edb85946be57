"""What the presets with a learned projection share."""

from collections.abc import Iterator
from dataclasses import replace
from zlib import crc32

import numpy as np

from asc_index.modelstore.arrays import numbers
from asc_index.pipeline.preset import Setup, identity_file, kinship_file
from asc_index.ranking.calibration import Calibration
from asc_index.ranking.kinship import Kinship

_PROJECTION = ("patch_axes", "patch_axes_scales", "axes", "axes_scales", "offset")


def projection_arrays(setup: Setup) -> Iterator[np.ndarray]:
    """The part of the identity file that decides vectors. Its calibration only judges them."""
    arrays = setup.arrays(identity_file(setup.settings.preset))
    return (arrays[key] for key in _PROJECTION if key in arrays)


def trained_calibration(setup: Setup, spare: int = 0, format1_gain: float = 1.0) -> Calibration:
    """`spare` counts the numbers that a vector has beyond the projection's.

    The files of format 1 hold no `likeness_gain`; `format1_gain` is what they were released with.
    """
    arrays = setup.arrays(identity_file(setup.settings.preset))
    calibration = Calibration.from_arrays(arrays, len(numbers(arrays, "offset", None)) + spare)
    return calibration if "gains" in arrays else replace(calibration, likeness_gain=format1_gain)


def trained_kinship(setup: Setup, calibration: Calibration) -> Kinship | None:
    """None in an index that is older than this model, or whose identity model is another."""
    if (name := kinship_file(setup.settings.preset)) not in setup.models:
        return None
    arrays = setup.arrays(name)
    is_fit = arrays["identity"].tolist() == [identity_stamp(setup)]
    return Kinship.from_arrays(arrays, calibration) if is_fit else None


def identity_stamp(setup: Setup) -> int:
    return crc32(setup.model_bytes(identity_file(setup.settings.preset)))
