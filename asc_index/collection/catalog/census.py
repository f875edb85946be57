"""Counts and lists that follow from the files, photos and people, so that nobody scans those.

They are all in one table, which may be dropped: readers then work them out, and the next build
stores them again.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, islice

from asc_index.collection.catalog.records import (
    DIGEST_SIZE,
    FOLDER_KEY_SIZE,
    FileState,
    PersonEntry,
    PhotoEntry,
    pack_json,
)
from asc_index.collection.catalog.typed_table import as_writer
from asc_index.engine import Contents

TABLE = "census"
# The first byte of a key names a list.
MISSING = b"m"  # files
UNREADABLE = b"u"  # files
ORPHANS = b"o"  # photos that have faces, but that no file holds
ERASED = b"e"  # photos of which something was forgotten, with their picture hashes
_FOLDERS = b"f"  # what a build noted of a folder in which it left nothing to do
_COUNTS = b"c"

_LISTED_STATES: dict[int, bytes] = {FileState.MISSING: MISSING, FileState.UNREADABLE: UNREADABLE}

Facts = tuple[list[str], dict[bytes, bytes]]  # what one record counts as, and its list entries


def _file_facts(key: bytes, record: bytes | None) -> Facts:
    if record is None:
        return [], {}
    listed = _LISTED_STATES.get(record[0])
    return [FileState(record[0]).name.lower()], {listed + key: b""} if listed else {}


def _photo_facts(photo: bytes, record: bytes | None, is_held: bool) -> Facts:
    if record is None:
        return [], {}
    entry, listed = PhotoEntry.unpack(record), {}
    if entry.picture and (entry.forgotten or entry.tombstones):
        listed[ERASED + photo] = entry.picture
    if not is_held:
        return [], listed | ({ORPHANS + photo: b""} if entry.faces else {})
    return [f"photos {entry.epoch}", *([] if entry.faces else [f"faceless {entry.epoch}"])], listed


def _person_facts(record: bytes | None) -> Facts:
    entry = PersonEntry.unpack(record) if record else PersonEntry()
    return ["people"] if entry.name and entry.faces else [], {}


class Census:
    def __init__(self, transaction: Contents) -> None:
        self._transaction = transaction

    @property
    def is_stored(self) -> bool:
        return self._transaction.get(TABLE, _COUNTS) is not None

    def counts(self) -> Counter[str]:
        """Files by state, named "people", and held photos as "photos EPOCH", "faceless EPOCH"."""
        stored = self._transaction.get(TABLE, _COUNTS)
        return self._survey[0] if stored is None else Counter(json.loads(stored))

    def listed(self, kind: bytes, prefix: bytes = b"") -> Iterator[tuple[bytes, bytes]]:
        start = kind + prefix
        records = (
            self._transaction.scan(TABLE, start) if self.is_stored else self._survey[1].items()
        )
        return ((key[1:], value) for key, value in records if key.startswith(start))

    def folder_note(self, prefix: bytes) -> bytes | None:
        """It lasts until a record of that folder's files changes."""
        return self._transaction.get(TABLE, _FOLDERS + prefix)

    def note_folder(self, prefix: bytes, note: bytes) -> None:
        self._put({_FOLDERS + prefix: note})

    def is_right(self) -> bool:
        kinds = (MISSING, UNREADABLE, ORPHANS, ERASED)
        lists = {kind + key: value for kind in kinds for key, value in self.listed(kind)}
        return (self.counts(), lists) == self._survey

    def drop(self) -> None:
        self._delete(self._transaction.keys(TABLE))

    def store(self) -> None:
        """Work everything out anew. From then on, the catalogue reports each change."""
        self.drop()
        counts, lists = self._survey
        self._put(lists | {_COUNTS: pack_json(counts)})

    def file_changed(self, key: bytes, old: bytes | None, new: bytes | None) -> None:
        self._delete([_FOLDERS + key[:FOLDER_KEY_SIZE]])
        self._shift(_file_facts(key, old), _file_facts(key, new))

    def photo_changed(self, photo: bytes, old: bytes | None, new: bytes | None) -> None:
        is_held = self._copies_up_to_two(photo) > 0
        self._shift(_photo_facts(photo, old, is_held), _photo_facts(photo, new, is_held))

    def copy_changed(self, key: bytes, old: bytes | None, new: bytes | None) -> None:
        photo, is_held = key[:DIGEST_SIZE], new is not None
        if (old is not None) != is_held and self._copies_up_to_two(photo) == is_held:
            record = self._transaction.get("photos", photo)
            before, after = (_photo_facts(photo, record, held) for held in (not is_held, is_held))
            self._shift(before, after)

    def person_changed(self, key: bytes, old: bytes | None, new: bytes | None) -> None:
        self._shift(_person_facts(old), _person_facts(new))

    def _copies_up_to_two(self, photo: bytes) -> int:
        return len(list(islice(self._transaction.scan("copies", photo), 2)))

    def _shift(self, old: Facts, new: Facts) -> None:
        if old == new or (stored := self._transaction.get(TABLE, _COUNTS)) is None:
            return
        counts = Counter(json.loads(stored))
        counts.update(new[0])
        counts.subtract(old[0])
        self._delete(old[1])
        self._put(new[1] | {_COUNTS: pack_json(+counts)})

    def _put(self, records: dict[bytes, bytes]) -> None:
        for key, value in records.items():
            as_writer(self._transaction).put(TABLE, key, value)

    def _delete(self, keys: Iterable[bytes]) -> None:
        for key in keys:
            as_writer(self._transaction).delete(TABLE, key)

    @cached_property
    def _survey(self) -> tuple[Counter[str], dict[bytes, bytes]]:
        scan = self._transaction.scan
        held = {key[:DIGEST_SIZE] for key, _ in scan("copies")}
        files = (_file_facts(key, record) for key, record in scan("files"))
        photos = (_photo_facts(key, record, key in held) for key, record in scan("photos"))
        people = (_person_facts(record) for _, record in scan("people"))
        counts: Counter[str] = Counter()
        lists: dict[bytes, bytes] = {}
        for names, listed in chain(files, photos, people):
            counts.update(names)
            lists.update(listed)
        return counts, lists
