"""From format 2 to 3, inside the first commit that changes the catalogue, so all of it or none.

Format 2 kept a removed face as record bytes inside its edit, and only the earlier value of a mark
or a lesson. The edits are read from the latest back, which gives each one's later values too.
"""

import json
from base64 import b64decode
from dataclasses import replace
from typing import Any

from asc_index.collection.catalog.records import OUTDATED, Removal, attribute_key, number_key
from asc_index.collection.catalog.stamps import NO_STAMP
from asc_index.collection.catalog.tables import Tables

OLD_DIFFS = "changes"


def migrate(tables: Tables) -> None:
    writer = tables.writer
    if not writer.count(OLD_DIFFS):
        return
    marks = dict(tables.marks.items())
    lessons = {entry.name: tables.phrases.get(key) or {} for key, entry in tables.taught.items()}
    for key in reversed(list(writer.keys(OLD_DIFFS))):
        old = json.loads(writer.get(OLD_DIFFS, key) or b"{}")
        kept = {(table, bytes.fromhex(at)): pair for table, at, *pair in old.get("kept", ())}
        diff = {name: old.get(name, {}) for name in ("tags", "names")}
        diff["marks"] = {}
        for face, before in old.get("marks", {}).items():
            diff["marks"][face], marks[int(face)] = (before, marks.get(int(face), {})), before
        diff["lessons"] = _lessons(old, kept, lessons)
        diff["shown"] = dict.fromkeys(old.get("drawn", ()), (False, True))
        for face, removed in old.get("removed", {}).items():
            diff["shown"][face] = True, False
            _keep_removed(tables, int(face), removed)
        if pair := kept.get(("meta", b"grouped")):
            diff["options"] = {"grouped": list(map(_decoded, pair))}
        tables.diffs[key] = {name: pairs for name, pairs in diff.items() if pairs}
        writer.delete(OLD_DIFFS, key)


def _lessons(
    old: dict[str, Any], kept: dict[tuple[str, bytes], list[Any]], later: dict[str, Any]
) -> dict[str, tuple[Any, Any]]:
    """An edit's changes of taught attributes. `later` is turned back to before it."""
    pairs = {}
    for name in {*old.get("taught", {}), *later}:
        after = later.get(name)
        phrases = kept.get(("phrases", attribute_key(name)))
        before = _decoded(phrases[0]) if phrases else after
        existed = old.get("taught", {}).get(name, after is not None)
        later[name] = (before or {}) if existed else None
        if later[name] != after:
            pairs[name] = later[name], after
    return pairs


def _keep_removed(tables: Tables, face: int, removed: dict[str, Any]) -> None:
    records = removed["records"]
    photo = tables.photos.get(digest := bytes.fromhex(removed["photo"]))
    if face in tables.faces or photo is None or photo.forgotten:
        return
    names = [table.name for table in (*tables.description_tables, tables.shelved_words)]
    names += [tables.shelved.name] * (removed["epoch"] == tables.meta["epoch"])
    for name in records.keys() & names:
        tables.writer.put(name, number_key(face), b64decode(records[name]))
    tables.removed[face] = Removal(was_listed=True, was_unplaced="unplaced" in records)
    if not tables.faces[face].drawn:  # format 2 would leave its photo without that face for ever
        tables.photos[digest] = replace(photo, epoch=OUTDATED)
        for key in [key[len(digest) :] for key in tables.copies.keys(digest)]:
            tables.files[key] = tables.files[key]._replace(stamp=NO_STAMP)


def _decoded(record: str | None) -> Any:
    return record and json.loads(b64decode(record))
