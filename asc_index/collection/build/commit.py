"""Write what a build found into the catalogue, inside one transaction."""

import itertools
import os
from collections.abc import Iterable

from asc_index.collection.build.carry_over import is_current, store_photo
from asc_index.collection.build.describe import Described
from asc_index.collection.build.discover import Candidate
from asc_index.collection.build.hashes import Content, Unreadable, installed_decoders
from asc_index.collection.build.report import BuildReport, Failure
from asc_index.collection.catalog.face_store import FaceStore
from asc_index.collection.catalog.records import (
    NO_PHOTO,
    NO_STAMP,
    CopyEntry,
    FileEntry,
    FileState,
    PhotoEntry,
    file_key,
    key_root,
    root_key,
)
from asc_index.collection.catalog.tables import Catalog

_COPIES_TO_CHECK = 8  # for a move; the sweep after the walk finds any others that are gone


class Recorder:
    """Applies one batch of findings, and counts them."""

    def __init__(self, catalog: Catalog, epoch: int) -> None:
        self.catalog = catalog
        self.store = FaceStore(catalog)
        self.report = BuildReport()
        self._epoch = epoch

    def record(self, file: Candidate, content: Content, described: Described | None) -> bool:
        """Record one file. Returns False, changing nothing, if it must be described first."""
        key = file_key(file.root.number, file.path)
        before = self.catalog.files.get(key)
        if isinstance(content.photo, Unreadable):
            self._record_failure(file, key, before, content.stamp, content.photo)
        elif content.photo is None and before and before.photo != NO_PHOTO:
            failure = Unreadable("the file no longer holds a photo")
            self._record_failure(file, key, before, content.stamp, failure)
        elif content.photo is None or not self.catalog.takes(content.photo):
            if before:
                self._detach(key, before)
            self.catalog.files[key] = FileEntry(FileState.IGNORED, NO_PHOTO, content.stamp)
        else:
            found = FileEntry(FileState.PRESENT, content.photo, content.stamp, file.path)
            return self._record_photo(key, before, found, described)
        return True

    def record_absent(self, keys: list[bytes], prune: bool) -> None:
        """Deal with catalogued files that the walk did not meet."""
        for key in keys:
            self._record_absent(key, prune)

    def _record_absent(self, key: bytes, prune: bool) -> None:
        entry = self.catalog.files.get(key)
        if entry is None or entry.state is FileState.FORGOTTEN:
            return
        self.report.missing += entry.state is FileState.PRESENT
        self._detach(key, entry)
        if prune or entry.photo == NO_PHOTO:
            self.report.pruned += entry.photo != NO_PHOTO
            self.catalog.files.discard(key)
        elif entry.state is not FileState.MISSING:
            self.catalog.files[key] = FileEntry(
                FileState.MISSING, entry.photo, NO_STAMP, entry.path
            )

    def prune_photos(self) -> None:
        """Delete the photos that no file refers to."""
        files = self.catalog.files.values()
        awaited = {file.photo for file in files if file.state is not FileState.PRESENT}
        self.delete_photos(photo for photo in self.catalog.photos.keys() if photo not in awaited)

    def delete_photos(self, photos: Iterable[bytes]) -> None:
        """Delete those of the photos that no file holds. What was forgotten stays forgotten."""
        catalog = self.catalog
        for photo in [photo for photo in photos if not catalog.has_copies(photo)]:
            entry = catalog.photos.get(photo)
            if entry is None or entry.forgotten:
                continue
            for face in entry.faces:
                self.store.delete(face)
            if entry.tombstones:
                catalog.photos[photo] = PhotoEntry((), (), 0, entry.tombstones)
            else:
                catalog.photos.discard(photo)

    def drop_root(self, root: int) -> None:
        for key, entry in list(self.catalog.files.items(root_key(root))):
            self._detach(key, entry)
            self.catalog.files.discard(key)
        self.catalog.roots.discard(root)

    def _record_failure(
        self, file: Candidate, key: bytes, before: FileEntry | None, stamp: bytes, why: Unreadable
    ) -> None:
        self.report.failed.append(Failure(file.location, why.reason))
        if before and before.state is FileState.FORGOTTEN:
            return
        if before and before.state is FileState.PRESENT and not why.lasting:
            return  # a share that falters for a moment must not take photos out of the results
        if before:
            self._detach(key, before)
        self.catalog.files[key] = FileEntry(
            FileState.UNREADABLE,
            before.photo if before else NO_PHOTO,
            stamp if why.lasting else NO_STAMP,
            file.path,
            why.reason,
            installed_decoders(),
        )

    def _record_photo(
        self, key: bytes, before: FileEntry | None, found: FileEntry, described: Described | None
    ) -> bool:
        catalog, photo = self.catalog, found.photo
        known = catalog.photos.get(photo)
        is_fresh = not is_current(known, self._epoch)
        if is_fresh and described is None:
            return False
        previous = before.photo if before else NO_PHOTO
        was_here = previous == photo and before is not None and before.state is FileState.PRESENT
        if before and previous != photo:
            self._detach(key, before)
        if is_fresh and described is not None:
            predecessor = previous if previous not in (photo, NO_PHOTO) else None
            known = store_photo(self.store, photo, described, self._epoch, predecessor)
            self.report.faces += len(known.faces)
        assert known is not None
        if known.forgotten:
            catalog.files[key] = FileEntry(FileState.FORGOTTEN, photo, found.stamp)
            return True

        has_moved = not was_here and self._leave_old_places(found)
        has_moved |= not is_fresh and previous != photo and not catalog.has_copies(photo)
        catalog.files[key] = found
        catalog.copies[photo + key] = CopyEntry()
        for face in known.faces:
            self.store.restore(face)

        if has_moved:
            self.report.moved += 1
        elif was_here and not is_fresh:
            self.report.unchanged += 1
        else:
            is_update = was_here or previous not in (photo, NO_PHOTO)
            self.report.updated += is_update
            self.report.added += not is_update
            self.report.faceless += not known.faces
        return True

    def _leave_old_places(self, found: FileEntry) -> bool:
        """Drop the path that a photo has moved from, if there is one."""
        catalog = self.catalog
        for key in list(itertools.islice(catalog.copies_of(found.photo), _COPIES_TO_CHECK)):
            root, entry = catalog.roots[key_root(key)], catalog.files[key]
            if os.path.lexists(root.locate(entry.path)):
                continue
            # A copy on an unplugged drive has not moved, unless the drive itself has.
            if _same_tail(entry.path, found.path) or _is_reachable(root.path):
                catalog.copies.discard(found.photo + key)
                catalog.files.discard(key)
                return True
        return False

    def _detach(self, key: bytes, entry: FileEntry) -> None:
        """Note that a file no longer holds its photo, and shelve the photo if no other does."""
        if entry.state is not FileState.PRESENT:
            return
        self.catalog.copies.discard(entry.photo + key)
        if not self.catalog.has_copies(entry.photo):
            for face in self.catalog.photos[entry.photo].faces:
                self.store.shelve(face)


def _same_tail(one: bytes, other: bytes) -> bool:
    shorter, longer = sorted((b"/" + one, b"/" + other), key=len)
    return shorter == b"/" or longer.endswith(shorter)


def _is_reachable(folder: str) -> bool:
    try:
        with os.scandir(folder) as entries:
            return any(entries)
    except OSError:
        return False
