import os
import threading

import numpy as np
import pytest

from asc_index import Index
from asc_index.engine.search.lists import InvertedLists
from asc_index.engine.search.planner import plan_probe
from asc_index.engine.search.probe import nearest_atoms
from asc_index.engine.storage.dictionary import StoredDictionary
from asc_index.engine.storage.postings import read_postings
from asc_index.engine.upkeep.coder import AtomCoder, TrainingRows
from asc_index.engine.upkeep.sketches import quantise


def recall(engine, queries, top=10, **options):
    with engine.read() as reader:
        found = reader.search_many(queries, top, **{"plan": "probe"} | options)[0]
        truth = reader.search_many(queries, top, **options | {"exact": True})[0]
    return np.mean([np.isin(wanted, got) for wanted, got in zip(truth, found, strict=True)])


def manifest_of(engine):
    with engine.read() as reader:
        return reader.manifest


def coder_of(engine):
    with engine.read() as reader:
        info = reader.manifest.dictionary
        return AtomCoder(StoredDictionary.load(reader.records, info, reader.spec.dim), info)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"require": {"half": False}},
        {"require": {"tenth": True}},
        {"require": {"rare": True}},
        {"weights": {"half": 0.002}},
        {"weights": {"rare": 1.0}},
        {"within": np.arange(0, 6000, 7)},
    ],
)
def test_default_effort_finds_the_neighbours(coded, options):
    assert recall(coded.engine, coded.queries, **options) >= 0.95


def test_effort_trades_work_for_recall(coded):
    low, high = (recall(coded.engine, coded.queries, 30, effort=effort) for effort in (0.1, 5))
    assert low < 0.9
    assert high > 0.995


def test_effort_trades_work_for_recall_at_ten_hits(tmp_path, kit):
    """Unclustered, since the ten nearest faces of one person lie in the first few lists anyway."""
    vectors = np.random.default_rng(0).normal(size=(6100, 64))
    with kit.fill(tmp_path / "index", vectors[:6000], coded=True) as engine:
        low, high = (recall(engine, vectors[6000:], 10, effort=effort) for effort in (0.1, 5))
    assert low < 0.9
    assert high > 0.995


def test_probing_scores_exactly_and_ranks_as_deep_as_asked(coded):
    for top, require in ((10**6, None), (500, {"rare": True})):
        probed = coded.engine.search(coded.queries[0], top, require, effort=0.1, plan="probe")
        scanned = coded.engine.search(coded.queries[0], top, require, exact=True)
        np.testing.assert_array_equal(probed, scanned)


@pytest.mark.parametrize("kind", ["unclustered", "tight clusters", "nearly equal"])
def test_default_effort_adapts_to_the_data(tmp_path, kit, kind):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(3100, 200 if kind == "unclustered" else 37))
    if kind == "tight clusters":
        vectors = vectors[rng.integers(20, size=3100)] + 0.2 * vectors
    elif kind == "nearly equal":
        vectors = vectors * 0.9 ** np.arange(37) + 5
    # Most queries lie far from every row that has the attributes.
    probabilities = np.repeat(vectors[:3000, :1] > np.quantile(vectors[:, 0], 0.8), 3, axis=1)
    with kit.fill(tmp_path / "index", vectors[:3000], probabilities, coded=True) as engine:
        assert recall(engine, vectors[3000:]) >= 0.95
        assert recall(engine, vectors[3000:], require={"half": True}) >= 0.95


@pytest.mark.parametrize("top", [1, 10, 100])
def test_default_effort_serves_queries_outside_every_cluster(tmp_path, kit, top):
    rng = np.random.default_rng(0)
    vectors = np.repeat(rng.normal(size=(200, 64)), 30, axis=0) + 0.5 * rng.normal(size=(6000, 64))
    with kit.fill(tmp_path / "index", vectors, coded=True) as engine:
        assert recall(engine, rng.normal(size=(300, 64)), top) >= 0.95


def test_too_many_equal_rows_for_the_shortlist_are_scanned(tmp_path, kit):
    vectors = kit.make_people(6000)[0]
    vectors[:2000] = vectors[0]
    with kit.fill(tmp_path / "index", vectors, coded=True) as engine:
        found = engine.search(vectors[0], effort=0.1)
        np.testing.assert_array_equal(found, engine.search(vectors[0], exact=True))


