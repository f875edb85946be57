"""One generation's LMDB environment, shared by all its users in this process.

This module keeps LMDB from ending the process: a cut file is refused before it is read, and the
map is replaced or closed only while no transaction, and so no view, is alive.
"""

import contextlib
import os
import shutil
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import lmdb

from asc_index.engine.storage.folder import write_private_file
from asc_index.errors import DamagedIndexError, StoreError

Result = TypeVar("Result")
Transaction = lmdb.Transaction

_MAX_READERS = 1022
_LOCK_FILE_BYTES = 65536 + 4096
_GROWTH_PATIENCE_S = 120.0
_DAMAGE = (
    lmdb.CorruptedError,
    lmdb.PageNotFoundError,
    lmdb.InvalidError,
    lmdb.VersionMismatchError,
    lmdb.IncompatibleError,
    lmdb.BadTxnError,
    lmdb.BadValsizeError,
    lmdb.CursorFullError,
)

_registry: dict[tuple[int, int], "Environment"] = {}
_registry_guard = threading.RLock()


def headroom() -> int:
    """How far the map reaches past the file. It costs address space and nothing else."""
    if sys.platform == "win32":  # there the file grows with the map
        return 256 << 20
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    return 8 << 30 if limit == resource.RLIM_INFINITY else min(limit // 32, 8 << 30)


def _map_size(wanted: int) -> int:
    return -(-wanted // 65536) * 65536


class Environment:
    """Use `attach` and `detach`: LMDB allows a process one handle on each environment."""

    def __init__(self, path: Path, identity: tuple[int, int], size: int) -> None:
        self.path = path
        self.name = str(path.parent)
        self.epoch = 0  # counts replacements of the map, each of which moves every view
        self.verified: dict[bytes, bytes] = {}  # the checksums of arrays that were found sound
        self.closed = False
        self._identity = identity
        self._users = 0
        self._transactions: dict[int, int] = {}  # how many each thread has open
        self._writer: int | None = None
        self._resizing = 0
        self._mutex = threading.RLock()
        self._changed = threading.Condition(self._mutex)
        self._whole_size = sys.maxsize
        self._whole_version = -1
        locking = self._prepare_lock_file()
        self.writable = locking and os.access(path / "data.mdb", os.W_OK)
        self._file = open(path / "data.mdb", "rb", buffering=0)  # noqa: SIM115
        try:
            self._lmdb = lmdb.open(
                os.fsencode(path),
                map_size=_map_size(size + headroom()),
                readonly=not self.writable,
                lock=locking,
                create=False,
                mode=0o700,
                max_readers=_MAX_READERS,
                lib_version=0,
            )
        except lmdb.Error as error:
            self._file.close()
            raise self.explain(error, "open") from error
        self._page_size = self._lmdb.stat()["psize"]
        self._lmdb.reader_check()

    @classmethod
    def attach(cls, path: Path, *, new: bool = False) -> "Environment":
        """Raises FileNotFoundError if the generation is gone."""
        with _registry_guard:
            if new:
                write_private_file(path / "data.mdb", b"")
            status = os.stat(path / "data.mdb")
            identity = (status.st_dev, status.st_ino)
            if identity not in _registry:
                if status.st_size < 8192 and not new:  # LMDB would take an empty file for new
                    raise DamagedIndexError(f"{path.parent} is damaged: its data file is cut short")
                _registry[identity] = cls(path, identity, status.st_size)
            _registry[identity]._users += 1
            return _registry[identity]

    def detach(self) -> None:
        with _registry_guard:
            self._users -= 1
        self._close_if_unused()

    def _close_if_unused(self) -> None:
        with _registry_guard, self._mutex:
            if not self._users:
                self.close_if_idle()

    def close_if_idle(self) -> None:
        if not self._transactions and not self.closed:
            self.closed = True
            del _registry[self._identity]
            self._lmdb.close()
            self._file.close()

    def _prepare_lock_file(self) -> bool:
        """Whether LMDB can lock. Its own lock file is sparse, which is SIGBUS on a full disk."""
        path = self.path / "lock.mdb"
        if not path.exists() or not path.stat().st_size:
            try:
                write_private_file(path, bytes(_LOCK_FILE_BYTES))
            except OSError:
                with contextlib.suppress(OSError):
                    path.unlink()
                return False
        return os.access(path, os.W_OK)

    def begin(self, thread: int, write: bool = False) -> Transaction | None:
        """A transaction, to be passed to `end`; None if the last user has detached meanwhile."""
        while True:
            with self._mutex:
                while self._resizing and thread not in self._transactions:
                    self._changed.wait()
                if self.closed:
                    return None
                self._transactions[thread] = self._transactions.get(thread, 0) + 1
            transaction = None
            try:
                size = self._file.seek(0, os.SEEK_END)
                if size < 2 * self._page_size:
                    raise self._cut_short()
                transaction = self._lmdb.begin(write=write, buffers=True)
                if write or size < self._whole_size or transaction.id() != self._whole_version:
                    self._require_whole()
                    self._whole_size = size
                    self._whole_version = -1 if write else transaction.id()
                return transaction
            except BaseException as error:
                self.end(thread, transaction)
                if isinstance(error, lmdb.MapResizedError):  # another process wrote past our map
                    self._resize(headroom())
                elif isinstance(error, lmdb.ReadersFullError) and self._lmdb.reader_check():
                    continue
                elif isinstance(error, lmdb.Error):
                    raise self.explain(error, "read") from error
                else:
                    raise

    def end(self, thread: int, transaction: Transaction | None) -> None:
        if transaction is not None:
            transaction.abort()
        with self._mutex:
            if still_open := self._transactions.pop(thread) - 1:
                self._transactions[thread] = still_open
            if self._resizing:
                self._changed.notify_all()
        if not self._users:
            self._close_if_unused()

    def transact(self, work: Callable[[Transaction], Result], *, commit: bool = True) -> Result:
        """Run `work` in a write transaction, again with a larger map if it does not fit."""
        if not self.writable:
            raise StoreError(f"cannot write to {self.name}: it is read-only")
        thread = threading.get_ident()
        room = headroom()
        if self._writer == thread:
            raise StoreError(f"cannot write to {self.name} from inside another write")
        while True:
            try:
                self._lmdb.reader_check()  # a killed reader's slot would keep pages from reuse
                self._resize_if_idle(room)
                with self._writing(thread) as transaction:
                    result = work(transaction)
                    if commit:
                        transaction.commit()
                        self._pad_file()
                    return result
            except lmdb.MapFullError:
                room = max(room, self._lmdb.info()["map_size"] - self._used()) * 2
                self._resize(room)
            except lmdb.Error as error:
                raise self.explain(error, "write to") from error

    @contextlib.contextmanager
    def _writing(self, thread: int) -> Iterator[Transaction]:
        transaction = self.begin(thread, write=True)
        if transaction is None:
            raise StoreError(f"{self.name} is closed")
        try:
            self._writer = thread
            yield transaction
        finally:
            self._writer = None
            self.end(thread, transaction)

    def _used(self) -> int:
        return (self._lmdb.info()["last_pgno"] + 1) * self._page_size

    def _resize_if_idle(self, room: int) -> None:
        with self._mutex:
            if self._transactions or self._is_short():
                return
            if self._lmdb.info()["map_size"] - self._used() < room // 2:
                self._resize(room)

    def _resize(self, room: int) -> None:
        with self._mutex:
            if threading.get_ident() in self._transactions:
                raise StoreError(f"{self.name} must grow, and cannot while this thread reads it")
            self._resizing += 1
            try:
                if not self._changed.wait_for(lambda: not self._transactions, _GROWTH_PATIENCE_S):
                    raise StoreError(f"{self.name} must grow, and cannot while a thread reads it")
                if not self.closed:
                    self._remap(_map_size(self._used() + room))
            finally:
                self._resizing -= 1
                self._changed.notify_all()

    def _remap(self, size: int) -> None:
        if self._used() > 2 * self._file.seek(0, os.SEEK_END) + (1 << 30):
            raise self._cut_short()
        if sys.platform != "win32":
            import mmap

            # LMDB unmaps before it maps, and a failure would leave it with no map at all.
            extra = size - self._lmdb.info()["map_size"]
            try:
                mmap.mmap(-1, max(extra, 1), mmap.MAP_PRIVATE, prot=0).close()
            except OSError as error:
                raise self.explain(lmdb.MemoryError("mmap"), "grow") from error
        self.epoch += 1
        self._lmdb.set_mapsize(size)

    def _is_short(self) -> bool:
        # The file's size is read last: a writer extends the file before it announces the pages.
        size = self._file.seek(0, os.SEEK_END)
        return size < 2 * self._page_size or self._used() > self._file.seek(0, os.SEEK_END)

    def _require_whole(self) -> None:
        """LMDB omits free pages at the end, so only a walk can tell a short file from a cut one.

        Writers pad the file, which leaves the walk to cut files and to a crash before padding.
        """
        if self._is_short() and self.structure_problems() and self._is_short():
            raise self._cut_short()

    def _pad_file(self) -> None:
        with contextlib.suppress(OSError):  # the commit stands, and a short file is legal
            if self._is_short():
                os.truncate(self.path / "data.mdb", self._used())

    def structure_problems(self) -> list[str]:
        """Walk LMDB's own pages without mapping them. Says nothing if a commit got in the way."""
        from lmdb import verify

        before = self._lmdb.info()["last_txnid"]
        try:
            problems = verify.verify(str(self.path / "data.mdb"))
        except verify.VerifyError as error:
            problems = [str(error)]
        except FileNotFoundError:  # replaced by a new generation
            return []
        return problems if self._lmdb.info()["last_txnid"] == before else []

    def _cut_short(self) -> DamagedIndexError:
        return self.damaged("its data file is cut short")

    def damaged(self, cause: str) -> DamagedIndexError:
        return DamagedIndexError(f"{self.name} is damaged: {cause}")

    def explain(self, error: lmdb.Error, action: str) -> StoreError:
        cause = str(error).rpartition(": ")[2]
        if isinstance(error, _DAMAGE):
            return self.damaged(f"LMDB reports '{cause}'")
        if isinstance(error, lmdb.MemoryError):
            cause = "out of memory or address space (the whole index is mapped: see ulimit -v)"
        elif action == "write to":
            # LMDB reports a partial write as an input/output error.
            full = shutil.disk_usage(self.path).free < 1 << 20
            cause = "the disk is full" if full else f"{cause} (is the disk or a quota full?)"
        return StoreError(f"cannot {action} {self.name}: {cause}")


@contextlib.contextmanager
def new_environment(path: Path) -> Iterator[Environment]:
    environment = Environment.attach(path, new=True)
    try:
        yield environment
    finally:
        environment.detach()


def _close_inherited() -> None:
    """A forked child must not use its parent's handles. Its engines open their own."""
    for environment in list(_registry.values()):
        environment.close_if_idle()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_close_inherited)
