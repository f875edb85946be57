"""Format 2's history, in format 3."""

import subprocess
import sys
import tarfile
from base64 import b64encode
from pathlib import Path

from asc_index import Index
from asc_index.collection.catalog.migration import OLD_DIFFS
from asc_index.collection.catalog.records import number_key, pack_json

KILLED = """
import os, sys
from asc_index import Index
from asc_index.engine import Writer
Writer.finish = lambda writer: os._exit(9)
Index.open(sys.argv[1]).people.undo()
"""


def said(index):
    return index.people.export_typed(), len(index), index.check()


def test_a_kill_spoils_nothing_and_every_old_edit_is_undone_and_done_again(tmp_path):
    with tarfile.open(Path(__file__).parents[2] / "format2" / "indexes.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(tmp_path, [each for each in archive if "lop.asc" in each.name])
    with Index.open(tmp_path / "lop.asc") as index:
        before, edits = said(index), index.people.history().edits
        assert subprocess.run([sys.executable, "-c", KILLED, index.folder]).returncode == 9
        assert said(index) == before
        assert tuple(index.people.undo() for _ in edits) == edits
        assert not index.people.list(named=True)
        for _ in edits:
            index.people.redo()
        assert (said(index), index.status().format) == (before, 3)


def test_a_face_that_format_2_kept_inside_an_edit_comes_back(grouped):
    index, face = grouped.index, grouped.people.draw(grouped.photos / "a0.jpg", (300, 200, 90, 90))
    before, crop = said(index), index.crop(face)
    grouped.people.erase_box(face)
    edit, key = number_key(grouped.people.history()[0].edit) + number_key(0), number_key(face)

    def as_format_2(writer):
        tables = "faces", "crops", "appearance", "shelved"
        records = {name: b64encode(writer.get(name, key)).decode() for name in tables}
        removed = {"photo": writer.get("faces", key)[:16].hex(), "epoch": 1, "records": records}
        writer.put(OLD_DIFFS, edit, pack_json({"removed": {face: removed}}))
        writer.delete("diffs", edit)
        for name in (*tables, "removed"):
            writer.delete(name, key)

    index.engine.write(as_format_2)
    assert index.check() == []
    grouped.people.undo()
    assert (said(index), index.crop(face)) == (before, crop)
