"""The history of annotations: what each edit changed, so that it can be taken back.

An edit is a small entry in the `history` table, and its changes are in `changes`, in one part for
each commit that it took.
"""

from base64 import b64encode
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Self, TypeVar

from asc_index.collection.catalog.face_store import FaceStore
from asc_index.collection.catalog.records import Tag, number_key
from asc_index.collection.catalog.tables import Catalog
from asc_index.collection.catalog.typed_table import Table

Key = TypeVar("Key")

_NEWEST = 2**63  # less an edit's number, it is the key: the latest edit sorts first


@dataclass
class Changes:
    """What some commits changed. Where one value is given, it is the one from before."""

    tags: dict[int, tuple[Tag, Tag]] = field(default_factory=dict)
    # None for nobody, and empty text for an unnamed group.
    names: dict[int, tuple[str | None, str | None]] = field(default_factory=dict)
    marks: dict[int, dict[str, bool]] = field(default_factory=dict)
    taught: dict[str, bool] = field(default_factory=dict)  # trained or deleted; whether it existed
    attributes: list[str] = field(default_factory=list)  # all that were marked or taught
    drawn: list[int] = field(default_factory=list)
    removed: dict[int, dict[str, Any]] = field(default_factory=dict)  # photo, epoch and records
    kept: list[list[Any]] = field(default_factory=list)  # table, key, value before and after

    def __bool__(self) -> bool:
        renames = any(before != after for before, after in self.names.values())
        return renames or any(
            (self.tags, self.marks, self.taught, self.drawn, self.removed, self.kept)
        )

    def pack(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value}

    @classmethod
    def unpack(cls, fields: dict[str, Any]) -> Self:
        for name in {"tags", "names", "marks", "removed"} & fields.keys():
            fields[name] = {int(key): value for key, value in fields[name].items()}
        changes = cls(**fields)
        for face, pair in changes.tags.items():
            before, after = (Tag(person, flag, tuple(others)) for person, flag, others in pair)
            changes.tags[face] = before, after
        return changes

    def extend(self, later: "Changes") -> None:
        for face, (before, after) in later.tags.items():
            self.tags[face] = self.tags.get(face, (before,))[0], after
        for person, (old, new) in later.names.items():
            self.names[person] = self.names.get(person, (old,))[0], new
        self.marks, self.taught = later.marks | self.marks, later.taught | self.taught
        self.attributes = sorted({*self.attributes, *later.attributes})
        self.drawn += later.drawn
        self.removed |= later.removed
        self.kept += later.kept


@dataclass
class Entry:
    """What the list of edits shows of one."""

    action: str
    time: str
    parts: int = 0
    counts: tuple[int, ...] = (0, 0, 0)  # of faces: tagged, marked, and drawn or removed
    names: list[list[Any]] = field(default_factory=list)  # person, name before and after
    attributes: list[str] = field(default_factory=list)


class Recording:
    """Notes one edit, which may take several commits.

    If another edit comes between two of them, the rest is a new edit, so that undo can always go
    back in the order in which things happened.
    """

    def __init__(self, action: str) -> None:
        self.action = action
        self._number = 0

    @contextmanager
    def part(self, catalog: Catalog) -> Iterator[Self]:
        """Note what is changed through `catalog` inside the block."""
        self._catalog = catalog
        self._changes = changes = Changes()
        tags, people, marks = catalog.tags.watch(), catalog.people.watch(), catalog.marks.watch()
        taught, faces = catalog.taught.watch(), catalog.faces.watch()
        yield self

        involved = set(people)
        for face, tag in tags.items():
            before, after = tag or Tag(), catalog.tag(face)
            if before != after:
                changes.tags[face] = before, after
                if before.rejected != after.rejected:
                    involved.update(set(before.rejected).symmetric_difference(after.rejected))
        for person in involved:
            now = catalog.people.get(person)
            was = people.get(person, now)
            changes.names[person] = was and (was.name or ""), now and (now.name or "")
        marked: set[str] = set()
        for face, old in marks.items():
            if differences := (old or {}).items() ^ catalog.marks_of(face).items():
                changes.marks[face] = old or {}
                marked.update(name for name, _ in differences)
        for key, earlier in taught.items():
            if (present := catalog.taught.get(key)) != earlier and (entry := earlier or present):
                changes.taught[entry.name] = earlier is not None
        changes.attributes = sorted(marked.union(changes.taught))
        changes.drawn = [face for face, was in faces.items() if not was and face in catalog.faces]
        for record in changes.kept:
            record.append(raw_record(catalog, record[0], bytes.fromhex(record[1])))
        changes.kept = [record for record in changes.kept if record[2] != record[3]]
        if changes:
            note_lost_names(catalog, changes, undone=False)
            self._store(changes)

    def keep(self, table: Table[Key, Any], key: Key) -> None:
        """Note a record of another table, before it is changed."""
        raw = table.pack_key(key)
        record = [table.name, raw.hex(), raw_record(self._catalog, table.name, raw)]
        self._changes.kept.append(record)

    def remove_face(self, store: FaceStore, face: int) -> None:
        """Delete a face, keeping all that is needed to bring it back."""
        catalog = self._catalog
        _note_lost_name(catalog, face)
        store.shelve(face)  # which turns the engine's row into a record
        names = (table.name for table in catalog.face_tables if face in table)
        self._changes.removed[face] = {
            "photo": catalog.faces[face].photo.hex(),
            "epoch": catalog.meta["epoch"],
            "records": {name: raw_record(catalog, name, number_key(face)) for name in names},
        }
        store.delete_from_photo(face)

    def _store(self, changes: Changes) -> None:
        catalog = self._catalog
        stored = catalog.history.get(_NEWEST - self._number)
        if stored and self._number == catalog.meta["edits"]:
            entry = Entry(**stored)
        else:
            self._number = catalog.count_up("edits")
            entry = Entry(self.action, datetime.now().astimezone().isoformat(timespec="seconds"))
        _append(catalog, self._number, entry, changes)


