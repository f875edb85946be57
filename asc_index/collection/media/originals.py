"""The way from an indexed photo to its file, and back. A file counts only while it holds it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, BinaryIO, NamedTuple, Self

from asc_index.collection.arguments import PathLike
from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.records import NO_PHOTO, FileState
from asc_index.collection.catalog.stamps import NO_STAMP, file_stamp, is_settled, is_unchanged
from asc_index.collection.media.files import content_of, digest_of, open_regular
from asc_index.collection.media.roots import file_at
from asc_index.collection.media.walk import cause_of
from asc_index.errors import ImageError, NotFoundError
from asc_index.geometry import Locator

if TYPE_CHECKING:
    from asc_index.imaging import Page

CHANGED_SINCE = "it has changed since it was indexed: run build first"
_WORTH_REMEMBERING = 16 << 20  # bytes
_digests: dict[tuple[str, int, bytes], bytes] = {}


class Original(NamedTuple):
    """Where a photo was when it was last seen. It needs no open transaction."""

    photo: bytes
    stamps: dict[str, bytes]  # by path, those on roots that are online first
    orientation: int | None  # a sidecar's

    @classmethod
    def of(cls, catalog: Catalog, photo: bytes) -> Self:
        orientation = catalog.photo(photo).orientation if catalog.has_photo(photo) else None
        return cls(photo, catalog.stamps_of(photo), orientation)

    @classmethod
    def among(cls, photo: str, paths: Iterable[str]) -> Self:
        """From the id and the paths that a hit has."""
        return cls(bytes.fromhex(photo), dict.fromkeys(paths, NO_STAMP), None)

    def open(self) -> BinaryIO:
        """Open the first of its files that still holds it, or raise `ImageError`."""
        failure = ImageError("the photo", "its file is gone")
        for path, stamp in self.stamps.items():
            try:
                with ExitStack() as unless_it_matches:
                    file = unless_it_matches.enter_context(open_regular(path))
                    facts = os.fstat(file.fileno())
                    if is_unchanged(path, facts, stamp) or _digest(file, facts) == self.photo:
                        unless_it_matches.pop_all()
                        file.seek(0)
                        return file
                failure = ImageError(path, CHANGED_SINCE)
            except OSError as error:
                failure = ImageError(path, f"it is offline, moved or deleted ({cause_of(error)})")
        raise failure

    def path(self) -> str:
        """That of the file which `open` opens."""
        with self.open() as file:
            return file.name

    @contextmanager
    def frame(self, locator: Locator) -> Iterator[Page]:
        """The picture in which a face is seen."""
        from asc_index.imaging import open_page
        from asc_index.imaging.video_access import video_frame

        with self.open() as file:
            if locator.span:
                yield video_frame(file.name, locator.span.time)
            else:
                yield open_page(file, locator.page, file.name, self.orientation)


def _digest(file: BinaryIO, facts: os.stat_result) -> bytes:
    """Remembered while the file stays as it is, since a player asks for a video many times."""
    stamp = file_stamp(file.name, facts, 0)
    if (digest := _digests.get(key := (file.name, facts.st_ino, stamp))) is None:
        digest = digest_of(file)
        if facts.st_size >= _WORTH_REMEMBERING and is_settled(stamp):
            _digests[key] = digest
    return digest


def photo_at(catalog: Catalog, path: PathLike) -> bytes:
    """The indexed photo that a user means by a path.

    The content decides, since files may have been renamed or saved over since the last build. Only
    for a file that cannot be read does the catalogue say what it held.
    """
    _, entry = file_at(catalog, path)
    name, known = os.fspath(path), entry.photo if entry else NO_PHOTO
    with suppress(OSError):
        if entry and known != NO_PHOTO and is_unchanged(name, os.stat(name), entry.stamp):
            return known
    found = content_of(name, 0).photo
    if isinstance(found, bytes) and catalog.has_photo(found):
        return found
    if not catalog.has_photo(known):
        raise NotFoundError(f"{path}: that photo is not in the index; 'status' says why")
    if isinstance(found, bytes) and entry and entry.state is not FileState.PAIRED:
        raise ImageError(name, CHANGED_SINCE)
    return known


def refuse_if_changed(catalog: Catalog, path: str, photo: bytes) -> None:
    """Before what is said of a file is taken for a photo, or the other way round."""
    if photo_at(catalog, path) != photo:
        raise ImageError(path, CHANGED_SINCE)
