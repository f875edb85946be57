"""Decide from the workers' answers who is asked for each shard, and which shards are missing."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from asc_index.cluster.shard_server import Holding
from asc_index.errors import ClusterError

_WHOLE = "the collection"
_FAULTS_SHOWN = 3


class Holder(NamedTuple):
    worker: str
    holding: Holding


class Placement(NamedTuple):
    """Both are by the shard's name: "shard 2/4", or the folder of an index that is no shard."""

    holders: dict[str, Holder]
    missing: dict[str, str]  # with the reason


def place(
    folders: Sequence[str], holdings: Mapping[str, Sequence[Holding]], faults: Sequence[str]
) -> Placement:
    """`holdings` is by worker. `faults` says why some workers or folders gave none.

    Each of `folders` must be somewhere, and so must every shard of the set that any belongs to.
    """
    offers: dict[str, list[Holder]] = defaultdict(list)
    for worker in sorted(holdings):
        for holding in holdings[worker]:
            offers[_name(holding, was_named=bool(folders))].append(Holder(worker, holding))
    offered = [holder.holding for holders in offers.values() for holder in holders]
    counts = sorted({holding.share[1] for holding in offered if holding.share})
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

    holders = {}
    load: Counter[str] = Counter()
    for name in sorted(offers, key=lambda name: (len(offers[name]), name)):
        first = offers[name][0]
        rival = next(
            (o for o in offers[name] if o.holding.identity != first.holding.identity), None
        )
        if rival is not None:  # two copies may differ, and nothing says which is the fresher
            missing[name] = f"it is held twice, {_where(first)} and {_where(rival)}"
            continue
        holders[name] = min(offers[name], key=lambda holder: load[holder.worker])
        load[holders[name].worker] += 1
    return Placement(dict(sorted(holders.items())), missing)


def list_missing(missing: Mapping[str, str]) -> str:
    """One line, in which shards that share a reason share a clause."""
    names = defaultdict(list)
    for name, reason in missing.items():
        names[reason].append(name)
    return "; ".join(f"{', '.join(each)}: {reason}" for reason, each in names.items())


def _name(holding: Holding, was_named: bool) -> str:
    if holding.share:
        return _shard_name(*holding.share)
    # Unnamed, nobody could tell that one of several whole indexes is absent, so one is allowed.
    return holding.folder if was_named else _WHOLE


def _shard_name(number: int, count: int) -> str:
    return f"shard {number}/{count}"


def _where(holder: Holder) -> str:
    return f"in {holder.holding.folder} on {holder.worker}"


def _summary(faults: Sequence[str]) -> str:
    more = len(faults) - _FAULTS_SHOWN
    return "; ".join([*faults[:_FAULTS_SHOWN], *([f"and {more} more"] if more > 0 else [])])
