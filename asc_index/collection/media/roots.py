"""Turn the paths that a user names into parts of the index's roots."""

import itertools
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from asc_index.collection.arguments import PathLike
from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.records import (
    FileEntry,
    FileState,
    Root,
    file_key,
    root_key,
)
from asc_index.collection.media.files import could_be_photo
from asc_index.collection.media.walk import (
    cause_of,
    composed,
    is_within,
    join,
    relative_to,
    walk,
)
from asc_index.collection.report import Failure
from asc_index.errors import InputError

_FILES_TO_TRY = 16


def roots_by_path(catalog: Catalog) -> dict[str, Root]:
    return {root.path: root for root in catalog.all_roots()}


def find_root(roots: Mapping[str, Root], path: PathLike) -> tuple[Root, bytes] | None:
    """The nearest root at or above a path, and the path under it.

    Links are resolved only as far as the root, since files behind a link inside a root are
    catalogued under the link's name.
    """
    given = _as_on_disk(path)
    if os.path.isdir(given):  # a link to a folder of the same root is not walked
        spellings = [Path(os.path.realpath(given)), given]
    else:
        spellings = [Path(os.path.realpath(given.parent), given.name), given]
    # A Mac opens a folder by either form of its accents, and an offline one shows neither.
    known = {composed(top): root for top, root in roots.items()} | dict(roots)
    for spelling in spellings:
        for above in (spelling, *spelling.parents):
            tops = os.path.realpath(above), str(above), composed(str(above))
            if root := next(filter(None, map(known.get, tops)), None):
                return root, relative_to(str(spelling), str(above)) or b""
    return None


def file_at(catalog: Catalog, path: PathLike) -> tuple[bytes, FileEntry | None]:
    """The key and the record of the file at a path; no key if it lies under no root."""
    if (found := find_root(roots_by_path(catalog), path)) is None:
        return b"", None
    return (key := file_key(found[0].number, found[1])), catalog.file(key)


def photos_in(
    root: Root, start: bytes = b"", failed: list[Failure] | None = None
) -> Iterator[bytes]:
    """The files that a build would try, by their paths under a root. Obstacles go to `failed`."""

    failed = [] if failed is None else failed
    for listing in walk(root, start, epoch=0):
        failed += [Failure(root.locate(path), cause) for path, cause in listing.errors]
        for path in (join(listing.folder, name) for name, _ in listing.files):
            try:
                if could_be_photo(root.locate(path)):
                    yield path
            except OSError as error:
                failed.append(Failure(root.locate(path), cause_of(error)))


def holds_photos(root: Root, start: bytes = b"") -> bool:
    return next(photos_in(replace(root, exclude=()), start), None) is not None


def is_online(catalog: Catalog, root: Root, start: bytes = b"") -> bool:
    """Whether a part of a root holds photos. A known one that is there spares listing a folder."""
    files = itertools.islice(catalog.files_under(root_key(root.number)), _FILES_TO_TRY)
    known = (file.path for _, file in files if file.state is FileState.PRESENT)
    paths = (root.locate(path) for path in known if is_within(path, start))
    return any(map(os.path.isfile, paths)) or holds_photos(root, start)


def require_photos(path: PathLike) -> None:
    """Refuse a path that has nothing to index."""
    if not os.path.exists(path):
        raise InputError(f"{path}: no such folder or file")
    if os.path.isdir(path):
        os.scandir(path).close()  # a folder that may not be read is not an empty one
    if not holds_photos(Root(0, os.path.realpath(path))):
        cause = "no photos there" if os.path.isdir(path) else "not a photo"
        raise InputError(f"{path}: {cause}")


def parts_under(catalog: Catalog, folder: PathLike) -> dict[int, bytes]:
    """For each root that meets a folder, the path under the root that lies in the folder."""
    roots = roots_by_path(catalog)
    above = find_root(roots, folder)
    parts = {above[0].number: above[1]} if above else {}
    return parts | {root.number: b"" for root in roots.values() if lies_under(root.path, folder)}


def photos_under(catalog: Catalog, parts: Mapping[int, bytes]) -> set[bytes]:
    """The photos that files hold in those parts of the roots."""

    def plain(path: bytes) -> bytes:
        return os.fsencode(composed(os.fsdecode(path)))

    return {
        file.photo
        for root, start in parts.items()
        for prefix in catalog.folders_of(root)
        if is_within(plain(catalog.folder_path(prefix) or b""), plain(start))
        for _, file in catalog.files_under(prefix)
        if file.state is FileState.PRESENT
    }


def lies_under(path: str, folder: PathLike) -> bool:
    """Whether a catalogued path is in a folder that the user named."""
    return relative_to(composed(path), composed(os.path.realpath(_as_on_disk(folder)))) is not None


def _as_on_disk(path: PathLike) -> Path:
    """An absolute path, with its accents composed or decomposed as the disk has them."""
    given = Path(os.path.abspath(path))
    if str(given).isascii() or os.path.lexists(given) or given.parent == given:
        return given
    parent, wanted = _as_on_disk(given.parent), composed(given.name)
    with suppress(OSError):
        if not os.path.lexists(parent / given.name):
            alike = (name for name in os.listdir(parent) if composed(name) == wanted)
            return parent / next(alike, given.name)
    return parent / given.name
