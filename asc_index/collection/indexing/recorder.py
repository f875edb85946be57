"""Write what a build found into the catalogue, inside one transaction."""

import itertools
import os
from collections.abc import Container, Iterable, Sequence
from functools import cached_property

from asc_index.collection.annotations.forgetting import prune_history
from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.records import (
    DECLINED,
    NO_PHOTO,
    SOUND_ONLY,
    CopyEntry,
    FileEntry,
    FileState,
    key_root,
)
from asc_index.collection.catalog.stamps import NO_STAMP
from asc_index.collection.describing.described import Described
from asc_index.collection.indexing.discover import ChangedFile
from asc_index.collection.indexing.successors import annotated_orphans
from asc_index.collection.lifecycle.carry_over import is_current, predecessors, store_photo
from asc_index.collection.lifecycle.faces import Lifecycle
from asc_index.collection.lifecycle.photos import (
    annotated_face,
    delete_photos,
    hold,
    note_searched,
    note_successor,
    photos_to_prune,
    release,
    set_aside,
)
from asc_index.collection.lifecycle.tombstones import ErasedPhotos
from asc_index.collection.media.files import Content, Unreadable
from asc_index.collection.report import BuildReport, Failure
from asc_index.collection.tracing.fingerprints import SAME_SHOT, picture_distances
from asc_index.imaging import installed_decoders
from asc_index.imaging.formats import is_video_name

_MOTION_SECONDS = 4  # between the dates of a Live Photo's two files
_LIVE_PHOTO_TAG = "com.apple.quicktime.content.identifier"
_COPIES_TO_CHECK = 8  # for a move; the sweep after the walk finds any others that are gone


def agreed_orientation(
    catalog: Catalog, photo: bytes, key: bytes, metadata: CopyEntry
) -> int | None:
    """A sidecar turns every copy of its photo, as they share their faces."""
    others = (copy.orientation for at, copy in catalog.copies.items(photo) if at != photo + key)
    return metadata.orientation or next(filter(None, others), None)


def paired_photo(catalog: Catalog, file: ChangedFile, content: Content, picture: bytes) -> bytes:
    """The photo in the JPEG beside a RAW file or a short video, if the two are of one shot."""
    beside = catalog.files.get(file.jpeg) if file.jpeg else None
    if beside is None or beside.state not in (FileState.PRESENT, FileState.FORGOTTEN):
        return b""
    if (entry := catalog.photos.get(beside.photo)) is None:
        return b""
    taken, metadata = catalog.metadata_of(beside.photo).taken, content.metadata
    apart = abs(taken - metadata.taken).total_seconds() if taken and metadata.taken else None
    if apart is not None and apart <= (_MOTION_SECONDS if content.video else 0):
        return beside.photo
    if content.video and apart is None and _LIVE_PHOTO_TAG in content.video.tags:
        return beside.photo
    if content.video and not entry.picture:
        return b""
    if entry.picture:
        is_paired = picture and picture_distances(picture, entry.picture).min() <= SAME_SHOT
    else:  # it was indexed before pictures had hashes
        is_paired = not (taken and metadata.taken)
    return beside.photo if is_paired else b""


