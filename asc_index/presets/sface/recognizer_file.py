"""The user's own face network: what an index pins of it, and where it is found again."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from asc_index.engine.spec import MAX_DIM
from asc_index.errors import ModelError
from asc_index.modelstore.fetched import FetchedFile
from asc_index.modelstore.sessions import open_session
from asc_index.pipeline.preset import Setup
from asc_index.presets.sface.recipe import SIDE

_LARGEST_FILE = 2_000_000_000  # that ONNX keeps in one piece
_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}


@dataclass(frozen=True)
class OwnFile(FetchedFile):
    """Its `url` is the path that the user gave. A copy in a folder of models serves too."""

    def locate(self, models_dir: Path | None) -> Path | None:
        return Path(self.url) if Path(self.url).is_file() else super().locate(models_dir)

    def verified_path(self, models_dir: Path | None) -> Path:
        path = self.locate(models_dir)
        if path is None:
            raise ModelError(
                f"the index's recognizer {self.url} is missing: put it back, "
                "or name its folder with --models"
            )
        if not self.is_at(path):
            raise ModelError(
                f"{path} is not the recognizer that the index was built with: put that one back, "
                "or describe every face by this one with 'asc-index build --upgrade'"
            )
        return path


def pinned_file(setup: Setup) -> tuple[OwnFile, ...]:
    if (path := setup.settings.recognizer) is None:
        return ()
    pinned = setup.recipe["recognizer"]
    return (OwnFile(Path(path).name, pinned["size"], pinned["sha256"], path),)


def pin_recognizer(setup: Setup) -> dict[str, Any]:
    """Try the network out, so that a wrong one is refused before anything changes."""
    if setup.settings.recognizer is None:
        return {}
    path = Path(setup.settings.recognizer)
    if not path.is_file():
        raise ModelError(f"{path}: no such file")
    if path.stat().st_size > _LARGEST_FILE:
        raise ModelError(f"{path} is over the limit of {_LARGEST_FILE // 10**9} GB for a network")
    noise = np.random.default_rng(0).integers(0, 256, (2, SIDE, SIDE, 3), np.uint8)
    length = Recognizer(path, "cpu").run(noise).shape[1]
    if not 2 <= length <= MAX_DIM:
        raise ModelError(f"{path} gives {length:,} numbers a face, and the limit is {MAX_DIM:,}")
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return {"recognizer": {"sha256": digest, "size": path.stat().st_size, "length": length}}


class Recognizer:
    """A network in ArcFace's convention: (n, 3, 112, 112) RGB from -1 to 1 in, a row a face out."""

    def __init__(self, path: Path, device: str) -> None:
        self._path = path
        try:
            graph, self._scales_pixels = _prepared(path)
            self._session = open_session(graph, device)
        except ModelError:
            raise
        except Exception as error:  # protobuf and the runtime raise types of their own
            raise self._fault("is not an ONNX network that can be run", error) from error
        inputs = self._session.get_inputs()
        shape = (
            [side if isinstance(side, int) else None for side in inputs[0].shape] if inputs else []
        )
        sides = zip(shape[1:], (3, SIDE, SIDE), strict=False)
        fits = len(shape) == 4 and shape[0] in (None, 1) and all(a in (None, b) for a, b in sides)
        if len(inputs) != 1 or not fits or inputs[0].type not in _TYPES:
            takes = " and ".join(f"{each.type} of shape {each.shape}" for each in inputs)
            raise ModelError(
                f"{path} takes {takes or 'no input'}, and a recognizer takes floats of shape "
                f"[n, 3, {SIDE}, {SIDE}]"
            )
        self._input, self._takes_batches = inputs[0], shape[0] is None and device != "cpu"

    def run(self, chips: np.ndarray) -> np.ndarray:
        """(n, length) float32, from (n, 112, 112, 3) RGB bytes."""
        planes = chips.transpose(0, 3, 1, 2).astype(np.float32)
        planes = planes if self._scales_pixels else planes / 127.5 - 1
        planes = np.ascontiguousarray(planes, _TYPES[self._input.type])
        try:
            batches = [planes] if self._takes_batches else planes[:, np.newaxis]
            rows = [self._session.run(None, {self._input.name: batch})[0] for batch in batches]
            vectors = np.concatenate(rows).reshape(len(chips), -1).astype(np.float32)
        except Exception as error:
            raise self._fault(f"fails on faces of {SIDE} x {SIDE} pixels", error) from error
        if not (np.isfinite(vectors).all() and vectors.any(axis=1).all()):
            raise ModelError(f"{self._path} gives no vector for a face, only zeros or NaN")
        return vectors

    def _fault(self, what: str, error: Exception) -> ModelError:
        return ModelError(f"{self._path} {what} ({' '.join(str(error).split())[:160]})")


def _prepared(path: Path) -> tuple[bytes, bool]:
    """The graph as the runtime takes it, and whether it scales pixels of 0 to 255 by itself.

    Networks converted from MXNet do, and they list their weights among their inputs.
    """
    import onnx

    model = onnx.load_from_string(path.read_bytes())
    graph = model.graph
    weights = {each.name: each for each in graph.initializer}
    if any(each.external_data for each in weights.values()):
        raise ModelError(f"{path} keeps its weights in other files: save it as one")
    made = {name for node in graph.node for name in node.output}
    needed = {name for node in graph.node for name in node.input} - weights.keys() - made
    inputs = [each for each in graph.input if each.name in needed]
    graph.ClearField("input")
    graph.input.extend(inputs)
    weights |= {n.output[0]: n.attribute[0].t for n in graph.node if n.op_type == "Constant"}

    top, gain = inputs[0].name if inputs else "", 1.0
    for node in (node for node in graph.node if top in node.input):
        constants = [weights[name] for name in node.input if name in weights]
        if node.op_type in ("Mul", "Div") and constants:
            factor = float(np.abs(onnx.numpy_helper.to_array(constants[0])).mean())
            gain *= factor if node.op_type == "Mul" else 1 / factor
        elif node.op_type not in ("Add", "Sub", "Identity", "Cast"):
            break
        top = node.output[0]
    return model.SerializeToString(), gain < 0.05
