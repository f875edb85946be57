"""Search a collection whose shards are held by Dask workers."""

import asyncio
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from asc_index.cluster import shard_server
from asc_index.cluster.connection import (
    DEFAULT_TIMEOUT,
    Connection,
    SchedulerLostError,
    WorkerSilentError,
    check_cluster,
)
from asc_index.cluster.placement import ShardPlacement, ShardServer, list_missing, place
from asc_index.cluster.shard_server import ShardInfo
from asc_index.collection.arguments import PathLike
from asc_index.collection.catalog.profile import Profile, new_profile
from asc_index.collection.index import Index
from asc_index.collection.search.access import describe_in_words
from asc_index.collection.search.by_place import with_place
from asc_index.collection.search.coordinator import run_search
from asc_index.collection.search.results import Hits
from asc_index.collection.search.shard import Gather
from asc_index.errors import ClusterError, NotFoundError, StoreError
from asc_index.modelstore.sessions import check_device
from asc_index.pipeline.models import models_folder
from asc_index.progress import Progress

if TYPE_CHECKING:
    from distributed import Security

    from asc_index.collection.search.query import Images

_DESCRIBED_A_CALL = 32
_Servers = dict[str, ShardServer]


@dataclass(frozen=True)
class ShardedResult:
    hits: Hits
    missing: dict[str, str]  # the shards that were left out, each with the reason

    @property
    def is_partial(self) -> bool:
        return bool(self.missing)


class _ShardsFailedError(ClusterError):
    def __init__(self, servers: _Servers, errors: Mapping[str, Exception]) -> None:
        self.reasons = {name: str(error) for name, error in errors.items()}
        self.silent = {  # the workers not to wait for a second time
            servers[name].worker: str(error)
            for name, error in errors.items()
            if isinstance(error, WorkerSilentError)
        }
        super().__init__(list_missing(self.reasons))


@dataclass(frozen=True)
class _RemoteShards:
    on_each: Callable[[Callable[[Index], Any]], list[Any]]
    folders: tuple[Path, ...] = ()

    def snapshot(self) -> AbstractContextManager[Gather]:
        """A worker keeps nothing between calls, so each call sees the latest commit."""
        return nullcontext(lambda call: self.on_each(partial(shard_server.on_snapshot, call)))

    def describe_in_words(self, faces: np.ndarray, progress: Progress | None) -> None:
        """A few faces a call, since each answer has a time limit."""
        from asc_index.collection.words.describe import MOST_FOR_A_SEARCH

        faces = faces[:MOST_FOR_A_SEARCH]
        for start in range(0, len(faces), _DESCRIBED_A_CALL):
            self.on_each(partial(describe_in_words, faces[start : start + _DESCRIBED_A_CALL]))
            if progress:
                progress(min(start + _DESCRIBED_A_CALL, len(faces)), len(faces))


