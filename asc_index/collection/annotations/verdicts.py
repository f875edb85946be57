"""What a user says about people. Each function works inside one transaction."""

import unicodedata
from collections.abc import Container, Iterable, Mapping, Sequence

from asc_index.collection.annotations import history
from asc_index.collection.annotations.store import (
    annotation_of,
    await_sorting,
    bring_back,
    new_person,
    set_annotations,
    set_hidden,
    set_person,
    set_tags,
)
from asc_index.collection.annotations.value import Annotation, Conflicts, Policy
from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.names import comparable_name
from asc_index.collection.catalog.records import Tag
from asc_index.errors import InputError

LONGEST_NAME = 200


def clean_name(text: object) -> str:
    """A name as it is stored: one line of text that XML can hold too."""
    if not isinstance(text, str):
        raise InputError(f"a name is text, not {type(text).__name__}")
    name = " ".join(unicodedata.normalize("NFC", text).split())
    if not name:
        raise InputError("a name cannot be empty")
    if len(name) > LONGEST_NAME:
        raise InputError(f"a name has at most {LONGEST_NAME} characters, not {len(name):,}")
    if any(unicodedata.category(char) in ("Cc", "Cs") or char in "\ufffe\uffff" for char in name):
        raise InputError(f"the name {name!a} holds a control character, or is not valid text")
    return name


class Names:
    """Finds people by name, reading the list of names only once."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._people = {comparable_name(name): n for n, name in catalog.named.items()}

    def find(self, name: str) -> int | None:
        return self._people.get(comparable_name(name))

    def find_or_make(self, name: str) -> int:
        key = comparable_name(name)
        if key not in self._people:
            self._people[key] = new_person(self._catalog, name)
        return self._people[key]


def confirm(catalog: Catalog, people: Mapping[int, int]) -> None:
    """Confirm each face as its person."""
    said = {face: Annotation(Tag(person, True)) for face, person in people.items()}
    take_in(catalog, said, Policy.OVERRULE)


def reject(catalog: Catalog, people: Mapping[int, int]) -> None:
    """Note that each face is not its person."""
    said = {face: Annotation(Tag(rejected=(person,))) for face, person in people.items()}
    take_in(catalog, said, Policy.OVERRULE)


def take_in(
    catalog: Catalog, said: Mapping[int, Annotation], policy: Policy
) -> dict[int, Conflicts]:
    """Add what is said of some faces, and return what of it was not taken.

    Where a face becomes confirmed, a suggestion of that person beside it lapses.
    """
    merged, conflicts = {}, {}
    for face, theirs in said.items():
        merged[face], conflicts[face] = annotation_of(catalog, face).merge(theirs, policy)
    for face, theirs in said.items():
        for other in catalog.companions(face) if theirs.tag.confirmed else ():
            beside = merged.get(other) or annotation_of(catalog, other)
            if beside.tag[:2] == (theirs.tag.person, False) and not conflicts[face].person:
                merged[other] = beside._replace(tag=Tag(rejected=beside.tag.rejected))
    set_annotations(catalog, merged)  # at once, since a group that lost its last face would be gone
    return conflicts


def pin(catalog: Catalog, people: Mapping[int, int]) -> None:
    """Suggest each face as its person, in a way that grouping leaves alone.

    A plain suggestion of that person beside it lapses.
    """
    tags = {}
    for face, person in people.items():
        for other in catalog.companions(face):
            if (tag := catalog.tag(other)) == Tag(person, False, tag.rejected):
                tags[other] = Tag(rejected=tag.rejected)
    tags |= {f: Tag(person, False, catalog.tag(f).rejected, True) for f, person in people.items()}
    set_tags(catalog, tags)


def disband(catalog: Catalog, groups: Iterable[int]) -> None:
    """Free the faces of those groups about which the user has said nothing, to be sorted anew."""
    unjudged = set(groups) - catalog.judged_people()
    faces = [face for group in unjudged for face in catalog.faces_of(group)]
    set_tags(catalog, {face: Tag(rejected=catalog.tags[face].rejected) for face in faces})
    for face in catalog.searchable(faces).tolist():
        await_sorting(catalog, face)


def unreject(catalog: Catalog, faces: Sequence[int], person: int | None) -> None:
    """Withdraw the faces' rejections of a person, or of everyone."""
    tags = {}
    for face in faces:
        tag = catalog.tag(face)
        tags[face] = tag._replace(
            rejected=tuple(p for p in tag.rejected if person not in (None, p))
        )
        await_sorting(catalog, face)
    set_tags(catalog, tags)


def set_apart(catalog: Catalog, person: int, other: int) -> None:
    """Note that two people are different, by the faces that the other is known by."""
    if person == other:
        raise InputError("a person cannot differ from itself")
    faces = catalog.faces_of(other)
    confirmed = [face for face in faces if catalog.tags[face].confirmed]
    reject(catalog, dict.fromkeys(confirmed or faces, person))


