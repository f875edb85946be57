"""An open index."""

import contextlib
import functools
import os
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self, TypeVar

import lmdb
from numpy.typing import ArrayLike

from asc_index.engine.search.plain import BRIEF_BYTES, Allowance
from asc_index.engine.search.reader import Commit, Reader
from asc_index.engine.search.rowspace import Neighbours
from asc_index.engine.spec import EngineSpec
from asc_index.engine.storage.contents import Contents
from asc_index.engine.storage.environment import Environment
from asc_index.engine.storage.folder import (
    FORMAT,
    POINTER,
    clear_leftovers,
    create_folder,
    damage_to,
    generation_path,
    leftovers,
    publish_generation,
    read_pointer,
    write_pointer,
)
from asc_index.engine.storage.forking import guard_forks
from asc_index.engine.storage.locks import WriterLock, background_lease, lease
from asc_index.engine.storage.manifest import Manifest
from asc_index.engine.storage.records import Records
from asc_index.engine.storage.writer import Writer
from asc_index.engine.upkeep import copies, maintenance
from asc_index.engine.upkeep.verify import find_problems
from asc_index.errors import DamagedIndexError, StoreError

Result = TypeVar("Result")
Stamp = tuple[int, int] | None
_MAX_FREE_SHARE = 0.12
_NEGLIGIBLE_BYTES = 1 << 20

guard_forks()


class _Generation:
    """One engine's hold on a generation, which ends with `release` or with the object."""

    def __init__(self, folder: Path, number: int, stamp: Stamp) -> None:
        self.number = number
        self.stamp = stamp
        self.environment = Environment.attach(generation_path(folder, number))
        self.commit: Commit | None = None
        self.release = weakref.finalize(self, self.environment.detach)
        self.release.atexit = False  # a daemon thread may still be searching


