"""Make the annotations' tables agree again after some of their records were lost."""

from collections import Counter

from asc_index.collection.annotations.store import set_hidden, set_person, set_tags
from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.records import PersonEntry, Tag, key_number


def mend_people(catalog: Catalog, lost: list[str]) -> None:
    """Names and tags are restored from the lists that follow from them, and those rebuilt."""
    names = dict(catalog.named.items()) | {n: each.name for n, each in catalog.people.items()}
    tags: dict[int, Tag] = {}
    for key, confirmed in catalog.members.items():
        tags[key_number(key)] = Tag(key_number(key[:8]), confirmed)
    for key in catalog.rejections.keys():
        tag = tags.get(key_number(key), Tag())
        tags[key_number(key)] = tag._replace(rejected=(*tag.rejected, key_number(key[:8])))
    tags |= catalog.tags.items()
    for face in [face for face in tags if not catalog.has_face(face)]:
        if (tag := tags.pop(face)).confirmed:
            name = names.get(tag.person or 0) or f"person {tag.person}"
            lost.append(f"where face {face} is, which was confirmed as {name}")
    people = {n for tag in tags.values() for n in (tag.person, *tag.rejected) if n is not None}
    sure = Counter(tag.person for tag in tags.values() if tag.confirmed)
    for person in sorted(n for n in people - names.keys() if sure[n]):
        lost.append(f"the name, if any, of person {person}, whose faces stay together")
    lists = catalog.people, catalog.named, catalog.groups, catalog.members, catalog.rejections
    for table in (*lists, catalog.tags):
        table.clear()
    for person in people | names.keys():
        set_person(catalog, person, PersonEntry(names.get(person)))
    set_tags(catalog, tags)
    set_hidden(catalog, {*catalog.hidden.keys()} - {*catalog.people.keys()}, None)
    if (last := max([0, *people, *names])) > (catalog.meta.get("people") or 0):
        catalog.meta["people"] = last
    for by_face in catalog.annotation_tables:
        for face in [face for face in by_face.keys() if not catalog.has_face(face)]:
            by_face.discard(face)
            if by_face is catalog.marks:
                lost.append(f"where face {face} is, whose attributes were marked")
