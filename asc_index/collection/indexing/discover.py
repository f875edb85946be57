"""Compare the files on disk with the catalogue, without opening any of them."""

import hashlib
import itertools
import json
import os
import pickle
import tempfile
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from asc_index.collection.catalog.catalog import Catalog, reading
from asc_index.collection.catalog.census import MISSING, UNREADABLE, Census
from asc_index.collection.catalog.records import (
    FOLDER_KEY_SIZE,
    NO_PHOTO,
    FileEntry,
    FileState,
    Root,
    file_key,
    folder_key,
    name_key,
    pack_json,
)
from asc_index.collection.catalog.stamps import NO_STAMP, is_settled
from asc_index.collection.indexing.subtrees import Subtree
from asc_index.collection.location import mounts_under
from asc_index.collection.media.roots import holds_photos
from asc_index.collection.media.walk import Listing, is_within, join, walk
from asc_index.collection.report import BuildReport, Failure
from asc_index.engine import Engine, Reader
from asc_index.imaging import installed_decoders
from asc_index.imaging.formats import RAW_SUFFIXES, is_video_name, passed_over_kind, suffix_of
from asc_index.imaging.sidecars import Sidecars, is_sidecar_name, other_parts
from asc_index.imaging.video_access import reads_video

_DEVELOPED = (".jpg", ".jpeg", ".heic", ".heif", ".hif")  # what cameras write beside a RAW file
_MOTIONS = (".mov", ".mp4")  # and phones beside a Live Photo's still
_PAIRED = RAW_SUFFIXES.union(_MOTIONS)
# It starts every file's companions. Raise it when headers or sidecars are read in a new way: the
# next build then reads them all again, and describes nothing.
_READING = b"\3"
_HASH_SIZE = 12
_UNSETTLED = b"?"  # companions that may yet change unnoticed, and so never equal the next ones

_Parts = dict[str, dict[str, bytes]]  # a folder in the other parts of an archive: its files' stamps


class ChangedFile(NamedTuple):
    """A file that is new, or whose stamp or companions have changed."""

    root: Root
    path: bytes
    sidecars: tuple[str, ...] = ()
    jpeg: bytes = b""  # the key of the one beside a RAW file, or beside a Live Photo's video
    companions: bytes = b""  # see `FileEntry`
    known: FileEntry | None = None  # if the file itself is unchanged, and need not be hashed

    @property
    def is_video(self) -> bool:
        return is_video_name(os.fsdecode(self.path))

    @property
    def location(self) -> str:
        return self.root.locate(self.path)

    @property
    def key(self) -> bytes:
        return file_key(self.root.number, self.path)