class Engine:
    """Vectors or codewords with their attributes, and tables of records, in one folder.

    Any number of threads may share an engine, and any number of engines and processes may read
    a folder, and take turns to write to it. Every change is an atomic, durable commit.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).absolute()
        self._pointer = os.fsencode(self.folder / POINTER)
        self._writer_lock = WriterLock.of(self.folder)
        self._closed = False
        self._generation: _Generation | None = None
        self._allowance = Allowance()

    @classmethod
    def create(
        cls,
        folder: str | os.PathLike[str],
        spec: EngineSpec,
        tables: Mapping[str, Mapping[bytes, bytes]] | None = None,
    ) -> Self:
        """Make an index in `folder`, which must be absent or empty, and open it."""
        fill = functools.partial(copies.fill_new, spec, tables or {})
        create_folder(Path(folder).absolute(), fill)
        return cls.open(folder)

    @classmethod
    def open(cls, folder: str | os.PathLike[str]) -> Self:
        engine = cls(folder)
        try:
            engine._finish_erasing()
            return engine
        except BaseException:
            engine.close()
            raise

    def _finish_erasing(self) -> None:
        """A rewrite that was killed after its switch leaves all that it was to erase."""
        with self.read() as reader:
            current = reader.version[0]
        # Whoever has the lock is at work, and clears up afterwards.
        with contextlib.suppress(StoreError, OSError):
            if leftovers(self.folder, current):
                with self.lock(patience=0):
                    pass

    def close(self) -> None:
        """Reads that other threads have begun still finish."""
        with self._writer_lock.switching:
            self._closed = True
            if self._generation:
                self._generation.release()
            self._generation = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def expect_few_searches(self) -> None:
        """Scan in plain numpy, until that has cost as much as starting the kernels would."""
        self._allowance.bytes_left = BRIEF_BYTES

    def _current(self) -> _Generation:
        """The generation that the pointer file names now."""
        while True:
            stamp = self._stamp()
            generation = self._generation
            if generation and generation.stamp == stamp and not generation.environment.closed:
                return generation
            with self._writer_lock.switching:
                if self._closed:
                    raise StoreError(f"the index {self.folder} is closed")
                if self._generation is generation:
                    self._follow_pointer(stamp)

    def _stamp(self) -> Stamp:
        try:
            status = os.stat(self._pointer)
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns

    def _follow_pointer(self, stamp: Stamp) -> None:
        previous = self._generation
        number = read_pointer(self.folder)
        try:
            self._generation = _Generation(self.folder, number, stamp)
        except (OSError, StoreError) as error:
            if read_pointer(self.folder) != number:  # replaced while we were opening it
                return
            if isinstance(error, FileNotFoundError):
                raise damage_to(self.folder, "its data is missing") from None
            if isinstance(error, OSError):
                raise StoreError(f"cannot open {self.folder}: {error.strerror}") from error
            raise
        if previous:
            previous.release()

    def _begin(self, thread: int) -> Reader:
        transaction = None
        while transaction is None:
            generation = self._current()
            environment = generation.environment
            transaction = environment.begin(thread)
        try:
            records = Records(environment, transaction, True)
            commit, number = generation.commit, transaction.id()
            if commit is None or commit.version[1] != number or commit.epoch != environment.epoch:
                version = (generation.number, number)
                commit = Commit(Manifest.load(records), version, environment.epoch, self._allowance)
                generation.commit = commit
            return Reader(records, commit)
        except BaseException as error:
            environment.end(thread, transaction)
            if isinstance(error, lmdb.Error):
                raise environment.explain(error, "read") from error
            raise

    @contextlib.contextmanager
    def read(self) -> Iterator[Reader]:
        """One snapshot. Keep it short: while it lasts, writers cannot reuse freed space."""
        thread = threading.get_ident()
        reader = self._begin(thread)
        try:
            yield reader
        except lmdb.Error as error:
            raise reader.records.environment.explain(error, "read") from error
        finally:
            reader.records.environment.end(thread, reader.records.transaction)

    def search(self, vector: ArrayLike, *arguments: Any, **options: Any) -> Neighbours:
        """`Reader.search` on the latest commit, without the cost of a `with` block."""
        thread = threading.get_ident()
        reader = self._begin(thread)
        try:
            return reader.search(vector, *arguments, **options)
        except lmdb.Error as error:
            raise reader.records.environment.explain(error, "read") from error
        finally:
            reader.records.environment.end(thread, reader.records.transaction)

    @contextlib.contextmanager
    def lock(self, patience: float | None = None) -> Iterator[None]:
        """Make other processes wait to write. Re-entrant, and shared by this process's threads."""
        self.require_writable()
        with self._writer_lock.held(patience) as fresh:
            if fresh:
                with self._writer_lock.turn, self.read() as reader:
                    clear_leftovers(self.folder, reader.version[0])
            yield

    def lease(self) -> contextlib.AbstractContextManager[None]:
        """The right to build, which one thread has at a time. Others may commit meanwhile."""
        self.require_writable()
        return lease(self.folder)

    def background_lease(self) -> contextlib.AbstractContextManager[Callable[[], bool]]:
        """The same right, until its function says that someone waits for the `lease`."""
        self.require_writable()
        return background_lease(self.folder)

    def require_writable(self) -> None:
        if not self._current().environment.writable:
            raise StoreError(f"cannot write to {self.folder}: it is read-only")

    def write(self, change: Callable[[Writer], Result]) -> Result:
        """Commit all that `change` does, or nothing if it raises. It may be run more than once."""

        def migrating(writer: Writer) -> Result:
            result = change(writer)
            if writer.format < FORMAT:  # each format reads as the next, so a kill here is harmless
                write_pointer(self.folder, generation.number)
            return result

        with self.lock(), self._writer_lock.turn:
            generation = self._current()
            return maintenance.write_to(generation.environment, migrating)

    def maintain(self, force_dictionary: bool = False) -> None:
        """Merge segments, and learn a dictionary if one is due. Cheap when there is nothing to do.

        `force_dictionary` codes an index that is small enough to be scanned, from now on.
        """
        if force_dictionary and not self._manifest().always_code:
            self.write(lambda writer: setattr(writer.manifest, "always_code", True))
        if maintenance.due_step(self._manifest()):
            while self.write(maintenance.take_step):
                pass

    def _manifest(self) -> Manifest:
        with self.read() as reader:
            return reader.manifest

    def rewrite(
        self,
        change: Callable[[Writer], Any] | None = None,
        spec: EngineSpec | None = None,
        maintains: bool = True,
    ) -> Any:
        """Replace the index by a compact copy in which nothing removed or deleted survives.

        `change` takes effect in the same atomic step, and its result is returned. With a `spec`,
        tables are kept and all rows dropped. Removing rows makes a new dictionary due: unless it
        `maintains`, searches scan until `maintain` is next called.
        """

        def copy(path: Path, writer: Writer) -> None:
            results.append(change(writer) if change else None)
            copies.fill_rewritten(writer, spec, path, maintains)

        def fill(path: Path) -> None:
            maintenance.write_to(old.environment, functools.partial(copy, path), commit=False)

        results: list[Any] = []
        with self.lock(), self._writer_lock.turn:
            old = self._current()
            try:
                publish_generation(self.folder, old.number + 1, fill)
            except OSError as error:
                raise StoreError(f"cannot rewrite {self.folder}: {error.strerror}") from error
            if left := clear_leftovers(self.folder, self._current().number):
                raise StoreError(
                    f"{self.folder} is rewritten, but the old data in {left[0]} cannot be removed "
                    "yet: close other programs that use the index, then compact it"
                )
        return results[-1]

    def reclaim(self) -> None:
        """Rewrite the index if changes have left much of its file free, and the disk allows."""
        with contextlib.suppress(StoreError):  # the index is whole either way
            with self.read() as reader:
                free, size = reader.records.environment.free_bytes()
            if free > max(_MAX_FREE_SHARE * size, _NEGLIGIBLE_BYTES):
                self.rewrite()

    def check(self) -> list[str]:
        """Verify every page, checksum and reference. Returns a line for each fault."""
        try:
            environment = self._current().environment
            with self.read() as reader:
                if faults := environment.structure_problems():
                    return [str(environment.damaged(fault)) for fault in faults]
                records = Records(reader.records.environment, reader.records.transaction)
                return find_problems(Contents(records, Manifest.load(records)))
        except DamagedIndexError as error:
            return [str(error)]

    def backup(self, folder: str | os.PathLike[str]) -> list[str]:
        """Copy the latest commit, verified, to a new index in `folder`. Writers go on meanwhile.

        Returns a line for each record of a table without a mirror that is damaged in both.
        """
        target = Path(folder).absolute()
        if target.resolve().is_relative_to(self.folder.resolve()):
            raise StoreError(f"{target} is inside the index: choose another folder for the backup")
        holes: list[str] = []
        with self.read() as reader:
            create_folder(
                target, lambda path: holes.extend(copies.fill_backup(reader, path)), reader.format
            )
        return holes
