"""Kernels index by what a model file says, so a wrong one could crash the process."""

import numpy as np
import pytest
from PIL import Image

from asc_index.errors import ModelError
from asc_index.modelstore.archive import pack_arrays, unpack_arrays
from asc_index.pipeline import Pipeline, Settings, gather_models

ROUNDS = 12


def altered(array, rng):
    if array.ndim and rng.random() < 0.3:
        axis = rng.integers(array.ndim)
        return array.take(range(rng.integers(array.shape[axis])), axis)
    if array.dtype.kind == "U" or rng.random() < 0.2:
        return rng.choice([np.zeros, np.ones])(array.shape, rng.choice(["i1", "i8", "f8", "U1"]))
    array = array.copy()
    raw = array.reshape(-1).view(np.uint8)
    places = rng.integers(raw.size, size=rng.choice([1, 10, raw.size]))
    raw[places] = rng.integers(256, size=places.size)
    return array


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("preset", ["lop", "paper"])
def test_fuzzed_models_describe_a_photo_or_are_blamed(preset, hopper, fuzz_seed):
    settings, rng = Settings(preset), np.random.default_rng(fuzz_seed)
    models, photo = gather_models(settings, None), Image.open(hopper).resize((100, 117))
    refused = 0
    for name in sorted(models.keys() - {"identity-paper.npz", "recipe.json"}):
        arrays = unpack_arrays(models[name], name)
        for key in rng.choice(sorted(arrays), ROUNDS).tolist():
            data = pack_arrays({**arrays, key: altered(arrays[key], rng)})
            try:
                Pipeline(settings, {**models, name: data}).describe_photo(photo)
            except ModelError as error:
                assert name in str(error)
                refused += 1
    assert refused
