"""Store annotations, and keep the lists that follow from them in step."""

from collections import Counter
from collections.abc import Container, Iterable, Mapping

from asc_index.collection.annotations.value import Annotation, Policy
from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.nonhuman_groups import nonhuman_groups
from asc_index.collection.catalog.records import PersonEntry, Tag, group_key, number_key
from asc_index.geometry import Box


def annotation_of(catalog: Catalog, face: int) -> Annotation:
    return Annotation(catalog.tag(face), catalog.marks_of(face))


def set_annotations(catalog: Catalog, annotations: Mapping[int, Annotation]) -> None:
    set_tags(catalog, {face: each.tag for face, each in annotations.items()})
    for face, each in annotations.items():
        catalog.marks[face] = dict(each.marks) or None


def clear_annotations(catalog: Catalog, face: int) -> None:
    set_tags(catalog, {face: Tag()})
    for table in catalog.annotation_tables:
        table.discard(face)


def inherit(catalog: Catalog, source: int, heir: int) -> bool:
    """Say of `heir` what was said of `source`, unless they contradict each other.

    An edit of `source` that is undone later is then undone for `heir` too.
    """
    merged, conflicts = annotation_of(catalog, heir).merge(
        annotation_of(catalog, source), Policy.KEEP
    )
    if conflicts:
        return False
    set_annotations(catalog, {heir: merged})
    if latest := catalog.meta.get("edits"):
        note_heir(catalog, source, heir, latest)
    return True


def note_heir(catalog: Catalog, source: int, heir: int, edit: int = 0) -> None:
    """`edit` is the latest whose undoing reaches the heir."""
    catalog.heirs[source] = [*(catalog.heirs.get(source) or ()), [heir, edit]]


def heirs_of(catalog: Catalog, face: int, since: int = 0) -> set[int]:
    """The faces that have taken over from a face since an edit, and those that have from them."""
    found, waiting = set(), [face]
    while waiting:
        for heir, edit in catalog.heirs.get(waiting.pop()) or ():
            if edit >= since and heir != face and heir not in found:
                found.add(heir)
                waiting.append(heir)
    return found


def await_sorting(catalog: Catalog, face: int) -> None:
    """Have a face that belongs to nobody compared with the known people."""
    if catalog.tag(face).person is None:
        catalog.unsorted[face] = b""


def retract(catalog: Catalog, photo: bytes, boxes: Iterable[Box]) -> None:
    """Remember where a name was taken away. An export removes only those of its earlier names.

    That the index lacks a name proves nothing: it may be a new one, which has yet to import them.
    """
    known = dict.fromkeys((*catalog.retracted_boxes(photo), *boxes))
    catalog.retracted[photo] = [list(box) for box in known] or None


def set_person(catalog: Catalog, person: int, entry: PersonEntry | None) -> None:
    """Store or delete a person, and keep the lists of names and of groups in step."""
    if before := catalog.people.get(person):
        catalog.named.discard(person)
        catalog.groups.discard(group_key(person, before.faces))
    catalog.people[person] = entry
    if entry is None:
        catalog.hidden.discard(person)
    if entry and entry.name:
        catalog.named[person] = entry.name
    elif entry and entry.faces:
        catalog.groups[group_key(person, entry.faces)] = b""


def set_tags(catalog: Catalog, tags: Mapping[int, Tag], founded: Container[int] = ()) -> None:
    """Store tags, and keep their people in step. The groups in `founded` have no record yet.

    A person who loses their last face is deleted, or only unlisted while a rejection names them.
    """
    faces: Counter[int] = Counter()
    confirmed: Counter[int] = Counter()
    for face, tag in tags.items():
        before = catalog.tag(face)
        if before.person is not None:
            catalog.members.discard(number_key(before.person) + number_key(face))
            faces[before.person] -= 1
            confirmed[before.person] -= before.confirmed
        if tag.person is not None:
            catalog.members[number_key(tag.person) + number_key(face)] = tag.confirmed
            faces[tag.person] += 1
            confirmed[tag.person] += tag.confirmed
        for person in before.rejected:
            faces[person] += 0
            catalog.rejections.discard(number_key(person) + number_key(face))
        for person in tag.rejected:
            catalog.rejections[number_key(person) + number_key(face)] = b""
        catalog.tags[face] = None if tag == Tag() else tag
    for person, change in faces.items():
        if person in founded:
            set_person(catalog, person, PersonEntry(None, change, confirmed[person]))
        elif old := catalog.people[person] if change else catalog.people.get(person):
            new = PersonEntry(old.name, old.faces + change, old.confirmed + confirmed[person])
            is_needed = new.faces or any(catalog.rejections.keys(number_key(person)))
            set_person(catalog, person, new if is_needed else None)


def new_person(catalog: Catalog, name: str | None = None) -> int:
    person = catalog.count_up("people")
    set_person(catalog, person, PersonEntry(name))
    return person


def drop_if_empty(catalog: Catalog, people: Iterable[int]) -> None:
    """Delete those of the people to whom no face refers."""
    for person in people:
        entry = catalog.people.get(person)
        if entry and not (entry.faces or catalog.faces_rejected_as(person)):
            set_person(catalog, person, None)


def erase_person(catalog: Catalog, person: int) -> None:
    """Delete a person who has no faces left, with the rejections that refer to it."""
    tags = {face: catalog.tags[face] for face in catalog.faces_rejected_as(person)}
    set_tags(catalog, {face: without_people(tag, {person}) for face, tag in tags.items()})
    set_person(catalog, person, None)


def without_people(tag: Tag, people: Container[int]) -> Tag:
    if not (tag.rejected or tag.person in people):  # as nearly all are
        return tag
    rejected = tuple(each for each in tag.rejected if each not in people)
    return Tag(rejected=rejected) if tag.person in people else tag._replace(rejected=rejected)


def set_hidden(catalog: Catalog, people: Iterable[int], is_hidden: bool | None) -> None:
    """None withdraws the user's choice."""
    for person in people:
        catalog.hidden[person] = is_hidden


def bring_back(catalog: Catalog, people: Iterable[int]) -> None:
    """Show people. Only of those who would start hidden need that be remembered."""
    starting_hidden = nonhuman_groups(catalog)
    for person in people:
        is_chosen = person in starting_hidden or catalog.hidden.get(person) is False
        catalog.hidden[person] = False if is_chosen else None
