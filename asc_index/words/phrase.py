"""A description in words, as linear classifiers of heads' vectors."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from asc_index.errors import InputError

LONGEST_PHRASE = 200  # characters
MOST_PHRASES = 8

# Chosen and fitted on WIDER's training heads: docs/benchmarks/words.md.
TEMPLATES = ("a close up photo of a face {}", "a photo of a person wearing {}")
_USUAL_WEIGHT = 1.1
_SLOPE, _BIAS = 142, -4.5  # at 0.5, precision and recall are about equal


@dataclass(frozen=True, eq=False)
class Phrase:
    """A head fits as well as it fits its worst row. A row for `not_text` has its signs turned."""

    weights: np.ndarray  # (rows, 768) float32
    biases: np.ndarray  # (rows,)

    @classmethod
    def of(cls, vectors: np.ndarray, wanted: int, usual: np.ndarray) -> Self:
        """From the vectors of phrases, of which the first `wanted` must fit and the rest must not.

        Some heads are near every text. Taking off the `usual` phrase leaves what this one adds.
        """
        signs = np.where(np.arange(len(vectors)) < wanted, 1, -1).astype(np.float32)
        weights = _SLOPE * (vectors - _USUAL_WEIGHT * usual)
        return cls(weights * signs[:, np.newaxis], _BIAS * signs)

    def probabilities(self, vectors: np.ndarray) -> np.ndarray:
        """How likely each of the (n, 768) vectors is to fit."""
        return self.from_products(vectors @ self.weights.T)

    def from_products(self, products: np.ndarray) -> np.ndarray:
        """The same, from the vectors' (n, rows) products with the weights."""
        logits = np.maximum(products + self.biases, -80)  # the exponential must fit 32 bits
        return np.asarray(1 / (1 + np.exp(-logits.min(axis=1))), np.float32)


def checked_texts(texts: str | Iterable[str] | None) -> list[str]:
    """One phrase or several, each as plain words."""
    if texts is None:
        return []
    listed = [texts] if isinstance(texts, str | bytes) or not isinstance(texts, Iterable) else texts
    checked = [_plain_words(text) for text in listed]
    if len(checked) > MOST_PHRASES:
        raise InputError(f"{len(checked)} phrases are over the limit of {MOST_PHRASES}")
    return checked


def _plain_words(text: object) -> str:
    if not isinstance(text, str):
        raise InputError(f"a phrase must be text, not {type(text).__name__}")
    if len(text) > LONGEST_PHRASE:
        raise InputError(f"the phrase is too long: the limit is {LONGEST_PHRASE} characters")
    # The tokenizer drops punctuation, which would join the words on either side of a hyphen.
    # Marks stay: in many scripts they are the vowels.
    letters = unicodedata.normalize("NFC", text)
    kept = (c if c == "'" or unicodedata.category(c)[0] in "LMN" else " " for c in letters)
    words = [word for each in "".join(kept).split() if (word := each.strip("'"))]
    if not any(char.isalnum() for word in words for char in word):
        raise InputError("the phrase is empty: describe what to look for, as in 'a red scarf'")
    return " ".join(words)
