import json
import shlex
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from PIL import Image

from asc_index import Index
from asc_index.cli.main import app
from asc_index.errors import InputError


@pytest.fixture(scope="module")
def built(tmp_path_factory, orl_faces):
    """An index of four portraits of one person and three of another."""
    top = tmp_path_factory.mktemp("people").resolve()
    (top / "photos").mkdir()
    for name, who, count in (("hopper", "s2", 4), ("collins", "s22", 3)):
        for number, source in enumerate(orl_faces[who][:count]):
            picture = Image.new("L", (320, 340))
            picture.paste(Image.open(source).resize((184, 224)), (40, 20))
            picture.save(top / "photos" / f"{name}{number}.jpg")
    with Index.create(top / "faces.asc", "lop") as index:
        index.add(top / "photos", workers=1)
    return top


@pytest.fixture
def ask(built, tmp_path, monkeypatch):
    """Run a command on a copy of the index. Returns its output, parsed if it is JSON."""
    shutil.copytree(built / "faces.asc", tmp_path / "faces.asc")
    monkeypatch.chdir(tmp_path)

    def ask(line, status=0):
        result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in line else result.output

    return ask


def faces_of(ask, person):
    return [each["face"] for each in ask(f"people list {person} --json")["faces"]]


def test_grouping_and_editing(ask):
    assert "run 'asc-index people group'" in ask("people list")
    assert ask("people group") == "Grouped 7 of 7 faces into 2 people. This run moved 7 faces.\n"
    assert ask("people group") == "Grouped 7 of 7 faces into 2 people. Nothing changed.\n"
    assert ask("people name 1 'Grace Hopper'") == "Person 1, Grace Hopper, has 4 faces.\n"
    assert "1 more" in ask("people list --top 1 --sheet people.png")
    assert Image.open("people.png").width > 100
    assert ask("people list 'grace hopper'").count("confirmed") == 4
    first, second, _ = faces_of(ask, 2)
    assert ask(f"people reject {first} --json")["faces"][0]["rejected"] == [2]
    assert ask("people confirm --all --person 2") == "Confirmed 2 faces.\n"
    assert ask(f"people split {second} --name Eileen --json")["faces"] == 1
    assert ask(f"people name --face {first} eileen --json")["faces"] == 2
    assert ask("people merge 2 Eileen --json")["faces"] == 3
    ask("people name Eileen --remove")
    assert [each["faces"] for each in ask("people list --unnamed --json")["people"]] == [3]


def test_boxes_and_files(ask, built):
    photo = shlex.quote(str(built / "photos" / "collins0.jpg"))
    drawn = ask(f"people box {photo} 250,260,60,60 --name Ghost --json")
    assert (drawn["box"], drawn["person"]) == ([250, 260, 60, 60], "Ghost")
    assert ask("people export sidecars").startswith("Wrote 1 sidecar. ")
    ask("people export typed.json")
    with pytest.raises(InputError, match="--overwrite"):
        ask("people export typed.json")
    Path("broken.xmp").write_text("<x:xmpmeta")
    assert "broken.xmp: its XMP is not well-formed" in ask("people import broken.xmp", status=1)
    for source in ("sidecars", "typed.json"):
        ask(f"people box --remove {drawn['face']}")
        assert ask(f"people import {source} --json")["drawn"] == 1
        assert faces_of(ask, "Ghost") == [drawn["face"]]


def test_undo_history_and_a_merge_by_name(ask):
    ask("people group")
    ask("people name 1 Grace")
    assert "person 2 was merged into Grace" in ask("people name 2 grace")
    assert "Merged 3 faces: Grace" in ask("people history")
    assert ask("people undo") == "Undid edit 3: Merged 3 faces: Grace.\n"
    assert ask("people name 2 grace --json")["merged"] == [1, 2]
    assert [each["edit"] for each in ask("people history --json")["edits"]] == [4, 2, 1]
    face = faces_of(ask, "Grace")[0]
    ask(f"people reject {face}")
    assert "not Grace" in ask("people list --rejected")
    assert [each["face"] for each in ask("people list --ungrouped --json")["faces"]] == [face]
    assert ask("people history --clear --json") == {"total": 0, "edits": [], "undone": None}


def test_names_by_file_and_by_table(ask, built):
    photo = shlex.quote(str(built / "photos" / "hopper0.jpg"))
    assert ask(f"people name --photo {photo} Grace --json")["faces"] == 1
    Path("in.csv").write_text("file,name\ncollins1.jpg,Eileen\nlost.jpg,Nobody\n")
    output = ask("people import in.csv")
    assert "in.csv, line 3: lost.jpg: that photo is not" in output
    assert "Imported names for 3 faces: 1 confirmed and 2 suggested." in output
    wrote, left_out = ask("people export names.csv").splitlines()
    assert (wrote, left_out[:10]) == ("Wrote 2 named faces to names.csv.", "Left out 5")
    assert ask("people import names.csv --json")["faces"] == 2
    assert ask("people list --csv").splitlines()[1].startswith("2,Eileen,3,1,")
    assert ask("people list Grace --csv").splitlines()[1].split(",")[1] == "Grace"


