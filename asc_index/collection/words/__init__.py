"""Search in words: each face's SigLIP vector, made when it is needed and kept in the engine."""

from asc_index.collection.words.describe import choose_words, describe_missing, second_pass
from asc_index.collection.words.search import encode, phrase_scores, warm_up

__all__ = ["choose_words", "describe_missing", "encode", "phrase_scores", "second_pass", "warm_up"]