@pytest.mark.parametrize("count", [1, 3, 700])
def test_a_dictionary_of_few_or_equal_vectors(tmp_path, kit, count):
    with kit.fill(tmp_path / "index", np.ones((count, 32)), coded=True) as engine:
        ids, scores = engine.search(np.ones(32), 10, plan="probe")
        assert len(set(ids)) == min(count, 10)
        np.testing.assert_allclose(scores, 1, atol=1e-6)
        assert engine.check() == []


def test_small_adds_and_removals_keep_recall(tmp_path, kit):
    vectors, probabilities = kit.make_people(5100, seed=3)
    rng, atoms = np.random.default_rng(0), []
    with kit.fill(
        tmp_path / "index", vectors[:100], probabilities[:100], coded_from=1500
    ) as engine:
        for ids in np.split(np.arange(100, 5000), 49):
            engine.write(lambda writer, ids=ids: writer.add(ids, vectors[ids]))
            engine.write(lambda writer, ids=ids: writer.remove(rng.choice(ids[-1], 10)))
            engine.maintain()
            atoms.append(getattr(manifest_of(engine).dictionary, "atoms", 0))
        assert sorted(set(atoms)) == [0, 256, 512]
        assert recall(engine, vectors[5000:]) >= 0.95
        assert engine.check() == []


def test_rows_of_a_new_kind_bring_a_new_dictionary(coded):
    strangers = np.random.default_rng(0).normal(size=(700, 48))
    before = manifest_of(coded.engine).dictionary.number
    coded.engine.write(lambda writer: writer.add(np.arange(6000, 6600), strangers[:600]))
    coded.engine.maintain()
    assert manifest_of(coded.engine).dictionary.number != before
    assert recall(coded.engine, strangers[600:]) >= 0.95
    assert recall(coded.engine, coded.queries) >= 0.95


def test_the_planner_probes_only_where_it_pays(coded):
    manifest = manifest_of(coded.engine)
    assert plan_probe(manifest, 60, 10, 1.0, forced=False) is None
    assert plan_probe(manifest, 6000, 5000, 1.0, forced=False) is None
    assert plan_probe(manifest, 6000, 10, 0.2, forced=False) is not None


def test_a_small_index_of_vectors_is_exact_unless_less_effort_is_asked(tmp_path, kit):
    vectors = np.random.default_rng(0).normal(size=(9050, 128))
    with Index.create_for_vectors(tmp_path / "index", 128) as index:
        index.add_vectors(vectors[:9000])
        assert recall(index.engine, vectors[9000:], plan=None) == 1
        assert 0.3 < recall(index.engine, vectors[9000:], plan=None, effort=0.1) < 0.95


def test_a_probe_gives_the_same_hits_before_and_after_all_vectors_are_loaded(coded):
    first = coded.engine.search(coded.queries[0], 2, plan="probe", effort=0.1)
    coded.engine.search(coded.queries[0], exact=True)
    np.testing.assert_array_equal(
        first, coded.engine.search(coded.queries[0], 2, plan="probe", effort=0.1)
    )


def test_nearest_atoms_equal_reference(coded, kit):
    coder = coder_of(coded.engine)
    directions = kit.unit(coder.project(coded.queries[:33]))
    nearest = nearest_atoms(directions, coder.stored.atom_groups, coder.stored.atom_scales, 10)
    cosines = directions @ coder.atoms.T
    expected = -np.sort(-cosines, axis=1)[:, :10]
    np.testing.assert_allclose(np.take_along_axis(cosines, nearest, 1), expected, atol=3e-4)


def test_quantise_equals_reference():
    rng = np.random.default_rng(0)
    residuals, codebook = (rng.standard_normal((7, count), np.float32) for count in (50, 16))
    codes, decoded = quantise(residuals, codebook, np.array([0, 2, 7]))
    for group, axes in enumerate((slice(0, 2), slice(2, 7))):
        expected = ((residuals[axes, :, None] - codebook[axes, None]) ** 2).sum(0).argmin(1)
        np.testing.assert_array_equal(codes[group], expected)
        np.testing.assert_array_equal(decoded[axes], codebook[axes][:, expected])


def test_a_partition_attribute_draws_rows_to_its_atoms(coded):
    coder = coder_of(coded.engine)
    shares = [
        np.mean(coder.codewords(TrainingRows(coded.vectors, np.full((6000, 1), p)))[:, 0] < 256)
        for p in (1.0, 0.0)
    ]
    assert shares[0] > shares[1] + 0.05