class Discovery:
    """What differs from the catalogue. Candidates wait in a nameless file, to keep memory flat."""

    def __init__(
        self, engine: Engine, epoch: int, retry_failed: bool, roots: Iterable[Root], waits: bool
    ) -> None:
        """With `waits`, a file that was written a moment ago is only listed as waiting."""
        self._waits = waits
        self._roots = {os.fsencode(root.path): root for root in roots}  # each is walked as itself
        self._last_folder = _Folder("", {}, {})
        self._engine = engine
        self._epoch = epoch
        self._retry_failed = retry_failed
        self._spool = tempfile.SpooledTemporaryFile(max_size=4 << 20)  # noqa: SIM115
        self._batches = 0
        self.changed_count = 0
        # Keys of catalogued files that the walk did not meet: for the first time, and again.
        self.absent: list[bytes] = []
        self.still_missing: list[bytes] = []
        self.vanished: set[bytes] = set()  # the photos that the absent files held
        # By folder, for `note_folders`: the hash of its listing, and what was passed over.
        self.compared: dict[bytes, tuple[str, dict[str, int]]] = {}
        self._passed_over = Counter[str]()
        self.report = BuildReport(passed_over=self._passed_over)

    def close(self) -> None:
        self._spool.close()

    def changed_files(self) -> Iterator[ChangedFile]:
        self._spool.seek(0)
        for _ in range(self._batches):
            yield from pickle.load(self._spool)

    def look_at(self, subtree: Subtree, on_folder: Callable[[], None]) -> Root:
        """Returns the root, with the places in it that could not be looked into."""
        root, unplugged = _with_mounts(subtree.root)
        visited = set()
        # Nothing there is "gone". No cause means an empty link, or an empty mount point.
        unlisted = dict.fromkeys(unplugged, "")
        unmet: dict[bytes, bytes] = {}
        for listing in walk(root, subtree.start, self._epoch, self._roots):
            on_folder()
            unlisted.update(listing.errors)
            unlisted.update((link, "") for link in listing.links if not holds_photos(root, link))
            prefix = folder_key(root.number, listing.folder)
            visited.add(prefix)
            elsewhere = {} if listing.is_one_file else self._parts(root.locate(listing.folder))
            stamps = (stamp for part in elsewhere.values() for stamp in part.values())
            readers = [_READING, b"video"] if reads_video() else [_READING]
            whole = _hash_of(itertools.chain(readers, *listing.files, stamps)).hex()
            with self._engine.read() as reader:
                if listing.is_one_file or not self._pass_by(reader, prefix, whole):
                    unmet |= self._compare(reader, root, listing, whole, elsewhere)
            if listing.is_one_file:
                return root
            if subtree.is_shallow:
                self._note_absent(unmet, unlisted)
                return root

        with reading(self._engine) as catalog:
            for prefix in sorted(set(catalog.folders_of(root.number)) - visited):
                folder = catalog.folder_path(prefix)
                if not subtree.start or (folder is not None and is_within(folder, subtree.start)):
                    unmet.update(catalog.transaction.scan("files", prefix))
        hiding = self._note_absent(unmet, unlisted)
        found = [(path, cause) for path, cause in unlisted.items() if cause or path in hiding]
        self.report.failed += [Failure(root.locate(path), cause) for path, cause in found if cause]
        self.report.offline += [root.locate(path) for path, cause in found if not cause]
        others = [
            each for each in root.unlisted if not is_within(os.fsencode(each[0]), subtree.start)
        ]
        now = [(os.fsdecode(path), cause) for path, cause in found]
        return replace(root, unlisted=tuple(sorted({*others, *now})))

    def note_folders(self, catalog: Catalog, troubled: Container[bytes]) -> None:
        """Let later builds pass by each folder that is done, while its listing is the same."""
        for prefix, (listing, passed_over) in self.compared.items():
            entries = [] if prefix in troubled else list(catalog.files.values(prefix))
            if entries and not any(map(_is_unfinished, entries)):
                states = Counter(entry.state for entry in entries)
                has_others = bool(states[FileState.MISSING] or states[FileState.UNREADABLE])
                counts = states[FileState.PRESENT], states[FileState.PAIRED], has_others
                catalog.census.note_folder(prefix, pack_json([listing, passed_over, *counts]))

    def _pass_by(self, reader: Reader, prefix: bytes, listing: str) -> bool:
        """Report a folder from its note, if that still holds."""
        if not (note := Census(reader).folder_note(prefix)):
            return False
        noted, passed_over, unchanged, paired, has_others = json.loads(note)
        if noted != listing:
            return False
        if has_others:
            catalog = Catalog(reader)
            failed = {k: catalog.files[k] for k, _ in catalog.census.listed(UNREADABLE, prefix)}
            if any(map(self._needs_another_look, failed.values())):
                return False
            self.report.failed += [Failure(catalog.path_of(k), e.reason) for k, e in failed.items()]
            self.still_missing += [key for key, _ in catalog.census.listed(MISSING, prefix)]
        self.report.unchanged += unchanged
        self.report.paired += paired
        self._passed_over.update(passed_over)
        return True

    def _compare(
        self, reader: Reader, root: Root, listing: Listing, whole: str, elsewhere: _Parts
    ) -> dict[bytes, bytes]:
        """Sort out one folder, and return the records of its files that are no longer there."""
        prefix = folder_key(root.number, listing.folder)
        only = name_key(listing.files[0][0]) if listing.is_one_file else b""
        records = dict(reader.scan("files", prefix + only))
        changed, has_files, waiting = [], False, []
        passed_over = Counter[str]()
        for name, stamp, file in self._files_of(root, listing, elsewhere):
            has_files = True
            record = records.pop(prefix + name_key(name), None)
            entry = None if record is None else FileEntry.unpack(record)
            is_video = is_video_name(text := os.fsdecode(name))
            if passed_over_kind(text) and not (is_video and reads_video()):
                passed_over[suffix_of(text)[1:]] += 1
            if is_video and not reads_video():
                continue  # what a build with the extra made of it stays
            # Releases that read no videos ignored them, and gave no reason.
            if is_video and entry and entry.state is FileState.IGNORED and not entry.companions:
                entry = None
            if self._waits and not is_settled(stamp):
                waiting.append(file.location)
            elif entry is None or entry.stamp != stamp or self._needs_another_look(entry):
                changed.append(file)
            elif entry.state is FileState.UNREADABLE:
                self.report.failed.append(Failure(file.location, entry.reason))
            elif _has_new_companions(entry, file):
                changed.append(
                    file._replace(known=entry if entry.state is FileState.PRESENT else None)
                )
            else:
                self.report.unchanged += entry.state is FileState.PRESENT
                self.report.paired += entry.state is FileState.PAIRED
        self._passed_over.update(passed_over)
        if changed:
            pickle.dump(changed, self._spool)
            self._batches += 1
            self.changed_count += len(changed)
        self.report.waiting += waiting
        if has_files and not (waiting or listing.errors or listing.is_one_file):
            self.compared[prefix] = whole, passed_over
        return records

    def _stamps_in(self, folder: str) -> dict[str, bytes]:
        files = next(walk(Root(0, folder), b"", self._epoch)).files
        return {os.fsdecode(name): stamp for name, stamp in files}

    def _parts(self, folder: str) -> _Parts:
        return {part: self._stamps_in(part) for part in other_parts(folder)}

    def _files_of(
        self, root: Root, listing: Listing, elsewhere: _Parts
    ) -> Iterator[tuple[bytes, bytes, ChangedFile]]:
        """Each file's name and stamp, and the files beside it that speak of it."""
        names = [os.fsdecode(name) for name, _ in listing.files]
        if listing.is_one_file:
            path = root.locate(join(listing.folder, listing.files[0][0]))
            directory, names[0] = os.path.split(path)
            if self._last_folder.path != directory:
                around = self._stamps_in(directory)
                self._last_folder = _Folder(directory, around, self._parts(directory))
            folder = self._last_folder
        else:
            stamps = dict(zip(names, (stamp for _, stamp in listing.files), strict=True))
            folder = _Folder(root.locate(listing.folder), stamps, elsewhere)
        for text, (name, stamp) in zip(names, listing.files, strict=True):
            if is_sidecar_name(text):
                continue
            sidecars, jpeg, companions = folder.companions_of(text)
            key = jpeg and file_key(root.number, join(listing.folder, jpeg))
            if jpeg and (own_root := self._roots.get(os.path.join(os.fsencode(folder.path), jpeg))):
                key = file_key(own_root.number, b"")
            file = ChangedFile(root, join(listing.folder, name), sidecars, key, companions)
            yield name, stamp, file

    def _needs_another_look(self, entry: FileEntry) -> bool:
        if entry.state is FileState.UNREADABLE:
            return self._retry_failed or entry.decoders != installed_decoders()
        # Format 1 knew fewer kinds of picture.
        is_old = entry.state is FileState.IGNORED and entry.companions is None
        return is_old or entry.state is FileState.MISSING

    def _note_absent(self, records: dict[bytes, bytes], unlisted: Iterable[bytes]) -> set[bytes]:
        """Returns the unlisted places that hide catalogued photos."""
        hiding: set[bytes] = set()
        for key, record in records.items():
            entry = FileEntry.unpack(record)
            if above := [place for place in unlisted if is_within(entry.path, place)]:
                self.compared.pop(key[:FOLDER_KEY_SIZE], None)
                hiding.update(above if entry.photo != NO_PHOTO else ())
            elif entry.state is FileState.MISSING:
                self.still_missing.append(key)
            elif entry.state is not FileState.FORGOTTEN or entry.companions is None:
                self.absent.append(key)
                self.vanished.add(entry.photo)
        return hiding


