"""An edit: the one transaction in which the user changes annotations, and by which it is undone."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar, cast, overload

import numpy as np

from asc_index.collection.annotations import history
from asc_index.collection.annotations.fitting import refit
from asc_index.collection.annotations.history import Diff, Entry
from asc_index.collection.annotations.store import retract
from asc_index.collection.annotations.taught import lessons_of
from asc_index.collection.catalog.catalog import Catalog, Result, writing
from asc_index.collection.catalog.records import Tag
from asc_index.display import timestamp
from asc_index.engine import Engine

Items = TypeVar("Items", bound=Sequence[Any] | np.ndarray)

FACES_A_COMMIT = 10_000


class Editing:
    """One step of the history, which may take several commits.

    It is a step even if it changes nothing, or an undo after it would take back something else. If
    another edit comes between two of its commits, the rest is a new step, so that undo can always
    go back in the order in which things happened.
    """

    def __init__(self, engine: Engine, action: str, faces: int | None = None) -> None:
        """`faces` is how many it is about, if it may touch others too."""
        engine.require_writable()  # before a long job, and not after it
        self.action = action
        self._engine, self._faces = engine, faces
        self._number, self._author = 0, history.author()

    @overload
    def commit(self, change: Callable[[Catalog], Result]) -> Result: ...

    @overload
    def commit(
        self, change: Callable[[Catalog], Any], then: Callable[[Catalog], Result]
    ) -> Result: ...

    def commit(
        self, change: Callable[[Catalog], Any], then: Callable[[Catalog], Any] | None = None
    ) -> Any:
        """Return the result of `change`, or that of `then`, which sees the attributes refitted."""

        def recorded(catalog: Catalog) -> tuple[Any, int]:
            with recording(catalog) as diff:
                result = change(catalog)
            return then(catalog) if then else result, self._store(catalog, diff)

        result, self._number = writing(self._engine, recorded)
        return result

    def _store(self, catalog: Catalog, diff: Diff) -> int:
        if self._number and not diff:
            return self._number
        number, entry = next(history.entries(catalog), (0, None))
        if entry is None or number != self._number or len(catalog.undone):
            for undone in list(catalog.undone.keys()):
                history.drop(catalog, undone)
            number = catalog.count_up("edits")
            entry = Entry(self.action, timestamp(), by=self._author)
        entry.include(diff, self._faces)
        history.append(catalog, number, entry, diff)
        return number


def edit(engine: Engine, action: str, change: Callable[[Catalog], Result]) -> Result:
    """An edit of one commit."""
    return Editing(engine, action).commit(change)


@contextmanager
def recording(catalog: Catalog, retracts: bool = True) -> Iterator[Diff]:
    """Fill a diff with what the block changes, and then refit what is learned from that.

    With `retracts`, the names that it takes away are to leave the sidecars too.
    """
    tags, people, marks = catalog.tags.watch(), catalog.people.watch(), catalog.marks.watch()
    faces, removed = catalog.faces.watch(), catalog.removed.watch()
    hidden = catalog.hidden.watch()
    lessons, grouping = lessons_of(catalog), catalog.grouping
    yield (diff := Diff())

    diff.tags = _changed((face, tag or Tag(), catalog.tag(face)) for face, tag in tags.items())
    diff.marks = _changed((face, old or {}, catalog.marks_of(face)) for face, old in marks.items())
    diff.shown = _changed(
        (face, faces.get(face, True) is not None and not removed.get(face), catalog.has_face(face))
        for face in (*faces, *removed)
    )
    now = lessons_of(catalog)
    diff.lessons = _changed((name, lessons.get(name), now.get(name)) for name in lessons | now)
    diff.options = _changed([("grouped", grouping, catalog.grouping)])
    diff.hidden = _changed((p, old, catalog.hidden.get(p)) for p, old in hidden.items())
    involved = {*people, *diff.hidden}
    for before, after in diff.tags.values():
        if before.rejected or after.rejected:
            involved.update(set(before.rejected).symmetric_difference(after.rejected))
    for person in involved:
        entry = catalog.people.get(person)
        was = people.get(person, entry)
        diff.names[person] = was and (was.name or ""), entry and (entry.name or "")
    if not diff:
        diff.names.clear()
    if retracts:
        _retract_lost_names(catalog, diff)
    refit(catalog, diff.attributes)


def in_turns(items: Items) -> Iterator[Items]:
    """Batches to commit, between which other edits get their turn."""
    for start in range(0, len(items), FACES_A_COMMIT):
        yield cast(Items, items[start : start + FACES_A_COMMIT])


def _changed(records: Iterable[tuple[Any, Any, Any]]) -> dict[Any, tuple[Any, Any]]:
    return {key: (before, after) for key, before, after in records if before != after}


def _retract_lost_names(catalog: Catalog, diff: Diff) -> None:
    named = {person: after for person, (before, after) in diff.names.items() if before}
    faces = {
        face
        for face, (before, after) in diff.tags.items()
        if before.person in named and before.person != after.person
    }
    faces.update(f for person, name in named.items() if not name for f in catalog.faces_of(person))
    faces.update(face for face, (_, is_shown) in diff.shown.items() if not is_shown)
    for entry in filter(None, map(catalog.faces.get, faces)):
        if entry.locator.page == 0 and not entry.locator.span:
            retract(catalog, entry.photo, [entry.locator.box])
