"""One of the engine's tables, with its keys and values as Python objects."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Generic, TypeVar, cast

from asc_index.engine import Contents, Writer
from asc_index.errors import DamagedIndexError

Key = TypeVar("Key")
Value = TypeVar("Value")


def as_writer(transaction: Contents) -> Writer:
    assert isinstance(transaction, Writer), "a snapshot cannot be changed"
    return transaction


class StoredTable(Generic[Key, Value]):
    def __init__(
        self,
        transaction: Contents,
        name: str,
        keys: tuple[Callable[[Key], bytes], Callable[[bytes], Key]],
        values: tuple[Callable[[Value], bytes], Callable[[bytes], Value]],
    ) -> None:
        self._transaction = transaction
        self.name = name
        self.pack_key, self._unpack_key = keys
        self._pack, self._unpack = values
        self._before: dict[Key, Value | None] | None = None
        self._now: dict[Key, Value | None] = {}  # while it is watched: what was read or written
        # Is told the stored key, and the stored value before and after.
        self.on_change: Callable[[bytes, bytes | None, bytes | None], None] | None = None

    def watch(self) -> dict[Key, Value | None]:
        """A mapping that from now on gets each record as it was before its first change."""
        self._before, self._now = {}, {}
        return self._before

    def __setitem__(self, key: Key, value: Value | None) -> None:
        """None deletes the record."""
        if self._before is not None:
            self._before.setdefault(key, self.get(key))
            self._now[key] = value
        data = None if value is None else self._pack(value)
        writer, raw = as_writer(self._transaction), self.pack_key(key)
        old = writer.get(self.name, raw) if self.on_change else None
        if data is None:
            writer.delete(self.name, raw)
        else:
            writer.put(self.name, raw, data)
        if self.on_change and old != data:
            self.on_change(raw, old, data)

    def get(self, key: Key) -> Value | None:
        if key in self._now:
            return self._now[key]
        data = self._transaction.get(self.name, self.pack_key(key))
        value = None if data is None else self._unpack(data)
        if self._before is not None:
            self._now[key] = value
        return value

    def __getitem__(self, key: Key) -> Value:
        """A record that another record refers to, and that must therefore exist."""
        if (value := self.get(key)) is None:
            raise self._lacking()
        return value

    def packed(self, keys: Iterable[Key]) -> list[bytes]:
        """Many such records as they are stored, to be unpacked all at once."""
        records = list(map(partial(self._transaction.get, self.name), map(self.pack_key, keys)))
        if None in records:
            raise self._lacking()
        return cast(list[bytes], records)

    def among(self, keys: Sequence[Key]) -> Iterator[tuple[int, Value]]:
        """The records that some keys have, by their positions. Few keys of many may have one."""
        if len(self) > len(keys):
            found = enumerate(map(self.get, keys))
            return ((row, value) for row, value in found if value is not None)
        rows = {key: row for row, key in enumerate(keys)}
        return ((rows[key], value) for key, value in self.items() if key in rows)

    def _lacking(self) -> DamagedIndexError:
        return DamagedIndexError(
            f"the index lacks a record in its '{self.name}' table: run 'asc-index repair'"
        )

    def __contains__(self, key: Key) -> bool:
        return self._transaction.get(self.name, self.pack_key(key)) is not None

    def __len__(self) -> int:
        return self._transaction.count(self.name)

    def discard(self, key: Key) -> None:
        self[key] = None

    def items(self, prefix: bytes = b"") -> Iterator[tuple[Key, Value]]:
        for key, data in self._transaction.scan(self.name, prefix):
            yield self._unpack_key(key), self._unpack(data)

    def keys(self, prefix: bytes = b"") -> Iterator[Key]:
        return (self._unpack_key(key) for key, _ in self._transaction.scan(self.name, prefix))

    def values(self, prefix: bytes = b"") -> Iterator[Value]:
        return (self._unpack(data) for _, data in self._transaction.scan(self.name, prefix))

    def clear(self) -> None:
        for key in list(self.keys()):
            self.discard(key)
