"""End-to-end mAP, from files through an index to rankings, must not slip."""

import pytest

from asc_index import evaluate


@pytest.fixture(scope="module")
def photos(orl_folder):
    """Sixteen people in four photos each."""
    return orl_folder(people=16, photos=4)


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
