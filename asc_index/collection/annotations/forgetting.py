"""Take out of the annotations and their history what speaks of things that no longer exist."""

from collections.abc import Collection, Container, Iterable
from dataclasses import replace

from asc_index.collection.annotations import history
from asc_index.collection.annotations.history import Diff, Entry
from asc_index.collection.annotations.store import heirs_of, without_people
from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.names import comparable_name


def former_selves(catalog: Catalog, people: Iterable[int]) -> set[int]:
    """These people, and those who ended by becoming one of them. Their names are theirs too."""
    selves = set(people)
    living = {comparable_name(name) for p, name in catalog.names().items() if p not in selves}
    for number, _ in history.entries(catalog) if selves else ():
        diff = history.diff_of(catalog, number)
        sources = {before.person for before, after in diff.tags.values() if after.person in selves}
        selves.update(
            person
            for person, (name, after) in diff.names.items()
            if after is None and person in sources and comparable_name(name or "") not in living
        )
    return selves


def forget_photos(catalog: Catalog, photos: Iterable[bytes]) -> None:
    for photo in photos:
        catalog.retracted.discard(photo)


def prune_history(
    catalog: Catalog, people: Collection[int] = (), names: Iterable[str] = ()
) -> None:
    """Keep what is about faces that exist, and about the people whom those have or had.

    `people` were erased, and had these `names`. No name of theirs stays, even where it was once
    given to someone else, unless somebody has it now. The rest of each edit can still be undone.
    """
    undone = dict(history.undone_entries(catalog))
    edits = [
        (n, entry, history.diff_of(catalog, n))
        for n, entry in (*history.entries(catalog), *undone.items())
    ]
    earlier = (name for _, _, diff in edits for p in people for name in diff.names.get(p, ()))
    erased = {comparable_name(name) for name in (*names, *earlier) if name}
    erased -= set(map(comparable_name, catalog.names().values()))
    faces = {*catalog.faces.keys()} if edits else set()
    sources = {face for face in catalog.heirs.keys() if faces & heirs_of(catalog, face)}
    for face, heirs in list(catalog.heirs.items()):
        catalog.heirs[face] = [
            each for each in heirs if each[0] in faces or each[0] in sources
        ] or None
    faces |= sources
    left = {number: _about(diff, faces, people) for number, _, diff in edits}
    tags = (tag for diff in left.values() for tag, _ in diff.tags.values())
    known = {p for tag in tags for p in (tag.person, *tag.rejected)}.union(catalog.people.keys())

    def allowed(name: str | None) -> str | None:
        return "" if name and comparable_name(name) in erased else name

    for number, entry, diff in edits:
        rest = left[number]
        rest.names = {p: (allowed(a), allowed(b)) for p, (a, b) in diff.names.items() if p in known}
        rest.hidden = {person: pair for person, pair in diff.hidden.items() if person in known}
        if rest != diff:
            history.drop(catalog, number)
        if rest != diff and rest:
            summary = Entry(entry.action, entry.time, by=entry.by)
            summary.include(_reversed(rest) if number in undone else rest, max(entry.counts))
            history.append(catalog, number, summary, rest, is_undone=number in undone)


def _about(diff: Diff, faces: Container[int], erased: Container[int]) -> Diff:
    tags = {
        face: (without_people(old, erased), without_people(new, erased))
        for face, (old, new) in diff.tags.items()
        if face in faces
    }
    return replace(
        diff,
        tags={face: (old, new) for face, (old, new) in tags.items() if old != new},
        marks={face: pair for face, pair in diff.marks.items() if face in faces},
        shown={face: pair for face, pair in diff.shown.items() if face in faces},
    )


def _reversed(diff: Diff) -> Diff:
    return replace(diff, names={person: (new, old) for person, (old, new) in diff.names.items()})