def undoable(catalog: Catalog, action: str) -> AbstractContextManager[Recording]:
    """Make one edit of what the block does to tags, people, marks and drawn faces."""
    return Recording(action).part(catalog)


def entries(catalog: Catalog) -> Iterator[tuple[int, Entry]]:
    """Each edit with its number, the latest first."""
    return ((_NEWEST - key, Entry(**fields)) for key, fields in catalog.history.items())


def changes_of(catalog: Catalog, number: int) -> Changes:
    changes = Changes()
    for part in catalog.changes.values(number_key(number)):
        changes.extend(Changes.unpack(part))
    return changes


def drop(catalog: Catalog, number: int) -> None:
    catalog.history.discard(_NEWEST - number)
    for key in list(catalog.changes.keys(number_key(number))):
        catalog.changes.discard(key)


def note_lost_names(catalog: Catalog, changes: Changes, undone: bool) -> None:
    """Remember where an edit, or its undoing, may take a name away.

    An export removes only those of its earlier names. That the index lacks a name proves nothing:
    it may be a new one, which has yet to import the sidecars.
    """
    old, new = (1, 0) if undone else (0, 1)
    named = {person: pair[new] for person, pair in changes.names.items() if pair[old]}
    faces = {
        face
        for face, tags in changes.tags.items()
        if tags[old].person in named and tags[old].person != tags[new].person
    }
    faces.update(f for person, name in named.items() if not name for f in catalog.faces_of(person))
    for face in faces:
        _note_lost_name(catalog, face)


def _note_lost_name(catalog: Catalog, face: int) -> None:
    if (entry := catalog.faces.get(face)) and entry.page == 0:
        boxes = catalog.retracted.get(entry.photo) or []
        if list(entry.box) not in boxes:
            catalog.retracted[entry.photo] = [*boxes, list(entry.box)]


def raw_record(catalog: Catalog, table: str, key: bytes) -> str | None:
    data = catalog.transaction.get(table, key)
    return None if data is None else b64encode(data).decode()


def wipe(
    catalog: Catalog,
    faces: Iterable[int] = (),
    people: Iterable[int] = (),
    photos: Iterable[bytes] = (),
) -> None:
    """Take what was just erased out of the history. The rest of each edit can still be undone."""
    faces, people, digests = set(faces), set(people), {photo.hex() for photo in photos}
    for digest in digests:
        catalog.retracted.discard(bytes.fromhex(digest))
    edits = [(number, entry, changes_of(catalog, number)) for number, entry in entries(catalog)]
    for _, _, changes in edits:
        people |= _former_selves(changes, people)
        for face, removed in changes.removed.items():
            # Its picture must not outlive its photo, nor the means of asking to forget it.
            is_gone = not catalog.has_copies(bytes.fromhex(removed["photo"]))
            owner = changes.tags[face][0].person if face in changes.tags else None
            if is_gone or removed["photo"] in digests or owner in people:
                faces.add(face)
    keys = digests | {number_key(face).hex() for face in faces}
    revivable: set[int | None] = set()  # people whom the undoing of a later edit brings back
    for number, entry, changes in edits:
        left = _without(changes, faces, people, keys)
        revivable.update(p for tag, _ in left.tags.values() for p in (tag.person, *tag.rejected))
        left.names = {p: n for p, n in left.names.items() if p in revivable or p in catalog.people}
        if left != changes:
            drop(catalog, number)
            if left:
                _append(catalog, number, Entry(entry.action, entry.time), left)


def _former_selves(changes: Changes, people: set[int]) -> set[int]:
    """Those who ended in this edit by becoming one of `people`. Their names are theirs too."""
    sources = {before.person for before, after in changes.tags.values() if after.person in people}
    return {p for p, (_, after) in changes.names.items() if after is None and p in sources}


def _without(changes: Changes, faces: set[int], people: set[int], keys: set[str]) -> Changes:
    def clean(tag: Tag) -> Tag:
        rejected = tuple(each for each in tag.rejected if each not in people)
        return Tag(None, False, rejected) if tag.person in people else Tag(*tag[:2], rejected)

    tags = {f: (clean(old), clean(new)) for f, (old, new) in changes.tags.items() if f not in faces}
    return replace(
        changes,
        tags={face: (old, new) for face, (old, new) in tags.items() if old != new},
        names={person: pair for person, pair in changes.names.items() if person not in people},
        marks={face: marks for face, marks in changes.marks.items() if face not in faces},
        drawn=[face for face in changes.drawn if face not in faces],
        removed={face: kept for face, kept in changes.removed.items() if face not in faces},
        kept=[record for record in changes.kept if record[1] not in keys],
    )


def _append(catalog: Catalog, number: int, entry: Entry, changes: Changes) -> None:
    catalog.changes[number_key(number) + number_key(entry.parts)] = changes.pack()
    entry.parts += 1
    added = len(changes.tags), len(changes.marks), len(changes.drawn) + len(changes.removed)
    entry.counts = tuple(map(sum, zip(entry.counts, added, strict=True)))
    listed = {person for person, *_ in entry.names}
    entry.names += [
        [p, *pair] for p, pair in changes.names.items() if any(pair) and p not in listed
    ]
    entry.attributes = sorted({*entry.attributes, *changes.attributes})
    catalog.history[_NEWEST - number] = vars(entry)
