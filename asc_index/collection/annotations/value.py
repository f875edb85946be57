"""All that the user has said of one face, and the one rule that joins two such accounts."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

from asc_index.collection.catalog.records import Tag


class Policy(Enum):
    """Who wins where two annotations contradict each other."""

    KEEP = auto()
    OVERRULE = auto()


class Conflicts(NamedTuple):
    person: bool
    marks: tuple[str, ...]

    def __bool__(self) -> bool:
        return any(self)


class Annotation(NamedTuple):
    tag: Tag = Tag()
    marks: Mapping[str, bool] = {}

    def merge(self, other: "Annotation", policy: Policy) -> "tuple[Annotation, Conflicts]":
        """Add what `other` says. Also returns what of it was not taken, because ours was kept.

        A suggestion contradicts nothing: it gives way to whatever the user has said.
        """
        if policy is Policy.OVERRULE:
            merged = Annotation(_joined(self.tag, other.tag), {**self.marks, **other.marks})
            return merged, Conflicts(False, ())
        is_denied = _denies(self.tag, other.tag) or _denies(other.tag, self.tag)
        marks = {**other.marks, **self.marks}
        denied = tuple(name for name, has_it in other.marks.items() if marks[name] != has_it)
        tag = self.tag if is_denied else _joined(self.tag, other.tag)
        return Annotation(tag, marks), Conflicts(is_denied, denied)


def _denies(tag: Tag, claim: Tag) -> bool:
    is_another = tag.confirmed and tag.person != claim.person
    return claim.confirmed and (is_another or claim.person in tag.rejected)


def _joined(ours: Tag, theirs: Tag) -> Tag:
    rejected = {*ours.rejected, *theirs.rejected} - {theirs.person if theirs.confirmed else None}
    claims = (tag for tag in (theirs, ours) if tag.person not in (None, *rejected))
    surest = max(claims, key=lambda tag: (tag.confirmed, tag.pinned), default=Tag())
    return surest._replace(rejected=tuple(sorted(rejected)))
