"""Write out all annotations, and nothing that a build can compute."""

import json
import os
from collections.abc import Iterable
from typing import Any

from asc_index.collection.build.matching.fingerprints import fingerprint
from asc_index.collection.catalog.records import PhotoEntry, Tombstone, key_root
from asc_index.collection.catalog.tables import Catalog
from asc_index.collection.people.cluster.snapshot import judged_people
from asc_index.collection.people.exchange.json_format import FORMAT, VERSION


def export_annotations(catalog: Catalog) -> bytes:
    """UTF-8 JSON with a line for each person and each photo, so that two exports diff well."""
    people = judged_people(catalog)
    faces = {face for person in people for face in catalog.faces_of(person)}
    faces.update(face for person in people for face in catalog.faces_rejected_as(person))
    faces.update(catalog.marks.keys(), (face for face, at in catalog.faces.items() if at.drawn))
    photos = (
        _photo(catalog, digest, entry, faces, people)
        for digest, entry in catalog.photos.items()
        if entry.forgotten or entry.tombstones or not faces.isdisjoint(entry.faces)
    )
    named = (_filled(id=person, name=catalog.people[person].name) for person in sorted(people))
    taught = sorted(entry.name for entry in catalog.taught.values())
    phrases = {catalog.taught[key].name: phrase for key, phrase in catalog.phrases.items()}
    saved = f'"phrases": {_line(phrases)},\n' if phrases else ""
    text = (
        f'{{"format": "{FORMAT}", "version": {VERSION},\n"taught": {_line(taught)},\n'
        f'{saved}"people": {_lines(named)},\n"photos": {_lines(photos)}}}\n'
    )
    return text.encode(errors="backslashreplace")  # JSON's own escape for a path's odd bytes


def _photo(
    catalog: Catalog, digest: bytes, entry: PhotoEntry, faces: set[int], people: set[int]
) -> dict[str, Any]:
    paths = (
        os.fsdecode(catalog.files[key].path) or os.path.basename(catalog.roots[key_root(key)].path)
        for key in catalog.copies_of(digest)
    )
    annotated = [_face(catalog, face, people) for face in entry.faces if face in faces]
    return _filled(
        digest=digest.hex(),
        paths=sorted(paths),
        faces=annotated,
        forgotten=entry.forgotten,
        forgotten_faces=list(map(_place, entry.tombstones)),
    )


def _face(catalog: Catalog, face: int, people: set[int]) -> dict[str, Any]:
    entry, tag = catalog.faces[face], catalog.tag(face)
    return _place(Tombstone(entry.page, entry.box, fingerprint(catalog.crops[face]))) | _filled(
        drawn=entry.drawn,
        person=tag.person if tag.person in people else None,
        confirmed=tag.confirmed,
        rejected=[person for person in tag.rejected if person in people],
        marks=catalog.marks.get(face),
    )


def _place(place: Tombstone) -> dict[str, Any]:
    return _filled(
        page=place.page,
        box=place.box,
        fingerprint=f"{place.fingerprint:016x}",
        detail=place.detail.hex(),
    )


def _filled(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def _line(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _lines(values: Iterable[Any]) -> str:
    return "[\n" + ",\n".join(map(_line, values)) + "\n]"
