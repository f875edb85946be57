import json
import shutil
from contextlib import contextmanager

import psutil
import pytest
from click.testing import CliRunner

from asc_index import ClusterError, Index, NotFoundError, UnknownAttributeError
from asc_index.cli.main import app
from asc_index.cluster import ShardedIndex
from asc_index.collection.search.access import search_indexes
from asc_index.modelstore.archive import bundled_models_folder, pack_arrays, unpack_arrays


@pytest.fixture(scope="module")
def shards(tmp_path_factory, photos, remembered):
    parent = tmp_path_factory.mktemp("shards")
    folders = [parent / f"{number}.asc" for number in range(4)]
    for number, folder in enumerate(folders):
        with Index.create(folder, "lop", shard=(number, 4)) as index:
            index.add(photos, runner=remembered)
    return folders


@pytest.fixture(scope="module")
def sharded(cluster, shards):
    with ShardedIndex(cluster.address, shards) as opened:
        yield opened


@pytest.fixture
def hand_out(cluster):
    """Copies an index to where one worker, and only it, finds it by this name."""
    copies = []

    def copy(index, worker, name):
        copies.append(shutil.copytree(index, cluster.homes[worker] / name))
        return name

    yield copy
    for folder in copies:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def frozen(worker):
    process = psutil.Process(worker.pid)
    process.suspend()
    try:
        yield
    finally:
        process.resume()


def assert_same_hits(hits, expected):
    assert expected
    assert [(h.rank, h.face, h.paths) for h in hits] == [
        (h.rank, h.face, h.paths) for h in expected
    ]
    for name in ("score", "chance"):
        values = [getattr(hit, name) for hit in expected]
        assert [getattr(hit, name) for hit in hits] == pytest.approx(values, abs=1e-5)


def search_locally(folders, image, **options):
    indexes = [Index.open(folder) for folder in folders]
    try:
        return search_indexes(indexes, image, **options)
    finally:
        for index in indexes:
            index.close()


@pytest.mark.parametrize("name", ["a0.png", "b1.png", "e2.png", "hopper.jpg", None])
@pytest.mark.parametrize(
    "options", [{}, {"expand": False, "each_face": True}, {"require": {"wearing_hat": False}}]
)
def test_four_shards_rank_as_one_index(sharded, whole, photos, name, options):
    image = name and photos / name
    options = options | {"exact": True, "top": 10, "prefer": {"smiling": 0.5}}
    result = sharded.search(image, **options)
    assert not result.is_partial
    assert_same_hits(result.hits, whole.search(image, **options))


def test_counts_and_notes_cover_all_shards(sharded, whole, photos):
    for options in (
        {"top": 2},
        {"top": "all", "sort": "date"},
        {"together": {"require": {"male": True}}},
    ):
        hits = sharded.search(photos / "hopper.jpg", **options).hits
        expected = whole.search(photos / "hopper.jpg", **options)
        assert 6 in (hits.matches, hits.removed) and len(hits) == len(expected)
        assert (hits.remaining, hits.notes) == (expected.remaining, expected.notes)


def test_examples_and_crops_come_from_whichever_shard_has_them(sharded, whole, photos):
    faces = [hit.face for hit in whole.search(photos / "a0.png", top=6)]
    options = {"face": faces[:2], "not_face": faces[4:], "exact": True}
    assert_same_hits(sharded.search(**options).hits, whole.search(**options))
    assert all(sharded.crop(face) == whole.crop(face) for face in faces)
    with pytest.raises(NotFoundError):
        sharded.crop(1)
    with pytest.raises(UnknownAttributeError, match="smiling"):
        sharded.search(require={"smilling": True})


def test_an_absent_shard_is_an_error_unless_a_partial_result_is_asked_for(cluster, shards, photos):
    image = photos / "a0.png"
    with ShardedIndex(cluster.address, shards[1:]) as sharded:
        with pytest.raises(ClusterError, match="shard 0/4: no worker holds it"):
            sharded.search(image)
        result = sharded.search(image, partial=True)
    assert list(result.missing) == ["shard 0/4"]
    assert_same_hits(result.hits, search_locally(shards[1:], image))


