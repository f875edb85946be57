"""List the edits, and take the latest back."""

import itertools
from base64 import b64decode
from dataclasses import replace

from asc_index.collection import history, taught
from asc_index.collection.catalog.face_store import FaceStore
from asc_index.collection.catalog.records import PersonEntry, Tag, number_key
from asc_index.collection.catalog.tables import Catalog
from asc_index.collection.history import Changes, Entry
from asc_index.collection.people.edit import drop_if_empty
from asc_index.collection.people.pages import span
from asc_index.collection.people.results import Edit, History
from asc_index.display import count_of
from asc_index.errors import InputError, NotFoundError

_NAMES_SHOWN = 3
_VERBS = {
    "name": "Named",
    "unname": "Took the name from",
    "split": "Split off",
    "unreject": "Withdrew the rejection of",
    "draw": "Drew",
    "erase": "Removed",
    "teach": "Taught",
    "unteach": "Deleted",
    "correct": "Marked",
}


def history_page(catalog: Catalog, offset: int, limit: int | None) -> History:
    total = len(catalog.history)
    chosen = itertools.islice(history.entries(catalog), *span(offset, limit, total))
    return History(total, tuple(itertools.starmap(_described, chosen)))


def clear(catalog: Catalog) -> None:
    for table in (catalog.history, catalog.changes, catalog.joined):
        table.clear()


def undo(catalog: Catalog, expected: int | None) -> tuple[Edit, list[int]]:
    """Returns the edit, and the faces that must be sorted into people again."""
    number, entry = next(history.entries(catalog), (0, None))
    if entry is None:
        raise NotFoundError("there is no edit to undo")
    if expected not in (None, number):
        latest = _described(number, entry).summary
        raise InputError(f"edit {expected} is not the latest, which is {number}: {latest}")
    changes = history.changes_of(catalog, number)
    history.drop(catalog, number)
    if entry.action != "import":  # the files that it read keep their names
        history.note_lost_names(catalog, changes, undone=True)
    for table, key, before, after in reversed(changes.kept):
        if history.raw_record(catalog, table, bytes.fromhex(key)) != after:
            continue  # a build has changed it since
        if before is None:
            catalog.writer.delete(table, bytes.fromhex(key))
        else:
            catalog.writer.put(table, bytes.fromhex(key), b64decode(before))
    store = FaceStore(catalog)
    _bring_back(store, changes)
    released = _restore_people(catalog, changes, number, is_grouping=entry.action == "group")
    for face in filter(catalog.faces.__contains__, changes.drawn):
        store.delete_from_photo(face)
    store.flush()
    _restore_marks(catalog, changes)
    return _described(number, entry), released


def _bring_back(store: FaceStore, changes: Changes) -> None:
    catalog = store.catalog
    for face, removed in changes.removed.items():
        digest = bytes.fromhex(removed["photo"])
        photo = catalog.photos.get(digest)
        if photo is None or photo.forgotten or face in catalog.faces:
            continue
        for table, value in removed["records"].items():
            catalog.writer.put(table, number_key(face), b64decode(value))
        photo = replace(photo, faces=tuple(dict.fromkeys((*photo.faces, face))))
        if removed["epoch"] != catalog.meta["epoch"]:
            catalog.shelved.discard(face)
            photo = replace(photo, epoch=0)  # the next build describes it with today's models
        elif catalog.has_copies(digest):
            store.restore(face)
        catalog.photos[digest] = photo


def _restore_people(
    catalog: Catalog, changes: Changes, number: int, is_grouping: bool
) -> list[int]:
    tags = {face: before for face, (before, _) in changes.tags.items() if face in catalog.faces}
    tags |= {face: Tag() for face in changes.drawn if face in catalog.faces}
    # What builds have suggested since rests on the edit, so those faces are sorted anew.
    touched = {catalog.tag(face).person for face in tags}.union(changes.names)
    members = [face for person in touched if person for face in catalog.faces_of(person)]
    made = {person for person, (before, _) in changes.names.items() if before is None}
    released = []
    for face in {*members, *(catalog.joined.keys() if is_grouping else ())}.difference(tags):
        tag = catalog.tag(face)
        if tag.person in made or (not tag.confirmed and (catalog.joined.get(face) or 0) >= number):
            tags[face] = Tag(None, False, tag.rejected)
            catalog.unsorted[face] = b""
            released.append(face)
    for person, (before, _) in changes.names.items():
        if before is not None:
            entry = catalog.people.get(person) or PersonEntry()
            catalog.set_person(person, entry._replace(name=before or None))
    catalog.set_tags(tags)
    drop_if_empty(catalog, changes.names)
    return released


def _restore_marks(catalog: Catalog, changes: Changes) -> None:
    for face, marks in changes.marks.items():
        if face in catalog.faces:
            catalog.marks[face] = marks or None
    for name in changes.attributes:
        if changes.taught.get(name) is False:  # the edit made it
            taught.drop(catalog, name)
        elif name in changes.taught or name in catalog.writer.attribute_names:
            taught.train(catalog, name)


def _described(number: int, entry: Entry) -> Edit:
    faces = max(entry.counts)
    verb = _VERBS.get(entry.action) or entry.action.capitalize().removesuffix("e") + "ed"
    names = [" to ".join(dict.fromkeys(filter(None, pair))) for _, *pair in entry.names]
    names += entry.attributes
    if len(names) > _NAMES_SHOWN:
        names[_NAMES_SHOWN:] = [f"and {len(names) - _NAMES_SHOWN:,} more"]
    if faces:
        verb += f" {count_of(faces, 'face')}{':' * bool(names)}"
    return Edit(number, entry.time, entry.action, f"{verb} {', '.join(names)}".strip(), faces)
