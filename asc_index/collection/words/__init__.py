"""Search in words: each face's SigLIP vector, made when it is needed and kept in the engine."""

from asc_index.collection.words.describe import describe_all, describe_missing
from asc_index.collection.words.search import encode, phrase_scores, warm_up
from asc_index.collection.words.stored import choose_words, wants_words

__all__ = [
    "choose_words",
    "describe_all",
    "describe_missing",
    "encode",
    "phrase_scores",
    "wants_words",
    "warm_up",
]
