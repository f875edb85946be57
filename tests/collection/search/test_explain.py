import json
from dataclasses import replace

import numpy as np
import pytest

from asc_index.collection.search.explain import StoredFace, explain_hit
from asc_index.collection.search.explain_pictures import explanation_sheet, stage_tiles
from asc_index.engine import Engine
from asc_index.imaging import read_picture
from asc_index.pipeline import Pipeline, Settings, gather_models


def make_pipeline(preset):
    return Pipeline(Settings(preset), gather_models(Settings(preset)))


def stored(pipeline, record):
    told = zip(pipeline.attribute_names, record.attributes.tolist(), strict=True)
    probabilities = {name: None if np.isnan(p) else p for name, p in told}
    return StoredFace(record.description, probabilities, record.crop)


@pytest.fixture(scope="module")
def paper():
    return make_pipeline("paper")


@pytest.mark.parametrize("threshold", [None, 0])
def test_the_parts_add_up_to_the_engines_score(paper, astronaut, hopper, tmp_path, threshold):
    asked, hit = paper.describe_query(astronaut), paper.describe_query(hopper)
    prefer = {"eyeglasses": 2.0, "mustache": 2.0, "smiling": -0.1}
    query, weights = paper.ranker.weigh([asked.codewords], asked.attributes, prefer)
    query = replace(query, max_hamming=threshold)
    spec = paper.spec
    with Engine.create(tmp_path / "index", spec) as engine:
        engine.write(lambda writer: writer.add([0], None, [hit.codewords], [hit.attributes]))
        with engine.read() as reader:
            (score,) = reader.search_codewords(query, 1, weights=weights)[1]
    explanation = explain_hit(paper, query, weights, stored(paper, hit), score)
    assert explanation.other == pytest.approx(0, abs=1e-5)
    assert explanation.past_threshold == (threshold == 0) == (explanation.identity == 0)
    assert "eyeglasses +" in explanation.summary()
    assert "not mustache -" in explanation.summary()
    assert json.loads(json.dumps(explanation.to_dict()))["identity"] == explanation.identity


def test_a_changed_mouth_loses_the_mouths_patches(paper, astronaut):
    pixels = read_picture(astronaut).copy()
    found = paper.find_query_face(pixels)[0]
    left, top = np.rint(found.five_points[3] - (10, 10)).astype(int)
    covered = found.pixels.copy()
    covered[top:, left : left + 70] = 128
    asked, hit = paper.describe_face(found), paper.describe_face(replace(found, pixels=covered))
    query, _ = paper.ranker.weigh([asked.codewords], asked.attributes, {})
    explanation = explain_hit(paper, query, {}, stored(paper, hit), 0)
    assert set(list(explanation.components)[:2]) == {"left eye", "right eye"}
    redness = np.diff(explanation.picture(128)[..., 1::-1].astype(int))[..., 0]
    assert redness[45:60, 40:88].mean() > 3 * redness[85:100, 40:88].mean()


def test_a_compact_presets_cosine_is_shared_among_cells(astronaut):
    lop = make_pipeline("lop")
    record = lop.describe_query(astronaut)
    explanation = explain_hit(lop, record.vector, {}, stored(lop, record), 0.9)
    parts = [patch.part for patch in explanation.patches]
    assert explanation.is_estimate
    assert sum(parts) == pytest.approx(1, abs=1e-4)
    assert max(parts) > 2 * np.mean(parts)
    assert "adjusted by other faces -0.100" in explanation.summary()


@pytest.mark.parametrize("preset", ["paper", "lop"])
def test_the_stages_are_drawn(preset, astronaut):
    tiles = stage_tiles(make_pipeline(preset), astronaut)
    assert [tile.caption.split()[0] for tile in tiles] == [
        "Box",
        "Landmarks",
        "Aligned",
        "175",
        "LOP",
    ]
    assert all(np.std(tile.picture) > 20 for tile in tiles)
    assert explanation_sheet(tiles, []).width > 5 * 256
