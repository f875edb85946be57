"""List the edits, take the latest back, and do it again. A redo is the undoing of an undo."""

import itertools
from dataclasses import replace
from typing import Protocol

from asc_index.collection.annotations import history
from asc_index.collection.annotations.editing import recording
from asc_index.collection.annotations.history import Diff, Entry
from asc_index.collection.annotations.results import Edit, History
from asc_index.collection.annotations.roster import page_bounds
from asc_index.collection.annotations.store import (
    drop_if_empty,
    heirs_of,
    set_hidden,
    set_person,
    set_tags,
)
from asc_index.collection.annotations.taught import set_lesson
from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.records import PersonEntry, Tag
from asc_index.display import count_of
from asc_index.errors import InputError, NotAllowedError, NotFoundError

_NAMES_SHOWN = 3
_VERBS = {
    "name": "Named",
    "unname": "Took the name from",
    "split": "Split off",
    "unreject": "Withdrew the rejection of",
    "hide": "Hid",
    "unhide": "Unhid",
    "draw": "Drew",
    "erase": "Removed",
    "teach": "Taught",
    "unteach": "Deleted",
    "correct": "Marked",
}


class FaceSteps(Protocol):
    """What undo needs of the faces' lifecycle."""

    def remove(self, face: int) -> None: ...

    def revive(self, face: int) -> None: ...

    def flush(self) -> None: ...


def history_page(catalog: Catalog, offset: int, limit: int | None) -> History:
    total = len(catalog.history)
    chosen = itertools.islice(history.entries(catalog), *page_bounds(offset, limit, total))
    undone = next(itertools.starmap(_described, history.undone_entries(catalog)), None)
    return History(total, tuple(itertools.starmap(_described, chosen)), undone)


def step_back(
    catalog: Catalog, steps: FaceSteps, expected: int | None, is_redo: bool
) -> tuple[Edit, list[int]]:
    """Undo the latest edit or the latest undo. Also returns the faces to sort into people again."""
    verb, which = ("redo", "the next") if is_redo else ("undo", "the latest")
    waiting = history.undone_entries(catalog) if is_redo else history.entries(catalog)
    number, entry = next(waiting, (0, None))
    if entry is None:
        raise NotFoundError(f"there is no edit to {verb}")
    edit = _described(number, entry)
    if history.author() not in (None, entry.by):
        raise NotAllowedError(f"{which} edit is someone else's, so you cannot {verb} it")
    if expected not in (None, number):
        raise InputError(f"edit {expected} is not {which}, which is {number}: {edit.summary}")
    diff = _with_heirs(catalog, history.diff_of(catalog, number), number)
    # The files that an import read keep their names.
    with recording(catalog, retracts=entry.action != "import") as reverse:
        _restore_faces(catalog, steps, diff)
        released = _restore_people(catalog, diff, number, is_grouping=entry.action == "group")
        for face, (marks, _) in diff.marks.items():
            if catalog.has_face(face):
                catalog.marks[face] = marks or None
        for name, (lesson, _) in diff.lessons.items():
            set_lesson(catalog, name, lesson)
        for key, (value, _) in diff.options.items():
            catalog.meta[key] = value
        steps.flush()
    history.drop(catalog, number)
    history.append(catalog, number, replace(entry, parts=0), reverse, is_undone=not is_redo)
    return edit, released


def _with_heirs(catalog: Catalog, diff: Diff, number: int) -> Diff:
    """The diff as it also applies to the faces that a build has since handed its outcome to."""

    def said(tag: Tag) -> object:
        return tag.confirmed and tag.person, tag.rejected

    for face in catalog.heirs.keys():
        for heir in heirs_of(catalog, face, since=number):
            if face in diff.tags and said(diff.tags[face][1]) == said(catalog.tag(heir)):
                diff.tags.setdefault(heir, diff.tags[face])
            if face in diff.marks and diff.marks[face][1] == catalog.marks_of(heir):
                diff.marks.setdefault(heir, diff.marks[face])
            if diff.shown.get(face) == (False, True):
                diff.shown.setdefault(heir, (False, True))
    return diff


def _restore_faces(catalog: Catalog, steps: FaceSteps, diff: Diff) -> None:
    for face, (was_shown, _) in diff.shown.items():
        if was_shown:
            if face in catalog.removed:
                steps.revive(face)
        # One that the detector has found since is no longer the edit's to take away.
        elif catalog.has_face(face) and (catalog.faces[face].drawn or face in catalog.unplaced):
            steps.remove(face)


def _restore_people(catalog: Catalog, diff: Diff, number: int, is_grouping: bool) -> list[int]:
    tags = {face: before for face, (before, _) in diff.tags.items() if catalog.has_face(face)}
    # What builds have suggested since rests on the edit, so those faces are sorted anew.
    touched = {catalog.tag(face).person for face in tags}.union(diff.names)
    members = [face for person in touched if person for face in catalog.faces_of(person)]
    made = {person for person, (before, _) in diff.names.items() if before is None}
    released = []
    for face in {*members, *(catalog.joined.keys() if is_grouping else ())}.difference(tags):
        tag = catalog.tag(face)
        if tag.person in made or (not tag.confirmed and (catalog.joined.get(face) or 0) >= number):
            tags[face] = Tag(rejected=tag.rejected)
            catalog.unsorted[face] = b""
            released.append(face)
    for person, (before, _) in diff.names.items():
        if before is not None:
            entry = catalog.people.get(person) or PersonEntry()
            set_person(catalog, person, entry._replace(name=before or None))
    set_tags(catalog, tags)
    for person, (was_hidden, _) in diff.hidden.items():
        set_hidden(catalog, [person], was_hidden if catalog.has_person(person) else None)
    drop_if_empty(catalog, diff.names)
    return released


def _described(number: int, entry: Entry) -> Edit:
    faces = max(entry.counts)
    verb = _VERBS.get(entry.action) or entry.action.capitalize().removesuffix("e") + "ed"
    names = [" to ".join(dict.fromkeys(filter(None, pair))) for _, *pair in entry.names]
    names += entry.attributes
    if len(names) > _NAMES_SHOWN:
        names[_NAMES_SHOWN:] = [f"and {len(names) - _NAMES_SHOWN:,} more"]
    if entry.action == "unteach":  # its faces stay
        verb += " the attribute"
    elif faces:
        if entry.action == "import":
            kinds = " and ".join(itertools.compress(("names", "marks"), entry.counts))
            verb += f" {kinds or 'boxes'} for"
        verb += f" {count_of(faces, 'face')}{':' * bool(names)}"
    elif not names:
        verb += f" {count_of(entry.hidden, 'group')}" if entry.hidden else " nothing new"
    summary = f"{verb} {', '.join(names)}".strip() + (f" (by {entry.by})" if entry.by else "")
    return Edit(number, entry.time, entry.action, summary, faces, entry.by)
