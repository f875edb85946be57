"""A stand-in for SigLIP that sees only colours: its phrases are "red" and "blue"."""

import numpy as np
import pytest

from asc_index.words.files import DIM
from asc_index.words.phrase import Phrase
from asc_index.words.scenes import ScenePhrase

_DIRECTIONS = {"red": (1, 0, -1), "blue": (-1, 0, 1)}


def _vectors(texts):
    return np.pad(np.float32([_DIRECTIONS[text] for text in texts]), ((0, 0), (0, DIM - 3)))


class Colours:
    batch = 1

    def __init__(self):
        self.seen = []

    @property
    def described(self):
        return len(self.seen)

    def describe(self, pictures):
        self.seen += pictures
        means = np.float32([picture.mean(axis=(0, 1)) for picture in pictures])
        return np.pad(means / np.linalg.norm(means, axis=1, keepdims=True), ((0, 0), (0, DIM - 3)))

    def classifier(self, wanted, unwanted):
        signs = np.float32([9] * len(wanted) + [-9] * len(unwanted))
        return Phrase(_vectors([*wanted, *unwanted]) * signs[:, None], np.zeros(len(signs)))

    def scene_phrase(self, wanted, unwanted):
        return ScenePhrase(_vectors([*wanted, *unwanted]) / 8, len(wanted))


@pytest.fixture
def colours(monkeypatch):
    from asc_index.collection.words import describe, phrases, stored

    model = Colours()
    for module in (describe, phrases):
        monkeypatch.setattr(module, "shared_model", lambda *_: model)
    monkeypatch.setattr("asc_index.words.files.verified_paths", lambda folder: ())
    monkeypatch.setattr(stored, "_held", type(stored._held)())
    return model
