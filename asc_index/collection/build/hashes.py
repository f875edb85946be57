"""Open a user's file safely and learn what content it holds."""

import hashlib
import importlib.metadata
import os
import stat
import time
from functools import cache
from typing import BinaryIO, NamedTuple

from asc_index.collection.build.walk import cause_of
from asc_index.collection.catalog.records import DIGEST_SIZE, NO_STAMP, file_stamp
from asc_index.imaging import SIGNATURE_BYTES, is_photo_name, looks_like_photo

LARGEST_FILE = 8 << 30
# FAT and some file servers keep times in steps of two seconds.
_CLOCK_STEP = 2.0


class Unreadable(NamedTuple):
    """Why a file gave no faces. A lasting cause is not tried again until something changes."""

    reason: str
    lasting: bool = True


CHANGED_WHILE_READ = Unreadable("the file changed while it was being read", lasting=False)


class Content(NamedTuple):
    stamp: bytes
    photo: bytes | Unreadable | None  # its digest; None for a file that is no photo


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
    if is_photo_name(path):
        return True
    with open_regular(path) as file:
        return looks_like_photo(file.read(SIGNATURE_BYTES))


def identify(path: str, epoch: int) -> Content:
    """Hash a file, and stamp it so that a later change cannot go unnoticed."""
    try:
        started = time.time()
        before = os.stat(path)
        stamp = file_stamp(before, epoch)
        photo: bytes | Unreadable | None
        if not could_be_photo(path):
            photo = None
        elif before.st_size > LARGEST_FILE:
            photo = Unreadable(f"the file is larger than the limit of {LARGEST_FILE >> 30} GB")
        else:
            with open_regular(path) as file:
                photo = digest_of(file)
            if file_stamp(os.stat(path), epoch) != stamp:
                return Content(NO_STAMP, CHANGED_WHILE_READ)
    except OSError as error:
        return Content(NO_STAMP, Unreadable(cause_of(error), lasting=False))
    # A second write within the same step of the clock would leave the stamp as it is.
    is_settled = abs(started - before.st_mtime) > _CLOCK_STEP
    return Content(stamp if is_settled else NO_STAMP, photo)


@cache
def installed_decoders() -> str:
    """The versions of everything that decodes, so that an upgrade retries the files that failed."""

    def version(name: str) -> str:
        try:
            return importlib.metadata.version(name)
        except importlib.metadata.PackageNotFoundError:
            return "-"

    return " ".join(map(version, ("asc-index", "pillow", "pillow-heif", "rawpy")))
