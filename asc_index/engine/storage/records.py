"""Checksummed records in one transaction: small values, and arrays that are read in place.

A record is the CRC-32 of its key, the CRC-32 of its key and payload, and the payload. A
mirrored record has a second copy, whose key starts with the capital of its first letter.
"""

import struct
import threading
from bisect import bisect_right
from collections.abc import Iterator
from itertools import takewhile
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import DTypeLike

from asc_index.engine.storage.environment import Environment, Transaction
from asc_index.engine.storage.pages import LAST_KEY
from asc_index.errors import DamagedIndexError

MAX_KEY_BYTES = 511
_HEADER = struct.Struct("<II")
_HEADER_BYTES = _HEADER.size
# LMDB starts a large value 16 bytes into a page, so this puts an array on a cache line.
_ARRAY_START = 48
_ARRAY_PADDING = bytes(_ARRAY_START - _HEADER_BYTES)
_SMALL_BYTES = 1500
_MAX_REMEMBERED = 200_000


def mirror_key(key: bytes) -> bytes:
    return key[:1].upper() + key[1:]


def make_record(key: bytes, *payload: Any) -> bytes:
    checksum = of_key = crc32(key)
    for part in payload:
        checksum = crc32(part, checksum)
    return b"".join((_HEADER.pack(of_key, checksum), *payload))


def hole_for(damaged: bytes) -> bytes:
    """What stands in for a damaged record in a copy: empty, and as damaged."""
    return damaged[:4].ljust(_HEADER_BYTES, b"\0")


def payload_of(record: bytes) -> bytes:
    return record[_HEADER_BYTES:]


def is_sound(key: bytes, record: bytes | memoryview) -> bool:
    of_key = crc32(key)
    return record[:_HEADER_BYTES] == _HEADER.pack(of_key, crc32(record[_HEADER_BYTES:], of_key))


