"""A description in words, as linear classifiers of heads' vectors."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from asc_index.errors import InputError

LONGEST_PHRASE = 200  # characters
MOST_PHRASES = 8


@dataclass(frozen=True, eq=False)
class Phrase:
    """A head fits if it fits every row. A row for `not_text` has its signs turned."""

    weights: np.ndarray  # (rows, 768) float32
    biases: np.ndarray  # (rows,)

    def probabilities(self, vectors: np.ndarray) -> np.ndarray:
        """How likely each of the (n, 768) vectors is to fit."""
        return self.from_products(vectors @ self.weights.T)

    def from_products(self, products: np.ndarray) -> np.ndarray:
        """The same, from the vectors' (n, rows) products with the weights."""
        return np.exp(-np.logaddexp(0, -(products + self.biases)).sum(axis=1)).astype(np.float32)


def checked_texts(texts: str | Iterable[str] | None) -> list[str]:
    """One phrase or several, without stray spaces."""
    listed: Sequence[object] = (
        list(texts) if isinstance(texts, list | tuple) else [] if texts is None else [texts]
    )
    if len(listed) > MOST_PHRASES:
        raise InputError(f"{len(listed)} phrases are over the limit of {MOST_PHRASES}")
    checked = []
    for text in listed:
        if not isinstance(text, str):
            raise InputError(f"a phrase must be text, not {type(text).__name__}")
        if len(text) > LONGEST_PHRASE:
            raise InputError(
                f"the phrase is too long: {len(text):,} characters, and the limit is "
                f"{LONGEST_PHRASE}"
            )
        if not any(map(str.isalnum, text)):
            raise InputError("the phrase is empty: describe what to look for, as in 'a red scarf'")
        # The tokenizer would join the words around a hyphen or comma.
        checked.append(
            " ".join("".join(c if c.isalnum() or c in "'" else " " for c in text).split())
        )
    return checked
