import csv
import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from asc_index import Index
from asc_index.cli import demo

pytest_plugins = ["tests.sample_home"]


@pytest.fixture(scope="module")
def library(tmp_path_factory, astronaut, hopper):
    """A folder with `photos`, and their index at the default place."""
    top = tmp_path_factory.mktemp("library").resolve()
    (top / "photos").mkdir()
    shutil.copy(astronaut, top / "photos")
    shutil.copy(hopper, top / "photos" / "hopper.jpg")
    Image.new("RGB", (90, 90), "teal").save(top / "photos" / "blank.png")
    (top / "photos" / "cut.jpg").write_bytes(hopper.read_bytes()[:2000])
    (top / "empty").mkdir()
    command = [sys.executable, "-m", "asc_index", "build", "photos", "--json"]
    built = subprocess.run(command, cwd=top, capture_output=True, text=True, check=True)
    assert "lop preset" in built.stderr
    assert "cut.jpg" in built.stderr
    report = json.loads(built.stdout)
    assert (report["added"], report["faceless"], len(report["failed"])) == (3, 1, 1)
    return top


@pytest.fixture
def run(library, monkeypatch, command_line):
    """Run a command line in the library's folder; returns its status, output and messages."""
    monkeypatch.chdir(library)

    def run(line):
        status, printed = command_line(line)
        return status, *printed

    return run


def test_search_as_json_csv_table_and_sheet(run, library):
    status, output, _ = run("search photos/hopper.jpg --with Eyeglasses --prefer smiling=-1 --json")
    [hit] = json.loads(output)["hits"]
    assert status == 0
    assert set(hit) >= {"rank", "face", "path", "paths", "page", "box", "score", "chance", "person"}
    assert hit["path"] == str(library / "photos" / "hopper.jpg")
    assert hit["attributes"]["eyeglasses"] > 0.5

    rows = list(csv.DictReader(io.StringIO(run(f"search --face {hit['face']} --csv --top 5")[1])))
    assert [row["rank"] for row in rows] == ["1", "2"]
    assert [int(rows[0][name]) for name in ("left", "top", "width", "height")] == hit["box"]
    for _ in range(2):  # a sheet may replace an earlier sheet
        _, table, _ = run("search --without eyeglasses --sheet sheet.png")
        assert table.splitlines()[1].endswith("astronaut.png")
    assert Image.open(library / "sheet.png").width > 100


def test_explain_splits_the_score_and_draws_the_stages(run, library):
    hit = json.loads(run("search photos/hopper.jpg --prefer smiling --explain --json")[1])["hits"][
        0
    ]
    parts = hit["explanation"]
    assert sum(patch["part"] for patch in parts["patches"]) == pytest.approx(1, abs=0.01)
    assert parts["attributes"]["smiling"] < 0
    assert Image.open(library / "explain.png").width > 500


def test_a_stranger_is_told_that_nobody_matches(run, orl_faces, library):
    shutil.copy(orl_faces["s1"][0], library / "stranger.pgm")
    assert "Nobody matches well" in run("search stranger.pgm")[2]
    said = run("search photos/hopper.jpg")[2]
    assert said == "The first hit matches; the others are only the nearest.\n"


def test_status_of_the_index_and_of_photos(run):
    status = json.loads(run("status photos/hopper.jpg photos/blank.png photos/cut.jpg --json")[1])
    assert [status[name] for name in ("photos", "faces", "preset", "format")] == [3, 2, "lop", 3]
    assert [file["state"] for file in status["files"]] == ["indexed", "faceless", "unreadable"]
    assert len(status["files"][0]["faces"][0]["box"]) == 4
    assert run("status")[1].startswith("2 faces in 3 photos")


