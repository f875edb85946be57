"""Write models/words-statistics.npz: what SigLIP's layers multiply, and the usual phrase's vector.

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
from asc_index.words.phrase import TEMPLATES

SAMPLES = 24
PHRASES = """
a green sweater, a white blouse, a black jacket, a pink dress, a striped top, a wool coat,
a hoodie, a wedding veil, a uniform, a sports jersey, a swimsuit, a scarf, a raincoat, an apron,
a turtleneck, a purple robe, earrings, headphones, a crown, a beanie, goggles, a hair ribbon,
a medal, face paint, heavy makeup, a tattoo, freckles, wrinkles, braids, a ponytail, curly hair,
red hair, short brown hair, wet hair, gray hair, stubble, crying, angry, surprised, sleeping,
singing, talking, kissing, eating, drinking, waving, dancing, running, reading, thinking, serious,
happy, tired, winking, looking up, looking at the camera, seen from the side, holding a phone,
holding a flower, holding a flag, playing an instrument, with a dog, at the beach, in the snow,
in a car, in an office, in a kitchen, on a stage, in a crowd, on a city street, at a party,
at night, in bright sunlight, against a white wall, indoors, under a blue sky, a woman, a man,
a teenager, a baby, a grandmother, a young woman, a boy, a middle aged man, a doctor, an athlete,
a police officer, a worker, a student, a musician, blurry, an old photograph, a selfie, a painting,
in shadow, a studio portrait
"""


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
    paths = random.Random(0).sample(sorted(options.heads.glob("*.jpg")), SAMPLES)
    heads = (fit_head(next(open_pages(path)).view())[np.newaxis] for path in paths)
    model = WordModel(options.models, exact=True)
    phrases = [phrase.strip() for phrase in PHRASES.split(",")]
    texts = [form.format(phrase) for form in (*TEMPLATES, "{}") for phrase in phrases]
    texts = map(model.embed, random.Random(0).sample(texts, SAMPLES))
    statistics = dict([*measure("image", weights, heads), *measure("text", weights, texts)])
    statistics["usual_phrase"] = model.phrases(phrases).mean(axis=0)
    (bundled_models_folder() / STATISTICS_FILE).write_bytes(pack_arrays(statistics))


if __name__ == "__main__":
    main()