def present_people(catalog: Catalog, faces: Sequence[int]) -> dict[int, int]:
    people = {}
    for face in faces:
        if (person := catalog.tag(face).person) is None:
            raise InputError(f"face {face} belongs to nobody yet: say which person is meant")
        people[face] = person
    return people


def rename(catalog: Catalog, person: int, name: str | None) -> int:
    """Give a person a name that nobody else has, or none."""
    if name is not None:
        _vouch_for_group(catalog, person)
        if person not in catalog.named:  # a group that gets a name is no longer hidden
            bring_back(catalog, [person])
    elif person in catalog.named:
        set_tags(catalog, _before_naming(catalog, person))
    set_person(catalog, person, catalog.people[person]._replace(name=name))
    return person


def _before_naming(catalog: Catalog, person: int) -> dict[int, Tag]:
    """The faces that were confirmed only by giving the name, as suggestions again."""
    judged_since: set[int] = set()
    for number, entry in history.entries(catalog):
        if person not in (each for each, *_ in entry.names):
            continue
        diff = history.diff_of(catalog, number)
        if entry.action == "name" and not diff.names.get(person, (None,))[0]:
            return {
                face: tag._replace(confirmed=False)
                for face, (before, _) in diff.tags.items()
                if not before.confirmed and face not in judged_since
                if (tag := catalog.tag(face)).person == person
            }
        if entry.action in ("merge", "split"):
            break  # only the confirmations keep a regrouping from undoing those
        judged_since.update(diff.tags)
    return {}


def name_faces(catalog: Catalog, faces: Sequence[int], name: str) -> int:
    person = Names(catalog).find_or_make(name)
    confirm(catalog, dict.fromkeys(faces, person))
    return person


def merge(catalog: Catalog, people: Sequence[int]) -> int:
    """Merge into the first person who has a name, else into the first."""
    people = list(dict.fromkeys(people))
    if len(people) < 2:
        raise InputError("merging takes two or more different people")
    target = next((person for person in people if person in catalog.named), people[0])
    for person in people:
        _vouch_for_group(catalog, person)
    gone = set(people) - {target}
    stays_hidden = catalog.hidden_people().issuperset(people)
    touched = {face for person in gone for face in catalog.faces_of(person)}
    touched.update(face for person in people for face in catalog.faces_rejected_as(person))
    tags = {face: catalog.tags[face] for face in touched}
    was_split = any(
        tag.confirmed and tag.person in people and set(people).intersection(tag.rejected)
        for tag in tags.values()
    )
    set_tags(catalog, {face: _merged(tag, gone, target, was_split) for face, tag in tags.items()})
    for person in gone:
        set_person(catalog, person, None)
    if stays_hidden:
        set_hidden(catalog, [target], True)
    else:
        bring_back(catalog, [target])
    return target


def _merged(tag: Tag, gone: set[int], target: int, was_split: bool) -> Tag:
    person = target if tag.person in gone else tag.person
    rejected = {target if each in gone else each for each in tag.rejected}
    if person == target and was_split:
        rejected.discard(target)
    return Tag(None if person in rejected else person, tag.confirmed, tuple(sorted(rejected)))


def split(catalog: Catalog, faces: Sequence[int], name: str | None) -> int:
    """Move faces to a new person, or to the one who has `name`."""
    sources = {f: person for f in faces if (person := catalog.tag(f).person) is not None}
    target = new_person(catalog) if name is None else Names(catalog).find_or_make(name)
    if target in sources.values():
        raise InputError(f"some of those faces are {name} already: give another name, or none")
    reject(catalog, sources)
    confirm(catalog, dict.fromkeys(faces, target))
    for person in set(sources.values()):
        _vouch_for_group(catalog, person)
        # The suggestions that stay may well be likelier the new person's, and must not follow.
        stayed = [face for face, is_confirmed in catalog.members_of(person) if not is_confirmed]
        set_tags(catalog, {face: catalog.tags[face]._replace(pinned=True) for face in stayed})
    return target


def _vouch_for_group(catalog: Catalog, person: int) -> None:
    """Confirm an unnamed group's faces: a user who names, merges or splits it has seen them."""
    if person not in catalog.named:
        faces = catalog.faces_of(person)
        set_tags(catalog, {face: Tag(person, True, catalog.tags[face].rejected) for face in faces})


def suggest(
    catalog: Catalog, tags: Mapping[int, Tag], founded: Container[int], is_edit: bool
) -> None:
    """Store what grouping found. If the user did not ask for it, it rests on the edits so far."""
    set_tags(catalog, tags, founded)
    if not is_edit and (latest := catalog.meta.get("edits")):
        for face in tags:
            catalog.joined[face] = latest


def note_sorted(catalog: Catalog, faces: Iterable[int]) -> None:
    for face in faces:
        catalog.unsorted.discard(face)


def note_grouping(catalog: Catalog, strictness: float) -> None:
    catalog.meta["grouped"] = {"strictness": strictness}
