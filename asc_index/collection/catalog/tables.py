"""Typed access to the collection's tables inside one engine transaction."""

import io
import json
from collections.abc import Callable
from typing import Any

import numpy as np

from asc_index.collection.catalog.census import Census
from asc_index.collection.catalog.records import (
    CopyEntry,
    FaceEntry,
    FileEntry,
    PersonEntry,
    PhotoEntry,
    Removal,
    Root,
    Tag,
    TaughtEntry,
    key_number,
    key_root,
    number_key,
    pack_json,
    root_key,
)
from asc_index.collection.catalog.typed_table import StoredTable, as_writer
from asc_index.engine import Contents, Reader, Writer
from asc_index.errors import DamagedIndexError

_RAW = (bytes, bytes)
_NUMBER = (number_key, key_number)
_TEXT = (str.encode, bytes.decode)
_FLAG = (lambda flag: b"1" if flag else b"", bool)
_JSON = (pack_json, json.loads)
_HALF_FLOATS = (
    lambda array: array.astype("<f2").tobytes(),
    lambda data: np.frombuffer(data, "<f2"),
)


def _record(kind: Any) -> tuple[Callable[[Any], bytes], Callable[[bytes], Any]]:
    return kind.pack, kind.unpack


class Crops(StoredTable[int, bytes]):
    def __getitem__(self, face: int) -> bytes:
        """Blank if it is damaged, so that one crop blocks nothing else. `get` raises instead."""
        try:
            return super().__getitem__(face)
        except DamagedIndexError:
            return self.blank()

    @staticmethod
    def blank() -> bytes:
        from PIL import Image

        Image.new("RGB", (32, 32), "grey").save(data := io.BytesIO(), "JPEG")
        return data.getvalue()


class Tables:
    """The tables of one transaction. Each has one owner: tests/test_owners.py lists them."""

    def __init__(self, transaction: Contents) -> None:
        self.transaction = transaction

        def table(name: str, keys: Any, values: Any, bulky: bool = False) -> StoredTable[Any, Any]:
            """All are mirrored, but for `bulky` ones, which a build must be able to make again."""
            if not bulky and isinstance(transaction, Writer):
                transaction.mirror(name)
            return StoredTable(transaction, name, keys, values)

        self.meta: StoredTable[str, Any] = table("meta", _TEXT, _JSON)
        self.models: StoredTable[str, bytes] = table("models", _TEXT, _RAW, bulky=True)
        self.roots: StoredTable[int, Root] = table("roots", (root_key, key_root), _record(Root))
        self.files: StoredTable[bytes, FileEntry] = table("files", _RAW, _record(FileEntry))
        self.photos: StoredTable[bytes, PhotoEntry] = table("photos", _RAW, _record(PhotoEntry))
        # Its keys are photo + file.
        self.copies: StoredTable[bytes, CopyEntry] = table("copies", _RAW, _record(CopyEntry))
        self.faces: StoredTable[int, FaceEntry] = table("faces", _NUMBER, _record(FaceEntry))
        self.crops = Crops(transaction, "crops", _NUMBER, _RAW)  # bulky too
        self.appearance: StoredTable[int, np.ndarray] = table(
            "appearance", _NUMBER, _HALF_FLOATS, bulky=True
        )
        self.shelved: StoredTable[int, bytes] = table("shelved", _NUMBER, _RAW, bulky=True)
        self.shelved_words: StoredTable[int, np.ndarray] = table(
            "shelved_words", _NUMBER, _HALF_FLOATS, bulky=True
        )
        # By photo: the small picture that waits for the pass for words.
        self.overviews: StoredTable[bytes, bytes] = table("overviews", _RAW, _RAW, bulky=True)
        self.people: StoredTable[int, PersonEntry] = table("people", _NUMBER, _record(PersonEntry))
        self.named: StoredTable[int, str] = table("named", _NUMBER, _TEXT)  # the people with a name
        self.groups: StoredTable[bytes, bytes] = table("groups", _RAW, _RAW)  # the others, by size
        # True for a stranger; False for a group of statues or animals that the user brought back.
        self.hidden: StoredTable[int, bool] = table("hidden", _NUMBER, _JSON)
        self.tags: StoredTable[int, Tag] = table("tags", _NUMBER, _record(Tag))
        # Its keys are person + face, and its values say whether the face is confirmed.
        self.members: StoredTable[bytes, bool] = table("members", _RAW, _FLAG)
        # Its keys are person + face too.
        self.rejections: StoredTable[bytes, bytes] = table("rejections", _RAW, _RAW)
        # The faces that have yet to be compared with the known people.
        self.unsorted: StoredTable[int, bytes] = table("unsorted", _NUMBER, _RAW)
        self.marks: StoredTable[int, dict[str, bool]] = table("marks", _NUMBER, _JSON)
        self.taught: StoredTable[bytes, TaughtEntry] = table("taught", _RAW, _record(TaughtEntry))
        # The phrases that taught attributes started from.
        self.phrases: StoredTable[bytes, Any] = table("phrases", _RAW, _JSON)
        # Its keys are attribute + epoch.
        self.adjustments: StoredTable[bytes, bytes] = table("adjustments", _RAW, _RAW)
        self.history: StoredTable[int, Any] = table("history", _NUMBER, _JSON)
        self.undone: StoredTable[int, Any] = table("undone", _NUMBER, _JSON)  # edits to redo
        self.diffs: StoredTable[bytes, Any] = table("diffs", _RAW, _JSON)  # edit + part
        # The faces that took over a face's annotations, each with the latest edit at that time.
        self.heirs: StoredTable[int, list[list[int]]] = table("heirs", _NUMBER, _JSON)
        # The latest edit at the time that a build suggested a face's person.
        self.joined: StoredTable[int, int] = table("joined", _NUMBER, _JSON)
        # By photo: the boxes that the user took a name from, which sidecars must lose too.
        self.retracted: StoredTable[bytes, list[list[int]]] = table("retracted", _RAW, _JSON)
        # Annotated faces that were not found again when their photo was edited.
        self.unplaced: StoredTable[int, bytes] = table("unplaced", _NUMBER, _RAW)
        self.removed: StoredTable[int, Removal] = table("removed", _NUMBER, _record(Removal))
        self.shares: StoredTable[bytes, Any] = table("shares", _RAW, _JSON)  # by a token's hash
        self.census = Census(transaction)
        self.files.on_change = self.census.file_changed
        self.photos.on_change = self.census.photo_changed
        self.copies.on_change = self.census.copy_changed
        self.people.on_change = self.census.person_changed

    @property
    def description_tables(self) -> tuple[StoredTable[int, Any], ...]:
        """Those that have a record for every face."""
        return self.faces, self.crops, self.appearance

    @property
    def state_tables(self) -> tuple[StoredTable[int, Any], ...]:
        """Those that have a record for some faces that are not live."""
        return self.shelved, self.shelved_words, self.unplaced, self.removed

    @property
    def annotation_tables(self) -> tuple[StoredTable[int, Any], ...]:
        """Those by face that only a face which is not removed can have, apart from `tags`."""
        return self.marks, self.unsorted, self.joined

    @property
    def reader(self) -> Reader:
        """The transaction of a catalogue that was opened for reading, which can search."""
        assert isinstance(self.transaction, Reader), "only a snapshot can be searched"
        return self.transaction

    @property
    def writer(self) -> Writer:
        """The transaction of a catalogue that was opened for writing."""
        return as_writer(self.transaction)

    def count_up(self, counter: str, step: int = 1) -> int:
        """Add to a counter and return its new value."""
        self.meta[counter] = value = int(self.meta.get(counter) or 0) + step
        return value
