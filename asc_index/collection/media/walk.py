"""List the files under a root, folder by folder, in a fixed order."""

import fnmatch
import os
import re
import stat
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from operator import itemgetter
from typing import NamedTuple

from asc_index.collection.catalog.records import Root
from asc_index.collection.catalog.stamps import file_stamp

# Thumbnail, preview, trash and version folders that servers, desktops and photo programs keep.
_SYSTEM_FOLDERS = re.compile(
    rb"(@eaDir|[#@.]recycle|RECYCLER|\$RECYCLE\.BIN|\.Trash.*|\.dtrash|files_(trashbin|versions)"
    rb"|#snapshot|\.snapshots?|@Recently-Snapshot|\.zfs|\.stversions|\.sync|\.git|\.dropbox\.cache"
    rb"|\.@__thumb|\.thumb(nail)?s|.*\.lrdata|\.picasaoriginals"
    rb"|System Volume Information|\.AppleDouble|__MACOSX)\Z",
    re.IGNORECASE | re.DOTALL,
)
# In Apple's libraries, all but the originals are renderings of them.
_LIBRARIES = (b".photoslibrary", b".photolibrary", b".migratedphotolibrary", b".aplibrary")
_ORIGINALS = (b"originals", b"masters")
_SKIPPED_STARTS = (b"._", b".trashed-", b".pending-", b".syncthing.")
# Exiftool's backups; and opening and closing an LMDB file would drop this process's locks on it.
_SKIPPED_ENDS = (b"_original", b".mdb")


class Listing(NamedTuple):
    folder: bytes  # relative to the root
    files: list[tuple[bytes, bytes]]  # name and stamp
    errors: list[tuple[bytes, str]]  # relative path and cause; what lies there is not known
    links: list[bytes]  # relative paths of the links that are broken or lead to folders
    is_one_file: bool = False  # only one file of the folder was asked for


def join(folder: bytes, name: bytes) -> bytes:
    return folder + b"/" + name if folder and name else folder or name


def is_within(path: bytes, folder: bytes) -> bool:
    """Whether a relative path is `folder` or lies under it."""
    return not folder or path == folder or path.startswith(folder + b"/")


def relative_to(path: str, folder: str) -> bytes | None:
    """`path` as the catalogue stores it under `folder`, or None if it lies elsewhere."""
    if os.path.normcase(path) == os.path.normcase(folder):
        return b""
    prefix = os.path.join(folder, "")
    if not os.path.normcase(path).startswith(os.path.normcase(prefix)):
        return None
    return os.fsencode(path[len(prefix) :].replace(os.sep, "/"))


def composed(text: str) -> str:
    """Macs store an accent after its letter, and keyboards type the two as one."""
    return unicodedata.normalize("NFC", text)


def cause_of(error: OSError) -> str:
    return error.strerror or str(error)


def anchor_patterns(patterns: Iterable[str]) -> tuple[str, ...]:
    """Add the absolute reading of each glob that is a path from the current folder."""
    anchored = []
    for pattern in patterns:
        pattern = pattern.replace(os.sep, "/")
        anchored.append(pattern.rstrip("/").removeprefix("./"))
        head, slash, _ = pattern.partition("/")
        if slash and os.path.isdir(head or "/"):
            anchored.append(os.path.realpath(pattern).replace(os.sep, "/"))
    return tuple(dict.fromkeys(filter(None, anchored)))


class Skipping:
    """Decides which files and folders under a root are left out."""

    def __init__(self, root: Root) -> None:
        top = composed(os.path.join(root.path, "").replace(os.sep, "/"))
        self._top = os.fsencode(root.path)
        expressions = []
        for pattern in map(composed, root.exclude):
            if pattern.startswith(top):
                expressions.append(fnmatch.translate(pattern.removeprefix(top)))
            else:
                expressions.append("(?s:.*/)?" + fnmatch.translate(pattern.removeprefix("**/")))
        self._excluded = re.compile("|".join(expressions), re.IGNORECASE) if expressions else None

    def skips_folder(self, parent: bytes, name: bytes) -> bool:
        is_library = (parent or self._top).lower().endswith(_LIBRARIES)
        if _SYSTEM_FOLDERS.match(name) or (is_library and name.lower() not in _ORIGINALS):
            return True
        return name.startswith(_SKIPPED_STARTS) or self._is_excluded(parent, name)

    def skipped_files(self, folder: bytes, names: Sequence[bytes]) -> set[bytes]:
        skipped = {n for n in names if n.startswith(_SKIPPED_STARTS) or n.endswith(_SKIPPED_ENDS)}
        if self._excluded:
            skipped.update(name for name in names if self._is_excluded(folder, name))
        return skipped

    def skips_path(self, path: bytes) -> bool:
        """Whether a file is left out, itself or with a folder above it."""
        *folders, name = path.split(b"/")
        above = (self.skips_folder(b"/".join(folders[:n]), each) for n, each in enumerate(folders))
        return any(above) or bool(self.skipped_files(b"/".join(folders), [name]))

    def _is_excluded(self, folder: bytes, name: bytes) -> bool:
        path = composed(os.fsdecode(join(folder, name)))
        return bool(self._excluded and self._excluded.match(path))


