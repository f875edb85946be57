"""What a user says about people. Each function works inside one transaction."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence

from asc_index.collection import history
from asc_index.collection.catalog.names import comparable_name
from asc_index.collection.catalog.records import PersonEntry, Tag
from asc_index.collection.catalog.tables import Catalog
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


def new_person(catalog: Catalog, name: str | None = None) -> int:
    person = catalog.count_up("people")
    catalog.set_person(person, PersonEntry(name))
    return person


def drop_if_empty(catalog: Catalog, people: Iterable[int]) -> None:
    """Delete those of the people to whom no face refers."""
    for person in people:
        entry = catalog.people.get(person)
        if entry and not (entry.faces or catalog.faces_rejected_as(person)):
            catalog.set_person(person, None)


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


def companions(catalog: Catalog, face: int) -> list[int]:
    """The other faces on the same page of the same photo."""
    entry = catalog.faces[face]
    others = (other for other in catalog.photos[entry.photo].faces if other != face)
    return [other for other in others if catalog.faces[other].page == entry.page]


def confirm(catalog: Catalog, people: Mapping[int, int]) -> None:
    """Confirm each face as its person. Suggestions of that person in the same photo lapse."""
    tags = {}
    for face, person in people.items():
        rejected = tuple(each for each in catalog.tag(face).rejected if each != person)
        tags[face] = Tag(person, True, rejected)
        for other in companions(catalog, face):
            if other not in people and (tag := catalog.tag(other))[:2] == (person, False):
                tags[other] = tag._replace(person=None)
    catalog.set_tags(tags)


def reject(catalog: Catalog, people: Mapping[int, int]) -> None:
    """Note that each face is not its person."""
    tags = {}
    for face, person in people.items():
        tag = catalog.tag(face)
        rejected = tuple(sorted({*tag.rejected, person}))
        tags[face] = Tag(None, False, rejected) if tag.person == person else Tag(*tag[:2], rejected)
    catalog.set_tags(tags)


def unreject(catalog: Catalog, faces: Sequence[int], person: int | None) -> None:
    """Withdraw the faces' rejections of a person, or of everyone."""
    tags = {}
    for face in faces:
        tag = catalog.tag(face)
        tags[face] = Tag(*tag[:2], tuple(p for p in tag.rejected if person not in (None, p)))
        if tag.person is None:
            catalog.unsorted[face] = b""
    catalog.set_tags(tags)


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
    elif person in catalog.named:
        catalog.set_tags(_before_naming(catalog, person))
    catalog.set_person(person, catalog.people[person]._replace(name=name))
    return person


def _before_naming(catalog: Catalog, person: int) -> dict[int, Tag]:
    """The faces that were confirmed only by giving the name, as suggestions again."""
    judged_since: set[int] = set()
    for number, entry in history.entries(catalog):
        if person not in (each for each, *_ in entry.names):
            continue
        changes = history.changes_of(catalog, number)
        if entry.action == "name" and not changes.names[person][0]:
            return {
                face: tag._replace(confirmed=False)
                for face, (before, _) in changes.tags.items()
                if not before.confirmed and face not in judged_since
                if (tag := catalog.tag(face)).person == person
            }
        if entry.action in ("merge", "split"):
            break  # those hold through regrouping by the confirmations
        judged_since.update(changes.tags)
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
    touched = {face for person in gone for face in catalog.faces_of(person)}
    touched.update(face for person in people for face in catalog.faces_rejected_as(person))
    tags = {face: catalog.tags[face] for face in touched}
    was_split = any(
        tag.confirmed and tag.person in people and set(people).intersection(tag.rejected)
        for tag in tags.values()
    )
    catalog.set_tags({face: _merged(tag, gone, target, was_split) for face, tag in tags.items()})
    for person in gone:
        catalog.set_person(person, None)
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
        stayed = (face for face in catalog.faces_of(person) if not catalog.tags[face].confirmed)
        reject(catalog, dict.fromkeys(stayed, target))
    return target


def _vouch_for_group(catalog: Catalog, person: int) -> None:
    """Who names, merges or splits an unnamed group has judged its faces."""
    if person not in catalog.named:
        faces = catalog.faces_of(person)
        catalog.set_tags({face: catalog.tags[face]._replace(confirmed=True) for face in faces})
