"""Numbers, conditions and side vectors, against plain references."""

from types import SimpleNamespace

import numpy as np
import pytest

from asc_index.engine import AnyOf, Between, Engine, Likely, Near, Unknown
from asc_index.engine.search.plain import scan_plainly
from asc_index.engine.search.rowspace import RowSpace
from asc_index.errors import InputError, NotFoundError


def kilometres(latitudes, longitudes, latitude, longitude):
    north, east = np.radians(latitudes - latitude), np.radians(longitudes - longitude)
    both = np.cos(np.radians(latitudes)) * np.cos(np.radians(latitude))
    return 2 * 6371.0088 * np.arcsin(np.sqrt(np.sin(north / 2) ** 2 + both * np.sin(east / 2) ** 2))


@pytest.fixture
def placed(coded):
    """Rows around the date line. A tenth have no numbers, and every third has a side vector."""
    rng = np.random.default_rng(0)
    numbers = {
        "taken": rng.integers(1000, size=6000) + 1.7e9,
        "latitude": rng.normal(-17, 1, 6000),
        "longitude": rng.normal(0, 1, 6000) % 360 - 180,
    }
    for values in numbers.values():
        values[::10] = np.nan
    side = rng.normal(size=(6000, 70))

    def annotate(writer):
        writer.remove(range(5000, 6000))
        for name, values in numbers.items():
            writer.set_numbers(name, range(5000), values[:5000])
        last = {name: values[5000:] for name, values in numbers.items()}
        writer.add(range(5000, 6000), coded.vectors[5000:], None, coded.probabilities[5000:], last)
        for ids in np.array_split(rng.permutation(np.arange(0, 6000, 3)), 4):
            writer.set_side_vectors(ids, side[ids])

    coded.engine.write(annotate)
    return SimpleNamespace(**vars(coded), **numbers, side=side)


def test_conditions_filter_inside_every_search(placed, kit):
    distances = kilometres(placed.latitude, placed.longitude, -17, 180)
    low, high = 1.7e9 + 100, 1.7e9 + 400
    cases = {
        (Between("taken", low, high),): (placed.taken >= low) & (placed.taken <= high),
        (Near(-17, 180, 90), Between("taken", low)): (distances <= 90) & (placed.taken >= low),
        (Near(placed.latitude[1], placed.longitude[1], 0),): np.arange(6000) == 1,
        (Near(0, 0, 1e9),): ~np.isnan(placed.latitude),
        (Likely("half", 0.9),): placed.probabilities[:, 0] >= 0.9,
        (Between("absent"),): np.zeros(6000, bool),
        (AnyOf((Unknown("latitude"), Between("taken", high))),): np.isnan(placed.latitude)
        | (placed.taken >= high),
    }
    with placed.engine.read() as reader:
        for where, passes in cases.items():
            ids, query = np.flatnonzero(passes), placed.queries[0]
            np.testing.assert_array_equal(reader.passing(where=where), ids)
            assert sorted(reader.rank_by_attributes(6000, where=where)[0]) == ids.tolist()
            best = ids[np.argsort(-placed.vectors[ids] @ query)[:5]]
            for plan in ("scan", "probe"):
                found = reader.search(query, 5, effort=30, plan=plan, where=where)[0]
                np.testing.assert_array_equal(found, best)
        ids, queries = np.arange(6000)[::-1], placed.side[:2]
        expected = kit.unit(placed.side[ids]) @ queries.T
        expected[ids % 3 > 0] = np.nan
        np.testing.assert_allclose(reader.side_products(queries, ids), expected, atol=1e-3)


