"""Checked access to a model file's arrays, and compact storage for large ones."""

import numpy as np

from asc_index.errors import ModelError
from asc_index.modelstore.archive import ModelArrays


def numbers(arrays: ModelArrays, key: str, *shape: int | None) -> np.ndarray:
    """The array as finite float32. It must have this shape, in which None is any length."""
    array = _shaped(arrays, key, shape, kinds="fiu")
    with np.errstate(all="ignore"):
        values = array.astype(np.float32)
    # A bound, so that no product of a model's numbers overflows.
    if array.dtype.itemsize > 1 and not (np.abs(values) < 1e9).all():
        raise misfit(arrays, key)
    return values


def texts(arrays: ModelArrays, key: str, count: int | None = None) -> tuple[str, ...]:
    return tuple(_shaped(arrays, key, (count,), kinds="U").tolist())


def misfit(arrays: ModelArrays, key: str) -> ModelError:
    return ModelError(
        f"{arrays.name} is not the expected model file: its array '{key}' does not fit; "
        "remake it with 'asc-index train'"
    )


def quantised(key: str, matrices: np.ndarray) -> dict[str, np.ndarray]:
    """(..., rows, columns) as signed bytes, with one scale for each column."""
    scales = np.abs(matrices).max(axis=-2, keepdims=True).clip(min=1e-20) / 127
    return {
        key: np.rint(matrices / scales).astype(np.int8),
        f"{key}_scales": scales.astype(np.float32),
    }


def dequantised(arrays: ModelArrays, key: str, *shape: int | None) -> np.ndarray:
    matrices = numbers(arrays, key, *shape)
    matrices *= numbers(arrays, f"{key}_scales", *matrices.shape[:-2], 1, matrices.shape[-1])
    return matrices


def _shaped(arrays: ModelArrays, key: str, shape: tuple[int | None, ...], kinds: str) -> np.ndarray:
    array = arrays[key]
    if (
        not isinstance(array, np.ndarray)
        or array.dtype.kind not in kinds
        or array.size == 0
        or array.ndim != len(shape)
        or any(wanted not in (None, side) for wanted, side in zip(shape, array.shape, strict=True))
    ):
        raise misfit(arrays, key)
    return array
