"""LMDB's pages, read from the file without LMDB, which aborts on some damage and skips other."""

import contextlib
import operator
import os
import struct
import threading
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeVar

from asc_index.errors import DamagedIndexError

Result = TypeVar("Result")

BRANCH, LEAF = 1, 2
HEADER = struct.Struct("=Q2xHHH")  # the page's number, its kind, and the bounds of its free space
NODE = struct.Struct("=IHH")  # the value's size or the child's page; 1 if it overflows; key size
PAGE_NUMBER = struct.Struct("=Q")
META = struct.Struct("=16xI20xI36xQ40xQQQ")
NO_PAGE = 2**64 - 1
LAST_KEY = b"\xff" * 512
_PAGE_SIZES = (4096, 8192, 16384, 32768)
_NODE_BYTES = NODE.size
_MAGIC = 0xBEEFC0DE
_MAX_DEPTH = 32
_KEPT_PAGES = 8192
_NO_PARENT = (NO_PAGE, LAST_KEY, b"")
_SAMPLED_LEAVES = 48
_HEAD_COPY = "head"
_WRITING = os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0)


class BadPageError(Exception):
    """Its argument is the page's number."""


class Meta(NamedTuple):
    """The head of one commit. Pages 0 and 1 take turns to hold the latest."""

    magic: int
    page_size: int
    free_root: int
    root: int
    last_page: int
    commit: int

    @property
    def is_sound(self) -> bool:
        return self.magic == _MAGIC and self.page_size in _PAGE_SIZES


def read_meta(data: bytes) -> Meta:
    return Meta(*META.unpack_from(data.ljust(META.size, b"\0")))


def find_metas(file: BinaryIO) -> list[Meta]:
    """Those that look sound, in a file of any page size."""
    file.seek(0)
    start = file.read(_PAGE_SIZES[-1] + META.size)
    return [meta for at in (0, *_PAGE_SIZES) if (meta := read_meta(start[at:])).is_sound]


def read_head_copy(folder: Path) -> Meta | None:
    """What `PageGuard.copy_head` wrote. After a kill, it may be an earlier commit's."""
    with contextlib.suppress(OSError):
        copy = (folder / _HEAD_COPY).read_bytes()
        if copy[-4:] == zlib.crc32(copy[:-4]).to_bytes(4, "little") and len(copy) > 4:
            return read_meta(copy)
    return None


def are_sound(metas: list[Meta], copy: Meta | None) -> bool:
    """Whether both meta pages are whole, follow each other, and neither is an altered `copy`."""
    if len(metas) != 2 or abs(metas[0].commit - metas[1].commit) > 1:
        return False
    earlier = (meta for meta in metas if copy and meta.commit <= copy.commit)
    altered = any(sum(map(operator.ne, meta, copy or ())) == 1 for meta in earlier)
    return not altered and all(meta.is_sound for meta in metas)


class TreePage(NamedTuple):
    keys: list[bytes]  # of a leaf, only the first and the last
    children: list[int]  # none in a leaf


