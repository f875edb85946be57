import numpy as np
import pytest

from asc_index.engine import CodewordQuery, Engine, EngineSpec, tie_order
from asc_index.errors import InputError, NotFoundError, StoreError, UnknownAttributeError


@pytest.mark.parametrize("require", [None, {"half": True}, {"half": False, "tenth": False}])
@pytest.mark.parametrize("weights", [None, {"half": 0.02, "rare": -1.0}])
def test_scan_equals_reference(small, kit, require, weights):
    query = small.vectors[7] + small.vectors[8]
    rows, expected = kit.true_ranking(small.vectors, small.probabilities, query, require, weights)
    for top in (5, 10**30):
        ids, scores = small.engine.search(query, top, require, weights)
        np.testing.assert_allclose(scores, expected[:top], atol=5e-5)
    assert set(ids) == set(rows)


@pytest.mark.parametrize("dim", [32, 33, 100, 1024])
def test_any_dimension_and_magnitude(tmp_path, kit, dim):
    vectors = np.random.default_rng(dim).normal(size=(40, dim))
    vectors[0], vectors[1] = 1, -1  # the largest sums that the integer kernel can meet
    expected = kit.unit(vectors)
    with kit.fill(tmp_path / "index", vectors * np.logspace(-200, 200, 40)[:, None]) as engine:
        with engine.read() as reader:
            np.testing.assert_allclose(reader.vectors(range(40)), expected, atol=2e-5)
        for query in (vectors[0], np.float32(1e30) * expected[5], list(vectors[6])):
            ids, scores = engine.search(query, 40)
            np.testing.assert_allclose(scores, expected[ids] @ kit.unit(query), atol=5e-5)


def test_exact_when_neighbours_differ_only_in_the_fine_plane(tmp_path, kit):
    vectors = kit.unit(1 + 0.02 * np.random.default_rng(0).normal(size=(2000, 32)))
    with kit.fill(tmp_path / "index", vectors) as engine:
        everything = engine.search(vectors[0], 2000, exact=True)
        np.testing.assert_array_equal(engine.search(vectors[0], 10)[0], everything[0][:10])


def test_ties_follow_neither_ids_nor_insertion(tmp_path):
    rankings = []
    for name, batches in {"up": [range(50)], "down": [[i] for i in range(49, -1, -1)]}.items():
        with Engine.create(tmp_path / name, EngineSpec(32)) as engine:
            for ids in batches:
                engine.write(lambda writer, ids=ids: writer.add(ids, np.ones((len(ids), 32))))
            rankings.append(engine.search(np.ones(32), 50)[0].tolist())
            assert engine.search(np.ones(32), 7)[0].tolist() == rankings[-1][:7]
    assert rankings[0] == rankings[1] == np.argsort(tie_order(np.arange(50))).tolist()
    assert abs(np.corrcoef(rankings[0], range(50))[0, 1]) < 0.4


def test_a_filter_divides_exactly_at_one_half(tmp_path, kit):
    column = np.array([0.5, np.nextafter(0.5, 1), np.nan, 0, 1])
    with kit.fill(tmp_path / "index", np.ones((5, 32)), np.tile(column[:, None], 3)) as engine:
        assert set(engine.search(np.ones(32), 5, {"half": True})[0]) == {1, 4}
        assert set(engine.search(np.ones(32), 5, {"half": False})[0]) == {0, 3}


def test_within_attributes_alone_and_batches(small):
    with small.engine.read() as reader:
        assert set(reader.search(small.vectors[0], 9, within=[5, 6, 9999])[0]) == {5, 6}
        assert not len(reader.search(small.vectors[0], 9, within=[])[0])
        ids, scores = reader.rank_by_attributes(3, weights={"tenth": -2.0})
        np.testing.assert_array_equal(ids, np.argsort(small.probabilities[:, 1])[:3])
        np.testing.assert_allclose(scores, 2 - 4 * small.probabilities[ids, 1], atol=1e-4)
        many = reader.search_many(small.vectors[:70], 4, {"half": True}, workers=3)[0]
        for row in (0, 33, 69):
            alone = reader.search(small.vectors[row], 4, {"half": True})[0]
            np.testing.assert_array_equal(many[row], alone)


@pytest.mark.parametrize("weights", [None, {"half": 1.0}, {"half": 1.0, "tenth": -0.5}])
def test_attributes_alone_rank_many_rows_and_many_ties(tmp_path, kit, weights):
    rng = np.random.default_rng(0)
    probabilities = rng.integers(2, size=(9000, 3)).astype(float)
    probabilities[:, 1] = rng.integers(500, size=9000) / 499
    with kit.fill(tmp_path / "index", np.ones((9000, 32)), probabilities) as engine:
        rows, scores = kit.true_ranking(
            np.ones((9000, 1)), probabilities, [1], {"rare": True}, weights
        )
        with engine.read() as reader:
            found = reader.rank_by_attributes(5, {"rare": True}, weights)[0]
    np.testing.assert_array_equal(found, rows[np.lexsort((tie_order(rows), -scores))][:5])