def test_no_shard_at_all_is_an_error_even_for_a_partial_result(cluster, tmp_path):
    with (
        ShardedIndex(cluster.address, tmp_path / "typo.asc") as sharded,
        pytest.raises(ClusterError, match=r"typo\.asc: no worker holds it"),
    ):
        sharded.search(prefer={"smiling": 1}, partial=True)


def test_a_shard_held_twice_is_an_error(cluster, shards, hand_out):
    folders = [*shards, hand_out(shards[2], 0, "twice.asc")]
    with (
        ShardedIndex(cluster.address, folders) as sharded,
        pytest.raises(ClusterError, match="shard 2/4: it is held twice"),
    ):
        sharded.search(prefer={"smiling": 1})


def test_a_worker_holds_what_its_environment_names(cluster, whole, photos, hand_out):
    hand_out(whole.folder, 1, "own.asc")
    with ShardedIndex(cluster.address) as sharded:
        assert_same_hits(sharded.search(photos / "a0.png").hits, whole.search(photos / "a0.png"))


def test_a_folder_that_is_replaced_is_opened_afresh(cluster, shards, hand_out):
    with ShardedIndex(cluster.address, "swapped.asc") as sharded:
        for shard in shards[:2]:
            shutil.rmtree(cluster.homes[0] / "swapped.asc", ignore_errors=True)
            hand_out(shard, 0, "swapped.asc")
            hits = sharded.search(prefer={"smiling": 1}, partial=True).hits
            assert_same_hits(hits, search_locally([shard], None, prefer={"smiling": 1}))


def test_a_silent_worker_costs_only_the_shards_that_it_alone_holds(
    cluster, sharded, shards, whole, photos, hand_out
):
    image = photos / "a0.png"
    expected = sharded.search(image).hits  # and the workers are warm, for the short timeout
    folders = [*shards[:3], hand_out(shards[3], 1, "alone.asc")]
    with ShardedIndex(cluster.address, folders, timeout=1.5) as impatient:
        assert_same_hits(impatient.search(image).hits, expected)
        with frozen(cluster.workers[1]):
            result = impatient.search(image, partial=True)
            with pytest.raises(ClusterError, match=r"shard 3/4: .*did not answer within 1\.5"):
                impatient.search(image)
        assert list(result.missing) == ["shard 3/4"]
        assert_same_hits(result.hits, search_locally(shards[:3], image))
        assert_same_hits(impatient.search(image).hits, expected)


def test_the_command_marks_a_partial_result(cluster, shards):
    command = ["search", "--prefer", "smiling", "--json", "--scheduler", cluster.address]
    command += [f"--index={folder}" for folder in shards[:3]]
    printed = json.loads(CliRunner().invoke(app, [*command, "--partial"]).stdout)
    assert printed["hits"] and printed["partial"]
    assert [each["shard"] for each in printed["missing"]] == ["shard 3/4"]


@pytest.mark.parametrize("options", [{"best": 4}, {"faces": "0-1", "sort": "quality"}])
def test_whole_photos_are_chosen_as_in_one_index(sharded, whole, options):
    hits, expected = sharded.search(**options).hits, whole.search(**options)
    assert [(h.photo, h.quality) for h in hits] == [(h.photo, h.quality) for h in expected] != []
    assert (hits.matches, hits.notes) == (expected.matches, expected.notes)


def test_an_upgrade_that_keeps_the_vectors_reaches_an_open_search(
    cluster, shards, photos, tmp_path
):
    folders = [shutil.copytree(each, tmp_path / each.name) for each in shards]
    name, query = "identity-lop.npz", photos / "a0.png"
    arrays = unpack_arrays((bundled_models_folder() / name).read_bytes(), name)
    (tmp_path / name).write_bytes(pack_arrays({**arrays, "pair": 1.2 * arrays["pair"]}))
    with ShardedIndex(cluster.address, folders) as opened:
        before = opened.search(query, expand=False).hits
        for folder in folders:
            with Index.open(folder, models=tmp_path) as index:
                assert index.add(upgrade=True).updated == 0
        after = opened.search(query, expand=False).hits
    assert_same_hits(after, search_locally(folders, query, expand=False))
    assert [hit.chance for hit in after] != [hit.chance for hit in before]


def test_the_workers_are_asked_which_place_is_meant(sharded):
    assert "The place is Paris, France, within 16 km." in sharded.search(place="Paris").hits.notes
