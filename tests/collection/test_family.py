"""The kinship model at work in an index. The vectors are made up, and say who is whose sister."""

from dataclasses import replace

import numpy as np
import pytest

from asc_index import Index
from asc_index.collection import index as index_module
from asc_index.collection.search.access import search_indexes
from asc_index.ranking.gallery import unit
from tests.studio import Studio


class FamilyStudio(Studio):
    """With `sface`. The people a and b look alike."""

    def __init__(self, folder, models, portrait):
        self.models = models
        with Index.create(folder / "template", "sface", models=models) as index:
            super().__init__(folder, index.pipeline.describe_query(portrait))
        shared = self.look("parents")
        self.looks = {who: 0.77 * shared + 0.63 * self.look(who) for who in "ab"}

    def new_index(self, **options):
        folder = self.folder / f"{len(self.indexes)}.asc"
        self.indexes.append(Index.create(folder, "sface", models=self.models, **options))
        return self.indexes[-1]

    def _face(self, who, box):
        vector = self.look(who) + self.rng.normal(0, 0.7, 128)
        vector[-1] = 0  # its lack of quality
        return replace(super()._face(who, box), vector=unit(vector).astype(np.float32))


@pytest.fixture
def family(tmp_path, sface_models, hopper):
    """Each sister alone six times, both together six times, and a dozen others."""
    studio = FamilyStudio(tmp_path.resolve(), sface_models, hopper)
    for number in range(6):
        studio.shoot(f"both{number}.jpg", "a", "b")
    studio.add(a=6, b=6, **dict.fromkeys("cdefghijklmn", 1))
    yield studio
    for index in studio.indexes:
        index.close()


def faces_of_a(family):
    return {family.face(f"{name}{number}.jpg") for name in ("a", "both") for number in range(6)}


def matches(hits):
    return {hit.face for hit in hits if hit.is_match}


def test_a_sister_is_no_match_and_is_in_another_group(family):
    hits = family.index.search(face=family.face("a0.jpg"), each_face=True, top=99)
    assert matches(hits) == faces_of_a(family)
    assert family.people.group().people == 2
    assert {each.face for each in family.people.faces(family.person("a0.jpg"))} == matches(hits)


def test_shards_judge_as_the_whole_index_does(family):
    shards = [family.new_index(shard=(number, 3)) for number in range(3)]
    for shard in shards:
        family.build(index=shard)
    options = {"face": family.face("a0.jpg"), "each_face": True, "top": 99}
    whole, parts = family.index.search(**options), search_indexes(shards, **options)
    assert [hit.face for hit in parts] == [hit.face for hit in whole]
    assert [hit.chance for hit in parts] == pytest.approx([hit.chance for hit in whole], abs=1e-3)


def test_an_index_from_before_the_model_gains_it_without_its_photos(family, monkeypatch):
    def older(*arguments, **options):
        models = gather(*arguments, **options)
        return {name: data for name, data in models.items() if not name.startswith("kinship")}

    gather = index_module.gather_models
    with monkeypatch.context() as patch:
        patch.setattr(index_module, "gather_models", older)
        old = family.rebuilt()
    options, own = {"face": family.face("a0.jpg"), "each_face": True, "top": 99}, faces_of_a(family)
    assert old.status().newer_models and matches(old.search(**options)) > own

    family.photos.rename(family.folder / "unplugged")
    family.records.clear()
    assert old.add(upgrade=True, runner=family).upgraded
    assert matches(old.search(**options)) == own and old.check() == []


def test_a_short_ranking_is_the_start_of_a_long_one(family):
    for number in range(6):
        face = family.face(f"a{number}.jpg")
        whole = family.index.rank(face=face)[0].tolist()
        assert family.index.rank(face=face, top=5)[0].tolist() == whole[:5]
