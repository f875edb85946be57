"""Indexes that format 2's first release wrote. Never remake them: users hold ones like them."""

import json
import tarfile
from pathlib import Path

import pytest
from freeze_format import later_answers, photo_answers, vector_answers

from asc_index import Index

HERE = Path(__file__).parent
ANSWERS = json.loads((HERE / "answers.json").read_text())


@pytest.fixture(scope="module")
def frozen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format2").resolve()
    with tarfile.open(HERE / "indexes.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(folder)
    return folder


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


def test_a_vector_index_answers_as_it_did_also_after_compacting(frozen):
    with Index.open(frozen / "vectors.asc") as index:
        assert index.check() == []
        assert_same(vector_answers(index), ANSWERS["vectors"])
        index.compact()
        assert_same(vector_answers(index), ANSWERS["vectors"])