class Records:
    """An array is verified at its first touch: with `trusting` in this process, else here."""

    __slots__ = ("_edges", "_fetching", "_guard", "_verified", "environment", "transaction")

    def __init__(
        self, environment: Environment, transaction: Transaction, trusting: bool = False
    ) -> None:
        self.environment = environment
        self.transaction: Any = transaction
        self._verified = environment.verified if trusting else {}
        self._guard, self._edges = environment.guard, environment.guard.edges
        self._fetching = threading.Lock()  # the threads of a batch of queries share a transaction

    def get(self, key: bytes) -> bytes | None:
        if not bisect_right(self._edges, key) & 1:
            self._guard.verify(key)
        record = self.transaction.get(key)
        if record is None:
            self._seek(key)
            return None
        return self._payload(key, record)

    def get_either(self, key: bytes) -> bytes | None:
        """A record or, if it is damaged, its mirror."""
        try:
            return self.get(key)
        except DamagedIndexError:
            if (payload := self.get(mirror_key(key))) is None:
                raise
            return payload

    def scan(self, prefix: bytes, start: bytes) -> Iterator[tuple[bytes, bytes]]:
        """The records from `start` on, while their keys begin with `prefix`."""
        for key, record in self.scan_unverified(prefix, start):
            of_key, payload = crc32(key), record[_HEADER_BYTES:]
            if record[:_HEADER_BYTES] != _HEADER.pack(of_key, crc32(payload, of_key)):
                raise self.failure(key)
            yield key, payload

    def scan_unverified(self, prefix: bytes, start: bytes) -> Iterator[tuple[bytes, bytes]]:
        """Like `scan`, but whole records, whose checksums are left to the caller."""
        cursor, verified_until = self._seek(start), b""
        for key_view, record in cursor.iternext() if cursor else ():
            key = key_view.tobytes()
            if not key.startswith(prefix):
                self._verify_key(key, record)
                return
            if key >= verified_until:
                verified_until = self._guard.verify(key, widely=True)
            yield key, record.tobytes()

    def keys(self, prefix: bytes) -> list[bytes]:
        """Unverified, for speed: only their pages are."""
        verified_until = self._guard.verify(prefix)
        while verified_until.startswith(prefix) and verified_until != LAST_KEY:
            verified_until = self._guard.verify(verified_until, widely=True)
        cursor = self.transaction.cursor()
        views = cursor.iternext(values=False) if cursor.set_range(prefix) else ()
        keys = map(memoryview.tobytes, views)
        return list(takewhile((prefix + LAST_KEY).__gt__, keys))

    def array(self, key: bytes, dtype: DTypeLike, count: int) -> np.ndarray:
        """A view that dies with the transaction, or with its next write."""
        if not bisect_right(self._edges, key) & 1:
            self._guard.verify(key)
        with self._fetching:
            record = self.transaction.get(key)
        if record is None or len(record) != _ARRAY_START + count * np.dtype(dtype).itemsize:
            raise self.environment.damaged(f"the record {key!r} is missing or of the wrong size")
        verified, header = self._verified, bytes(record[:_HEADER_BYTES])
        if verified.get(key) != header:
            if not is_sound(key, record):
                raise self.failure(key)
            if len(verified) > _MAX_REMEMBERED:
                verified.clear()
            verified[key] = header
        view = np.frombuffer(record, dtype, count, _ARRAY_START)
        return view if view.flags.aligned else view.copy()

    def put(self, key: bytes, *payload: Any) -> bool:
        """Store the joined buffers, and say whether the key is new."""
        if not bisect_right(self._edges, key) & 1:
            self._guard.verify(key)
        record = make_record(key, *payload)
        if self.transaction.put(key, record, overwrite=False):
            return True
        if len(record) > _SMALL_BYTES:  # or LMDB may keep more overflow pages than it needs
            self.transaction.delete(key)
        self.transaction.put(key, record)
        return False

    def put_array(self, key: bytes, *arrays: np.ndarray) -> None:
        flat = (np.ascontiguousarray(array).reshape(-1).view(np.uint8) for array in arrays)
        self.put(key, _ARRAY_PADDING, *flat)

    def delete(self, key: bytes) -> bool:
        self._guard.verify(key)
        return bool(self.transaction.delete(key))

    def delete_all(self, prefix: bytes) -> None:
        for key in self.keys(prefix):
            self.delete(key)

    def _seek(self, key: bytes) -> Any:
        """A cursor at the first key from `key` on, or None if there is none.

        An altered key would hide its record, or mislead the search for another. Either way the
        search ends beside it, so sound neighbours in the right order prove that nothing is lost.
        """
        if not bisect_right(self._edges, key) & 1:
            self._guard.verify(key)
        cursor = self.transaction.cursor()
        found = cursor.set_range(key)
        ordered = not found or self._sound_key(cursor) >= key
        if cursor.prev() if found else cursor.last():
            ordered = ordered and self._sound_key(cursor) < key
        if not ordered:
            raise self.environment.damaged("its keys are out of order")
        return cursor if cursor.set_range(key) else None

    def _sound_key(self, cursor: Any) -> bytes:
        key = bytes(cursor.key())
        self._verify_key(key, cursor.value())
        return key

    def _verify_key(self, key: bytes, record: memoryview) -> None:
        if len(record) < _HEADER_BYTES or _HEADER.unpack_from(record)[0] != crc32(key):
            raise self.environment.damaged(f"the key {key[:40]!r} fails its checksum")

    def _payload(self, key: bytes, record: memoryview) -> bytes:
        whole, of_key = record.tobytes(), crc32(key)
        payload = whole[_HEADER_BYTES:]
        if whole[:_HEADER_BYTES] != _HEADER.pack(of_key, crc32(payload, of_key)):
            raise self.failure(key)
        return payload

    def failure(self, key: bytes) -> DamagedIndexError:
        return self.environment.damaged(f"the record {key[:40]!r} fails its checksum")
