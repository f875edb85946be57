"""What an index pins, and moving it to newer models."""

import json
import shutil
import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from asc_index import Index, Settings, search_indexes
from asc_index.modelstore.archive import pack_arrays, unpack_arrays
from asc_index.pipeline import PaperSettings, Pipeline, gather_models
from asc_index.presets import resnet


def signature(settings, **files):
    return Pipeline(settings, gather_models(settings) | files).signature


def test_the_signature_covers_what_decides_vectors_and_nothing_else():
    settings = Settings("resnet")
    models, usual = gather_models(settings), signature(settings)
    identity, recipe = unpack_arrays(models["identity-resnet.npz"], ""), resnet.PRESET.recipe

    def with_identity(key):
        changed = pack_arrays(identity | {key: identity[key] * 1.1})
        return signature(settings, **{"identity-resnet.npz": changed})

    assert signature(replace(settings, min_face=20, paper=PaperSettings(atoms=9))) == usual
    assert signature(settings, **{"attributes-resnet.npz": b""}) == with_identity("pair") == usual
    assert usual not in (with_identity("axes"), signature(replace(settings, binning="off")))
    for key in recipe:
        assert (
            signature(settings, **{"recipe.json": json.dumps(recipe | {key: 1}).encode()}) != usual
        )


def test_an_index_keeps_its_recipe_until_it_is_upgraded(dlib_models, hopper, tmp_path, monkeypatch):
    (photos := tmp_path / "photos").mkdir()
    shutil.copy(hopper, photos)
    with Index.create(tmp_path / "index", "resnet", models=dlib_models) as index:
        index.add(photos, workers=1)
        (hit,) = index.search(hopper)
        index.people.name_faces([hit.face], "Grace Hopper")
        before = index.pipeline.describe_query(hopper).vector
        assert not index.status().newer_models and index.add(upgrade=True).updated == 0

    ranges = [(1.5 * low, 1.5 * high) for low, high in resnet.PRESET.recipe["ranges"]]
    newer = replace(resnet.PRESET, recipe=resnet.PRESET.recipe | {"ranges": ranges})
    monkeypatch.setattr(resnet, "PRESET", newer)
    with Index.open(tmp_path / "index") as index:
        assert index.status().newer_models and index.add().updated == 0
        assert np.array_equal(index.pipeline.describe_query(hopper).vector, before)
        assert index.add(upgrade=True, workers=1).updated == 1
        assert not np.array_equal(index.pipeline.describe_query(hopper).vector, before)
        assert not index.status().newer_models and index.face(hit.face).person == "Grace Hopper"


def annotations_of(index):
    """All but where exactly each face lies, which newer models may move by a pixel."""

    def placeless(fields):
        return {key: value for key, value in fields.items() if key not in ("box", "fingerprint")}

    return json.loads(index.people.export_typed(), object_hook=placeless)


@pytest.fixture
def format1(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "format1" / "indexes.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(tmp_path)
    return tmp_path.resolve()


def test_a_released_index_is_searched_with_a_new_one_and_upgrades(format1, dlib_models, astronaut):
    (more := format1 / "more").mkdir()
    shutil.copy(astronaut, more)
    with Index.open(format1 / "resnet.asc", models=dlib_models) as old:
        # The fixture has a projection of its own, which the new index must share.
        (models := format1 / "models").mkdir()
        (models / "identity-resnet.npz").write_bytes(old.profile.models["identity-resnet.npz"])
        shutil.copy(dlib_models / resnet.NETWORK.name, models)
        with Index.create(format1 / "new.asc", "resnet", models=models) as new:
            new.add(more, workers=1)
            hits = search_indexes([old, new], astronaut)
        assert {Path(hit.path).parent.name for hit in hits} == {"more", "photos"}

        old.add(format1 / "photos", workers=1)
        assert old.add(more, workers=1).faces == 1
        annotations = annotations_of(old)
        assert old.status().newer_models
        old.add(upgrade=True, workers=1)
        assert not old.status().newer_models and old.check() == []
        assert annotations_of(old) == annotations
