"""Write out all annotations, and nothing that a build can compute."""

import json
import os
from collections.abc import Iterable
from typing import Any

from asc_index.collection.annotations.taught import lessons_of
from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.records import NO_PHOTO, PhotoEntry, Tombstone
from asc_index.collection.people.exchange.json_format import FORMAT, VERSION
from asc_index.collection.tracing.fingerprints import fingerprint


def export_annotations(catalog: Catalog) -> bytes:
    """UTF-8 JSON with a line for each person and each photo, so that two exports diff well."""
    people, lessons = catalog.judged_people(), lessons_of(catalog)
    faces = {face for person in people for face in catalog.faces_of(person)}
    faces.update(face for person in people for face in catalog.faces_rejected_as(person))
    faces.update(catalog.marked_or_drawn())
    photos = [
        _photo(catalog, digest, entry, faces, people)
        for digest, entry in catalog.all_photos()
        if entry.forgotten or entry.tombstones or not faces.isdisjoint(entry.faces)
    ]
    # The boxes of these no longer fit their photo, so only their looks can place them again.
    photos += [
        _filled(
            digest=NO_PHOTO.hex(),
            paths=_paths(catalog, photo),
            faces=[_face(catalog, face, people) for face in unplaced],
        )
        for photo, aside in catalog.faces_aside().items()
        if (unplaced := [face for face in aside if face in faces])
    ]
    hidden = catalog.hiding_choices()
    named = (
        _filled(
            id=person,
            name=catalog.person_name(person),
            hidden=hidden.get(person),
            shown=hidden.get(person) is False,
        )
        for person in sorted(people)
    )
    phrases = {name: lesson for name, lesson in lessons.items() if lesson}
    saved = f'"phrases": {_line(phrases)},\n' if phrases else ""
    text = (
        f'{{"format": "{FORMAT}", "version": {VERSION},\n"taught": {_line(sorted(lessons))},\n'
        f'{saved}"people": {_lines(named)},\n"photos": {_lines(photos)}}}\n'
    )
    return text.encode(errors="backslashreplace")  # JSON's own escape for a path's odd bytes


def _paths(catalog: Catalog, photo: bytes) -> list[str]:
    """Under their roots. A file that is a root itself gives its name."""
    files = ((key, catalog.file(key)) for key in catalog.copies_of(photo))
    return sorted(
        os.fsdecode(file.path) or os.path.basename(catalog.path_of(key))
        for key, file in files
        if file
    )


def _photo(
    catalog: Catalog, digest: bytes, entry: PhotoEntry, faces: set[int], people: set[int]
) -> dict[str, Any]:
    annotated = [_face(catalog, face, people) for face in entry.faces if face in faces]
    return _filled(
        digest=digest.hex(),
        paths=_paths(catalog, digest),
        faces=annotated,
        forgotten=entry.forgotten,
        forgotten_faces=list(map(_place, entry.tombstones)),
    )


def _face(catalog: Catalog, face: int, people: set[int]) -> dict[str, Any]:
    entry, tag = catalog.face(face), catalog.tag(face)
    return _place(Tombstone(entry.locator, fingerprint(catalog.crop(face)))) | _filled(
        drawn=entry.drawn,
        person=tag.person if tag.person in people else None,
        confirmed=tag.confirmed,
        pinned=tag.pinned,
        rejected=[person for person in tag.rejected if person in people],
        marks=catalog.marks_of(face),
    )


def _place(place: Tombstone) -> dict[str, Any]:
    return _filled(
        page=place.locator.page,
        box=place.locator.box,
        span=place.locator.span,
        fingerprint=f"{place.fingerprint:016x}",
        detail=place.detail.hex(),
    )


def _filled(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def _line(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _lines(values: Iterable[Any]) -> str:
    return "[\n" + ",\n".join(map(_line, values)) + "\n]"
