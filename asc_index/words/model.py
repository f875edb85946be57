"""SigLIP on ONNX Runtime: vectors of pictures and texts, whose products tell how well they fit."""

import functools
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING
from zlib import crc32

import numpy as np

from asc_index.errors import InputError
from asc_index.machine import usable_cores
from asc_index.modelstore.archive import ModelArrays, bundled_models_folder, unpack_arrays
from asc_index.modelstore.cache import remembered_graph
from asc_index.modelstore.sessions import CPU, open_session
from asc_index.words import files, scenes
from asc_index.words.files import DIM, STATISTICS_FILE, TOKENS
from asc_index.words.phrase import TEMPLATES, Phrase
from asc_index.words.scenes import ScenePhrase

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

_GRAPH_VERSION = 2  # raise it when graph.py lays out anything else
_ACCELERATOR_BATCH = 32
_PAD = 1
_STATISTICS_PATH = bundled_models_folder() / STATISTICS_FILE

_models: dict[tuple[tuple[Path, ...], str], "WordModel"] = {}
_opening = threading.Lock()


class WordModel:
    """One object serves many threads. Each side is loaded at its first use.

    Heads run on `device`, and texts on the processor. There the model is quantised, unless `exact`.
    """

    def __init__(self, folder: Path | None = None, device: str = CPU, exact: bool = False) -> None:
        from tokenizers import Tokenizer

        self._path, tokenizer = files.verified_paths(folder)
        self._tokenizer = Tokenizer.from_file(str(tokenizer)).compile()
        self._embeddings = files.map_weights(self._path)[files.TOKEN_EMBEDDINGS]
        self._devices, self._exact = {"image": device, "text": CPU}, exact
        self._sessions: dict[str, InferenceSession] = {}
        self._locks = {side: threading.Lock() for side in self._devices}
        self._text = functools.lru_cache(1024)(lambda text: self._run("text", self.embed(text)))
        self.batch = 1 if device == CPU else _ACCELERATOR_BATCH

    def describe(self, heads: Sequence[np.ndarray]) -> np.ndarray:
        """(n, 768) vectors of length 1, of (224, 224, 3) RGB bytes. It uses the caller's thread."""
        batches = (heads[at : at + self.batch] for at in range(0, len(heads), self.batch))
        vectors = [self._run("image", np.stack(batch)) for batch in batches]
        return np.concatenate([np.empty((0, DIM), np.float32), *vectors])

    def texts(self, texts: Sequence[str]) -> np.ndarray:
        """(n, 768) vectors of length 1, of the texts just as they are. It uses all cores."""
        with ThreadPoolExecutor(usable_cores()) as pool:
            return np.concatenate(list(pool.map(self._text, texts)))

    def phrases(self, phrases: Sequence[str], templates: Sequence[str] = TEMPLATES) -> np.ndarray:
        """(n, 768): each phrase's mean vector over the templates."""
        vectors = self.texts([form.format(phrase) for phrase in phrases for form in templates])
        return vectors.reshape(len(phrases), -1, DIM).mean(axis=1)

    def classifier(self, wanted: Sequence[str], unwanted: Sequence[str] = ()) -> Phrase:
        """What fits all of the first phrases, and none of the others."""
        usual = _statistics()["usual_phrase"]
        return Phrase.of(self.phrases([*wanted, *unwanted]), len(wanted), usual)

    def scene_phrase(self, wanted: Sequence[str], unwanted: Sequence[str] = ()) -> ScenePhrase:
        """The same for whole photos."""
        vectors = self.phrases([*wanted, *unwanted], scenes.TEMPLATES)
        return ScenePhrase(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), len(wanted))

    def embed(self, text: str) -> np.ndarray:
        """The text side's input, (1, 64, 768)."""
        ids = self._tokenizer.encode(text).ids
        if len(ids) > TOKENS:
            raise InputError("the phrase is too long: say it in a few words")
        return self._embeddings[np.array([ids + [_PAD] * (TOKENS - len(ids))])]

    def unload(self, side: str) -> None:
        with self._locks[side]:
            self._sessions.pop(side, None)

    def _run(self, side: str, values: np.ndarray) -> np.ndarray:
        with self._locks[side]:
            if side not in self._sessions:
                self._sessions[side] = open_session(self._graph(side), self._devices[side])
            session = self._sessions[side]
        vectors = session.run(None, {"input": values})[0]
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def _graph(self, side: str) -> bytes:
        is_quick = self._devices[side] == CPU and not self._exact

        def build() -> bytes:
            from asc_index.words.graph import build_graph

            statistics = _statistics() if is_quick else None
            return build_graph(side, files.map_weights(self._path), statistics)

        if not is_quick:
            return build()
        sources = _GRAPH_VERSION, files.WEIGHTS.sha256, crc32(_STATISTICS_PATH.read_bytes())
        return remembered_graph(f"words-{side}", sources, build)


def shared_model(folder: Path | None, device: str = CPU) -> WordModel:
    """This process's model for the files that are found now."""
    key = files.verified_paths(folder), device
    with _opening:
        if key not in _models:
            _models[key] = WordModel(folder, device)
        return _models[key]


def unload_image_sides() -> None:
    """Free the half of each model that only describing needs. Its next use loads it again."""
    for model in list(_models.values()):
        model.unload("image")


@functools.cache
def _statistics() -> ModelArrays:
    return unpack_arrays(_STATISTICS_PATH.read_bytes(), STATISTICS_FILE)