def test_merging_carries_postings_over_unchanged(coded):
    def postings():
        with coded.engine.read() as reader:
            (segment,) = reader.segments()
            found = read_postings(segment, reader.manifest.dictionary)
            ids = segment.ids()[found.rows]
        return set(zip(ids, found.atoms, found.biases, map(bytes, found.sketches), strict=True))

    before = postings()
    coded.engine.write(lambda writer: writer.remove(np.arange(0, 6000, 3)))
    coded.engine.maintain()
    assert postings() == {posting for posting in before if posting[0] % 3}


BLOCK_CHECK = """
import numba, numpy as np
from asc_index.engine.search.intrinsics import LARGEST_ENTRY, estimate_block, lanes_above
from asc_index.engine.storage.postings import Postings

rng = np.random.default_rng(0)
sketches = rng.integers(256, size=(32, 8), dtype="u1")
tables = rng.integers(LARGEST_ENTRY + 1, size=256, dtype="u1")
scales, biases = rng.integers(1, 99, 32) / 64, rng.integers(-99, 99, 32) / 8
made = Postings.of(np.zeros(32), np.arange(32), scales, biases, sketches)
block = np.frombuffer(sketches.T.tobytes() + made.words.tobytes() + made.biases.tobytes(), "u1")
nibbles = np.stack([sketches & 15, sketches >> 4], axis=2).reshape(32, 16)
expected = scales * (tables.reshape(16, 16)[range(16), nibbles].sum(axis=1) / 2 - 500) + biases
out = np.empty(32, np.float32)
estimate = numba.njit(lambda at, tables, to: estimate_block(at, at, tables, 0.5, -500.0, to))
laid_out = tables.reshape(8, 2, 1, 16).repeat(2, axis=2).swapaxes(0, 1).copy()
highest = estimate(block.ctypes.data, laid_out, out.ctypes.data)
above = numba.njit(lambda at, bar: lanes_above(at, bar))(out.ctypes.data, bar := np.median(out))
print(np.array_equal(out, expected), highest == expected.max())
print(above == ((expected > bar) << np.arange(32)).sum())
"""


ONLY_AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2"}
HAS_AVX2 = np._core._multiarray_umath.__cpu_features__["AVX2"]


@pytest.mark.parametrize("processor", [{}, {"NUMBA_CPU_NAME": "generic"}, *[ONLY_AVX2] * HAS_AVX2])
def test_block_estimates_equal_reference_with_and_without_vector_extensions(kit, processor):
    child = kit.run_python(BLOCK_CHECK, env=os.environ | processor)
    assert child.communicate()[0].split() == ["True"] * 3


def test_a_filter_reads_only_its_cells_and_still_finds_corrected_rows(tmp_path, kit):
    vectors, probabilities = kit.make_people(3050)
    names = ("half", "tenth", "rare")
    with kit.fill(tmp_path / "index", vectors[:3000], probabilities[:3000], True, names) as engine:
        flipped = np.arange(0, 3000, 9)
        for column, name in enumerate(names):
            values = 1 - probabilities[flipped, column]
            engine.write(lambda w, n=name, v=values: w.set_attribute(n, flipped, v))
        for require in ({"tenth": True}, {"rare": True}, {"half": False, "rare": False}):
            assert recall(engine, vectors[3000:], require=require, effort=30) == 1
        with engine.read() as reader:
            searcher = reader._searcher()
            cells = searcher.lists(reader).cells(reader, searcher.select(reader, {"tenth": True}))
        assert cells.share == pytest.approx(np.mean(probabilities[:, 1] > 0.5), abs=0.02)


def test_threads_that_each_load_the_lists_all_finish(coded, monkeypatch):
    together, load, answers = threading.Barrier(2), InvertedLists.cells, []
    start = InvertedLists.__init__
    monkeypatch.setattr(InvertedLists, "__init__", lambda *a: (together.wait(60), start(*a))[1])
    monkeypatch.setattr(InvertedLists, "cells", lambda *a: (together.wait(60), load(*a))[1])

    def search(top):
        answers.append(coded.engine.search(coded.vectors[7], top, plan="probe")[0][0])

    coded.engine.search(coded.vectors[7], exact=True)
    threads = [threading.Thread(target=search, args=[top], daemon=True) for top in (5, 6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(60)
    assert answers == [7, 7]
