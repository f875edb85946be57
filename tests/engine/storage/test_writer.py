import numpy as np
import pytest

from asc_index.engine import Engine, EngineSpec
from asc_index.errors import InputError, StoreError


def spoiled(value, shape=(5000, 48), row=4500):
    array = np.full(shape, 0.5)
    array[row] = value
    return array


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"vectors": spoiled(np.nan)}, "row 4500 holds NaN"),
        ({"vectors": spoiled(np.inf)}, "row 4500 holds NaN or infinity"),
        ({"vectors": spoiled(0)}, "row 4500 has zero length"),
        ({"vectors": np.ones((5000, 47))}, "row 0 has 47"),
        ({"vectors": [[1] * 48, [1] * 47]}, "row 1 "),
        ({"vectors": np.ones((5000, 48), complex)}, "real numbers"),
        ({"vectors": np.ones((4999, 48))}, "5000 ids but 4999"),
        ({"probabilities": spoiled(1.5, (5000, 3))}, "'half' in row 4500 is 1.5"),
        ({"probabilities": np.ones((5000, 2))}, r"\(n, 3\)"),
        ({"ids": [*range(1000, 5999), 1001]}, "1001 in row 4999 is a repeat"),
        ({"ids": [*range(1000, 5999), 7]}, "7 in row 4999 is already"),
        ({"ids": [*range(1000, 5999), -1]}, "row 4999 is -1"),
        ({"ids": np.arange(1000.0, 6000)}, "whole numbers"),
        ({"codewords": [[1]] * 5000}, "vectors only"),
    ],
)
def test_bad_rows_are_named_and_nothing_is_stored(small, change, message):
    def add(writer):
        writer.put("notes", b"second", b"lost")
        writer.add(**{"ids": np.arange(1000, 6000), "vectors": np.ones((5000, 48))} | change)

    with pytest.raises(InputError, match=message):
        small.engine.write(add)
    with small.engine.read() as reader:
        assert (reader.size, reader.count("notes")) == (300, 1)


@pytest.mark.parametrize(
    "options",
    [
        {"dim": 31},
        {"dim": 1025},
        {"dim": 64.0},
        {},
        {"dim": 64, "codeword_count": 9},
        {"dim": 64, "attributes": "ab"},
        {"dim": 64, "attributes": ("a", "a")},
        {"dim": 64, "partition": ("a",)},
    ],
)
def test_bad_specs(options):
    with pytest.raises(InputError):
        EngineSpec(**options)


def test_a_writer_sees_its_own_changes(small):
    def change(writer):
        assert writer.remove([3, 3, 999]) == 1
        writer.add([3], small.vectors[[4]])
        writer.add([2**63 - 1], small.vectors[[5]])
        assert writer.contains([3, 999, 2**63 - 1]).tolist() == [True, False, True]
        assert writer.size == 301
        np.testing.assert_allclose(writer.vectors([3]), small.vectors[[4]], atol=2e-5)
        writer.set_attribute("taught", [3, 8], [1, 0])
        writer.drop_attribute("half")
        return writer.probabilities([3, 9])[:, -1]

    np.testing.assert_array_equal(small.engine.write(change), [1, np.nan])
    assert small.engine.search(small.vectors[0], 5, {"taught": True})[0].tolist() == [3]
    assert small.engine.check() == []


def test_tables(tmp_path):
    records = {b"": b"empty key", b"a": b"", b"ab": b"2", b"a\xff": b"3", b"b": bytes(99999)}
    with Engine.create(tmp_path / "index", EngineSpec(32), {"t": records, "tt": records}) as engine:
        with engine.read() as reader:
            assert dict(reader.scan("t")) == records
            assert [key for key, _ in reader.scan("t", b"a", after=b"a")] == [b"ab", b"a\xff"]
            assert [key for key, _ in reader.scan("t", b"b", after=b"a")] == [b"b"]
            assert list(reader.scan("t", b"a", after=b"c")) == list(reader.scan("none")) == []
            assert (reader.get("t", b"a"), reader.get("t", b"c")) == (b"", None)
        assert engine.write(lambda w: [w.delete("t", b"a"), w.delete("t", b"a"), w.count("t")]) == [
            True,
            False,
            4,
        ]
        with pytest.raises(InputError, match="508 bytes"):
            engine.write(lambda writer: writer.put("t", bytes(509), b""))
        with pytest.raises(StoreError, match="inside another write"):
            engine.write(lambda _: engine.write(lambda _: None))


def test_segments_stay_few_and_under_their_cap(tmp_path, kit, monkeypatch):
    monkeypatch.setattr("asc_index.engine.storage.manifest.MAX_SEGMENT_BYTES", 64 * 400)
    vectors = np.random.default_rng(0).normal(size=(2000, 32))
    with kit.fill(tmp_path / "index", vectors[:1000]) as engine:
        for ids in np.split(np.arange(1000, 2000), 100):
            engine.write(lambda writer, ids=ids: writer.add(ids, vectors[ids]))
            engine.maintain()
        with engine.read() as reader:
            sizes = [segment.rows for segment in reader.manifest.segments]
            np.testing.assert_allclose(reader.vectors(range(2000)), kit.unit(vectors), atol=2e-5)
    assert max(sizes) <= 400
    assert len(sizes) <= 10