def test_an_empty_index_has_no_hits(tmp_path):
    with Engine.create(tmp_path / "index", EngineSpec(32, attributes=("a",))) as engine:
        assert not len(engine.search(np.ones(32), 3, {"a": True}, {"a": 1.0}, within=[1])[0])
        with engine.read() as reader:
            assert reader.search_many(np.ones((2, 32)))[0].shape == (2, 0)
        engine.maintain(force_dictionary=True)
        engine.rewrite()
        assert engine.check() == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vector": np.zeros(48, np.float32)}, "zero length"),
        ({"vector": np.full(48, np.nan, np.float32)}, "NaN"),
        ({"vector": np.ones(47)}, r"shape \(48,\)"),
        ({"vector": ["a"] * 48}, "real numbers"),
        ({"top": 0}, "top"),
        ({"top": 2.5}, "top"),
        ({"effort": 31}, "effort"),
        ({"effort": float("nan")}, "effort"),
        ({"plan": "guess"}, "plan"),
        ({"plan": "probe"}, "no dictionary"),
        ({"require": ["half"]}, "filter"),
        ({"require": {"half": "no"}}, "True or False"),
        ({"weights": {"half": float("nan")}}, "weight"),
    ],
)
def test_bad_queries(small, options, message):
    with pytest.raises(InputError, match=message):
        small.engine.search(**{"vector": small.vectors[0]} | options)


def test_unknown_names_and_ids(small):
    with pytest.raises(UnknownAttributeError, match="nearest are tenth"):
        small.engine.search(small.vectors[0], require={"tent": True})
    with small.engine.read() as reader, pytest.raises(NotFoundError, match="300"):
        reader.vectors([1, 300])


def test_a_reader_kept_too_long_raises_instead_of_reading_freed_pages(small):
    with small.engine.read() as reader:
        reader.search(small.vectors[0])
    small.engine.close()
    with pytest.raises(StoreError, match="ended"):
        reader.search(small.vectors[0])
    with pytest.raises(StoreError, match="closed"):
        small.engine.search(small.vectors[0])


@pytest.mark.parametrize(("codeword_count", "used"), [(5000, 5000), (2**32, 3000)])
def test_overlap_equals_reference(tmp_path, codeword_count, used):
    rng = np.random.default_rng(0)
    vocabulary = np.append(rng.choice(codeword_count - 1, used - 1, False), codeword_count - 1)
    words = [rng.choice(vocabulary, size, False) for size in [0, *rng.integers(1, 2500, 119)]]
    probabilities = rng.choice([0.1, 0.9, np.nan], (120, 2))
    spec = EngineSpec(codeword_count=codeword_count, attributes=("a", "b"))
    with Engine.create(tmp_path / "index", spec) as engine:
        for rows in np.array_split(rng.permutation(120), 5):
            some = [words[row] for row in rows]
            engine.write(lambda w, r=rows, s=some: w.add(r, None, s, probabilities[r]))
            engine.maintain()
        engine.write(lambda writer: writer.remove([9]))
        weights = rng.random(len(words[3]))
        query = CodewordQuery(words[3], weights, {"a": True, "b": False}, max_hamming=1)
        expected = np.array([weights[np.isin(words[3], each)].sum() for each in words])
        expected[(probabilities[:, 0] < 0.5) & (probabilities[:, 1] > 0.5)] = 0
        expected += 3 * np.nan_to_num(2 * probabilities[:, 1] - 1)
        for _ in range(2):
            with engine.read() as reader:
                ids, scores = reader.search_codewords(query, 500, weights={"b": 3})
                stored = reader.codewords([77, 0, 119])
            assert sorted(ids) == [row for row in range(120) if row != 9]
            np.testing.assert_allclose(scores, expected[ids], rtol=1e-5, atol=1e-3)
            assert (np.diff(scores) <= 0).all()
            assert [list(each) for each in stored] == [sorted(words[row]) for row in (77, 0, 119)]
            assert engine.check() == []
            engine.rewrite()


def test_bitmaps_and_lists_give_the_same_scores(tmp_path):
    rng = np.random.default_rng(0)
    has = rng.random((2100, 700)) < rng.random(700) ** 2
    has[5] = True
    words = [np.flatnonzero(row) for row in has]
    weights = rng.choice(np.float32([0.3, 0.007, -1.1]), 700, p=[0.8, 0.19, 0.01])
    for count in (700, 2**20):
        with Engine.create(tmp_path / str(count), EngineSpec(codeword_count=count)) as engine:
            engine.write(lambda writer: writer.add(range(2100), codewords=words))
            with engine.read() as reader:
                assert reader.manifest.segments[0].bitmaps == (count == 700)
                ids, scores = reader.search_codewords(CodewordQuery(np.arange(700), weights), 9999)
                stored = reader.codewords([2099, 5, 1024, 5])
        np.testing.assert_array_equal(scores, np.float32(has[ids] @ np.float64(weights)))
        assert [list(each) for each in stored] == [list(words[row]) for row in (2099, 5, 1024, 5)]