class Recorder:
    """Applies one batch of findings, and counts them."""

    def __init__(self, catalog: Catalog, epoch: int, vanished: Container[bytes] = ()) -> None:
        if not catalog.census.is_stored:
            catalog.census.store()
        self.catalog = catalog
        self.life = Lifecycle(catalog)
        self.report = BuildReport()
        self.new_photos: set[bytes] = set()
        self._epoch, self._vanished = epoch, vanished

    def record(self, file: ChangedFile, content: Content, described: Described | None) -> bool:
        """Record one file. Returns False, changing nothing, if it must be described first."""
        key = file.key
        before = self.catalog.files.get(key)
        if isinstance(content.photo, Unreadable):
            self._record_failure(file, before, content.stamp, content.photo)
        elif content.photo is None and content.video:
            self._ignore(key, before, content.stamp, SOUND_ONLY)
            self.report.sound_only += 1
        elif content.photo is None and before and before.photo != NO_PHOTO:
            failure = Unreadable("the file no longer holds a photo")
            self._record_failure(file, before, content.stamp, failure)
        elif content.photo is None or not self.catalog.takes(content.photo):
            self._ignore(
                key, before, content.stamp, DECLINED if is_video_name(file.location) else b""
            )
        elif content.is_trashed:
            self._ignore(key, before, content.stamp, file.companions)
            self.report.trashed += 1
        else:
            found = FileEntry(FileState.PRESENT, content.photo, content.stamp, file.path)
            found = found._replace(companions=file.companions)
            if file.jpeg and self._record_pair(file, before, found, content, described):
                return True
            return self._record_photo(file, before, found, content.metadata, described)
        return True

    def record_absent(self, keys: Iterable[bytes]) -> None:
        """Deal with catalogued files that the walk did not meet."""
        for key in keys:
            entry = self.catalog.files.get(key)
            if entry is None:
                continue
            release(self.life, key, entry)
            if entry.state is FileState.FORGOTTEN:
                self.catalog.files[key] = entry._replace(companions=b"")
            elif entry.photo == NO_PHOTO or entry.state is FileState.PAIRED:
                self.catalog.files.discard(key)
            else:
                missing = FileEntry(FileState.MISSING, entry.photo, NO_STAMP, entry.path)
                self.catalog.files[key] = missing

    def adopt(
        self, photo: bytes, described: Described, earlier: Sequence[bytes], is_new: bool
    ) -> None:
        """Give a photo the faces of those orphans that were found in it."""
        catalog, found = self.catalog, []
        for orphan in earlier:
            if entry := catalog.photos.get(orphan):
                note_searched(self.life, orphan, photo)
                if not described.places.keys().isdisjoint(entry.faces):
                    found.append(orphan)
        if not (found and catalog.has_copies(photo)):
            return
        store_photo(self.life, photo, described, self._epoch, found)
        left = [key for orphan in found for key in self._absent_files.get(orphan, ())]
        left = [key for key in left if catalog.files[key].state is FileState.MISSING]
        if is_new and left:
            for key in left:
                catalog.files.discard(key)
            self.report.moved += 1
            self.report.added -= 1

    def finish(self, vanished: Iterable[bytes]) -> None:
        """Count the files that have not turned up elsewhere, and set aside what has no place."""
        catalog = self.catalog
        for key in vanished:
            if (entry := catalog.files.get(key)) and entry.state is FileState.MISSING:
                self.report.missing += 1
                self.report.gone.append(catalog.path_of(key))
        set_aside(self.life)
        for photo, orphan in annotated_orphans(catalog).items():
            if not orphan.searched:  # from now on, only new photos need searching
                note_searched(self.life, photo, photo)

    def prune(self, keys: Iterable[bytes]) -> None:
        """Delete missing files, and the photos that no file refers to. Unplaced faces stay."""
        catalog, paths = self.catalog, {}
        for key in keys:
            if (entry := catalog.files.get(key)) and entry.state is FileState.MISSING:
                paths[entry.photo] = catalog.path_of(key)
                catalog.files.discard(key)
                self.report.pruned += 1
        photos = photos_to_prune(catalog)
        self.report.dropped = [
            annotated_face(catalog, face, paths.get(photo))
            for photo in photos
            for face in filter(catalog.is_annotated, catalog.photos[photo].faces)
        ]
        if photos:
            delete_photos(self.life, photos)
            prune_history(catalog)

    @cached_property
    def _absent_files(self) -> dict[bytes, list[bytes]]:
        return self.catalog.absent_files()

    @cached_property
    def _erased(self) -> ErasedPhotos:
        return ErasedPhotos(self.catalog, self._vanished)

    def _ignore(
        self, key: bytes, before: FileEntry | None, stamp: bytes, companions: bytes
    ) -> None:
        release(self.life, key, before)
        self.catalog.files[key] = FileEntry(
            FileState.IGNORED, NO_PHOTO, stamp, companions=companions
        )

    def _record_failure(
        self, file: ChangedFile, before: FileEntry | None, stamp: bytes, why: Unreadable
    ) -> None:
        self.report.failed.append(Failure(file.location, why.reason))
        if before and before.state is FileState.FORGOTTEN:
            return
        if before and before.state is FileState.PRESENT and not why.lasting:
            return  # a share that falters for a moment must not take photos out of the results
        release(self.life, file.key, before)
        self.catalog.files[file.key] = FileEntry(
            FileState.UNREADABLE,
            before.photo if before else NO_PHOTO,
            stamp if why.lasting else NO_STAMP,
            file.path,
            why.reason,
            installed_decoders(),
        )

    def _record_pair(
        self,
        file: ChangedFile,
        before: FileEntry | None,
        found: FileEntry,
        content: Content,
        described: Described | None,
    ) -> bool:
        """Let the JPEG beside a RAW file or a short video stand for it, if they are one shot."""
        catalog = self.catalog
        seen = described or catalog.photos.get(found.photo)
        jpeg = paired_photo(catalog, file, content, seen.picture if seen else b"")
        if not jpeg or jpeg == found.photo:
            return False
        release(self.life, file.key, before)
        if before and before.state is FileState.PRESENT:
            note_successor(self.life, before.photo, jpeg)
        if catalog.photos[jpeg].forgotten:
            catalog.files[file.key] = FileEntry(FileState.FORGOTTEN, jpeg, found.stamp)
        else:
            catalog.files[file.key] = found._replace(state=FileState.PAIRED, photo=jpeg)
            self.report.paired += 1
        return True

    def _record_photo(
        self,
        file: ChangedFile,
        before: FileEntry | None,
        found: FileEntry,
        metadata: CopyEntry,
        described: Described | None,
    ) -> bool:
        catalog, photo, key = self.catalog, found.photo, file.key
        known = catalog.photos.get(photo)
        orientation = agreed_orientation(catalog, photo, key, metadata)
        is_fresh = not is_current(known, self._epoch, orientation)
        if is_fresh and (described is None or described.orientation != orientation):
            return False
        previous = before.photo if before else NO_PHOTO
        was_here = previous == photo and before is not None and before.state is FileState.PRESENT
        if previous != photo:
            release(self.life, key, before)
        if is_fresh and described is not None:
            earlier = predecessors(catalog, photo, previous)
            alike = [] if known else self._erased.like(described)
            if not known:
                self.new_photos.add(photo)
            known = store_photo(self.life, photo, described, self._epoch, earlier, alike)
            self.report.faces += len(known.faces)
        assert known is not None
        if previous != photo:
            note_successor(self.life, previous, photo)
        if previous != photo and (known.forgotten or known.tombstones):
            self.report.suppressed.append(file.location)
        if known.forgotten:
            catalog.files[key] = FileEntry(FileState.FORGOTTEN, photo, found.stamp)
            return True

        has_moved = not was_here and self._leave_old_places(found)
        if not is_fresh and previous != photo and not catalog.has_copies(photo):
            if not has_moved:
                self._leave_missing_place(photo)
            has_moved = True
        old_metadata = catalog.copies.get(photo + key)
        hold(self.life, key, found, known, metadata)
        if metadata != old_metadata or (before and before.companions != found.companions):
            self.life.rows.renumber(known.faces)

        if has_moved:
            self.report.moved += 1
        elif was_here and not is_fresh:
            self.report.unchanged += 1
            self.report.redated += metadata[:2] != (old_metadata or metadata)[:2]
        else:
            is_update = was_here or previous not in (photo, NO_PHOTO)
            self.report.updated += is_update
            self.report.added += not is_update
            self.report.faceless += not known.faces
            if is_update:
                self.new_photos.discard(photo)
        return True

    def _leave_old_places(self, found: FileEntry) -> bool:
        """Drop the path that a photo has moved from, if there is one."""
        catalog = self.catalog
        for key in list(itertools.islice(catalog.copies_of(found.photo), _COPIES_TO_CHECK)):
            root, entry = catalog.roots[key_root(key)], catalog.files[key]
            if os.path.lexists(root.locate(entry.path)):
                continue
            # A copy on an unplugged drive has not moved, unless the drive itself has.
            is_plugged_in = _is_reachable(root.path) and not root.unlisted_at(entry.path)
            if is_plugged_in or _same_tail(entry.path, found.path):
                catalog.copies.discard(found.photo + key)
                catalog.files.discard(key)
                return True
        return False

    def _leave_missing_place(self, photo: bytes) -> None:
        """An earlier run saw only the first half of the move, and called the photo gone."""
        for key in self._absent_files.get(photo, ()):
            entry = self.catalog.files.get(key)
            if entry and entry.state is FileState.MISSING and entry.photo == photo:
                self.catalog.files.discard(key)
                return


def _same_tail(one: bytes, other: bytes) -> bool:
    shorter, longer = sorted((b"/" + one, b"/" + other), key=len)
    return shorter == b"/" or longer.endswith(shorter)


def _is_reachable(folder: str) -> bool:
    try:
        with os.scandir(folder) as entries:
            return any(entries)
    except OSError:
        return False
