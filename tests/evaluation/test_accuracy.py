"""End-to-end mAP, from files through an index to rankings, must not slip."""

import shutil

import pytest

from asc_index import evaluate


@pytest.fixture(scope="module")
def photos(orl_faces, tmp_path_factory):
    """Sixteen people in four photos each."""
    top = tmp_path_factory.mktemp("orl")
    for person, paths in [pair for pair in orl_faces.items() if len(pair[1]) >= 4][:16]:
        (top / person).mkdir()
        for path in paths[:4]:
            shutil.copy(path, top / person)
    return top


@pytest.mark.parametrize(
    ("preset", "files", "least"),
    [
        ("paper", None, 0.95),
        ("lop", None, 0.96),
        ("resnet", "dlib_models", 0.99),
        ("sface", "sface_models", 0.99),
    ],
)
def test_map_on_orl(photos, request, preset, files, least):
    models = files and request.getfixturevalue(files)
    result = evaluate(photos, preset=preset, models=models, workers=1)
    assert (result.queries, result.faces) == (64, 64)
    assert result.map >= least
