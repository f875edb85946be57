"""Compare the files on disk with the catalogue, without opening any of them."""

import os
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from asc_index.collection.build.hashes import installed_decoders
from asc_index.collection.build.report import BuildReport, Failure
from asc_index.collection.build.roots import Scope
from asc_index.collection.build.walk import Listing, is_within, join, walk
from asc_index.collection.catalog.records import (
    STAMP_SPAN,
    FileEntry,
    FileState,
    Root,
    folder_key,
    name_key,
)
from asc_index.collection.catalog.tables import Catalog
from asc_index.engine import Engine


class Candidate(NamedTuple):
    """A file that is new, or whose stamp has changed."""

    root: Root
    path: bytes

    @property
    def location(self) -> str:
        return self.root.locate(self.path)


class Discovery:
    """What differs from the catalogue. Candidates wait in a nameless file, to keep memory flat."""

    def __init__(
        self, engine: Engine, epoch: int, retry_failed: bool, roots: Iterable[str]
    ) -> None:
        self._roots = frozenset(map(os.fsencode, roots))  # each is walked as itself only
        self._engine = engine
        self._epoch = epoch
        self._retry_failed = retry_failed
        self._spool = tempfile.SpooledTemporaryFile(max_size=4 << 20)  # noqa: SIM115
        self._batches = 0
        self.candidate_count = 0
        self.absent: list[bytes] = []  # keys of catalogued files that the walk did not meet
        self.report = BuildReport()

    def close(self) -> None:
        self._spool.close()

    def candidates(self) -> Iterator[Candidate]:
        self._spool.seek(0)
        for _ in range(self._batches):
            root, folder, names = pickle.load(self._spool)
            yield from (Candidate(root, join(folder, name)) for name in names)

    def look_at(self, scope: Scope, on_folder: Callable[[], None]) -> None:
        root = scope.root
        visited = set()
        unknown: list[bytes] = []  # paths that could not be listed, so nothing there is "gone"
        for listing in walk(root, scope.start, self._epoch, self._roots):
            on_folder()
            for path, cause in listing.errors:
                self.report.failed.append(Failure(root.locate(path), cause))
                unknown.append(path)
            prefix = folder_key(root.number, listing.folder)
            visited.add(prefix)
            unmet = self._compare(root, listing, prefix)
            if listing.is_one_file:
                return
            self._note_absent(unmet, unknown)

        with self._engine.read() as reader:
            catalog = Catalog(reader)
            for prefix in catalog.folders_of(root.number):
                if prefix in visited:
                    continue
                folder = catalog.folder_path(prefix)
                if not scope.start or (folder is not None and is_within(folder, scope.start)):
                    self._note_absent(dict(reader.scan("files", prefix)), unknown)

    def _compare(self, root: Root, listing: Listing, prefix: bytes) -> dict[bytes, bytes]:
        """Sort out one folder, and return the records of its files that are no longer there."""
        # Raw records: this loop is the whole cost of a build with nothing to do.
        with self._engine.read() as reader:
            only = name_key(listing.files[0][0]) if listing.is_one_file else b""
            known = dict(reader.scan("files", prefix + only))
        # Most files are found by their stamp and path, which saves hashing their names.
        present, start = int(FileState.PRESENT), STAMP_SPAN.start
        settled = {record[start:]: key for key, record in known.items() if record[0] == present}
        folder = listing.folder + b"/" if listing.folder else b""
        changed = []
        unchanged = 0
        for name, stamp in listing.files:
            if key := settled.get(stamp + folder + name):
                del known[key]
                unchanged += 1
                continue
            record = known.pop(prefix + name_key(name), None)
            entry = None if record is None else FileEntry.unpack(record)
            if entry is None or entry.stamp != stamp or self._needs_another_look(root, entry):
                changed.append(name)
        self.report.unchanged += unchanged
        if changed:
            pickle.dump((root, listing.folder, changed), self._spool)
            self._batches += 1
            self.candidate_count += len(changed)
        return known

    def _needs_another_look(self, root: Root, entry: FileEntry) -> bool:
        if entry.state is FileState.UNREADABLE:
            if self._retry_failed or entry.decoders != installed_decoders():
                return True
            self.report.failed.append(Failure(root.locate(entry.path), entry.reason))
        return entry.state is FileState.MISSING

    def _note_absent(self, records: dict[bytes, bytes], unknown: list[bytes]) -> None:
        for key, record in records.items():
            path = FileEntry.unpack(record).path
            if not any(is_within(path, folder) for folder in unknown):
                self.absent.append(key)
