"""SigLIP on ONNX Runtime: vectors of heads and of texts, whose products tell how well they fit."""

import functools
import hashlib
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from asc_index.errors import InputError
from asc_index.modelstore.archive import bundled_models_folder, unpack_arrays
from asc_index.modelstore.cache import remembered
from asc_index.modelstore.sessions import CPU, open_session
from asc_index.words.files import (
    DIM,
    FILES,
    STATISTICS_FILE,
    TOKENIZER,
    TOKENS,
    WEIGHTS,
    map_weights,
)
from asc_index.words.phrase import Phrase

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

_GRAPH_VERSION = 1  # raise it when graph.py lays out anything else
_ACCELERATOR_BATCH = 32
_PAD = 1
_TEMPLATES = ("a photo of a person, {}",)
_NEUTRAL = ("a photo of a person",)
_NEUTRAL_WEIGHT = 0.8

_models: dict[tuple[tuple[Path, ...], str], "WordModel"] = {}
_opening = threading.Lock()


class WordModel:
    """One object serves many threads. Each side is loaded at its first use.

    Heads run on `device`: quantised on the processor, unless `exact`, and in floats elsewhere.
    """

    def __init__(self, folder: Path | None = None, device: str = CPU, exact: bool = False) -> None:
        from tokenizers import Tokenizer

        self._weights_path = WEIGHTS.verified_path(folder)
        self._tokenizer = Tokenizer.from_file(str(TOKENIZER.verified_path(folder)))
        self._tokenizer.encode_special_tokens = True  # a user's "</s>" is only text
        self._device, self._exact = device, exact
        self._sessions: dict[str, InferenceSession] = {}
        self._locks = {"image": threading.Lock(), "text": threading.Lock()}
        self._embeddings = map_weights(self._weights_path)[
            "text_model.embeddings.token_embedding.weight"
        ]
        self._text = functools.lru_cache(1024)(self._read_text)
        self.batch = 1 if device == CPU else _ACCELERATOR_BATCH

    def describe(self, heads: Sequence[np.ndarray]) -> np.ndarray:
        """(n, 768) vectors of length 1, of (224, 224, 3) RGB bytes. It uses the caller's thread."""
        batches = (heads[at : at + self.batch] for at in range(0, len(heads), self.batch))
        vectors = [self._run("image", np.stack(batch)) for batch in batches]
        return np.concatenate([np.empty((0, DIM), np.float32), *vectors])

    def texts(self, texts: Sequence[str]) -> np.ndarray:
        """(n, 768) vectors of length 1, of the texts just as they are."""
        return np.stack([self._text(text) for text in texts])

    def phrase(self, text: str) -> np.ndarray:
        """The direction, of length 1, in which heads that fit `text` differ from other heads."""
        wanted = self.texts([template.format(text) for template in _TEMPLATES]).mean(axis=0)
        return _unit(wanted - _NEUTRAL_WEIGHT * self.texts(_NEUTRAL).mean(axis=0))

    def classifier(self, wanted: Sequence[str], unwanted: Sequence[str] = ()) -> Phrase:
        """What fits all of the first texts, and none of the others."""
        signs = np.repeat(np.float32([1, -1]), [len(wanted), len(unwanted)])
        directions = np.stack([self.phrase(text) for text in (*wanted, *unwanted)])
        return Phrase(directions * signs[:, np.newaxis] * 60, signs * -4)

    def embed_text(self, text: str) -> np.ndarray:
        """The text side's input, (1, 64, 768)."""
        ids = self._tokenizer.encode(text).ids
        if len(ids) > TOKENS:
            raise InputError("the phrase is too long: say it in a few words")
        return self._embeddings[np.array([ids + [_PAD] * (TOKENS - len(ids))])]

    def _read_text(self, text: str) -> np.ndarray:
        return self._run("text", self.embed_text(text))[0]

    def _run(self, side: str, values: np.ndarray) -> np.ndarray:
        with self._locks[side]:
            if side not in self._sessions:
                self._sessions[side] = self._open(side)
        return _unit(self._sessions[side].run(None, {"input": values})[0])

    def _open(self, side: str) -> "InferenceSession":
        device = self._device if side == "image" else CPU

        def build(statistics: bytes | None) -> bytes:
            from asc_index.words.graph import build_graph

            arrays = None if statistics is None else unpack_arrays(statistics, STATISTICS_FILE)
            return build_graph(side, map_weights(self._weights_path), arrays)

        if self._exact or device != CPU:
            return open_session(build(None), device)
        statistics = (bundled_models_folder() / STATISTICS_FILE).read_bytes()
        key = hashlib.sha256(WEIGHTS.sha256.encode() + statistics).hexdigest()[:12]
        graph = remembered(f"words-{side}-{_GRAPH_VERSION}-{key}.graph", lambda: build(statistics))
        return open_session(graph, device)


def shared_model(folder: Path | None, device: str = CPU) -> WordModel:
    """This process's model for the files that are found now."""
    with _opening:
        paths = tuple(file.verified_path(folder) for file in FILES)
        if (paths, device) not in _models:
            _models[paths, device] = WordModel(folder, device)
        return _models[paths, device]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
