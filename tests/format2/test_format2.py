"""Indexes that format 2's first release wrote. Never remake them: users hold ones like them."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
from freeze_format import later_answers, photo_answers, vector_answers, write_models

from asc_index import Index
from asc_index.attributes.logistic import logit
from asc_index.attributes.names import FLAW_ATTRIBUTES
from tests.collection.indexing.test_upgrade import NoRunner

HERE = Path(__file__).parent
ANSWERS = json.loads((HERE / "answers.json").read_text())


def unpacked(folder):
    with tarfile.open(HERE / "indexes.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(folder)
    return folder


@pytest.fixture(scope="module")
def frozen(tmp_path_factory):
    return unpacked(tmp_path_factory.mktemp("format2").resolve())


def assert_same(answers, expected):
    assert answers["scores"] == pytest.approx(expected["scores"], abs=0.02)
    assert answers | {"scores": None} == expected | {"scores": None}


@pytest.mark.parametrize("preset", ["sface", "lop", "resnet", "paper"])
def test_a_photo_index_answers_as_it_did_and_follows_its_photos(frozen, request, preset):
    models = request.getfixturevalue("sface_models" if preset == "sface" else "dlib_models")
    with Index.open(frozen / f"{preset}.asc", models=models) as index:
        assert index.check() == []
        report = index.add(frozen / "photos", workers=1)
        assert (report.added, report.updated, report.faces) == (0, 0, 0)
        assert_same(photo_answers(index, frozen / "photos") | later_answers(index), ANSWERS[preset])
        index.people.undo()
        assert index.check() == []


@pytest.mark.parametrize("preset", ["sface", "lop", "resnet", "paper"])
def test_an_upgrade_scores_eyes_and_blur_as_a_new_build_would_with_no_photo(
    tmp_path, request, preset
):
    networks = request.getfixturevalue("sface_models" if preset == "sface" else "dlib_models")
    write_models(models := tmp_path / "models", networks)
    photos = unpacked(tmp_path.resolve()) / "photos"
    with Index.open(tmp_path / f"{preset}.asc", models=models) as index:
        index.add(photos, workers=1)
        away = photos.rename(tmp_path / "unplugged")
        face = next(each for each in index.faces() if each.path.endswith("collins0.jpg"))
        assert index.add(upgrade=True, runner=NoRunner()).upgraded
        assert index.check() == [] and not index.status().newer_models
        scores, pipeline = index.face(face.face).attributes, index.profile.pipeline
        record = pipeline.describe_query(away / "collins0.jpg")
    new = dict(zip(pipeline.attribute_names, record.attributes, strict=True))
    changed = {name for name, old in face.attributes.items() if scores[name] != old}
    assert changed == set(FLAW_ATTRIBUTES)
    for name in changed:  # another processor's crop may differ a little
        ours, theirs = logit(np.clip([scores[name], new[name]], 1e-4, 1 - 1e-4))
        assert ours == pytest.approx(theirs, abs=0.5)


def test_a_vector_index_answers_as_it_did_also_after_compacting(frozen):
    with Index.open(frozen / "vectors.asc") as index:
        assert index.check() == []
        assert_same(vector_answers(index), ANSWERS["vectors"])
        index.compact()
        assert_same(vector_answers(index), ANSWERS["vectors"])
