"""The hits' photos as copies or links in a folder, or as a zip."""

import hashlib
import io
import os
import re
import shutil
import uuid
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from asc_index.collection import arguments
from asc_index.collection.media.originals import Original
from asc_index.collection.report import Failure
from asc_index.collection.search.hits import Face
from asc_index.errors import ImageError, InputError

_HITS = arguments.each(arguments.instance(Face, "a search's hits"))
_CHUNK = 1 << 20
_LONGEST_NAME = 255  # bytes
_LONGEST_SUFFIX = 16  # characters; what follows an earlier dot is part of the stem
_UNPORTABLE = re.compile(r'[\0-\x1f\\:*?"<>|]')  # Windows refuses these, or takes them for a path


@dataclass(frozen=True)
class Album:
    added: tuple[str, ...]  # the new files in the folder
    present: int  # photos that it held already, under any name
    failed: tuple[Failure, ...]  # photos that could not be read


def copy_photos(hits: Iterable[Face], folder: arguments.PathLike, numbered: bool = False) -> Album:
    """Copy the photos that `folder` lacks. Nothing is overwritten: equal names get a number.

    With `numbered`, each name starts with the photo's place among the hits.
    """
    return _fill(Path(arguments.PATH(folder, "folder")), hits, _copy, numbered)


def link_photos(hits: Iterable[Face], folder: arguments.PathLike, numbered: bool = False) -> Album:
    """As `copy_photos`, with symbolic links."""
    return _fill(Path(arguments.PATH(folder, "folder")), hits, _link, numbered)


def zip_photos(
    hits: Iterable[Face], numbered: bool = False, *, names_only: bool = False
) -> Iterator[bytes]:
    """A zip of the photos, piece by piece.

    A text file in it lists those that cannot be read: with `names_only`, without their folders.
    """
    output, used = _Pipe(), set()
    failed: list[Failure] = []

    def new_name(path: str) -> str:
        printable = os.fsencode(os.path.basename(path)).decode(errors="replace")
        printable = _UNPORTABLE.sub("_", printable)
        name = next(each for each in _names(printable) if each.casefold() not in used)
        used.add(name.casefold())
        return name

    with zipfile.ZipFile(output, "w") as archive:
        for path, name in _readable(hits, failed.append, numbered):
            entry = zipfile.ZipInfo.from_file(path, new_name(name), strict_timestamps=False)
            with open(path, "rb") as source, archive.open(entry, "w") as target:
                while chunk := source.read(_CHUNK):
                    target.write(chunk)
                    yield output.drain()
        if failed:
            shown = os.path.basename if names_only else os.fspath
            lines = "".join(f"{shown(each.path)}: {each.reason}\n" for each in failed)
            archive.writestr(new_name("missing photos.txt"), os.fsencode(lines))
    yield output.drain()


class _Pipe(io.RawIOBase):
    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def write(self, data: "bytes") -> int:  # type: ignore[override]
        self._pieces.append(bytes(data))
        return len(data)

    def drain(self) -> bytes:
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)


class _Contents:
    """The files of a folder. Only those that have a newcomer's size are ever read."""

    def __init__(self, folder: Path, counts_links: bool) -> None:
        self._unread: dict[int, list[Path]] = defaultdict(list)
        self._digests: dict[int, set[bytes]] = defaultdict(set)
        self._inodes: set[tuple[int, int]] = set()
        for path in folder.iterdir():
            if path.is_file() and (counts_links or not path.is_symlink()):
                self.add(path)

    def add(self, path: Path) -> None:
        status = path.stat()
        self._unread[status.st_size].append(path)
        self._inodes.add((status.st_dev, status.st_ino))

    def __contains__(self, path: str) -> bool:
        status = os.stat(path)
        if status.st_ino and (status.st_dev, status.st_ino) in self._inodes:
            return True
        digests = self._digests[status.st_size]
        for each in self._unread.pop(status.st_size, ()):
            with suppress(OSError):
                digests.add(_digest(each))
        return bool(digests) and _digest(path) in digests


def _fill(
    folder: Path, hits: Iterable[Face], put: Callable[[str, Path], Path], numbered: bool
) -> Album:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file: the photos need a folder")
    folder.mkdir(parents=True, exist_ok=True)
    contents = _Contents(folder, counts_links=put is _link)
    failed: list[Failure] = []
    added, present = [], 0
    photos = list(_readable(hits, failed.append, numbered))
    for path, name in photos if numbered else ():
        if path in contents and not (folder / next(_names(name))).exists():
            raise InputError(
                f"{folder} holds {os.path.basename(path)} under another name, so the numbers "
                "would not give the order: choose an empty folder"
            )
    for path, name in photos:
        if path in contents:
            present += 1
        else:
            added.append(put(path, folder / name))
            contents.add(added[-1])
    return Album(tuple(map(str, added)), present, tuple(failed))


def _readable(
    hits: Iterable[Face], fail: Callable[[Failure], None], numbered: bool
) -> Iterator[tuple[str, str]]:
    """For each photo, the path of its first copy which still holds it, and its name to be."""
    photos = {hit.photo: hit for hit in _HITS(hits, "hits")}.values()
    digits = max(len(str(len(photos))), 3)
    for number, hit in enumerate(photos, start=1):
        try:
            path = Original.among(hit.photo, hit.paths).path()
        except ImageError as error:
            fail(Failure(error.name, error.reason))
        else:
            yield path, f"{number:0{digits}}_" * bool(numbered) + os.path.basename(path)


def _copy(path: str, wanted: Path) -> Path:
    """The name is claimed once the copy is whole, so an interruption leaves no half photo."""
    part = wanted.parent / f".{uuid.uuid4().hex}.part"
    try:
        shutil.copyfile(path, part)
        status = os.stat(path)
        os.utime(part, ns=(status.st_atime_ns, status.st_mtime_ns))
        return part.replace(_claim(wanted, lambda new: new.touch(exist_ok=False)))
    finally:
        part.unlink(missing_ok=True)


def _link(path: str, wanted: Path) -> Path:
    return _claim(wanted, lambda new: new.symlink_to(path))


def _claim(wanted: Path, create: Callable[[Path], None]) -> Path:
    names = _names(wanted.name)
    while True:
        with suppress(FileExistsError):
            create(new := wanted.parent / next(names))
            return new


def _names(path: str) -> Iterator[str]:
    """The file's name, then numbered ones. Even the first may be too long for another disk."""
    stem, suffix = os.path.splitext(os.path.basename(path))
    if len(suffix) > _LONGEST_SUFFIX:
        stem, suffix = stem + suffix, ""
    for number in count(1):
        ending = f" ({number})" * (number > 1) + suffix
        while len(os.fsencode(stem + ending)) > _LONGEST_NAME:
            stem = stem[:-1]
        yield stem + ending


def _digest(path: str | Path) -> bytes:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
