"""Finding the sound records in a damaged data file."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from asc_index.engine.storage.pages import (
    HEADER,
    LAST_KEY,
    LEAF,
    NO_PAGE,
    NODE,
    PAGE_NUMBER,
    BadPageError,
    Meta,
    PageFile,
    are_sound,
    find_metas,
    read_head_copy,
)
from asc_index.engine.storage.records import is_sound


def latest_meta(path: Path, file: BinaryIO) -> Meta | None:
    """From whichever of the two meta pages and the copy of the latest are left."""
    metas, copy = find_metas(file), read_head_copy(path)
    latest = max(metas, key=lambda meta: meta.commit, default=None)
    is_stale = len(metas) == 1 and copy and copy.commit < metas[0].commit
    return latest if are_sound(metas, copy) or is_stale else copy or latest


class Salvage:
    """The leaves that the root leads to and, if a page is lost, all others that are not free."""

    def __init__(self, pages: PageFile) -> None:
        self._pages = pages
        self._reached: set[int] = set()
        self._broken = False
        self.may_be_stale = False  # the list of free pages is lost too

    def records(self) -> Iterator[tuple[bytes, bytes]]:
        """Keys with their whole records. Of two with one key, trust the first."""
        for number in self._leaves(self._pages.meta.root, b"", LAST_KEY):
            yield from (node for node in self._nodes(number) if is_sound(*node))
        if not self._broken:
            return
        self._broken, free = False, set[int]()
        for number in self._leaves(self._pages.meta.free_root):
            for _, listed in self._nodes(number):
                words = np.frombuffer(listed, np.uint64, len(listed) // 8).tolist()
                self._broken |= not words or not 0 < words[0] < len(words)
                free.update(words[1 : words[0] + 1] if words else ())
        self.may_be_stale = self._broken
        for number in range(self._pages.count - 1, 1, -1):
            if number not in free and number not in self._reached:
                yield from (node for node in self._nodes(number) if is_sound(*node))

    def _leaves(self, root: int, low: bytes | None = None, high: bytes = LAST_KEY) -> Iterator[int]:
        """With `low`, keys are bytes in order, and must lie between the bounds."""
        waiting = [] if root == NO_PAGE else [(root, low or b"", high)]
        while waiting:
            number, least, limit = waiting.pop()
            try:
                keys, children = self._pages.parse(number)
                in_range = low is None or least <= keys[bool(children)] <= keys[-1] < limit
                if number in self._reached or not in_range:
                    raise BadPageError(number)
            except BadPageError:
                self._broken = True
                continue
            self._reached.add(number)
            if children:
                bounds = [least, *keys[1:], limit]
                waiting += reversed(list(zip(children, bounds, bounds[1:], strict=False)))
            else:
                yield number

    def _nodes(self, number: int) -> Iterator[tuple[bytes, bytes]]:
        """Whatever a page that looks much like a leaf seems to hold."""
        data = self._pages.read(number).ljust(HEADER.size, b"\0")
        own, kind, lower, upper = HEADER.unpack_from(data)
        if (own == number) + (kind == LEAF) + (HEADER.size < lower <= upper < len(data)) < 2:
            return
        for offset in memoryview(data)[HEADER.size : lower & ~1].cast("H"):
            try:
                size, overflows, key_size = NODE.unpack_from(data, offset)
                start = offset + NODE.size + key_size
                if overflows:
                    first = PAGE_NUMBER.unpack_from(data, start)[0]
                    value = self._pages.read(first, HEADER.size + size)[HEADER.size :]
                else:
                    value = data[start : start + size]
            except struct.error:
                continue
            yield data[offset + NODE.size : start], value
