"""What the methods of `People` return."""

from collections.abc import Callable
from dataclasses import dataclass

from asc_index.collection.build.report import Failure

Progress = Callable[[int, int], None]


def no_progress(done: int, total: int) -> None:
    """The default for a job that nobody watches."""


@dataclass(frozen=True)
class Person:
    """A named person or an unnamed group. The counts are of faces that a search can find."""

    person: int  # its id
    name: str | None
    faces: int
    confirmed: int
    cover: int | None  # the id of a typical face


@dataclass(frozen=True)
class PersonList:
    total: int  # on all pages
    people: tuple[Person, ...]
    is_grouped: bool  # whether `group` has ever finished


@dataclass(frozen=True)
class Member:
    face: int
    confirmed: bool  # by the user; else it is only a suggestion


@dataclass(frozen=True)
class MemberList:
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


@dataclass(frozen=True)
class Grouping:
    faces: int
    grouped: int  # the faces that have a person; the others are like no second face
    people: int  # named or not
    changed: int  # the faces whose person this run changed


@dataclass(frozen=True)
class Exported:
    written: int  # sidecars
    unchanged: int
    faces: int  # the names that those hold
    unconfirmed: int  # suggestions that were left out
    failed: tuple[Failure, ...]


@dataclass(frozen=True)
class Imported:
    faces: int = 0  # that have their person from the source, now or already
    drawn: int = 0  # boxes where the detector had found no face
    marks: int = 0
    forgotten: int = 0  # faces erased
    skipped: tuple[Failure, ...] = ()
