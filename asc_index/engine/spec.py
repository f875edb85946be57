"""What an index holds, and what a codeword query says."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral

import numpy as np

from asc_index.errors import InputError

MIN_DIM, MAX_DIM = 32, 1024
MAX_CODEWORDS = 2**32
MAX_ATTRIBUTES = 4096
EXACT_ROWS = 20_000  # at the default effort, a smaller index is always searched exactly


@dataclass(frozen=True)
class EngineSpec:
    """Either `dim`, for vectors ranked by cosine, or `codeword_count`, for ranking by overlap.

    `attributes` are the columns that the index starts with. Those in `partition` also divide the
    atoms of the dictionary that the engine learns for vectors, once it has `coded_from` rows.
    """

    dim: int = 0
    codeword_count: int = 0
    attributes: tuple[str, ...] = ()
    partition: tuple[str, ...] = ()
    coded_from: int = EXACT_ROWS

    def __post_init__(self) -> None:
        for name in ("dim", "codeword_count", "coded_from"):
            value = getattr(self, name)
            if not isinstance(value, Integral):
                raise InputError(f"{name} must be a whole number, not {value!r}")
            object.__setattr__(self, name, int(value))
        for name in ("attributes", "partition"):
            names = getattr(self, name)
            if isinstance(names, str):
                raise InputError(f"{name} must be a list of names, not the one text {names!r}")
            object.__setattr__(self, name, tuple(names))
            check_attribute_names(getattr(self, name))
        if self.dim and self.codeword_count:
            raise InputError("an index holds vectors or codewords: give dim or codeword_count")
        if not self.codeword_count and not MIN_DIM <= self.dim <= MAX_DIM:
            raise InputError(f"dim must be from {MIN_DIM} to {MAX_DIM}, not {self.dim}")
        if not 0 <= self.codeword_count <= MAX_CODEWORDS:
            raise InputError(f"codeword_count must be from 1 to {MAX_CODEWORDS}")
        if strangers := [name for name in self.partition if name not in self.attributes]:
            raise InputError(f"the partition names '{strangers[0]}', which is not an attribute")

    @property
    def holds_vectors(self) -> bool:
        return not self.codeword_count

    @property
    def width(self) -> int:
        """The stored length of a vector: `dim`, padded with zeros for the vector instructions."""
        return -(-self.dim // 32) * 32


def check_attribute_names(names: tuple[str, ...]) -> None:
    if len(names) > MAX_ATTRIBUTES:
        raise InputError(f"an index takes at most {MAX_ATTRIBUTES} attributes, not {len(names)}")
    seen = set()
    for name in names:
        if not isinstance(name, str) or not name:
            raise InputError(f"an attribute's name must be some text, not {name!r}")
        if name in seen:
            raise InputError(f"the attribute '{name}' is named twice")
        seen.add(name)


@dataclass(frozen=True, eq=False)
class CodewordQuery:
    """Codewords with the score that sharing each one earns.

    A row whose attributes contradict more than `max_hamming` entries of `signature` earns none.
    An unknown attribute contradicts nothing, and None turns the gate off.
    """

    words: np.ndarray
    word_weights: np.ndarray
    signature: Mapping[str, bool] = field(default_factory=dict)
    max_hamming: int | None = None
