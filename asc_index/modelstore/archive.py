"""Model files: named arrays in a NumPy archive, with no pickle and reproducible bytes."""

import io
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from asc_index.errors import ModelError


class ModelArrays(dict[str, np.ndarray]):
    """A model file's arrays. Asking for one that is absent blames the file."""

    def __init__(self, name: str, arrays: Mapping[str, np.ndarray]) -> None:
        super().__init__(arrays)
        self.name = name

    def __missing__(self, key: str) -> np.ndarray:
        raise ModelError(f"{self.name} is not the expected model file: it has no array '{key}'")


def pack_arrays(arrays: Mapping[str, ArrayLike]) -> bytes:
    """Return the bytes of an `.npz` file. Equal arrays give equal bytes."""
    import zipfile

    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for key, array in sorted(arrays.items()):
            # ZipInfo's fixed default date keeps the clock out of the file.
            with archive.open(zipfile.ZipInfo(f"{key}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)
    return buffer.getvalue()


def unpack_arrays(data: bytes, name: str) -> ModelArrays:
    """Read the bytes of the model file called `name`."""
    try:
        with np.load(io.BytesIO(data), allow_pickle=False) as archive:
            return ModelArrays(name, {key: archive[key] for key in archive.files})
    except Exception as error:  # zipfile and numpy raise many unrelated types for damaged bytes
        raise ModelError(
            f"{name} is damaged or is not a model file: reinstall asc-index, "
            "or remake it with 'asc-index train'"
        ) from error


def bundled_models_folder() -> Path:
    """The folder of shipped models: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    inside = package / "models"
    return inside if inside.is_dir() else package.parent / "models"
