import json

import pytest
from click.testing import CliRunner
from PIL import Image

from asc_index.cli.main import app
from asc_index.errors import InputError
from asc_index.evaluation.detection import Mark, judge_faces, read_marked_photos
from asc_index.geometry import Box

WIDER = """0--Parade/a.jpg
2
1 2 30 40 0 0 0 0 0 0
5 6 7 8 2 0 0 1 0 0
0--Parade/b.jpg
0
0 0 0 0 0 0 0 0 0 0
"""


def fill(top, files):
    for name, text in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text)


def test_a_face_finds_one_box_and_any_box_clears_it():
    pair = [Mark(Box(0, 0, 40, 40), True), Mark(Box(16, 0, 40, 40), True)]
    between, left = Box(6, 0, 40, 40), Box(-10, 0, 40, 40)
    assert judge_faces([between], pair) == (2, 1, 0)
    assert judge_faces([between, left], pair) == (2, 2, 0)
    small, invalid = Mark(Box(100, 0, 31, 31), True), Mark(Box(200, 0, 40, 40), False)
    assert judge_faces([small.box, invalid.box, Box(225, 0, 40, 40)], [small, invalid]) == (0, 0, 1)
    assert (judge_faces([], pair), judge_faces([left], [])) == ((2, 0, 0), (0, 0, 1))


@pytest.mark.parametrize("folder", ["", "WIDER_val", "WIDER_val/images"])
def test_wider_is_read_as_it_unpacks(tmp_path, folder):
    photos = {f"WIDER_val/images/0--Parade/{name}.jpg": "" for name in "ab"}
    tables = {"val": WIDER, "train": WIDER.replace("Parade/", "Parade/other_")}
    named = {f"wider_face_split/wider_face_{n}_bbx_gt.txt": text for n, text in tables.items()}
    fill(tmp_path, photos | named)
    marked = read_marked_photos(tmp_path / folder)
    assert (marked.dataset.names, marked.dataset.notes) == (("a.jpg", "b.jpg"), ())
    assert marked.marks[0] == [(Box(1, 2, 30, 40), True), (Box(5, 6, 7, 8), False)]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("boxes.csv", "path,left,top,width,height\na.jpg,1,2,,40", "line 2: a box needs"),
        ("boxes.csv", "path,left,top,width\na.jpg,1,2,40", "no column 'height'"),
        ("boxes.csv", "path,x,y,w,h\nb.jpg,1,2,40,40", "names none of the photos"),
        ("wider_face_val_bbx_gt.txt", "a.jpg\n1\n1 2 3\n", "line 3: expected"),
    ],
)
def test_a_bad_table_is_refused(tmp_path, name, text, cause):
    fill(tmp_path, {name: text, "a.jpg": ""})
    with pytest.raises(InputError, match=cause):
        read_marked_photos(tmp_path, tmp_path / name)


def test_the_command_measures_detection_where_boxes_lie(astronaut, tmp_path):
    rows = ["Path;Left;Top;Width;Height;Invalid", "dev/a.jpg;175;70;100;105;0"]
    rows += ["dev/a.jpg;400;400;50;50;0", "dev/a.jpg;0;400;50;50;1", "dev/b.jpg;;;;;"]
    fill(tmp_path, {"boxes.csv": "\n".join(rows), "dev/a.jpg": "", "heads/c.jpg": ""})
    for name, quality in (("a", 90), ("b", 80)):
        Image.open(astronaut).save(tmp_path / "dev" / f"{name}.jpg", quality=quality)
    options = ["--preset", "lop", "--workers", "1", "--json", "--report", str(tmp_path / "out")]
    run = CliRunner().invoke(app, ["evaluate", str(tmp_path), *options])

    assert run.exit_code == 0, run.output
    figures = json.loads(run.stdout)
    assert (figures["faces_found"], figures["false_faces_a_photo"]) == (0.5, 0.5)
    assert (figures["photos"], figures["boxes"]) == (2, 2) and "heads/c.jpg" in run.stderr
