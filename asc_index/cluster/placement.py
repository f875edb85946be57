"""Decide from the workers' answers who is asked for each shard, and which shards are missing."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from asc_index.cluster.shard_server import ShardInfo
from asc_index.errors import ClusterError

_WHOLE = "the collection"
_FAULTS_SHOWN = 3


class ShardServer(NamedTuple):
    worker: str
    shard: ShardInfo


class ShardPlacement(NamedTuple):
    """Both are by the shard's name: "shard 2/4", or the folder of an index that is no shard."""

    servers: dict[str, ShardServer]
    missing: dict[str, str]  # with the reason


def place(
    folders: Sequence[str], shards: Mapping[str, Sequence[ShardInfo]], faults: Sequence[str]
) -> ShardPlacement:
    """`shards` is by worker. `faults` says why some workers or folders gave none.

    Each of `folders` must be somewhere, and so must every shard of the set that any belongs to.
    """
    offers: dict[str, list[ShardServer]] = defaultdict(list)
    for worker in sorted(shards):
        for shard in shards[worker]:
            offers[_name(shard, was_named=bool(folders))].append(ShardServer(worker, shard))
    offered = [server.shard for servers in offers.values() for server in servers]
    counts = sorted({shard.share[1] for shard in offered if shard.share})
    if len(counts) > 1:
        raise ClusterError(
            f"the workers hold shards of {counts[0]} and shards of {counts[1]}, "
            "which are different collections: name the folders of one"
        )

    wanted = [_shard_name(number, count) for count in counts for number in range(count)]
    absent = [name for name in wanted if name not in offers]
    unfound = [folder for folder in folders if all(folder != each.folder for each in offered)]
    if absent:  # an unfound folder is likely one of these, and must not count as a second
        faults = [*faults, *(f"no index was found at {folder}" for folder in unfound)]
    elif not offers and not folders:
        absent, faults = [_WHOLE], [*faults, "name its folders, or set ASC_INDEX on the workers"]
    reason = "no worker holds it" + (f" ({_summary(faults)})" if faults else "")
    missing = dict.fromkeys(absent or unfound, reason)

    servers = {}
    load: Counter[str] = Counter()
    for name in sorted(offers, key=lambda name: (len(offers[name]), name)):
        first = offers[name][0]
        rival = next((o for o in offers[name] if o.shard.identity != first.shard.identity), None)
        if rival is not None:  # two copies may differ, and nothing says which is the fresher
            missing[name] = f"it is held twice, {_where(first)} and {_where(rival)}"
            continue
        servers[name] = min(offers[name], key=lambda server: load[server.worker])
        load[servers[name].worker] += 1
    return ShardPlacement(dict(sorted(servers.items())), missing)


def list_missing(missing: Mapping[str, str]) -> str:
    """One line, in which shards that share a reason share a clause."""
    names = defaultdict(list)
    for name, reason in missing.items():
        names[reason].append(name)
    return "; ".join(f"{', '.join(each)}: {reason}" for reason, each in names.items())


def _name(shard: ShardInfo, was_named: bool) -> str:
    if shard.share:
        return _shard_name(*shard.share)
    # Unnamed, nobody could tell that one of several whole indexes is absent, so one is allowed.
    return shard.folder if was_named else _WHOLE


def _shard_name(number: int, count: int) -> str:
    return f"shard {number}/{count}"


def _where(server: ShardServer) -> str:
    return f"in {server.shard.folder} on {server.worker}"


def _summary(faults: Sequence[str]) -> str:
    more = len(faults) - _FAULTS_SHOWN
    return "; ".join([*faults[:_FAULTS_SHOWN], *([f"and {more} more"] if more > 0 else [])])
