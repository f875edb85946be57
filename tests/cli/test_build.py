import json
import shutil
import sys

import pytest
from PIL import Image

from asc_index import Index
from asc_index.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command line; returns its status, output and messages."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(main.signal, "signal", lambda *arguments: None)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["asc-index", *line.split()])
        with pytest.raises(SystemExit) as exit:
            main.main()
        return (exit.value.code, *capsys.readouterr())

    return run


def test_upkeep_says_what_it_did_with_each_name(run, tmp_path, astronaut, hopper, monkeypatch):
    monkeypatch.setattr("asc_index.collection.indexing.discover.reads_video", lambda: False)
    (photos := tmp_path.resolve() / "photos").mkdir()
    shutil.copy(astronaut, photos / "a.png")
    shutil.copy(hopper, photos / "h.jpg")
    Image.open(hopper).resize((256, 300)).rotate(9).save(photos / "z.jpg")
    (photos / "party.mp4").write_text("x")
    said = run("build photos --preset lop --workers 1")[1]
    assert "Passed over 1 video (1 mp4). Reading video needs the 'video' extra: run pip" in said
    with Index.open("faces.asc") as index:
        faces = {
            name: index.file_status(photos / name).faces[0].face
            for name in ("a.png", "h.jpg", "z.jpg")
        }
        index.people.name_faces([faces["a.png"]], "Eileen")
        index.people.name_faces([faces["h.jpg"]], "Grace")

    Image.open(hopper).crop((0, 400, 200, 600)).save(photos / "h.jpg")
    (photos / "a.png").unlink()
    messages = run("build --prune --workers 1")[2]
    assert f"Dropped with {photos / 'a.png'}: Eileen" in messages
    assert f"Not found again in {photos / 'h.jpg'}: Grace" in messages
    assert "unplaced list': 1" in run("status")[1]
    [face] = json.loads(run("unplaced list --json --sheet s.png")[1])["faces"]
    assert (face["face"], face["person"]) == (faces["h.jpg"], "Grace")
    assert (tmp_path / "s.png").exists()
    shutil.copytree("faces.asc", "copy.asc")
    twice = run(f"unplaced discard {face['face']} {face['face']} --index copy.asc")[1]
    assert twice.startswith("Discarded 1 face;")
    assert run(f"unplaced place {face['face']} --on 5")[0] == 1
    assert run(f"unplaced place {face['face']} --on {faces['z.jpg']}")[0] == 0
    assert run(f"unplaced discard {face['face']}")[0] == 1

    shown = json.loads(run("forget --person Grace --dry-run --json")[1])
    status, _, message = run(
        f"forget --person Grace --photo photos/h.jpg --expect {shown['token']}"
    )
    assert (status, "changed since" in message) == (1, True)
    assert (
        run(f"forget --person Grace --expect {shown['token']}")[1] == "Erased 1 face in 1 photo.\n"
    )


@pytest.mark.parametrize("date", ["1964", "1964-07", "1964-07-04", "1964-07-04T10:00:00"])
def test_status_gives_a_date_as_exactly_as_it_is_known_and_its_source(studio, run, date):
    studio.shoot("a.jpg", "a").with_suffix(".xmp").write_text(
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description '
        f'xmlns:p="http://ns.adobe.com/photoshop/1.0/" p:DateCreated="{date}"/></rdf:RDF>'
    )
    studio.build()
    output = run("status photos/a.jpg --index 0.asc")[1]
    assert f"  taken {date} (from the XMP sidecar)\n" in output