class ShardedIndex:
    """Indexes on the workers of a Dask scheduler, searched as one. Threads may share it.

    `folders` are paths as the workers see them, and each worker holds those that it has. With
    none, each holds what its own `$ASC_INDEX` names. A worker has `timeout` seconds for each
    answer. `security` overrides Dask's TLS configuration. Query images are described here, so
    `models` is where this machine keeps the fetched files, and `device` is one of its own.
    """

    def __init__(
        self,
        address: str,
        folders: PathLike | Iterable[PathLike] = (),
        *,
        models: PathLike | None = None,
        device: str | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        security: "Security | None" = None,
    ) -> None:
        check_cluster(address, timeout)
        named = [folders] if isinstance(folders, str | os.PathLike) else folders
        self._folders = list(dict.fromkeys(map(_for_workers, named)))
        self._models = models_folder(models)
        self._device = check_device(device)
        self._profile: tuple[ShardInfo, Profile] | None = None  # with the shard that gave it
        self._whole: tuple[set[str], ShardPlacement] | None = None  # and the workers that it is for
        self._searched: _Servers = {}
        self._connection = Connection(address, timeout, security)

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def search(
        self, image: "Images" = None, *, partial: bool = False, **options: Any
    ) -> ShardedResult:
        """As `Index.search`. A missing shard is a ClusterError, unless `partial` is true."""
        servers, missing = self._connection.wait(self._place({}))
        may_look_again = True
        while True:
            if missing and not (partial and servers):
                raise ClusterError(f"cannot search the whole collection: {list_missing(missing)}")
            try:
                hits = self._search(servers, image, options)
            except _ShardsFailedError as error:
                # Start over, so that expansion and chances come from the shards that give the hits.
                self._whole = None
                if may_look_again:
                    servers, missing = self._connection.wait(self._place(error.silent))
                    may_look_again = False
                else:
                    servers = {n: each for n, each in servers.items() if n not in error.reasons}
                    missing = missing | error.reasons
            except NotFoundError as error:
                if not missing:
                    raise
                raise NotFoundError(f"{error} (left out: {', '.join(missing)})") from None
            else:
                self._searched = servers
                return ShardedResult(hits, missing)

    def crop(self, face: int) -> bytes:
        """As `Index.crop`. It asks the shards that answered the last search."""
        servers = self._searched or self._connection.wait(self._place({})).servers
        for crop in self._on_each(servers, partial(shard_server.crop_if_here, face)):
            if crop is not None:
                return crop
        raise NotFoundError(f"no shard within reach has a face {face}")

    def _search(self, servers: _Servers, image: "Images", options: Mapping[str, Any]) -> Hits:
        name, first = next(iter(servers.items()))
        known = self._profile
        if known is None or known[0] != first.shard:
            [(settings, models)] = self._on_each({name: first}, shard_server.settings_and_models)
            profile = new_profile(settings, models, self._models, 0, self._device)
            known = self._profile = first.shard, profile
        shards = _RemoteShards(partial(self._on_each, servers))
        return run_search(shards, known[1], image, with_place(options, shards.on_each)).hits()

    def _on_each(self, servers: _Servers, call: Callable[[Index], Any]) -> list[Any]:
        calls = [
            (h.worker, partial(shard_server.on_index, h.shard, call)) for h in servers.values()
        ]
        answers = self._connection.wait(self._ask_all(calls))
        named = zip(servers, answers, strict=True)
        if errors := {name: each for name, each in named if isinstance(each, Exception)}:
            raise _ShardsFailedError(servers, errors)
        return answers

    async def _ask_all(self, calls: Iterable[tuple[str, Callable[[], Any]]]) -> list[Any]:
        """Each call's result, or the error of its worker or index. Other errors are raised."""
        connection = self._connection
        asked = (connection.ask(worker, call, connection.timeout) for worker, call in calls)
        answers = await asyncio.gather(*asked, return_exceptions=True)
        for answer in answers:
            is_local = isinstance(answer, ClusterError | StoreError)
            if isinstance(answer, SchedulerLostError if is_local else BaseException):
                raise answer
        return answers

    async def _place(self, silent: Mapping[str, str]) -> ShardPlacement:
        """Ask the workers what they hold, unless the same workers held everything last time."""
        workers = await self._connection.workers()
        if (whole := self._whole) and whole[0] == workers.keys():
            return whole[1]
        asked = sorted(workers.keys() - silent.keys())
        call = partial(shard_server.list_shards, self._folders)
        answers = await self._ask_all((worker, call) for worker in asked)
        shards = {}
        faults = list(silent.values()) if workers or silent else ["the scheduler has no worker"]
        for worker, answer in zip(asked, answers, strict=True):
            if isinstance(answer, Exception):
                faults.append(str(answer))
            else:
                shards[worker] = answer[0]
                faults += [f"on {worker}, {fault}" for fault in answer[1]]
        placement = place(self._folders, shards, faults)
        self._whole = None if placement.missing else (set(workers), placement)
        return placement


def _for_workers(folder: PathLike) -> str:
    """A relative path that exists here is ours. Any other is left for the workers to resolve."""
    is_ours = not os.path.isabs(folder) and os.path.exists(folder)
    return os.path.abspath(folder) if is_ours else os.fspath(folder)
