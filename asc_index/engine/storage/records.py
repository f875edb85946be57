"""Checksummed records in one transaction: small values, and arrays that are read in place.

A record is the CRC-32 of its key, the CRC-32 of its key and payload, and the payload.
"""

import struct
import threading
from collections.abc import Iterator
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import DTypeLike

from asc_index.engine.storage.environment import Environment, Transaction

MAX_KEY_BYTES = 511
_HEADER = struct.Struct("<II")
_HEADER_BYTES = _HEADER.size
# LMDB starts a large value 16 bytes into a page, so this puts an array on a cache line.
_ARRAY_START = 48
_ARRAY_PADDING = bytes(_ARRAY_START - _HEADER_BYTES)
_MAX_REMEMBERED = 200_000


class Records:
    """With `trusting`, an array is verified at its first touch in this process; else always."""

    __slots__ = ("_fetching", "environment", "transaction", "trusting")

    def __init__(
        self, environment: Environment, transaction: Transaction, trusting: bool = False
    ) -> None:
        self.environment = environment
        self.transaction: Any = transaction
        self.trusting = trusting
        self._fetching = threading.Lock()  # the threads of a batch of queries share a transaction

    def get(self, key: bytes) -> bytes | None:
        record = self.transaction.get(key)
        if record is None:
            self._seek(key)
            return None
        return self._payload(key, record)

    def scan(self, prefix: bytes, start: bytes) -> Iterator[tuple[bytes, bytes]]:
        """The records from `start` on, while their keys begin with `prefix`."""
        cursor = self._seek(start)
        if cursor is None:
            return
        for key_view, record in cursor.iternext():
            key = key_view.tobytes()
            if not key.startswith(prefix):
                self._verify_key(key, record)
                return
            yield key, self._payload(key, record)

    def keys(self, prefix: bytes) -> list[bytes]:
        cursor = self.transaction.cursor()
        keys = []
        if cursor.set_range(prefix):
            for key in map(bytes, cursor.iternext(values=False)):
                if not key.startswith(prefix):
                    break
                keys.append(key)
        return keys

    def array(self, key: bytes, dtype: DTypeLike, count: int) -> np.ndarray:
        """A view that dies with the transaction, or with its next write."""
        with self._fetching:
            record = self.transaction.get(key)
        if record is None or len(record) != _ARRAY_START + count * np.dtype(dtype).itemsize:
            raise self.environment.damaged(f"the record {key!r} is missing or of the wrong size")
        verified = self.environment.verified
        header = bytes(record[:_HEADER_BYTES])
        if not self.trusting or verified.get(key) != header:
            self._verify(key, header, record[_HEADER_BYTES:])
            if len(verified) > _MAX_REMEMBERED:
                verified.clear()
            if self.trusting:
                verified[key] = header
        view = np.frombuffer(record, dtype, count, _ARRAY_START)
        return view if view.flags.aligned else view.copy()

    def put(self, key: bytes, *payload: Any, last: bool = False) -> bool:
        """Store the joined buffers, and say whether the key is new.

        `last` promises that no key sorts after this one, which lets LMDB fill its pages.
        """
        checksum = of_key = crc32(key)
        for part in payload:
            checksum = crc32(part, checksum)
        record = b"".join((_HEADER.pack(of_key, checksum), *payload))
        if self.transaction.put(key, record, overwrite=False, append=last):
            return True
        self.transaction.put(key, record)
        return False

    def put_array(self, key: bytes, *arrays: np.ndarray) -> None:
        flat = (np.ascontiguousarray(array).reshape(-1).view(np.uint8) for array in arrays)
        self.put(key, _ARRAY_PADDING, *flat)

    def delete(self, key: bytes) -> bool:
        return bool(self.transaction.delete(key))

    def delete_all(self, prefix: bytes) -> None:
        for key in self.keys(prefix):
            self.delete(key)

    def _seek(self, key: bytes) -> Any:
        """A cursor at the first key from `key` on, or None if there is none.

        An altered key would hide its record, or mislead the search for another. Either way the
        search ends beside it, so sound neighbours in the right order prove that nothing is lost.
        """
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
        whole = record.tobytes()
        payload = whole[_HEADER_BYTES:]
        self._verify(key, whole[:_HEADER_BYTES], payload)
        return payload

    def _verify(self, key: bytes, header: bytes, payload: bytes | memoryview) -> None:
        of_key = crc32(key)
        if header != _HEADER.pack(of_key, crc32(payload, of_key)):
            raise self.environment.damaged(f"the record {key[:40]!r} fails its checksum")
