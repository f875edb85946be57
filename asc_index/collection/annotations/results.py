"""What the methods of `People` return."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from asc_index.collection.report import Failure
from asc_index.display import ROWS_SHOWN, html_table

Item = TypeVar("Item")


class _Page(Generic[Item]):
    """Part of a list, which is the field after `total`. It can be iterated and indexed."""

    def _items(self) -> Sequence[Item]:
        items: Sequence[Item] = list(vars(self).values())[1]
        return items

    def __iter__(self) -> Iterator[Item]:
        return iter(self._items())

    def __len__(self) -> int:
        return len(self._items())

    def __getitem__(self, position: int) -> Item:
        return self._items()[position]

    def _repr_html_(self) -> str:
        rows = [vars(each) for each in self._items()[:ROWS_SHOWN]]
        return html_table(f"{len(rows)} of {vars(self)['total']:,}", rows)


@dataclass(frozen=True)
class Person:
    """A named person or an unnamed group. The counts are of faces that a search can find."""

    person: int  # its id
    name: str | None
    faces: int
    confirmed: int
    cover: int | None  # the id of a typical face
    hidden: bool = field(default=False, kw_only=True)


@dataclass(frozen=True)
class Merged(Person):
    """What naming returns if the name was in use, so that two people became this one."""

    merged: tuple[int, ...]  # their ids


@dataclass(frozen=True)
class PersonList(_Page[Person]):
    total: int  # on all pages
    people: tuple[Person, ...]
    is_grouped: bool  # whether `group` has ever finished


@dataclass(frozen=True)
class Member:
    face: int
    confirmed: bool  # by the user; else it is only a suggestion
    chance: float | None = None  # that a suggestion is right


@dataclass(frozen=True)
class MemberList(_Page[Member]):
    total: int
    faces: tuple[Member, ...]


@dataclass(frozen=True)
class Membership:
    """Whose a face is."""

    face: int
    person: int | None
    name: str | None
    confirmed: bool
    rejected: tuple[int, ...]  # people whom the user said it is not
    drawn: bool
    chance: float | None = None  # that a suggested person is right


@dataclass(frozen=True)
class Rejected:
    face: int
    person: int  # whom it is not
    name: str | None


@dataclass(frozen=True)
class RejectedList(_Page[Rejected]):
    total: int
    faces: tuple[Rejected, ...]


@dataclass(frozen=True)
class Question:
    """Is `other`, or else the lone `face`, the same as `person`?"""

    person: Person
    other: Person | None
    face: int  # the lone face, or one of the other's
    chance: float
    years: tuple[int, int] | None = None  # of the person's first and last dated photo
    other_years: tuple[int, int] | None = None  # the same of the other, or of the lone face


@dataclass(frozen=True)
class Edit:
    edit: int  # its number
    time: str  # ISO 8601
    action: str
    summary: str
    faces: int
    by: str | None = None  # the name of the shared link through which it was made


@dataclass(frozen=True)
class History(_Page[Edit]):
    total: int
    edits: tuple[Edit, ...]  # the latest first
    undone: Edit | None = None  # the edit that `redo` would do again


@dataclass(frozen=True)
class Grouping:
    faces: int
    grouped: int  # the faces that have a person; the others are like no second face
    people: int  # named or not
    changed: int  # the faces whose person this run changed


@dataclass(frozen=True)
class Exported:
    written: int  # files
    unchanged: int
    faces: int  # the names that those hold
    unconfirmed: int  # suggestions that were left out
    failed: tuple[Failure, ...]


@dataclass(frozen=True)
class Imported:
    faces: int = 0  # that have their person from the source, now or already; names are confirmed
    drawn: int = 0  # boxes where the detector had found no face
    marks: int = 0
    forgotten: int = 0  # faces erased
    skipped: tuple[Failure, ...] = ()
    not_forgotten: int = 0  # faces that the source says to forget, and that were left alone
    suggested: int = 0  # further faces that are only suggested as the people whom it names
    passed_over: int = 0  # a table's rows that name nobody, or are marked as not confirmed
    notes: tuple[str, ...] = ()  # sentences on what was taken although it is in doubt
    unconfirmed: int = 0  # of the rows passed over, those with a name that is not confirmed
