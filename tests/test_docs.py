"""The manual's examples run. Each page starts from the same prepared folder."""

import csv
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from loopback_cluster import LoopbackCluster

from asc_index import ModelError

pytest_plugins = ["tests.sample_home"]

TOP = Path(__file__).parents[1]
SCHEDULER = "tcp://10.0.0.1:8786"  # as the manual writes it; a loopback address takes its place


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


PAGES = {
    path.relative_to(TOP).as_posix(): found
    for path in (TOP / "README.md", *sorted(TOP.glob("docs/**/*.md")))
    if (found := blocks(path.read_text(encoding="utf-8"), "python"))
}


@pytest.fixture
def scheduler(home, tmp_path):
    with LoopbackCluster(tmp_path) as cluster:
        cluster.start_scheduler()
        cluster.await_workers(
            cluster.start_worker(environment={"ASC_INDEX": str(home / "faces.asc")})
        )
        yield cluster.address


def readers_own():
    """The names that an example leaves to its reader."""
    random = np.random.default_rng(0)
    batch = random.integers(0, 256, (3, 64, 56), np.uint8)
    return {
        "grey": batch[0],
        "batch": batch,
        "my_embeddings": lambda paths: random.normal(size=(len(paths), 8)),
    }


@pytest.mark.parametrize("page", sorted(PAGES.keys() - {"docs/guide.md"}))  # see the walks
def test_a_page_s_python_runs(page, home, request):
    """A page's blocks share their names, as a reader's session would."""
    names = readers_own()
    for number, code in enumerate(PAGES[page], start=1):
        assert "://" not in code.replace(SCHEDULER, ""), "an example may not use the network"
        if SCHEDULER in code:
            code = code.replace(SCHEDULER, request.getfixturevalue("scheduler"))
        if 'Index.create("faces.asc"' in code:
            shutil.rmtree("faces.asc")
        try:
            exec(compile(code, f"{page}, example {number}", "exec"), names)
        except ModelError as error:
            if "models fetch" not in str(error):
                raise
            pytest.skip(f"example {number} needs a download: {error}")


def walk(title, command):
    """Run the commands of one of the guide's sections; returns each one's output."""
    section = (TOP / "docs/guide.md").read_text(encoding="utf-8").split(f"\n## {title}\n")[1]
    section = section.split("\n## ")[0]
    for table in blocks(section, "csv"):
        Path("names.csv").write_text(table)
    shutil.rmtree("faces.asc")
    lines = "".join(blocks(section, "sh")).splitlines()
    return [command(line.removeprefix("asc-index ").split(" > ")[0]).out for line in lines]


def files_in(table):
    return ["/".join(Path(line.split()[-1]).parts[-2:]) for line in table.splitlines()[1:]]


def test_the_walk_through_a_family_library(command):
    _, by_date, by_place, together, _ = walk("A family library", command)
    assert files_in(by_date) == ["1983/IMG_1.jpg", "1984/IMG_1.jpg", "1984/IMG_2.jpg"]
    assert files_in(by_place)[0] == "1984/IMG_1.jpg" and Path("trip.png").exists()
    assert files_in(together) == ["1984/IMG_2.jpg"]
    copies, originals = Path("album").iterdir(), Path("photos").glob("198*/*")
    assert sorted(map(Path.read_bytes, copies)) == sorted(map(Path.read_bytes, originals))


def test_the_walk_through_an_archive(command):
    *_, table, identified, _ = walk("An archive with a spreadsheet", command)
    rows = {Path(row["path"]).parent.name: row for row in csv.DictReader(table.splitlines())}
    assert {box: row["confirmed"] for box, row in rows.items()} == {"box1": "True", "box2": "False"}
    assert float(rows["box2"]["person_chance"]) > 0.5
    for text in (identified, Path("who.html").read_text(), Path("all-names.csv").read_text()):
        assert "Grace Hopper" in text and "Eileen Collins" in text


def test_the_walk_through_a_notebook(command, capsys):
    assert "the same person" in walk("A notebook", command)[0]
    names = {}
    exec(PAGES["docs/guide.md"][0], names)
    chance, *faces = capsys.readouterr().out.splitlines()
    assert float(chance) < 0.1 and len(faces) == 2
    assert sorted(record["taken"][:4] for record in names["records"]) == ["1983", "1984", "1984"]
    assert names["hits"]._repr_html_().count("<img") == 3
