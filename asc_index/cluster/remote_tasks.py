"""A worker's part in a build. These functions run on the worker.

Photos are read by a `LocalRunner`'s child processes and never by the Dask worker itself. So a
file that crashes or hangs its reader is found out as in a local build, and Dask loses nothing.
"""

from collections.abc import Mapping, Sequence

from asc_index.cluster.worker_cache import WorkerCache
from asc_index.collection.describing.task import Outcome, Task
from asc_index.collection.describing.worker_pool import LocalRunner
from asc_index.collection.media.files import Unreadable
from asc_index.errors import ClusterError, InputError
from asc_index.imaging import installed_decoders
from asc_index.modelstore.cache import cache_folder, replacing
from asc_index.modelstore.fetched import FetchedFile
from asc_index.modelstore.sessions import check_device
from asc_index.pipeline import Pipeline, Settings

_runners: WorkerCache[LocalRunner] = WorkerCache(idle_seconds=300)


class _NotSetUpError(Exception):
    pass


def lacking_files(build: str, files: Sequence[FetchedFile]) -> list[FetchedFile] | None:
    """The fetched files that this machine's cache lacks; None if the worker is set up."""
    if build in _runners:
        return None
    return [file for file in files if not file.is_at(file.within(cache_folder()))]


def set_up(
    build: str,
    threads: int,
    settings: Settings,
    models: Mapping[str, bytes],
    device: str,
    files: Mapping[FetchedFile, bytes],
) -> None:
    """Take the index's models, and the fetched files that were lacking."""
    folder = cache_folder()
    try:
        check_device(device)
        for file, data in files.items():
            with replacing(file.within(folder)) as output:
                output.write(data)
    except InputError as error:
        raise ClusterError(str(error)) from None  # so that the message names this worker
    except OSError as error:
        raise ClusterError(
            f"cannot keep the network in {folder} ({error.strerror}): set ASC_INDEX_CACHE there"
        ) from error

    def new_runner() -> LocalRunner:
        runner = LocalRunner(threads)
        runner.start(Pipeline(settings, models, folder, device))
        return runner

    with _runners.using(build, new_runner):
        pass


def describe(build: str, tasks: Sequence[Task], decoders: str) -> list[Outcome] | None:
    """An outcome for each task; None if the worker must be set up first."""

    def refuse() -> LocalRunner:
        raise _NotSetUpError

    try:
        with _runners.using(build, refuse) as runner:
            futures = [runner.submit(task) for task in tasks]
            outcomes = [future.result() for future in futures]
    except _NotSetUpError:
        return None
    if decoders == installed_decoders():
        return outcomes
    # The index remembers a failure until the writer's decoders change, which says nothing of ours.
    return [
        Unreadable(each.reason, lasting=False) if isinstance(each, Unreadable) else each
        for each in outcomes
    ]


def release(build: str) -> None:
    _runners.discard(build)
