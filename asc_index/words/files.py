"""SigLIP's files, as its maker publishes them."""

import json
from pathlib import Path

import numpy as np

from asc_index.errors import ModelError
from asc_index.modelstore.fetched import FetchedFile

DIM = 768  # of a vector
SIDE = 224  # of the picture that the model reads
TOKENS = 64  # of the text that it reads

_MODEL = "siglip-base-patch16-224"
_REVISION = "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed"


def _file(name: str, size: int, sha256: str) -> FetchedFile:
    url = f"https://huggingface.co/google/{_MODEL}/resolve/{_REVISION}/{name}"
    return FetchedFile(name, size, sha256, url, subfolder=_MODEL, option="--words")


WEIGHTS = _file(
    "model.safetensors",
    812_672_320,
    "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8",
)
TOKENIZER = _file(
    "tokenizer.json", 2_399_357, "c6e405cb7c670d56636a9402c81023a55bc6c3c53d89cf02b92f5c5005bfe920"
)
FILES = (WEIGHTS, TOKENIZER)
STATISTICS_FILE = "words-statistics.npz"  # ours, made by scripts/calibrate_words.py
SCENES_FILE = "words-scenes.npz"  # and by scripts/calibrate_scenes.py
TOKEN_EMBEDDINGS = "text_model.embeddings.token_embedding.weight"


def verified_paths(folder: Path | None) -> tuple[Path, ...]:
    """Those of `FILES`, or a `ModelError` that says how to get them."""
    try:
        return tuple(file.verified_path(folder) for file in FILES)
    except ModelError as error:
        error.mended_by("fetch_words")
        raise


def map_weights(path: Path) -> dict[str, np.ndarray]:
    """The arrays of the verified weights file. They are mapped, so only those used are read."""
    data = np.memmap(path, mode="r").view(np.ndarray)
    start = 8 + int(data[:8].view("<u8")[0])
    return {
        name: data[start:][slice(*entry["data_offsets"])].view("<f4").reshape(entry["shape"])
        for name, entry in json.loads(data[8:start].tobytes()).items()
        if "shape" in entry
    }
