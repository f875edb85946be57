"""A preset in one file: bright squares are its faces, and their levels tell them apart."""

import cv2
import numpy as np
import pytest
from PIL import Image

from asc_index import Box, Index
from asc_index.faces import FIVE_POINT_TEMPLATE
from asc_index.pipeline import Detection, Embeddings, Preset, register_preset, registry
from asc_index.ranking.calibration import Calibration
from asc_index.ranking.vector import VectorRanker

LEVELS = {"dim": 140, "light": 190, "white": 250}


class SquareDetector:
    def detect(self, picture, min_face):
        bright = (picture.view().max(axis=2) > 128).astype(np.uint8)
        boxes = [Box(*row[:4].tolist()) for row in cv2.connectedComponentsWithStats(bright)[2][1:]]
        return [Detection(b, 0.9, FIVE_POINT_TEMPLATE * b.width / 3 + b.centre) for b in boxes]


class LevelEmbedder:
    dim, grid = 33, None

    def aligned(self, face):
        return face.pixels

    def embed(self, faces):
        levels = [face.pixels[(len(face.pixels) // 2,) * 2][0] // 8 for face in faces]
        return Embeddings(np.eye(self.dim, dtype=np.float32)[levels], np.ones(len(faces)))


PRESET = Preset(
    "squares",
    detector=lambda setup: SquareDetector(),
    embedder=lambda setup: LevelEmbedder(),
    attributes=None,
    ranker=lambda setup: VectorRanker(lambda: Calibration.untrained(33), preference_step=0.05),
)


@pytest.fixture
def squares(monkeypatch):
    monkeypatch.setattr(registry, "_MODULES", dict(registry._MODULES))
    register_preset("squares", __name__)


def picture(level, left):
    image = Image.new("L", (200, 120))
    image.paste(level, (left, 30, left + 50, 80))
    return image


def test_a_preset_of_ones_own_builds_and_searches(squares, tmp_path):
    (photos := tmp_path / "photos").mkdir()
    for name, level in LEVELS.items():
        for left in (20, 90):
            picture(level, left).save(photos / f"{name}{left}.png")
    with Index.create(tmp_path / "index", "squares") as index:
        assert index.add(photos, workers=1).faces == 6
        hits = index.search(picture(LEVELS["light"], 60))
        assert index.status().preset == "squares" and index.check() == []
    matches = {(hit.path.rpartition("/")[2], hit.box) for hit in hits if hit.is_match}
    assert matches == {(f"light{left}.png", Box(left, 30, 50, 50)) for left in (20, 90)}