def _is_link(entry: os.DirEntry[bytes]) -> bool:
    return entry.is_symlink() or getattr(entry, "is_junction", bool)()


def _list(path: bytes, listing: Listing, epoch: int) -> Iterator[os.DirEntry[bytes]]:
    """Enter all of a folder's files in its listing, and yield its subfolders."""
    with os.scandir(path) as entries, ExitStack() as cleanup:
        opened = None  # asking by an open folder spares the system resolving each whole path
        if os.stat in os.supports_dir_fd:
            cleanup.callback(os.close, opened := os.open(path, os.O_RDONLY))
        for entry in entries:
            try:
                facts = entry.stat() if opened is None else os.stat(entry.name, dir_fd=opened)
            except OSError as error:
                if entry.is_symlink():
                    listing.links.append(join(listing.folder, entry.name))
                elif not isinstance(error, FileNotFoundError):
                    listing.errors.append((join(listing.folder, entry.name), cause_of(error)))
                continue
            if stat.S_ISREG(facts.st_mode):
                listing.files.append((entry.name, file_stamp(entry.path, facts, epoch)))
            elif stat.S_ISDIR(facts.st_mode):
                yield entry


def walk(root: Root, start: bytes, epoch: int, others: Collection[bytes] = ()) -> Iterator[Listing]:
    """List the regular files at or under `start`, except under the paths in `others`.

    Links are followed, unless they lead to a folder that the walk reaches anyway or to one above
    the root.
    """
    top = root.locate(start)
    if os.path.isfile(top):
        folder, _, name = start.rpartition(b"/")
        yield Listing(
            folder, [(name, file_stamp(top, os.stat(top), epoch))], [], [], is_one_file=True
        )
        return

    skipping = Skipping(root)
    linked: set[bytes] = set()
    other_roots = defaultdict(set)  # by folder
    for parent, name in map(os.path.split, others):
        other_roots[parent].add(name)

    def should_enter(entry: os.DirEntry[bytes], real_parent: bytes) -> bytes | None:
        real = os.path.join(real_parent, entry.name)
        if _is_link(entry):
            real = os.path.realpath(entry.path)
            target = os.fsdecode(real)
            if relative_to(target, root.path) is not None or relative_to(root.path, target):
                return None
        if real in others or real in linked:
            return None
        if relative_to(os.fsdecode(real), root.path) is None:
            linked.add(real)
        return real

    pending = [(start, os.fsencode(os.path.realpath(top)))]
    while pending:
        folder, real_folder = pending.pop()
        listing, path = Listing(folder, [], [], []), os.fsencode(root.locate(folder))
        subfolders = []
        try:
            for entry in _list(path, listing, epoch):
                if not skipping.skips_folder(folder, entry.name):
                    subfolders.append(entry)
        except OSError as error:
            listing.errors.append((folder, cause_of(error)))
        left_out = skipping.skipped_files(folder, [name for name, _ in listing.files])
        if left_out := left_out | other_roots[path]:
            listing.files[:] = [file for file in listing.files if file[0] not in left_out]
        listing.files.sort(key=itemgetter(0))
        subfolders.sort(key=lambda entry: entry.name)
        listing.links.extend(join(folder, each.name) for each in subfolders if _is_link(each))
        yield listing
        entered = [
            (join(folder, each.name), should_enter(each, real_folder)) for each in subfolders
        ]
        pending += [(path, real) for path, real in reversed(entered) if real is not None]
