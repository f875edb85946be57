import random

import pytest

from asc_index import ClusterError
from asc_index.cluster.placement import list_missing, place
from asc_index.cluster.shard_server import ShardInfo


def held(folder, share, machine="here"):
    return ShardInfo(folder, share, (machine, 0, hash(folder)), "signature", "revision")


def test_workers_that_see_the_same_folders_share_them_evenly():
    shards = [held(f"/s{n}", (n, 4)) for n in range(4)]
    servers, missing = place([each.folder for each in shards], {"a": shards, "b": shards}, [])
    assert missing == {}
    assert sorted(server.worker for server in servers.values()) == ["a", "a", "b", "b"]


def test_two_copies_of_a_shard_are_not_trusted():
    shards = {"a": [held("/s", (0, 2), "a")], "b": [held("/s", (0, 2), "b")]}
    servers, missing = place(["/s"], shards | {"c": [held("/s", (1, 2), "c")]}, [])
    assert list(servers) == ["shard 1/2"]
    assert missing == {"shard 0/2": "it is held twice, in /s on a and in /s on b"}


def test_a_named_folder_that_nobody_has_is_missing_with_the_likely_cause():
    servers, missing = place(["/x", "/y"], {"a": [held("/x", None)]}, ["b is silent", *"cde"])
    assert list(servers) == ["/x"]
    assert missing == {"/y": "no worker holds it (b is silent; c; d; and 1 more)"}


def test_an_absent_shard_and_its_folder_count_once():
    missing = place(["/x", "/y"], {"a": [held("/x", (0, 2))]}, []).missing
    assert missing == {"shard 1/2": "no worker holds it (no index was found at /y)"}


def test_unnamed_whole_indexes_cannot_pass_for_a_set():
    shards = {"a": [held("/x", None)], "b": [held("/y", None)]}
    assert "held twice" in place([], shards, []).missing["the collection"]
    assert "ASC_INDEX" in place([], {"a": []}, []).missing["the collection"]


def test_shards_of_two_sets_are_refused():
    with pytest.raises(ClusterError, match="shards of 2 and shards of 4"):
        place([], {"a": [held("/x", (0, 2)), held("/y", (1, 4))]}, [])


@pytest.mark.parametrize("seed", range(30))
def test_every_shard_is_searched_once_or_named_as_missing(seed):
    rng = random.Random(seed)
    count = rng.randint(2, 6)
    numbers = [rng.randrange(count) for _ in range(rng.randint(1, 8))]
    shards = {f"w{n}": [held("/s", (each, count), f"w{n}")] for n, each in enumerate(numbers)}
    servers, missing = place(["/s"], shards, [])
    assert set(servers) == {f"shard {n}/{count}" for n in numbers if numbers.count(n) == 1}
    assert sorted([*servers, *missing]) == [f"shard {n}/{count}" for n in range(count)]


def test_shards_with_one_reason_share_a_clause():
    assert list_missing({"a": "gone", "b": "slow", "c": "gone"}) == "a, c: gone; b: slow"