class PageFile:
    """The pages of one commit."""

    def __init__(self, file: BinaryIO, meta: Meta) -> None:
        self._file, self.meta = file, meta
        self.count = min(meta.last_page + 1, file.seek(0, 2) // meta.page_size)

    def read(self, number: int, size: int = 0) -> bytes:
        """A page, or `size` bytes from its start. Empty if they are not all there."""
        size = size or self.meta.page_size
        if not 2 <= number <= self.count - size / self.meta.page_size:
            return b""
        self._file.seek(number * self.meta.page_size)
        return self._file.read(size)

    def parse(self, number: int) -> TreePage:
        """A page whose nodes fill its end exactly, as they do in every sound one."""
        data, page_size, unpack = self.read(number), self.meta.page_size, NODE.unpack_from
        try:
            own, kind, lower, position = HEADER.unpack_from(data)
            offsets = memoryview(data)[HEADER.size : lower].cast("H").tolist()
            sound = own == number and kind in (BRANCH, LEAF) and lower <= position
            for offset in sorted(offsets):
                size, overflows, key_size = unpack(data, offset)
                if offset != position:
                    raise BadPageError(number)
                if kind == BRANCH:
                    size = 0
                elif overflows:
                    first = PAGE_NUMBER.unpack_from(data, offset + _NODE_BYTES + key_size)[0]
                    pages = -(-(HEADER.size + size) // page_size)
                    sound &= overflows == 1 and 2 <= first <= self.count - pages
                    size = PAGE_NUMBER.size
                position += _NODE_BYTES + key_size + size + 1 & ~1
        except (struct.error, TypeError):
            raise BadPageError(number) from None
        if not sound or position != page_size or len(offsets) < (2 if kind == BRANCH else 1):
            raise BadPageError(number)
        keys, children = [], []
        for offset in offsets if kind == BRANCH else (offsets[0], offsets[-1]):
            low, high, key_size = unpack(data, offset)
            keys.append(data[offset + _NODE_BYTES : offset + _NODE_BYTES + key_size])
            children.append(low | high << 32)
        return TreePage(keys, children if kind == BRANCH else [])

    def parse_tree(self, root: int, depth: int = 0) -> None:
        if depth > _MAX_DEPTH:
            raise BadPageError(root)
        for child in self.parse(root).children if root != NO_PAGE else ():
            self.parse_tree(child, depth + 1)


class PageGuard:
    """Verifies the pages around a key before this process first lets LMDB look for it.

    A range of keys stays verified through later commits, whose pages are written from verified
    ones. Callers hold a transaction, which keeps the latest commit's pages from being reused.
    """

    def __init__(
        self, folder: Path, page_size: int, damaged: Callable[[str], DamagedIndexError]
    ) -> None:
        self.edges: list[bytes] = []  # where each verified range starts and ends
        self._folder, self._page_size, self._damaged = folder, page_size, damaged
        self._file = open(folder / "data.mdb", "rb", buffering=0)  # noqa: SIM115
        self._lock = threading.Lock()
        self._pages: PageFile | None = None
        self._heads_seen = b""
        self._parsed: dict[int, TreePage] = {}
        self._parent = _NO_PARENT  # of the latest leaf: the next is often its child too
        self._is_writing = False

    def verify(self, key: bytes, widely: bool = False) -> bytes:
        """Return the key up to which all is verified, from `key` on. Scans go `widely`."""
        with self._lock:
            edges = self.edges
            if not bisect_right(edges, key) & 1:
                low, high = self._attempt(lambda pages: self._around(pages, key, widely))
                first, last = bisect_left(edges, low), bisect_right(edges, high)
                edges[first:last] = [low] * (1 - first % 2) + [high] * (1 - last % 2)
            return edges[bisect_right(edges, key)]

    def begin_writing(self) -> None:
        """Writers read the list of free pages too, and may merge any leaf with its neighbour."""
        with self._lock:
            if not self._is_writing:
                self._attempt(lambda pages: pages.parse_tree(pages.meta.free_root))
                self._is_writing = True
                self.edges.clear()

    def spare_share(self) -> float:
        """How much of a leaf could hold more of its records, in a sample of leaves."""

        def sample(pages: PageFile) -> float:
            spare = 0.0
            for turn in range(_SAMPLED_LEAVES if pages.meta.root != NO_PAGE else 0):
                number, place = pages.meta.root, (turn + 0.5) / _SAMPLED_LEAVES
                for _ in range(_MAX_DEPTH):
                    if not (children := self._parse(pages, number).children):
                        break
                    child, place = divmod(place * len(children), 1)
                    number = children[int(child)]
                *_, lower, upper = HEADER.unpack_from(pages.read(number))
                each = (self._page_size - upper) / ((lower - HEADER.size) // 2)
                spare += (upper - lower) // each * each
            return spare / (_SAMPLED_LEAVES * self._page_size)

        with self._lock:
            return self._attempt(sample)

    def copy_head(self) -> None:
        """With this, a repair needs neither meta page to find the latest commit."""
        with self._lock, contextlib.suppress(OSError):
            heads = self._heads()
            head = max(heads[: META.size], heads[META.size :], key=lambda h: read_meta(h).commit)
            with open(os.open(self._folder / _HEAD_COPY, _WRITING, 0o600), "wb") as file:
                file.write(head + zlib.crc32(head).to_bytes(4, "little"))

    def close(self) -> None:
        self._file.close()

    def _heads(self) -> bytes:
        """The contents of both meta pages."""
        self._file.seek(0)
        data = self._file.read(self._page_size + META.size)
        return data[: META.size] + data[self._page_size :]

    def _attempt(self, look: Callable[[PageFile], Result]) -> Result:
        while True:
            heads = self._heads()
            try:
                if self._pages is None or heads != self._heads_seen:
                    metas = [read_meta(heads), read_meta(heads[META.size :])]
                    if not are_sound(metas, read_head_copy(self._folder)):
                        raise BadPageError("0 or 1")
                    self._pages = PageFile(self._file, max(metas, key=lambda meta: meta.commit))
                    self._heads_seen, self._parsed, self._parent = heads, {}, _NO_PARENT
                return look(self._pages)
            except BadPageError as error:
                if self._heads() == heads:  # else we read a meta page while it was being written
                    raise self._damaged(f"its page {error} is unreadable") from None

    def _around(self, pages: PageFile, key: bytes, widely: bool) -> tuple[bytes, bytes]:
        """A range around `key`. From either end of a leaf, a cursor may step onto the next."""
        low, high, (first, last) = self._leaf(pages, key, bisect_right)
        if not (widely or self._is_writing) and first < key < last:
            return first + b"\0", last
        if low:
            self._leaf(pages, low, bisect_left)
        if high != LAST_KEY:
            self._leaf(pages, high, bisect_right)
        return low, high

    def _leaf(
        self, pages: PageFile, key: bytes, find: Callable[..., int]
    ) -> tuple[bytes, bytes, list[bytes]]:
        """The bounds of the leaf for `key`, and its first and last keys."""
        number, low, high = self._parent
        if not low < key < high:
            number, low, high = pages.meta.root, b"", LAST_KEY
        if number == NO_PAGE:
            return low, high, [low, high]
        for _ in range(_MAX_DEPTH):
            keys, children = self._parse(pages, number)
            if not low <= keys[bool(children)] <= keys[-1] < high:
                break
            if not children:
                return low, high, keys
            self._parent = number, low, high
            place = find(keys, key, 1) - 1  # a branch's first key is not in use
            low = keys[place] if place else low
            high = keys[place + 1] if place + 1 < len(keys) else high
            number = children[place]
        raise BadPageError(number)

    def _parse(self, pages: PageFile, number: int) -> TreePage:
        if number in self._parsed:
            return self._parsed[number]
        page = pages.parse(number)
        if page.keys[1:] != sorted(page.keys[1:]):
            raise BadPageError(number)
        if len(self._parsed) > _KEPT_PAGES:
            self._parsed.clear()
        self._parsed[number] = page
        return page