def test_a_table_in_another_code_page(ask):
    Path("in.csv").write_text("file,name\ncollins1.jpg,Kovač\nhopper0.jpg,\n", "cp1250")
    assert "Passed over 1 row with no name." in ask("people import in.csv --encoding cp1250")
    assert "Kovač" in ask("people list")


def test_an_import_and_the_history_count_alike(ask):
    Path("in.csv").write_text("file,name\ncollins1.jpg,Eileen\n")
    assert ask("people import in.csv").startswith("Imported names for 3 faces: 1 confirmed and 2")
    assert "Imported names for 3 faces: Eileen" in ask("people history")


def test_the_column_confirmed_is_named_only_for_the_rows_that_it_keeps_out(ask):
    Path("in.csv").write_text("file,name\ncollins1.jpg,Eileen\nhopper0.jpg,unknown\n")
    assert "'confirmed'" not in ask("people import in.csv")
    rows = ["file,name,confirmed", "hopper0.jpg,A,no", "hopper1.jpg,A,no", "hopper2.jpg,,no"]
    Path("in.csv").write_text("\n".join(rows))
    said = ask("people import in.csv", status=1)
    assert "1 row with no name." in said and "2 rows with 'no' in the column 'confirmed'" in said


def test_status_gives_the_cause_of_a_damaged_file_as_a_sentence(ask, built):
    Path("more").mkdir()
    Path("more/cut.jpg").write_bytes((built / "photos" / "hopper0.jpg").read_bytes()[:200])
    ask("build more --workers 1")
    assert ask("status more/cut.jpg").startswith("more/cut.jpg: unreadable. The file is damaged")


def test_attributes(ask):
    ask("people group")
    yes, no = (",".join(map(str, faces_of(ask, person))) for person in (1, 2))
    assert "100% cross-validated" in ask(f"attributes teach 'Uniform Cap' --yes {yes} --no {no}")
    assert "uniform_cap" in ask("attributes list")
    ask(f"attributes correct {faces_of(ask, 2)[0]} uniform-cap YES")
    assert len(ask("search --with uniform_cap --json")["hits"]) == 5
    ask("attributes delete uniform_cap")
    assert not any(each["taught"] for each in ask("attributes list --json")["attributes"])


@pytest.mark.parametrize(
    "line",
    [
        "people name 1 Grace Hopper",
        "people name --face 1 --remove X",
        "people confirm --all",
        "people list 1 --named",
        "people box photo.jpg",
        "attributes teach cap --yes one",
        "attributes correct 1 smiling maybe",
    ],
)
def test_wrong_usage(ask, line):
    assert "Error" in ask(line, status=2)


def test_redo(ask):
    ask("people group")
    ask("people name 1 Grace")
    undone = ask("people undo --json")
    assert ask("people history --json")["undone"] == undone
    assert ask("people redo --json") == undone
    assert len(faces_of(ask, "Grace")) == 4


@pytest.mark.parametrize(
    ("option", "answer", "left"),
    [("", None, 7), ("", False, 7), ("", True, 6), ("--forget", None, 6), ("--no-forget", True, 7)],
)
def test_an_import_erases_only_if_it_is_told_to(ask, built, monkeypatch, option, answer, left):
    shutil.copytree("faces.asc", "other.asc")
    ask(f"forget --photo {shlex.quote(str(built / 'photos' / 'hopper0.jpg'))} --index other.asc")
    ask("people export all.json --index other.asc")
    terminal = SimpleNamespace(stdin=SimpleNamespace(isatty=lambda: answer is not None))
    monkeypatch.setattr("asc_index.cli.people_files.sys", terminal)
    monkeypatch.setattr("click.confirm", lambda *question, **options: answer)
    output = ask(f"people import all.json {option}")
    assert ("Nothing was erased" in output) == (not option and not answer)
    assert ask("status --json")["faces"] == left


def test_forget_lists_the_suggestions_apart(ask, built):
    ask(f"people name --photo {shlex.quote(str(built / 'photos' / 'hopper0.jpg'))} Grace")
    ask("people group")
    suggested = ask("forget --person Grace --dry-run").partition("not confirmed: 3 faces")[2]
    assert [f"hopper{n}.jpg" in suggested for n in range(4)] == [False, True, True, True]
    assert suggested.endswith(" in place of --dry-run.\n")


def test_hide_and_unhide(ask):
    ask("people group")
    assert ask("people hide 1").startswith("Hid 1 person.")
    assert [each["person"] for each in ask("people list --json")["people"]] == [2]
    assert ask("people list --hidden --csv").splitlines()[1].startswith("1,,4,0,")
    ask("people unhide 1")
    assert ask("people list --hidden --json")["total"] == 0


def test_a_listed_face_on_a_later_page_says_so(ask, built):
    Path("more").mkdir()
    first, second = (Image.open(built / "photos" / f"hopper{n}.jpg") for n in range(2))
    first.save("more/both.tif", save_all=True, append_images=[second])
    ask("build more --workers 1")
    assert ask("people list --ungrouped").count(" on page 1 ") == 1
