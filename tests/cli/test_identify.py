import csv
import io
import json
import shutil

import pytest
from click.testing import CliRunner
from PIL import Image

from asc_index import Index
from asc_index.cli.main import app
from asc_index.errors import InputError

NAME = "Grâce <b>"


@pytest.fixture(scope="module")
def top(tmp_path_factory, astronaut, hopper):
    """An index that knows one of two people, and a folder of other prints of both."""
    top = tmp_path_factory.mktemp("identify").resolve()
    for folder in ("known", "new"):
        (top / folder).mkdir()
    shutil.copy(hopper, top / "known" / "hopper.jpg")
    shutil.copy(astronaut, top / "new" / "collins.png")
    Image.open(hopper).convert("L").reduce(2).save(top / "new" / "grey.jpg")
    Image.new("RGB", (99, 99)).save(top / "new" / "blank.png")
    (top / "new" / "broken.jpg").write_bytes(b"\xff\xd8\xff")
    (top / "new" / "notes.txt").write_text("no photo")
    with Index.create(top / "faces.asc", "lop") as index:
        index.add(top / "known", workers=1)
        with pytest.raises(InputError, match="nobody in the index has a name"):
            index.people.identify(top / "new")
        index.people.name_photo(top / "known" / "hopper.jpg", NAME)
    return top


def ask(top, *words):
    line = ["identify", *map(str, words), "--index", str(top / "faces.asc"), "--workers", "1"]
    return CliRunner().invoke(app, line, catch_exceptions=False).stdout


def test_a_folder_is_identified_by_workers_and_nothing_is_stored(top):
    before = [path.read_bytes() for path in sorted(top.glob("faces.asc/*/data.mdb"))]
    result = json.loads(ask(top, top / "new", "--json", "--html", top / "who.html"))
    stranger, known = result["faces"]
    assert list(known) == [
        "path",
        "page",
        "box",
        "person",
        "chance",
        "candidates",
        "start",
        "end",
        "time",
    ]
    assert (stranger["person"], stranger["candidates"][0]["person"]) == (None, NAME)
    assert (known["person"], known["path"]) == (NAME, str(top / "new" / "grey.jpg"))
    assert stranger["chance"] < 0.5 < known["chance"]
    assert result["faceless"] == [str(top / "new" / "blank.png")]
    assert [each["path"] for each in result["failed"]] == [str(top / "new" / "broken.jpg")]
    page = (top / "who.html").read_text("utf-8")
    assert (page.count("<img"), "<b>" in page, "Grâce &lt;b&gt;" in page) == (4, False, True)
    assert before
    assert before == [path.read_bytes() for path in sorted(top.glob("faces.asc/*/data.mdb"))]


def test_a_table_and_csv_mark_names_as_suggestions(top):
    photo = top / "new" / "grey.jpg"
    assert "suggested" in ask(top, photo)
    (row,) = csv.DictReader(io.StringIO(ask(top, photo, "--csv")))
    assert (row["person"], row["confirmed"], row["candidate_2"]) == (NAME, "no", "")


def test_bytes_are_identified_and_other_things_refused(top):
    with Index.open(top / "faces.asc") as index:
        (face,) = index.people.identify((top / "new" / "grey.jpg").read_bytes())
        assert face.person == NAME
        for wrong, cause in ((top / "none", "no such"), (5, "not int"), ([], "no photos")):
            with pytest.raises(InputError, match=cause):
                index.people.identify(wrong)
