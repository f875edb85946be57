"""Rows of the second kind go through all that the engine does with a folder."""

import numpy as np
import pytest

from asc_index.engine import Between, Engine, EngineSpec
from asc_index.engine.storage.manifest import array_key
from asc_index.engine.upkeep.repair import repair_folder

VECTORS = np.eye(40, dtype=np.float32)


@pytest.fixture
def engine(tmp_path):
    """Both kinds have the ids 0 to 39 and side vectors. The annex has lost its odd ones."""

    def add(writer, ids):
        writer.add(ids, VECTORS[ids])
        writer.set_side_vectors(ids, -VECTORS[ids])
        writer.add_to_annex(ids, {"year": 2000 + ids})
        writer.annex.set_side_vectors(ids, VECTORS[ids])

    with Engine.create(tmp_path / "index", EngineSpec(40)) as engine:
        for ids in np.arange(40).reshape(8, 5):
            engine.write(lambda writer, ids=ids: add(writer, ids))
        engine.write(lambda writer: writer.annex.remove(range(1, 40, 2)))
        yield engine


def assert_whole(engine, size=40):
    with engine.read() as reader:
        ids = reader.annex.passing(where=[Between("year", 2033)])
        assert (ids.tolist(), reader.size, reader.side_count) == ([34, 36, 38], size, size)
        assert reader.annex.side_products(VECTORS[ids], ids) == pytest.approx(np.eye(3))
    assert engine.check() == []


def test_it_is_merged_copied_and_kept_through_a_change_of_spec(engine, tmp_path):
    engine.maintain()
    with engine.read() as reader:
        assert len(reader.annex.segments()) < 4 and len(reader.annex.side.segments()) < 4
    assert_whole(engine)
    engine.backup(tmp_path / "copy")
    with Engine.open(tmp_path / "copy") as copy:
        assert_whole(copy)
    engine.rewrite()
    assert_whole(engine)
    engine.rewrite(spec=EngineSpec(64))
    assert_whole(engine, 0)


def test_a_repair_keeps_what_is_sound_of_it(engine):
    def damage(writer):
        writer.records.delete(array_key(writer.annex.side.manifest.segments[0].number, "vectors"))

    engine.write(damage)
    assert engine.check() != []
    assert repair_folder(engine.folder, lambda writer, losses: losses.side_vectors) == 3
    assert_whole(engine)
