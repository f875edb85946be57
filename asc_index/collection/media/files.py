"""Open a user's file safely and learn what content it holds."""

import hashlib
import os
import stat
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from asc_index.collection.catalog.records import DIGEST_SIZE, CopyEntry
from asc_index.collection.catalog.stamps import NO_STAMP, file_stamp, is_settled
from asc_index.collection.media.walk import cause_of
from asc_index.errors import ImageError

if TYPE_CHECKING:
    from asc_index.imaging.video import VideoHeader

LARGEST_FILE, LARGEST_VIDEO = 8 << 30, 128 << 30
_LONGEST_MOTION = 6.0  # seconds, of a Live Photo
_CHUNK, _CHUNKS_A_STEP = 1 << 16, 1 << 12


class Unreadable(NamedTuple):
    """Why a file gave no faces. A lasting cause is not tried again until something changes."""

    reason: str
    lasting: bool = True


CHANGED_WHILE_READ = Unreadable("the file changed while it was being read", lasting=False)


class Content(NamedTuple):
    stamp: bytes
    photo: bytes | Unreadable | None  # its digest; None for a file that is no photo
    metadata: CopyEntry = CopyEntry()
    is_trashed: bool = False  # by its sidecar
    video: "VideoHeader | None" = None

    @property
    def may_be_motion(self) -> bool:
        """Whether it is a video that is short enough to be part of a Live Photo."""
        return self.video is not None and self.video.duration <= _LONGEST_MOTION


def open_regular(path: str) -> BinaryIO:
    """Open a file for reading, without waiting on a named pipe that has taken its place."""

    def without_waiting(name: str, flags: int) -> int:
        return os.open(name, flags | getattr(os, "O_NONBLOCK", 0))

    file = open(path, "rb", opener=without_waiting)  # noqa: SIM115
    if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
        file.close()
        raise OSError("not a regular file")
    return file


def digest_of(file: BinaryIO, on_step: Callable[[], None] = lambda: None) -> bytes:
    """`on_step` is called now and then in a very large file."""
    file.seek(0)
    digest = hashlib.sha256()
    for count, chunk in enumerate(iter(lambda: file.read(_CHUNK), b""), 1):
        digest.update(chunk)
        if not count % _CHUNKS_A_STEP:
            on_step()
    return digest.digest()[:DIGEST_SIZE]


def could_be_photo(path: str) -> bool:
    """Judge a file by its name or, failing that, by its first bytes. A video counts as a photo."""
    from asc_index.imaging import formats  # slow to import

    if formats.is_photo_name(path):
        return True
    with open_regular(path) as file:
        start = file.read(formats.SIGNATURE_BYTES)
    is_video = formats.is_video_name(path) and formats.is_video(path, start)
    return is_video or formats.looks_like_photo(start)


def content_of(path: str, epoch: int, on_step: Callable[[], None] = lambda: None) -> Content:
    """Hash a file, and stamp it so that a later change cannot go unnoticed."""
    from asc_index.imaging.formats import is_video_name

    largest = LARGEST_VIDEO if is_video_name(path) else LARGEST_FILE
    try:
        before = os.stat(path)
        stamp = file_stamp(path, before, epoch)
        is_lasting = is_settled(stamp)
        photo: bytes | Unreadable | None
        if not could_be_photo(path):
            photo = None
        elif before.st_size > largest:
            photo = Unreadable(f"the file is larger than the limit of {largest >> 30} GB")
        else:
            with open_regular(path) as file:
                photo = digest_of(file, on_step)
            if file_stamp(path, os.stat(path), epoch) != stamp:
                return Content(NO_STAMP, CHANGED_WHILE_READ)
    except OSError as error:
        return Content(NO_STAMP, Unreadable(cause_of(error), lasting=False))
    return Content(stamp if is_lasting else NO_STAMP, photo)


def with_metadata(content: Content, path: str, sidecars: Sequence[str]) -> Content:
    """Add what a photo's headers and sidecars say."""
    from asc_index.imaging.metadata import BY_NAME, read_metadata  # slow to import
    from asc_index.imaging.video_access import holds_video, video_header

    try:
        for each in (path, *sidecars):  # a share that falters must not wipe a date
            os.stat(each)
    except OSError as error:
        return Content(NO_STAMP, Unreadable(cause_of(error), lasting=False))
    try:
        video = video_header(path) if holds_video(path) else None
    except ImageError as error:
        is_disk = isinstance(error.__cause__, OSError)
        return Content(content.stamp, Unreadable(error.reason, lasting=not is_disk))
    if video and video.size is None:
        return Content(content.stamp, None, video=video)
    known = read_metadata(path, sidecars, video.tags if video else None)
    taken, location, orientation, end, source, is_trashed, caption = known
    dating = end, source, source == BY_NAME
    metadata = CopyEntry(taken, location, None, orientation, bool(sidecars), *dating, caption)
    return content._replace(metadata=metadata, is_trashed=is_trashed, video=video)