def test_backup_forget_compact_and_check(run, library):
    assert run("backup copy.asc")[0] == 0
    assert run("forget --photo photos/hopper.jpg --index copy.asc")[1].startswith("Erased 1 face")
    assert run("compact --index copy.asc")[0] == run("check --index copy.asc")[0] == 0
    [data] = (library / "copy.asc").rglob("data.mdb")
    with Index.open(library / "copy.asc") as index:
        crop = index.crop(index.search(prefer={"bald": 1})[0].face)
    data.write_bytes(data.read_bytes().replace(crop[-40:], bytes(40)))
    status, output, _ = run("check --index copy.asc --json")
    assert (status, json.loads(output)["ok"]) == (1, False)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("search photos/blank.png", "blank.png"),
        ("search photos/cut.jpg", "cut.jpg"),
        ("search absent.jpg", "absent.jpg"),
        ("search --with eyeglases", "eyeglasses"),
        ("search --with bald --index photos", "photos"),
        ("search --with bald --sheet photos/astronaut.png", "not a contact sheet"),
        ("search --with bald --sheet absent/sheet.png", "sheet.png"),
        ("status --index absent.asc", "absent.asc"),
        ("build empty --index new.asc", "empty: no photos"),
        ("build absent --index new.asc", "absent: no such"),
        ("build empty", "empty: no photos"),
        ("build photos --index photos", "photos"),
        ("build photos --index new.asc --preset best", "lop, resnet, paper"),
        ("build photos --index new.asc --preset resnet", "models fetch"),
        ("build --preset resnet", "models fetch"),
        ("forget --person nobody", "nobody"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(run, library, line, message):
    def files():
        paths = [path for path in library.rglob("*") if path.name != "lock.mdb"]
        return {
            path: path.is_file() and path.stat().st_mtime_ns
            for path in paths
            if "lock" not in path.name
        }

    before = files()
    status, output, errors = run(line)
    assert (status, output, errors.count("\n")) == (1, "", 1)
    assert message in errors
    assert files() == before


@pytest.mark.parametrize(
    "line",
    [
        "search",
        "search a.jpg --at 5",
        "search --prefer bald=much",
        "search --with bald --without bald",
        "search --with bald --csv --json",
        "forget",
        "build photos --shard 4/4",
    ],
)
def test_wrong_usage_exits_with_2(run, line):
    assert run(line)[0] == 2


def test_no_index_is_started_inside_a_photo_folder_unasked(run, library, monkeypatch):
    monkeypatch.chdir(library / "photos")
    status, _, errors = run("build .")
    assert (status, "--index" in errors) == (1, True)
    assert not (library / "photos" / "faces.asc").exists()


def test_a_dry_run_starts_no_index(run, library):
    assert json.loads(run("build photos --index new.asc --dry-run --json")[1])["added"] == 4
    assert not (library / "new.asc").exists()


def test_help_loads_no_heavy_library():
    script = "import sys, asc_index.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "numba", "PIL", "rich", "pydantic"} & set(loaded)


def test_the_demo_finds_its_example_s_person(run, monkeypatch):
    status, output, _ = run("demo demo")
    rows = [line for line in output.splitlines() if line[:1].isdigit()]
    assert status == 0
    assert all("s20" in row for row in rows[:3])
    assert len(rows) == 8
    monkeypatch.setattr(sys, "argv", ["/lib/asc_index/__main__.py"])  # as `python -m` sets it
    assert demo._program() == [sys.executable, "-m", "asc_index"]


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish", "powershell"])
def test_completion_is_installed_once(run, tmp_path, monkeypatch, shell):
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    (tmp_path / ".bashrc").write_bytes(b"# caf\xe9")
    assert [run(f"--install-completion {shell}")[0] for _ in range(2)] == [0, 0]
    [script] = tmp_path.rglob("*asc-index*")
    assert script.read_text() == run(f"--show-completion {shell}")[1].removesuffix("\n")
    start_up = (tmp_path / ".bashrc").read_bytes()
    assert start_up.startswith(b"# caf\xe9") and start_up.count(b"source") == (shell == "bash")


def test_ctrl_c_exits_with_130(run, monkeypatch):
    def interrupt(index):
        raise KeyboardInterrupt

    monkeypatch.setattr(Index, "status", interrupt)
    assert run("status")[0] == 130
