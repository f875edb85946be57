"""A worker's part in a search. These functions run on the worker."""

import os
import socket
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, NamedTuple

from asc_index.cluster.worker_cache import WorkerCache
from asc_index.collection.catalog.profile import stored_signature
from asc_index.collection.index import Index
from asc_index.collection.search.shard import Shard
from asc_index.errors import NotAnIndexError, NotFoundError, StoreError
from asc_index.pipeline import Settings

_indexes: WorkerCache[Index] = WorkerCache(idle_seconds=600)


class ShardInfo(NamedTuple):
    """An index that a worker can open."""

    folder: str
    share: tuple[int, int] | None  # (number, count) if it was made as a shard
    identity: tuple[str, int, int]  # equal for workers that see the very same folder
    signature: str
    revision: str


def list_shards(folders: Sequence[str]) -> tuple[list[ShardInfo], list[str]]:
    """Those of the folders that hold an index here, and why any of them cannot be used.

    With no folders, the worker's own `$ASC_INDEX` names them.
    """
    own = filter(None, os.environ.get("ASC_INDEX", "").split(os.pathsep))
    shards, faults = [], []
    for folder in folders or own:
        try:
            with _opened(folder) as index:
                shards.append(_info_of(folder, index))
        except NotAnIndexError:
            _indexes.discard(folder)
        except StoreError as error:
            _indexes.discard(folder)
            faults.append(str(error))
    return shards, faults


def on_index(shard: ShardInfo, call: Callable[[Index], Any]) -> Any:
    with _opened(shard.folder) as index:
        if _info_of(shard.folder, index) != shard:
            raise StoreError(f"{shard.folder} was replaced or rebuilt during the search")
        return call(index)


def on_snapshot(call: Callable[[Shard], Any], index: Index) -> Any:
    with index.shard() as shard:
        return call(shard)


def crop_if_here(face: int, index: Index) -> bytes | None:
    try:
        return index.crop(face)
    except NotFoundError:
        return None


def settings_and_models(index: Index) -> tuple[Settings, dict[str, bytes]]:
    return index.profile.settings, dict(index.profile.models)


def _opened(folder: str) -> AbstractContextManager[Index]:
    return _indexes.using(folder, partial(Index.open, os.path.expanduser(folder)))


def _info_of(folder: str, index: Index) -> ShardInfo:
    with index.catalog() as catalog:
        share, signature, revision = catalog.sharding(), stored_signature(catalog), catalog.revision
    if signature is None:
        raise StoreError(f"{folder} holds vectors, not photos")
    status = index.folder.stat()
    identity = (socket.gethostname(), status.st_dev, status.st_ino)
    return ShardInfo(folder, share if share[1] > 1 else None, identity, signature, revision)
