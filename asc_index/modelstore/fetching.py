"""Fetch model files from their makers. A file appears only once it is whole and has its hash."""

import bz2
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import filelock

from asc_index.errors import ModelError
from asc_index.modelstore.cache import cache_folder
from asc_index.modelstore.download import CUT_SHORT, DownloadError, download
from asc_index.modelstore.fetched import FetchedFile

_ABANDONED_SECONDS = 600
_WRONG = "what came is not the pinned file"


def fetch_files(
    files: Iterable[FetchedFile],
    folder: Path | None = None,
    *,
    url: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> list[Path]:
    """Download the files that `folder` (by default the cache) lacks, and return their paths.

    One that fails does not stop the others, and the next call goes on where it broke off.
    `url` names a mirror: one folder with the makers' file names. `progress` counts bytes.
    """
    folder = cache_folder() if folder is None else Path(folder)
    wanted = [file for file in files if not file.is_at(file.within(folder))]
    done, total = 0, sum(file.size for file in wanted)

    def report(file: FetchedFile, count: int) -> None:
        if progress:
            progress(done + min(count, file.size), total)

    fetched, faults = [], {}
    for file in wanted:
        path, address = folder / file.subfolder / file.name, file.address(url)
        try:
            with _alone(file, folder, partial(report, file)):
                if not file.is_at(path):  # another program may have fetched it meanwhile
                    _fetch(file, address, folder, partial(report, file))
            fetched.append(path)
            report(file, file.size)
        except DownloadError as fault:
            share = 100 * file.bytes_begun(folder) // file.size
            faults[file] = f"{address} ({fault}{f'; {share}% is kept' if share else ''})"
        except OSError as error:
            raise ModelError(f"cannot write {path}: {error.strerror or error}") from error
        done += file.size
    if faults:
        by_hand = "put the files into a folder and name it with --models"
        advice = next(iter(faults)).by_hand() if len(faults) == 1 else by_hand
        kept = f"; fetched {', '.join(path.name for path in fetched)}" if fetched else ""
        raise ModelError(f"cannot fetch {', '.join(faults.values())}: try again, or {advice}{kept}")
    return fetched


@contextmanager
def _alone(file: FetchedFile, folder: Path, report: Callable[[int], None]) -> Iterator[None]:
    """Wait for another program that is fetching the same file, and leave no litter."""
    unfinished = file.unfinished_in(folder)
    unfinished.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(unfinished.with_suffix(".lock"))
    while not lock.is_locked:
        report(file.bytes_begun(folder))
        with suppress(filelock.Timeout):
            lock.acquire(timeout=0.5)
    try:
        for killed in unfinished.parent.glob(f".{file.name}.*.partial"):
            with suppress(OSError):
                if time.time() - killed.stat().st_mtime > _ABANDONED_SECONDS:
                    killed.unlink()
        yield
    finally:
        with suppress(OSError):
            if not file.bytes_begun(folder):
                unfinished.unlink(missing_ok=True)
            Path(lock.lock_file).unlink()
        lock.release()


def _fetch(file: FetchedFile, address: str, folder: Path, report: Callable[[int], None]) -> None:
    unfinished, was_begun = file.unfinished_in(folder), bool(file.bytes_begun(folder))
    download(address, unfinished, 2 * file.size if file.is_packed else file.size, report)
    try:
        if file.is_packed:
            _unpack(unfinished, file.size)
        if not file.is_at(unfinished):
            is_short = unfinished.stat().st_size < file.size
            raise DownloadError(f"{CUT_SHORT}, or is another file" if is_short else _WRONG)
    except DownloadError:
        unfinished.unlink()
        if not was_begun:
            raise
        return _fetch(file, address, folder, report)  # the fault may lie in what was kept
    unfinished.replace(unfinished.with_name(file.name))


def _unpack(path: Path, size: int) -> None:
    """In place, and to no more than a byte beyond `size`."""
    unpacker, packed = bz2.BZ2Decompressor(), path.read_bytes()
    try:
        data = unpacker.decompress(packed, max_length=size + 1)
    except OSError:
        raise DownloadError("what came is not a sound bzip2 file") from None
    path.write_bytes(data)
