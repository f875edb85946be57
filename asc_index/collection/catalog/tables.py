"""Typed access to the collection's tables inside one engine transaction."""

import io
import json
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from asc_index.collection.catalog.census import Census
from asc_index.collection.catalog.records import (
    DIGEST_SIZE,
    FOLDER_KEY_SIZE,
    CopyEntry,
    FaceEntry,
    FileEntry,
    PersonEntry,
    PhotoEntry,
    Root,
    Tag,
    TaughtEntry,
    group_key,
    key_number,
    key_root,
    number_key,
    pack_json,
    root_key,
)
from asc_index.collection.catalog.typed_table import Table, as_writer
from asc_index.engine import Contents, Engine, Reader, Writer
from asc_index.errors import DamagedIndexError, NotFoundError

FACE_ID_LIMIT = 2**53  # JavaScript holds integers below this exactly
UNFINISHED = "unfinished"  # a key in `meta`, from a build's first change until its end
_NO_TAG = Tag()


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


class Crops(Table[int, bytes]):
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


class Catalog:
    """The tables of one transaction: a reader's snapshot, or a writer's."""

    def __init__(self, transaction: Contents) -> None:
        self.transaction = transaction

        def table(name: str, keys: Any, values: Any, bulky: bool = False) -> Table[Any, Any]:
            """All are mirrored, but for `bulky` ones, which a build must be able to make again."""
            if not bulky and isinstance(transaction, Writer):
                transaction.mirror(name)
            return Table(transaction, name, keys, values)

        self.meta: Table[str, Any] = table("meta", _TEXT, _JSON)
        self.models: Table[str, bytes] = table("models", _TEXT, _RAW, bulky=True)
        self.roots: Table[int, Root] = table("roots", (root_key, key_root), _record(Root))
        self.files: Table[bytes, FileEntry] = table("files", _RAW, _record(FileEntry))
        self.photos: Table[bytes, PhotoEntry] = table("photos", _RAW, _record(PhotoEntry))
        # Its keys are photo + file.
        self.copies: Table[bytes, CopyEntry] = table("copies", _RAW, _record(CopyEntry))
        self.faces: Table[int, FaceEntry] = table("faces", _NUMBER, _record(FaceEntry))
        self.crops = Crops(transaction, "crops", _NUMBER, _RAW)  # bulky too
        self.appearance: Table[int, np.ndarray] = table(
            "appearance", _NUMBER, _HALF_FLOATS, bulky=True
        )
        self.shelved: Table[int, bytes] = table("shelved", _NUMBER, _RAW, bulky=True)
        self.shelved_words: Table[int, np.ndarray] = table(
            "shelved_words", _NUMBER, _HALF_FLOATS, bulky=True
        )
        self.people: Table[int, PersonEntry] = table("people", _NUMBER, _record(PersonEntry))
        self.named: Table[int, str] = table("named", _NUMBER, _TEXT)  # the people with a name
        self.groups: Table[bytes, bytes] = table("groups", _RAW, _RAW)  # the others, by size
        self.tags: Table[int, Tag] = table("tags", _NUMBER, _record(Tag))
        # Its keys are person + face, and its values say whether the face is confirmed.
        self.members: Table[bytes, bool] = table("members", _RAW, _FLAG)
        self.rejections: Table[bytes, bytes] = table("rejections", _RAW, _RAW)  # person + face
        self.unsorted: Table[int, bytes] = table("unsorted", _NUMBER, _RAW)
        self.marks: Table[int, dict[str, bool]] = table("marks", _NUMBER, _JSON)
        self.taught: Table[bytes, TaughtEntry] = table("taught", _RAW, _record(TaughtEntry))
        self.phrases: Table[bytes, Any] = table("phrases", _RAW, _JSON)  # of taught attributes
        self.adjustments: Table[bytes, bytes] = table("adjustments", _RAW, _RAW)  # name + epoch
        self.history: Table[int, Any] = table("history", _NUMBER, _JSON)  # see collection/history
        self.changes: Table[bytes, Any] = table("changes", _RAW, _JSON)  # edit + part
        # The latest edit at the time that a build suggested a face's person.
        self.joined: Table[int, int] = table("joined", _NUMBER, _JSON)
        # By photo: the boxes that the user took a name from, which sidecars must lose too.
        self.retracted: Table[bytes, list[list[int]]] = table("retracted", _RAW, _JSON)
        # Annotated faces that were not found again when their photo was edited.
        self.unplaced: Table[int, bytes] = table("unplaced", _NUMBER, _RAW)
        self.census = Census(transaction)
        self.files.on_change = self.census.file_changed
        self.photos.on_change = self.census.photo_changed
        self.copies.on_change = self.census.copy_changed
        self.people.on_change = self.census.person_changed

    @property
    def face_tables(self) -> tuple[Table[int, Any], ...]:
        """All tables that are keyed by face, but for `tags`."""
        described = self.faces, self.crops, self.appearance, self.shelved, self.shelved_words
        return *described, self.marks, self.unsorted, self.joined, self.unplaced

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

    def share(self) -> tuple[int, int]:
        number, count = self.meta.get("shard") or (0, 1)
        return number, count

    def takes(self, photo: bytes) -> bool:
        """Whether a photo belongs here. Only a shard of a larger collection refuses any."""
        number, count = self.share()
        return key_number(photo) % count == number

    def face(self, face: int) -> FaceEntry:
        """A face that the user asked for by its id."""
        entry = self.faces.get(face) if 0 <= face < FACE_ID_LIMIT else None
        if entry is None:
            raise NotFoundError(f"the index has no face {face}")
        return entry

    def searchable(self, faces: Iterable[int]) -> np.ndarray:
        """The ids of those of the faces that are in the engine."""
        ids = np.array([face for face in faces if 0 <= face < FACE_ID_LIMIT], np.int64)
        return ids[self.transaction.contains(ids)] if ids.size else ids

    def copies_of(self, photo: bytes) -> Iterator[bytes]:
        """The keys of the files that hold this photo now."""
        return (key[DIGEST_SIZE:] for key in self.copies.keys(photo))

    def has_copies(self, photo: bytes) -> bool:
        return next(self.copies_of(photo), None) is not None

    def paths_of(self, photo: bytes) -> list[str]:
        """A photo's full paths, those on roots that are online first."""
        places = [(self.roots[key_root(key)], self.files[key]) for key in self.copies_of(photo)]
        ordered = sorted((root.offline, root.locate(file.path)) for root, file in places)
        return [path for _, path in ordered]

    def path_of(self, file: bytes) -> str:
        return self.roots[key_root(file)].locate(self.files[file].path)

    def sound_crop(self, face: int) -> bytes:
        """A face's crop, or nothing if it is damaged."""
        try:
            return self.crops.get(face) or b""
        except DamagedIndexError:
            return b""

    def metadata_of(self, photo: bytes) -> CopyEntry:
        """A photo's date, position and orientation. A copy with a sidecar knows best."""
        copies = sorted(self.copies.values(photo), key=lambda copy: not copy.has_sidecar)
        fields = zip(*copies, CopyEntry(), strict=True)
        return CopyEntry._make(next((x for x in each if x is not None), None) for each in fields)

    def change_photo(self, photo: bytes, **changes: Any) -> None:
        self.photos[photo] = replace(self.photos[photo], **changes)

    def latest_version(self, photo: bytes) -> bytes:
        """What a photo has become, by all the edits that builds have seen."""
        seen = set()
        while photo not in seen and (entry := self.photos.get(photo)) and entry.successor:
            seen.add(photo)
            photo = entry.successor
        return photo

    def folders_of(self, root: int) -> Iterator[bytes]:
        """The key prefix of each folder that has files under a root."""
        after = None
        while first := next(self.transaction.scan("files", root_key(root), after), None):
            prefix = first[0][:FOLDER_KEY_SIZE]
            yield prefix
            after = prefix + b"\xff" * len(first[0])

    def folder_path(self, prefix: bytes) -> bytes | None:
        """A folder's path under its root, unless none of its files is kept with a path."""
        path = next((file.path for file in self.files.values(prefix) if file.path), None)
        return None if path is None else path.rpartition(b"/")[0]

    def faces_of(self, person: int) -> list[int]:
        return [key_number(key) for key in self.members.keys(number_key(person))]

    def faces_rejected_as(self, person: int) -> list[int]:
        return [key_number(key) for key in self.rejections.keys(number_key(person))]

    def set_person(self, person: int, entry: PersonEntry | None) -> None:
        """Store or delete a person, and keep the lists of names and of groups in step."""
        if before := self.people.get(person):
            self.named.discard(person)
            self.groups.discard(group_key(person, before.faces))
        self.people[person] = entry
        if entry and entry.name:
            self.named[person] = entry.name
        elif entry and entry.faces:
            self.groups[group_key(person, entry.faces)] = b""

    def tag(self, face: int) -> Tag:
        return self.tags.get(face) or _NO_TAG

    def set_tag(self, face: int, tag: Tag) -> None:
        self.set_tags({face: tag})

    def set_tags(self, tags: Mapping[int, Tag], founded: Container[int] = ()) -> None:
        """Store tags, and keep their people in step. The groups in `founded` have no record yet.

        A person ends with its last face. While a rejection refers to it, it stays, unlisted.
        """
        faces: Counter[int] = Counter()
        confirmed: Counter[int] = Counter()
        for face, tag in tags.items():
            before = self.tag(face)
            if before.person is not None:
                self.members.discard(number_key(before.person) + number_key(face))
                faces[before.person] -= 1
                confirmed[before.person] -= before.confirmed
            if tag.person is not None:
                self.members[number_key(tag.person) + number_key(face)] = tag.confirmed
                faces[tag.person] += 1
                confirmed[tag.person] += tag.confirmed
            for person in before.rejected:
                faces[person] += 0
                self.rejections.discard(number_key(person) + number_key(face))
            for person in tag.rejected:
                self.rejections[number_key(person) + number_key(face)] = b""
            self.tags[face] = None if tag == _NO_TAG else tag
        for person, change in faces.items():
            if person in founded:
                self.set_person(person, PersonEntry(None, change, confirmed[person]))
            elif old := self.people[person] if change else self.people.get(person):
                new = PersonEntry(old.name, old.faces + change, old.confirmed + confirmed[person])
                is_needed = new.faces or any(self.rejections.keys(number_key(person)))
                self.set_person(person, new if is_needed else None)

    def name_of(self, face: int) -> str | None:
        person = self.tag(face).person
        return None if person is None else self.people[person].name

    def marks_of(self, face: int) -> dict[str, bool]:
        return self.marks.get(face) or {}

    def is_annotated(self, face: int) -> bool:
        """Whether the user drew, confirmed, rejected or marked a face, which no build can redo."""
        tag = self.tag(face)
        return bool(tag.confirmed or tag.rejected or face in self.marks or self.faces[face].drawn)


@contextmanager
def reading(engine: Engine) -> Iterator[Catalog]:
    """The catalogue of one snapshot."""
    with engine.read() as reader:
        yield Catalog(reader)
