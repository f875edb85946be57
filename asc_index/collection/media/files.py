"""Open a user's file safely and learn what content it holds."""

import hashlib
import os
import stat
from collections.abc import Sequence
from typing import BinaryIO, NamedTuple

from asc_index.collection.catalog.records import (
    DIGEST_SIZE,
    NO_STAMP,
    CopyEntry,
    file_stamp,
    is_settled,
)
from asc_index.collection.media.walk import cause_of

LARGEST_FILE = 8 << 30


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


def open_regular(path: str) -> BinaryIO:
    """Open a file for reading, without waiting on a named pipe that has taken its place."""

    def without_waiting(name: str, flags: int) -> int:
        return os.open(name, flags | getattr(os, "O_NONBLOCK", 0))

    file = open(path, "rb", opener=without_waiting)  # noqa: SIM115
    if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
        file.close()
        raise OSError("not a regular file")
    return file


def digest_of(file: BinaryIO) -> bytes:
    file.seek(0)
    digest = hashlib.sha256()
    while chunk := file.read(1 << 16):
        digest.update(chunk)
    return digest.digest()[:DIGEST_SIZE]


def could_be_photo(path: str) -> bool:
    """Judge a file by its name or, failing that, by its first bytes."""
    from asc_index.imaging import SIGNATURE_BYTES, is_photo_name, looks_like_photo  # slow

    if is_photo_name(path):
        return True
    with open_regular(path) as file:
        return looks_like_photo(file.read(SIGNATURE_BYTES))


def content_of(path: str, epoch: int) -> Content:
    """Hash a file, and stamp it so that a later change cannot go unnoticed."""
    try:
        before = os.stat(path)
        stamp = file_stamp(path, before, epoch)
        is_lasting = is_settled(stamp)
        photo: bytes | Unreadable | None
        if not could_be_photo(path):
            photo = None
        elif before.st_size > LARGEST_FILE:
            photo = Unreadable(f"the file is larger than the limit of {LARGEST_FILE >> 30} GB")
        else:
            with open_regular(path) as file:
                photo = digest_of(file)
            if file_stamp(path, os.stat(path), epoch) != stamp:
                return Content(NO_STAMP, CHANGED_WHILE_READ)
    except OSError as error:
        return Content(NO_STAMP, Unreadable(cause_of(error), lasting=False))
    return Content(stamp if is_lasting else NO_STAMP, photo)


def with_metadata(content: Content, path: str, sidecars: Sequence[str]) -> Content:
    """Add what a photo's headers and sidecars say."""
    from asc_index.imaging.metadata import BY_NAME, read_metadata  # slow to import

    try:
        for each in (path, *sidecars):  # a share that falters must not wipe a date
            os.stat(each)
    except OSError as error:
        return Content(NO_STAMP, Unreadable(cause_of(error), lasting=False))
    taken, location, orientation, end, source, is_trashed, caption = read_metadata(path, sidecars)
    dating = end, source, source == BY_NAME
    metadata = CopyEntry(taken, location, None, orientation, bool(sidecars), *dating, caption)
    return content._replace(metadata=metadata, is_trashed=is_trashed)
