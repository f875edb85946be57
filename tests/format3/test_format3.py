"""Indexes that format 3's first release wrote. Never remake them: users hold ones like them."""

import json
import tarfile
from pathlib import Path

import pytest
from freeze_format import home_answers, later_answers, photo_answers, vector_answers

from asc_index import Index
from tests.format2.test_format2 import assert_same

HERE = Path(__file__).parent
ANSWERS = json.loads((HERE / "answers.json").read_text())


@pytest.fixture(scope="module")
def frozen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format3").resolve()
    with tarfile.open(HERE / "indexes.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(folder)
    return folder


def assert_follows(index, photos):
    assert index.check() == []
    report = index.add(photos, workers=1)
    assert (report.added, report.updated, report.faces) == (0, 0, 0)


@pytest.mark.parametrize("preset", ["sface", "lop", "resnet", "paper"])
def test_a_photo_index_answers_as_it_did_and_follows_its_photos(frozen, request, preset):
    models = request.getfixturevalue("sface_models" if preset == "sface" else "dlib_models")
    with Index.open(frozen / f"{preset}.asc", models=models) as index:
        assert_follows(index, frozen / "photos")
        assert_same(photo_answers(index, frozen / "photos") | later_answers(index), ANSWERS[preset])
        index.people.undo()
        assert index.check() == []


def test_videos_captions_scenes_strangers_links_and_redoing_are_kept(frozen, sface_models):
    with Index.open(frozen / "home.asc", models=sface_models) as index:
        assert_follows(index, frozen / "media")
        assert_same(home_answers(index, frozen / "media"), ANSWERS["home"])
        assert index.shares.find(ANSWERS["token"]).name == "The household"
        index.people.redo()
        assert index.people.find("Admiral Hopper")
        assert index.check() == []


def test_a_vector_index_answers_as_it_did_also_after_compacting(frozen):
    with Index.open(frozen / "vectors.asc") as index:
        assert index.check() == []
        assert_same(vector_answers(index), ANSWERS["vectors"])
        index.compact()
        assert_same(vector_answers(index), ANSWERS["vectors"])
