"""One generation's LMDB environment, shared by all its users in this process.

This module keeps LMDB from ending the process: a cut file is refused before it is read, and the
map is replaced or closed only while no transaction, and so no view, is alive. pages.py does the
same for damaged pages.
"""

import contextlib
import math
import os
import shutil
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import lmdb

from asc_index.engine.storage.file_lock import FileLock
from asc_index.engine.storage.folder import damage_to, write_private_file
from asc_index.engine.storage.pages import PageGuard, find_metas
from asc_index.errors import DamagedIndexError, StoreError

Result = TypeVar("Result")
Transaction = lmdb.Transaction

_MAX_READERS = 1022
_LOCK_FILE_BYTES = 65536 + 4096
PATIENCE_S = 120.0
# There LMDB makes the file as long as the map, and cannot shorten one that others have mapped.
_FILE_IS_MAP = sys.platform == "win32"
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

registry: dict[tuple[int, int], "Environment"] = {}
registry_guard = threading.RLock()
fork_gate = threading.Lock()  # holds new transactions back: see forking.py


def headroom() -> int:
    """How far the map reaches past the file. It costs address space and nothing else."""
    if _FILE_IS_MAP:
        return 8 << 20
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    return 8 << 30 if limit == resource.RLIM_INFINITY else min(limit // 32, 8 << 30)


class Environment:
    """Use `attach` and `detach`: LMDB allows a process one handle on each environment."""

    def __init__(self, path: Path, identity: tuple[int, int]) -> None:
        self.path = path
        self.name = str(path.parent)
        self.epoch = 0  # counts replacements of the map, each of which moves every view
        self.verified: dict[bytes, bytes] = {}  # the checksums of arrays that were found sound
        self.closed = self.inherited = False
        self._identity = identity
        self._users = 0
        self.transactions: dict[int, int] = {}  # how many each thread has open
        self._writer: int | None = None
        self._resizing = 0
        self.mutex = threading.RLock()
        self._changed = threading.Condition(self.mutex)
        self._whole_size = sys.maxsize
        self._whole_version = -1
        locking = self._prepare_lock_file()
        self.writable = locking and os.access(path / "data.mdb", os.W_OK)
        self._file = open(path / "data.mdb", "rb", buffering=0)  # noqa: SIM115
        try:
            with self._sizing(0 if _FILE_IS_MAP else self._length() + headroom()) as size:
                self._lmdb = lmdb.open(
                    os.fsencode(path),
                    map_size=size,
                    readonly=not self.writable,
                    lock=locking,
                    create=False,
                    mode=0o700,
                    max_readers=_MAX_READERS,
                    lib_version=0,
                )
        except lmdb.Error as error:
            with self._file:
                claimed = [meta.last_page * meta.page_size for meta in find_metas(self._file)]
                if self._is_absurd(max(claimed, default=0)):
                    raise self._cut_short() from error
            raise self.explain(error, "open") from error
        self.page_size = self._lmdb.stat()["psize"]
        self._lmdb.reader_check()
        self.guard = PageGuard(path, self.page_size, self.damaged)

    def _length(self) -> int:
        return self._file.seek(0, os.SEEK_END)

    @contextlib.contextmanager
    def _sizing(self, wanted: int) -> Iterator[int]:
        """The size of a map that covers `wanted` bytes, to be made inside the block."""
        size = max(-(-wanted // 65536), 1) * 65536
        if _FILE_IS_MAP and self.writable:
            with FileLock(self.path / "size.lock", math.inf):
                yield max(size, self._length())
        else:
            yield size

    @classmethod
    def attach(cls, path: Path, *, new: bool = False) -> "Environment":
        """Raises FileNotFoundError if the generation is gone."""
        with registry_guard:
            if new:
                write_private_file(path / "data.mdb", b"")
            status = os.stat(path / "data.mdb")
            identity = (status.st_dev, status.st_ino)
            if identity not in registry:
                if status.st_size < 8192 and not new:  # LMDB would take an empty file for new
                    raise damage_to(path.parent, "its data file is cut short")
                registry[identity] = cls(path, identity)
            registry[identity]._users += 1
            return registry[identity]

    def detach(self) -> None:
        with registry_guard:
            self._users -= 1
        self._close_if_unused()

    def _close_if_unused(self) -> None:
        with registry_guard, self.mutex:
            if not self._users:
                self.close_if_idle()

    def close_if_idle(self) -> None:
        if not self.transactions and not self.closed:
            self.closed = True
            del registry[self._identity]
            self._lmdb.close()
            self._file.close()
            self.guard.close()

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
        if self.inherited:
            raise StoreError(f"{self.name} was in use when this process was forked: use spawn")
        while True:
            if fork_gate.locked() and not _has_transaction(thread):
                with fork_gate:
                    pass
            with self.mutex:
                while self._resizing and thread not in self.transactions:
                    self._changed.wait()
                if self.closed:
                    return None
                self.transactions[thread] = self.transactions.get(thread, 0) + 1
            transaction = None
            try:
                size = self._length()
                if size < 2 * self.page_size:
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
                    self._resize(0 if _FILE_IS_MAP else headroom())
                elif isinstance(error, lmdb.ReadersFullError) and self._lmdb.reader_check():
                    continue
                elif isinstance(error, lmdb.Error):
                    raise self.explain(error, "read") from error
                else:
                    raise

    def end(self, thread: int, transaction: Transaction | None) -> None:
        if transaction is not None:
            transaction.abort()
        with self.mutex:
            if still_open := self.transactions.pop(thread) - 1:
                self.transactions[thread] = still_open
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
                self._resize_if_idle(room)
                with self._writing(thread) as transaction:
                    self._lmdb.reader_check()  # a killed reader's slot would keep pages from reuse
                    self.guard.begin_writing()
                    result = work(transaction)
                    if commit:
                        transaction.commit()
                        self._pad_file()
                        self.guard.copy_head()
                    return result
            except lmdb.MapFullError:
                with self.mutex:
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
        return (self._lmdb.info()["last_pgno"] + 1) * self.page_size

    def _resize_if_idle(self, room: int) -> None:
        with self.mutex:
            if self.transactions or self.closed or self._is_short():
                return
            if self._lmdb.info()["map_size"] - self._used() < room // 2:
                self._resize(room)

    def _resize(self, room: int) -> None:
        with self.mutex:
            if threading.get_ident() in self.transactions:
                raise StoreError(f"{self.name} must grow, and cannot while this thread reads it")
            self._resizing += 1
            try:
                if not self._changed.wait_for(lambda: not self.transactions, PATIENCE_S):
                    raise StoreError(f"{self.name} must grow, and cannot while a thread reads it")
                if not self.closed:
                    with self._sizing(self._used() + room) as size:
                        self._remap(size)
            finally:
                self._resizing -= 1
                self._changed.notify_all()

    def _remap(self, size: int) -> None:
        if self._is_absurd(self._used()):
            raise self._cut_short()
        if not _FILE_IS_MAP:
            import mmap

            # LMDB unmaps before it maps, and a failure would leave it with no map at all.
            extra = size - self._lmdb.info()["map_size"]
            try:
                mmap.mmap(-1, max(extra, 1), mmap.MAP_PRIVATE, prot=0).close()
            except OSError as error:
                raise self.explain(lmdb.MemoryError("mmap"), "grow") from error
        self.epoch += 1
        self._lmdb.set_mapsize(size)

    def _is_absurd(self, used: int) -> bool:
        return used > 2 * self._length() + (1 << 30)

    def _is_short(self) -> bool:
        # The file's size is read last: a writer extends the file before it announces the pages.
        size = self._length()
        return size < 2 * self.page_size or self._used() > self._length()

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

    def free_bytes(self) -> tuple[float, int]:
        """About how many bytes a rewrite would save, and of how many. Hold a transaction."""
        counts, used = self._lmdb.stat(), self._used()
        leaves = counts["leaf_pages"] * (1 - self.guard.spare_share())
        pages = leaves + counts["branch_pages"] + counts["overflow_pages"]
        return used - pages * self.page_size, used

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
        return damage_to(self.name, cause)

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


def _has_transaction(thread: int) -> bool:
    return any(thread in environment.transactions for environment in list(registry.values()))


@contextlib.contextmanager
def new_environment(path: Path) -> Iterator[Environment]:
    environment = Environment.attach(path, new=True)
    try:
        yield environment
    finally:
        environment.detach()
