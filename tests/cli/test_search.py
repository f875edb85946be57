"""Dates, places, exports and company through the command line."""

import csv
import io
import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

pytest_plugins = ["tests.sample_home"]


def names(output):
    return ["/".join(Path(line).parts[-2:]) for line in output.splitlines()]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--from 1984 --to 1984", ["1984/IMG_1.jpg", "1984/IMG_2.jpg"]),
        ("--to 1984-06", ["1983/IMG_1.jpg", "1984/IMG_1.jpg"]),
        ("--from 1983-12-31 --to 1983-12-31", ["1983/IMG_1.jpg"]),
        ("--from 1984-07", ["1984/IMG_2.jpg"]),
        ("--near 40.7,-74", ["1984/IMG_1.jpg"]),
        ("--near 40.7,-74,400", ["1984/IMG_1.jpg", "1984/IMG_2.jpg"]),
        ("--place 'New York'", ["1984/IMG_1.jpg"]),
        ("--place USA", ["1984/IMG_1.jpg", "1984/IMG_2.jpg"]),
        ("--and friend.jpg --without glasses", ["1984/IMG_2.jpg"]),
        ("--and --person 'Eileen Collins' --from 1984", ["1984/IMG_2.jpg"]),
        ("--and friend.jpg --with glasses", []),
    ],
)
@pytest.mark.parametrize("who", ["her.jpg", "--person 'Grace Hopper'"])
def test_filters_by_date_place_and_company(command, who, options, expected):
    assert names(command(f"search {who} {options} --sort date --paths").out) == expected


def test_a_cut_list_says_what_remains_and_an_export_has_the_matches(command):
    output, messages = command("search --person 'Grace Hopper' --top 1 --json")
    assert json.loads(output)["remaining"] == 2 and "2 more matches remain" in messages
    rows = list(csv.DictReader(io.StringIO(command("search her.jpg --sort date --csv").out)))
    assert [row["taken"] for row in rows][:2] == ["1983-12-31T23:30:00", "1984-06-30T12:00:00"]
    assert (len(rows), rows[0]["latitude"], rows[1]["confirmed"]) == (3, "", "True")
    assert float(rows[1]["longitude"]) == -74


def test_filters_that_leave_nothing_are_named(command):
    output, messages = command("search her.jpg --from 1990 --with glasses")
    assert (output, messages) == ("", "3 photos match; none is dated from 1990-01-01.\n")


def test_attributes_alone_show_probabilities(command):
    header, first, *_ = map(str.split, command("search --with glasses").out.splitlines())
    assert header[:2] == ["rank", "eyeglasses"] and int(first[1].rstrip("%")) > 50


def test_an_album_and_a_sheet_of_whole_photos(command):
    assert "Copied 3 photos" in command("search her.jpg --copy-to album").out
    again = command("search her.jpg --copy-to album --sheet hits.png --whole-photos --json")
    assert json.loads(again.out)["album"] == {"added": [], "present": 3, "failed": []}
    assert sorted(each.name for each in Path("album").iterdir())[:2] == [
        "IMG_1 (2).jpg",
        "IMG_1.jpg",
    ]
    assert Image.open("hits.png").width > 3 * 280


def test_compare_needs_no_index(command):
    result = json.loads(command("compare her.jpg group.jpg --at-second 390,100 --json").out)
    assert result["chance"] > 0.9 and result["score"] > 0.5
    assert "different people" in command("compare her.jpg friend.jpg").out
    assert "are one person is over 99%." in command("compare her.jpg her.jpg").out


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("her.jpg friend.jpg", 1, "--and"),
        ("her.jpg --and", 1, "nothing to search for"),
        ("her.jpg --from 1984-13", 2, "not a date"),
        ("her.jpg --from 1985 --to 1984", 2, "backwards"),
        ("her.jpg --near 91,0", 2, "not a position"),
        ("her.jpg --place Xqzzy", 1, "Xqzzy"),
        ("her.jpg --with hat=1.5", 2, "probability"),
        ("her.jpg --with ''", 1, "unknown attribute"),
        ("her.jpg --with male,female", 1, "twice"),
        ("her.jpg --sort size", 2, "'score' or 'date'"),
        ("her.jpg --top", 2, "--top"),
        ("her.jpg --copy-to names.csv", 1, "is a file"),
        ("her.jpg --device abacus", 1, "no device"),
        ("her.jpg --text hat", 1, "models fetch --words"),
    ],
)
def test_bad_searches_name_their_cause(command, line, status, message):
    assert message in command(f"search {line}", status).err


@pytest.mark.parametrize(
    "line", ["--person 'Grace Hopper' --from 1984", "--with glasses --json", "--face {face}"]
)
def test_a_search_with_no_photo_imports_only_what_it_needs(home, command, line):
    """Imports are most of such a command's time."""
    hits = json.loads(command("search --person 'Grace Hopper' --json").out)["hits"]
    line = line.format(face=hits[0]["face"])
    script = (
        "import atexit, sys; before = set(sys.modules); from asc_index.cli.main import main; "
        "atexit.register(lambda: print(*set(sys.modules) - before, file=sys.stderr)); main()"
    )
    command = [sys.executable, "-c", script, "search", *shlex.split(line)]
    printed = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = set(printed.stderr.splitlines()[-1].split())
    packages = {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names
    assert {name for name in packages if name[0] != "_"} <= {"asc_index", "click", "lmdb", "numpy"}
    unneeded = ("tables", "imaging", "faces", "places", "collection.indexing", "collection.people")
    assert not loaded & {"asyncio", "logging", *(f"asc_index.{name}" for name in unneeded)}


def test_the_help_has_every_option_in_one_section_and_the_experts_last(command):
    from asc_index.cli.search import search

    text = command("search --help").out
    listed = [line.split()[0] for line in text.splitlines() if line.startswith("  --")]
    assert sorted(listed) == sorted(each.opts[0] for each in search.params if each.name != "image")
    assert "--effort" in text.partition("For experts:")[2].partition("\n\n")[0]


def test_a_slide_show_of_one_person(command):
    command("search --person 'Grace Hopper' --numbered", status=2)
    line = "search --person 'Grace Hopper' --without-person 'Eileen Collins' --only"
    assert sorted(names(command(f"{line} --paths").out)) == ["1983/IMG_1.jpg", "1984/IMG_1.jpg"]
    printed = command(f"{line} --best 1 --copy-to slides --numbered")
    assert [path.name for path in Path("slides").iterdir()] == ["001_IMG_1.jpg"]
    assert "Chose 1 of 2 matches" in printed.err


def test_a_whole_photo_has_no_face_and_its_caption_is_no_formula(command, colours):
    exif = Image.Exif()
    exif[0x010E] = "=1+1 sunset"
    Image.new("RGB", (300, 200), "red").save("photos/view.jpg", exif=exif)
    assert "Made 8 photos searchable by scene" in command("build --words --workers 1").out
    first, *_ = json.loads(command("search --scene red --json").out)["hits"]
    assert (first["face"], first["box"], first["caption"]) == (None, None, "=1+1 sunset")
    assert "view.jpg" in command("search --scene red --faces 0 --sheet hits.png").out
    [row] = csv.DictReader(io.StringIO(command("search --caption SUNSET --csv").out))
    assert (row["face"], row["caption"]) == ("", "'=1+1 sunset")
