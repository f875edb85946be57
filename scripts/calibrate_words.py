"""Measure what SigLIP's layers multiply, for its int8 graphs: writes models/words-statistics.npz.

python scripts/calibrate_words.py wider/heads --models DIR
"""

import argparse
import random
from pathlib import Path

import numpy as np

from asc_index.imaging import open_pages
from asc_index.modelstore.archive import bundled_models_folder, pack_arrays
from asc_index.modelstore.sessions import open_session
from asc_index.words.files import STATISTICS_FILE, WEIGHTS, map_weights
from asc_index.words.graph import build_probe
from asc_index.words.heads import fit_head
from asc_index.words.model import WordModel

HEADS = 24
TEXTS = (
    "a photo of a person", "a face", "a photo of a woman wearing a blue headscarf", "sleeping",
    "a close-up photo of an old man with a pipe, in the snow", "a photo of a person, freckles",
    "a girl blowing out the candles on a cake", "a person with a painted face", "angry",
    "a photo of a person holding a dog at the beach", "a soldier", "braids and a nose ring",
    "a portrait of a nurse", "someone drinking from a cup", "a photo of a person, 1920s studio",
    "a blurry photo of a boy in a striped shirt looking up at night",
)  # fmt: skip


def measure(side, weights, inputs):
    """Each channel's mean, and a spread halfway between its deviation and its peak."""
    probe = open_session(build_probe(side, weights))
    names = [output.name for output in probe.get_outputs()]
    moments = {name: [] for name in names}
    for values in inputs:
        for name, factor in zip(names, probe.run(None, {"input": values}), strict=True):
            rows = factor.reshape(-1, factor.shape[-1])
            moments[name].append([rows.mean(0), np.square(rows).mean(0), rows.max(0), rows.min(0)])
    for name, each in moments.items():
        means, squares, highs, lows = np.moveaxis(each, 1, 0)
        mean = means.mean(0)
        deviation = np.sqrt(np.maximum(squares.mean(0) - mean**2, 0))
        peak = np.maximum(highs.max(0) - mean, mean - lows.min(0))
        spread = np.sqrt(deviation * peak)
        # A channel that was quiet in this sample may not be so always.
        yield name, np.float16([mean, np.maximum(spread, np.median(spread) / 4)])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("heads", type=Path)
    parser.add_argument("--models", type=Path)
    options = parser.parse_args()
    weights = map_weights(WEIGHTS.verified_path(options.models))
    paths = random.Random(0).sample(sorted(options.heads.glob("*.jpg")), HEADS)
    heads = (fit_head(next(open_pages(path)).view())[np.newaxis] for path in paths)
    texts = map(WordModel(options.models).embed_text, TEXTS)
    statistics = dict([*measure("image", weights, heads), *measure("text", weights, texts)])
    (bundled_models_folder() / STATISTICS_FILE).write_bytes(pack_arrays(statistics))


if __name__ == "__main__":
    main()
