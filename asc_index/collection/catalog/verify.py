"""Verify that the catalogue's tables agree with each other and with the engine."""

from collections import Counter
from collections.abc import Iterator

from asc_index.collection.catalog.catalog import Catalog, reading
from asc_index.collection.catalog.numbers import photo_row
from asc_index.collection.catalog.records import (
    DIGEST_SIZE,
    FileState,
    group_key,
    key_number,
    key_root,
    number_key,
)
from asc_index.engine import Engine
from asc_index.errors import DamagedIndexError


def index_problems(engine: Engine) -> list[str]:
    """A line for each fault. Cross-references are followed only once the engine finds none."""
    if faults := engine.check():
        return faults
    try:
        with reading(engine) as catalog:
            return list(cross_reference_problems(catalog))
    except DamagedIndexError as error:
        return [str(error)]


def cross_reference_problems(catalog: Catalog) -> Iterator[str]:
    if catalog.holds_photos:
        yield from _file_problems(catalog)
        yield from _photo_problems(catalog)
        yield from _face_problems(catalog)
        yield from _people_problems(catalog)
        if not catalog.census.is_right():
            yield "the counts of files and photos are wrong"


def _file_problems(catalog: Catalog) -> Iterator[str]:
    for key, file in catalog.files.items():
        if key_root(key) not in catalog.roots:
            yield f"file {key.hex()} lies under no root"
        if file.state is FileState.PRESENT and file.photo + key not in catalog.copies:
            yield f"file {key.hex()} is not listed among its photo's copies"
    for key in catalog.copies.keys():
        photo, file_record = key[:DIGEST_SIZE], catalog.files.get(key[DIGEST_SIZE:])
        if photo not in catalog.photos:
            yield f"photo {photo.hex()} has a copy but no record"
        if not file_record or file_record[:2] != (FileState.PRESENT, photo):
            yield f"photo {photo.hex()} lists a copy that does not hold it"


def _photo_problems(catalog: Catalog) -> Iterator[str]:
    held = catalog.held_photos()
    if annex := catalog.transaction.annex:  # an older release made none
        rows = set(annex.ids().tolist())
        entries = ((photo, catalog.photos.get(photo)) for photo in held)
        due = {photo_row(p): p for p, e in entries if not (e and e.shows_only_the_forgotten)}
        yield from (f"the engine's row {row} belongs to no photo" for row in sorted(rows - {*due}))
        yield from (f"photo {due[row].hex()} has no row" for row in sorted(due.keys() - rows))
    for photo in sorted(set(catalog.overviews.keys()) - held):
        yield f"a small picture is kept of photo {photo.hex()}, which no file holds"


def _face_problems(catalog: Catalog) -> Iterator[str]:
    searchable = set(catalog.transaction.ids().tolist())
    epoch = catalog.epoch
    listed = 0
    for digest, photo in catalog.photos.items():
        is_held = catalog.has_copies(digest)
        listed += len(photo.faces)
        for face in photo.faces:
            entry = catalog.faces.get(face)
            if entry is None or entry.photo != digest:
                yield f"photo {digest.hex()} lists face {face}, which is not its own"
            if face in searchable and (not is_held or face in catalog.shelved):
                yield f"face {face} is searchable although its photo is gone"
            is_kept = face in (searchable if is_held else catalog.shelved)
            if photo.epoch == epoch and not is_kept:
                yield f"face {face} has lost its description"
            searchable.discard(face)
    yield from (f"the engine's face {face} belongs to no photo" for face in sorted(searchable))
    for face in (*catalog.unplaced.keys(), *catalog.removed.keys()):
        if (entry := catalog.faces.get(face)) is None:
            continue
        if (own := catalog.photos.get(entry.photo)) is None:
            yield f"face {face} is kept for a photo that does not exist"
        elif face not in own.faces:
            listed += 1
        elif face in catalog.removed:
            yield f"photo {entry.photo.hex()} lists face {face}, which was removed"
    for table in catalog.description_tables:
        if len(table) != listed:
            yield f"the '{table.name}' table has {len(table)} records for {listed} faces"
    for extra in (catalog.tags, *catalog.annotation_tables, *catalog.state_tables):
        for face in extra.keys():
            if not (
                face in catalog.faces if extra in catalog.state_tables else catalog.has_face(face)
            ):
                yield f"the '{extra.name}' table refers to face {face}, which does not exist"


def _people_problems(catalog: Catalog) -> Iterator[str]:
    for face, tag in catalog.tags.items():
        if tag.person is None:
            continue
        if tag.person not in catalog.people:
            yield f"face {face} belongs to person {tag.person}, who does not exist"
        if number_key(tag.person) + number_key(face) not in catalog.members:
            yield f"face {face} is not listed among the faces of person {tag.person}"
    counts: Counter[tuple[int, bool]] = Counter()
    for key, confirmed in catalog.members.items():
        person, face = key_number(key[:8]), key_number(key)
        counts[person, confirmed] += 1
        if catalog.tag(face)[:2] != (person, confirmed):
            yield f"person {person} lists face {face}, whose tag says otherwise"
    people = dict(catalog.people.items())
    for person, entry in people.items():
        if entry[1:] != (counts[person, False] + counts[person, True], counts[person, True]):
            yield f"person {person} has the wrong count of faces"
    for person in catalog.hiding_choices().keys() - people.keys():
        yield f"person {person} is hidden, but does not exist"
    names = {(person, entry.name) for person, entry in people.items() if entry.name}
    for person, _ in names.symmetric_difference(catalog.named.items()):
        yield f"the list of named people is wrong about person {person}"
    groups = {
        group_key(n, each.faces) for n, each in people.items() if each.faces and not each.name
    }
    for key in groups.symmetric_difference(catalog.groups.keys()):
        yield f"the list of groups is wrong about person {key_number(key)}"
