"""Measure the range of each layer of dlib's face network, for `presets/resnet/recipe.py`.

python scripts/network_ranges.py lfw/train --models DIR
"""

import argparse
import random
from pathlib import Path

import numpy as np

from asc_index.imaging import open_pages
from asc_index.modelstore.sessions import open_session
from asc_index.pipeline import Pipeline, Settings, gather_models
from asc_index.presets.resnet.graph import build_probe
from asc_index.presets.resnet.recipe import NETWORK
from asc_index.presets.resnet.weights_file import read_network

PHOTOS = 200


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos", type=Path)
    parser.add_argument("--models", type=Path)
    options = parser.parse_args()
    path = NETWORK.verified_path(options.models)
    probe = open_session(build_probe(read_network(path.read_bytes())))
    pipeline, extremes = Pipeline(Settings("resnet"), gather_models(Settings("resnet"))), []
    for photo in random.Random(0).sample(sorted(options.photos.rglob("*.jpg")), PHOTOS):
        for face in pipeline.finder.find(next(open_pages(photo))):
            layers = probe.run(
                None, {"chip": pipeline.embedder.aligned(pipeline.prepare(face))[np.newaxis]}
            )
            extremes.append([(min(layer.min(), 0), layer.max()) for layer in layers])
    # The rarest values are cut off, so that the usual ones get finer steps.
    lows, highs = np.moveaxis(extremes, 2, 0)
    for low, high in zip(np.quantile(lows, 0.01, 0), np.quantile(highs, 0.99, 0), strict=True):
        print(f"    ({low:.3g}, {high:.3g}),")


if __name__ == "__main__":
    main()
