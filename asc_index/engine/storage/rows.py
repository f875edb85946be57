"""Rows as they are stored, and the checks that callers' arrays pass on their way there."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from asc_index.engine.spec import EngineSpec, check_attribute_names
from asc_index.errors import InputError

UNKNOWN = 65535  # a stored probability counts 65,534ths, and this is none
EVEN_ODDS = 32767
_LARGEST_COMPONENT = 127 * 256
_BATCH = 4096
_ARRAYS = ("ids", "columns", "numbers", "coarse", "fine", "scales")


@dataclass(frozen=True, eq=False)
class Rows:
    """A vector is `(256 * coarse + fine) * scale`, of length 1. Most reads need only `coarse`."""

    ids: np.ndarray  # (n,) int64
    columns: np.ndarray  # (n, attributes) uint16
    numbers: np.ndarray  # (n, number columns) float64
    coarse: np.ndarray  # (n, width) int8
    fine: np.ndarray  # (n, width) int8
    scales: np.ndarray  # (n,) float32
    codewords: list[np.ndarray]  # each ascending uint32; no entries in an index of vectors

    @classmethod
    def blank(cls, spec: EngineSpec, count: int, attributes: int, numbers: int) -> "Rows":
        return cls(
            np.zeros(count, np.int64),
            np.full((count, attributes), UNKNOWN, np.uint16),
            np.full((count, numbers), np.nan),
            np.zeros((count, spec.width), np.int8),
            np.zeros((count, spec.width), np.int8),
            np.zeros(count, np.float32),
            [] if spec.dim else [np.empty(0, np.uint32)] * count,
        )

    def __len__(self) -> int:
        return len(self.ids)

    def put(self, rows: np.ndarray, source: "Rows") -> None:
        for name in _ARRAYS:
            getattr(self, name)[rows] = getattr(source, name)
        for row, words in zip(rows, source.codewords, strict=False):
            self.codewords[row] = words

    def take(self, rows: np.ndarray) -> "Rows":
        arrays = {name: getattr(self, name).take(rows, axis=0) for name in _ARRAYS}
        codewords = [self.codewords[row] for row in rows] if self.codewords else []
        return Rows(**arrays, codewords=codewords)

    @staticmethod
    def join(batches: Sequence["Rows"]) -> "Rows":
        if len(batches) == 1:
            return batches[0]
        arrays = {name: np.concatenate([getattr(b, name) for b in batches]) for name in _ARRAYS}
        codewords = [words for batch in batches for words in batch.codewords]
        return Rows(**arrays, codewords=codewords)


def make_rows(
    spec: EngineSpec,
    attributes: Sequence[str],
    ids: ArrayLike,
    vectors: ArrayLike | None,
    codewords: Sequence[ArrayLike] | None,
    probabilities: ArrayLike | None,
) -> Rows:
    ids = checked_ids(ids)
    count = len(ids)
    if (codewords if spec.dim else vectors) is not None:
        raise InputError(f"this index holds {'vectors' if spec.dim else 'codewords'} only")
    words = []
    coarse = np.zeros((count, spec.width), np.int8)
    fine = np.zeros_like(coarse)
    scales = np.zeros(count, np.float32)
    if spec.dim:
        matrix = checked_matrix([] if vectors is None else vectors, spec.dim, "vectors")
        _require_count(len(matrix), count, "vectors")
        for start in range(0, count, _BATCH):
            part = slice(start, start + _BATCH)
            whole = np.rint(bounded_vectors(matrix[part], start) * _LARGEST_COMPONENT)
            scales[part] = 1 / np.sqrt(np.einsum("ij,ij->i", whole, whole, dtype=np.float64))
            components = whole.astype(np.int16)
            coarse[part, : spec.dim] = (components + 128) >> 8
            fine[part, : spec.dim] = components.astype(np.int8)
    else:
        words = [
            _ascending(checked_codewords(each, spec, f"row {row}"))
            for row, each in enumerate([] if codewords is None else codewords)
        ]
        _require_count(len(words), count, "sets of codewords")
    if probabilities is None:
        columns = np.full((count, len(attributes)), UNKNOWN, np.uint16)
    else:
        columns = encode_probabilities(probabilities, attributes, count)
    return Rows(ids, columns, np.empty((count, 0)), coarse, fine, scales, words)


def _ascending(words: np.ndarray) -> np.ndarray:
    return words if (words[:-1] < words[1:]).all() else np.unique(words)


def checked_numbers(name: str, values: ArrayLike, count: int) -> np.ndarray:
    check_attribute_names((name,))
    column = checked_matrix(np.reshape(values, (-1, 1)), 1, f"values of '{name}'")[:, 0]
    _require_count(len(column), count, f"values of '{name}'")
    return column.astype(np.float64)


def _require_count(given: int, ids: int, what: str) -> None:
    if given != ids:
        raise InputError(f"there are {ids} ids but {given} {what}")


def checked_ids(ids: ArrayLike) -> np.ndarray:
    try:
        array = np.atleast_1d(np.asarray(sorted(ids) if isinstance(ids, set | frozenset) else ids))
    except ValueError:
        raise InputError("ids must be a flat list of whole numbers") from None
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise InputError("ids must be a flat list of whole numbers from 0 to 2**63 - 1")
    checked = array.astype(np.int64)
    if checked.size and checked.min() < 0:
        row = int(np.argmax(checked < 0))
        raise InputError(f"the id in row {row} is {array[row]}: ids go from 0 to 2**63 - 1")
    return checked


def checked_matrix(values: ArrayLike, width: int, what: str) -> np.ndarray:
    """`values` as real numbers of shape (n, width), not copied if they are so already."""
    try:
        matrix = np.asarray(values)
    except ValueError:  # rows of different lengths
        for row, each in enumerate(values):  # type: ignore[arg-type]
            if np.asarray(each, dtype=object).shape != (width,):
                raise InputError(f"row {row} of the {what} does not have {width} values") from None
        raise InputError(f"the {what} must be an array of shape (n, {width})") from None
    if matrix.dtype.kind not in "fiub":
        try:
            if matrix.dtype.kind != "O":
                raise TypeError
            matrix = matrix.astype(np.float64)  # None becomes NaN
        except (TypeError, ValueError, OverflowError):
            raise InputError(f"the {what} must be real numbers") from None
    if matrix.shape == (0,):
        return matrix.reshape(0, width)
    if matrix.ndim != 2 or matrix.shape[1] != width:
        first = f": row 0 has {matrix.shape[1]} values" if matrix.ndim == 2 and len(matrix) else ""
        raise InputError(f"the {what} must have shape (n, {width}), not {matrix.shape}{first}")
    return matrix


def bounded_vectors(matrix: np.ndarray, first_row: int | None = 0) -> np.ndarray:
    """float32 rows whose largest component is 1, so that no length overflows or vanishes."""
    matrix = matrix.astype(np.result_type(matrix.dtype, np.float32), copy=False)
    largest = np.abs(matrix).max(axis=1, keepdims=True)
    usable = np.isfinite(largest) & (largest > 0)
    if not usable.all():
        row = int(np.argmin(usable))
        name = "the query vector" if first_row is None else f"the vector in row {first_row + row}"
        fault = "has zero length" if largest[row] == 0 else "holds NaN or infinity"
        raise InputError(f"{name} {fault}")
    return (matrix / largest).astype(np.float32, copy=False)


def decode_vectors(coarse: np.ndarray, fine: np.ndarray, scales: np.ndarray) -> np.ndarray:
    vectors = coarse.astype(np.float32)
    vectors *= 256
    vectors += fine
    vectors *= scales[:, None]
    return vectors


def checked_codewords(words: ArrayLike, spec: EngineSpec, owner: str) -> np.ndarray:
    array = np.asarray(words)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise InputError(f"the codewords of {owner} must be a flat list of whole numbers")
    if array.size and not 0 <= int(array.min()) <= int(array.max()) < spec.codeword_count:
        raise InputError(f"the codewords of {owner} must be from 0 to {spec.codeword_count - 1}")
    return array.astype(np.uint32)


def encode_probabilities(values: ArrayLike, attributes: Sequence[str], count: int) -> np.ndarray:
    matrix = checked_matrix(values, len(attributes), "probabilities")
    if attributes:
        _require_count(len(matrix), count, "rows of probabilities")
    codes = np.empty((count, len(attributes)), np.uint16)
    for start in range(0, len(matrix) if attributes else 0, _BATCH):
        part = matrix[start : start + _BATCH].astype(np.float64)
        outside = (part < 0) | (part > 1)
        if outside.any():
            row, column = np.argwhere(outside)[0]
            raise InputError(
                f"the probability of '{attributes[column]}' in row {start + row} is "
                f"{part[row, column]:g}: it must be from 0 to 1, or NaN for unknown"
            )
        # Rounding must not carry a value across one half, which decides filters.
        rounded = np.maximum(np.rint(part * (UNKNOWN - 1)), (part > 0.5) * (EVEN_ODDS + 1))
        codes[start : start + _BATCH] = np.where(np.isnan(part), UNKNOWN, rounded)
    return codes


def decode_probabilities(codes: np.ndarray) -> np.ndarray:
    return np.where(codes == UNKNOWN, np.float32("nan"), codes / np.float32(UNKNOWN - 1))


def has_value(codes: np.ndarray, wanted: bool) -> np.ndarray:
    """Which stored probabilities pass a filter. Unknown passes neither."""
    return (codes > EVEN_ODDS) & (codes != UNKNOWN) if wanted else codes <= EVEN_ODDS