def test_numbers_and_side_vectors_follow_their_rows(placed, kit, tmp_path):
    engine, kept = placed.engine, np.arange(6, 6000)
    with engine.read() as reader:
        segment, _, rows = reader.side.find(np.array([3]))[0]
        trace = segment.vectors(rows)[0].tobytes()
    engine.write(lambda writer: writer.set_side_vectors([9], placed.side[[9]]))
    engine.maintain()
    engine.rewrite(lambda writer: writer.remove(range(6)))
    assert trace not in next(engine.folder.glob("*/data.mdb")).read_bytes()
    engine.backup(tmp_path / "backup")
    with Engine.open(tmp_path / "backup") as backup, backup.read() as reader:
        assert backup.check() == []
        np.testing.assert_array_equal(reader.numbers("taken", kept), placed.taken[kept])
        np.testing.assert_array_equal(reader.side_ids(), kept[::3])
        expected = kit.unit(placed.side[kept[::3]])
        np.testing.assert_allclose(reader.side_vectors(kept[::3]), expected, atol=2e-5)
        with pytest.raises(NotFoundError, match="7 has no side vector"):
            reader.side_vectors([6, 7])
    with pytest.raises(NotFoundError):
        engine.write(lambda writer: writer.set_side_vectors([0], placed.side[:1]))
    with pytest.raises(InputError, match="70"):
        engine.write(lambda writer: writer.set_side_vectors([7], np.ones((1, 64))))
    assert engine.write(lambda writer: (writer.drop_side_vectors(), writer.side_count))[1] == 0
    assert engine.check() == []


@pytest.mark.parametrize("weights", [None, {"half": 1.0, "tenth": -0.5}])
@pytest.mark.parametrize("top", [1, 40, 999])
def test_plain_and_compiled_rankings_are_equal(small, weights, top):
    with small.engine.read() as reader:
        hits = []
        for space in (RowSpace(reader.manifest), reader._searcher()):
            selection = space.select(reader, {"rare": False})
            hits.append(space.highest(reader, space.bonus(reader, weights), top, selection))
    np.testing.assert_array_equal(*hits)


def test_a_search_by_attributes_needs_no_compiler(small, kit):
    code = "import sys; from asc_index.engine import *\nwith Engine.open(sys.argv[1]).read() as r: "
    code += "print(len(r.rank_by_attributes(3, {'half': True}, {'rare': 1}, r.passing())[0]), "
    code += "'numba' in sys.modules)"
    assert kit.run_python(code, small.engine.folder).communicate()[0].split() == ["3", "False"]


@pytest.mark.parametrize("weights", [None, {"half": 0.05, "tenth": -2.0}])
@pytest.mark.parametrize("require", [None, {"tenth": True}])
@pytest.mark.parametrize("top", [1, 40, 9999])
def test_a_plain_scan_gives_the_kernels_hits_and_scores(coded, weights, require, top):
    twins = np.repeat(coded.vectors[:50], 3, axis=0)  # they tie, in a second segment
    coded.engine.write(lambda writer: writer.add(np.arange(7000, 7150), twins))
    coded.engine.write(lambda writer: writer.remove(np.arange(0, 6000, 7)))
    with coded.engine.read() as reader:
        space = RowSpace(reader.manifest)
        rules = space.select(reader, require), space.bonus(reader, weights)
        for query in (*coded.queries[:4], *coded.vectors[:4]):
            expected = reader.search(query, top, require, weights, exact=True)
            found = scan_plainly(space, reader, query, top, *rules)
            np.testing.assert_array_equal(found[0], expected[0])
            np.testing.assert_array_equal(found[1], expected[1])


def test_a_brief_process_starts_the_kernels_only_when_its_scans_have_cost_as_much(coded, kit):
    code = """
import sys, numpy
from asc_index.engine import Engine, engine as module
module.BRIEF_BYTES = 2.5 * 6000 * 64
engine = Engine.open(sys.argv[1])
engine.expect_few_searches()
for _ in range(3):
    print(engine.search(numpy.ones(48), 1, exact=True)[0][0], "numba" in sys.modules)
"""
    best = str(coded.engine.search(np.ones(48), 1, exact=True)[0][0])
    printed = kit.run_python(code, coded.folder).communicate()[0].split()
    assert printed == [best, "False", best, "False", best, "True"]