def _with_mounts(root: Root) -> tuple[Root, list[bytes]]:
    """The root with the drives in it noted, and the empty folders that unplugged ones have left."""
    if not os.path.isdir(root.path):
        return root, []
    mounted = mounts_under(root.path)
    left = (point for point in map(os.fsencode, root.mounts) if point not in mounted)
    unplugged = [p for p in left if os.path.isdir(root.locate(p)) and not holds_photos(root, p)]
    return replace(root, mounts=tuple(sorted(map(os.fsdecode, {*mounted, *unplugged})))), unplugged


def _has_new_companions(entry: FileEntry, file: ChangedFile) -> bool:
    """Of the files that are not indexed, they count only for those which they keep out."""
    if entry.state not in (FileState.PRESENT, FileState.PAIRED) and not entry.is_trashed:
        return False
    # Nothing of a paired file's headers is kept, so only the hash counts, not how they were read.
    part = slice(-_HASH_SIZE if entry.state is FileState.PAIRED else 0, None)
    return file.companions == _UNSETTLED or file.companions[part] != (entry.companions or b"")[part]


def _is_unfinished(entry: FileEntry) -> bool:
    is_unsettled = entry.stamp == NO_STAMP or entry.companions == _UNSETTLED
    return is_unsettled and entry.state is not FileState.MISSING


def _hash_of(parts: Iterable[bytes]) -> bytes:
    return hashlib.sha256(b"\0".join(parts)).digest()[:_HASH_SIZE]


class _Folder:
    """Which files of a folder belong together, by their names."""

    def __init__(self, path: str, stamps: dict[str, bytes], elsewhere: _Parts) -> None:
        self.path, self._sidecars = path, Sidecars(stamps, elsewhere)
        self._stamps = stamps | {
            os.path.join(part, name): stamp
            for part, own in elsewhere.items()
            for name, stamp in own.items()
        }
        developed = (name for name in stamps if name.lower().endswith(_DEVELOPED))
        self._jpegs = {name.lower().rpartition(".")[0]: name for name in developed}

    def companions_of(self, name: str) -> tuple[tuple[str, ...], bytes, bytes]:
        """The paths of a file's sidecars, the name of its JPEG, and a hash of all their stamps."""
        stem, dot, suffix = name.lower().rpartition(".")
        sidecars = self._sidecars.of(name)
        jpeg = self._jpegs.get(stem, "") if dot + suffix in _PAIRED else ""
        if not (others := (*sidecars, jpeg) if jpeg else sidecars):
            return (), b"", _READING
        stamp = _READING + _hash_of(os.fsencode(other) + self._stamps[other] for other in others)
        if not all(is_settled(self._stamps[other]) for other in others):
            stamp = _UNSETTLED
        return tuple(os.path.join(self.path, each) for each in sidecars), os.fsencode(jpeg), stamp
