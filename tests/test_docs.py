"""The manual's examples run. Each page starts from the same prepared folder."""

import csv
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from loopback_cluster import LoopbackCluster

from asc_index import ModelError
from tests.guide_photos import make_scans, make_takeout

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


def section(page, title):
    text = (TOP / "docs" / page).read_text(encoding="utf-8")
    return text.split(f"\n## {title}\n")[1].split("\n## ")[0]


def files_in(table):
    return ["/".join(Path(line.split()[-1]).parts[-2:]) for line in table.splitlines()[1:]]


def test_the_searches_of_a_family_library(command):
    shutil.rmtree("faces.asc")
    lines = "".join(blocks(section("searching.md", "Putting it together"), "sh")).splitlines()
    _, by_date, by_place, together, _ = (command(x.removeprefix("asc-index ")).out for x in lines)
    assert files_in(by_date) == ["1983/IMG_1.jpg", "1984/IMG_1.jpg", "1984/IMG_2.jpg"]
    assert files_in(by_place)[0] == "1984/IMG_1.jpg" and Path("trip.png").exists()
    assert files_in(together) == ["1984/IMG_2.jpg"]
    copies, originals = Path("album").iterdir(), Path("photos").glob("198*/*")
    assert sorted(map(Path.read_bytes, copies)) == sorted(map(Path.read_bytes, originals))


def wording(printed):
    """The first words of each line. Ids, scores and the order of equal hits may differ."""
    printed = re.sub(r"  \S+( \S+)* 0%$", "", printed, flags=re.M)  # runners-up that tie
    lines = (re.sub(r"\S*[\d/]\S*", "", line).split() for line in printed.splitlines())
    return sorted(words[:6] for words in lines)


@pytest.fixture
def follow(tmp_path, monkeypatch, command_line):
    """In an empty folder, types a text's commands, and checks them against what it shows."""
    monkeypatch.chdir(tmp_path)

    def run(text, compare=True):
        printed = {}
        for block in blocks(text, "console"):
            for line, shown in re.findall(r"^\$ asc-index (.*)\n((?:[^$].*\n|\n)*)", block, re.M):
                if line.startswith("serve"):  # it never ends; tests/web starts it
                    continue
                status, (out, err) = command_line(line)
                assert status == 0, f"{line}: {err}"
                if compare and line != "demo":  # whose last line names the program's own path
                    assert wording(out + err) == wording(shown), line
                printed[line] = out
        return printed

    return run


@pytest.fixture
def sface(sface_models, monkeypatch):
    monkeypatch.setenv("ASC_INDEX_MODELS", str(sface_models))


@pytest.fixture(params=["sface", "lop"])
def is_as_shown(request):
    """The guide shows `sface`. A reader who downloads nothing must get through it too."""
    if request.param == "sface":
        request.getfixturevalue("sface")
    return request.param == "sface"


def test_the_walk_out_of_google_photos_and_the_pages_that_go_on_from_it(follow, sface):
    make_takeout(Path())
    printed = follow(section("guide.md", "Leaving Google Photos"))
    people = [line.split()[1:4] for line in printed["people list"].splitlines()[1:]]
    assert people == [["Ada", "9", "9"], ["Ben", "8", "8"], ["Cleo", "8", "8"], ["Dan", "6", "6"]]
    slides = [path.name for path in sorted(Path("slides").iterdir())]
    assert len(slides) == 5 and slides == sorted(slides, key=lambda name: name[4:])  # by date

    for sidecar in Path("Takeout").rglob("*.xmp"):
        sidecar.unlink()
    follow("```console\n$ asc-index build\n```\n", compare=False)
    Path("faces.asc").rename("named.asc")
    for page in ("searching", "people", "albums", "words", "attributes", "places", "upkeep"):
        shutil.copytree("named.asc", "faces.asc")
        shutil.rmtree("slides", ignore_errors=True)
        follow((TOP / f"docs/{page}.md").read_text(encoding="utf-8"))
        shutil.rmtree("faces.asc")
    Path("named.asc").rename("faces.asc")
    follow((TOP / "docs/names.md").read_text(encoding="utf-8"))

    shutil.rmtree("faces-backup.asc")
    Path("Uploads").mkdir()
    shutil.copy("ada.jpg", "Uploads/IMG_3000.jpg")
    before, after = section("guide.md", "A home server").split("### 4.")
    follow(before)
    shutil.copy("upload.jpg", "Uploads/IMG_3001.jpg")
    follow("```console\n$ asc-index build\n```\n", compare=False)  # as the server's watcher does
    assert "Cleo?" in follow(after)["status Uploads/IMG_3001.jpg"]


def test_the_walk_through_an_archive(follow, is_as_shown, command_line):
    make_scans(Path())
    text = section("guide.md", "An archive")
    Path("names.csv").write_text(*blocks(text, "csv"))
    identified = follow(text, is_as_shown)["identify new --html who.html"]
    for names in (identified, Path("who.html").read_text(), Path("all-names.csv").read_text()):
        assert "Alma Reyes" in names and "Boris Novak" in names

    [line] = blocks(text, "sh")
    _, (table, _) = command_line(shlex.join(shlex.split(line)[1:-2]))  # less `> reyes.csv`
    rows = {Path(row["path"]).parent.name: row for row in csv.DictReader(table.splitlines())}
    assert {box: row["confirmed"] for box, row in rows.items()} == {"box1": "True", "box2": "False"}
    assert float(rows["box2"]["person_chance"]) > 0.5


def test_the_walk_through_research(follow, sface, capsys):
    text, names = section("guide.md", "Research"), {}
    follow(text)
    assert Path("results/report.html").exists()
    for code, shown in zip(PAGES["docs/guide.md"], blocks(text, "text"), strict=True):
        exec(code, names)
        assert capsys.readouterr().out == shown
    assert names["hits"]._repr_html_().count("<img") == len(names["records"])


def test_comparing_and_describing_need_no_index(command, capsys):
    shutil.rmtree("faces.asc")
    assert "the same person" in command("compare her.jpg photo.jpg").out
    exec(*blocks(section("python.md", "Without an index"), "python"), {})
    chance, *faces = capsys.readouterr().out.splitlines()
    assert float(chance) < 0.1 and len(faces) == 2


def prose_of(path):
    return re.sub(r"^```.*?^```", "", path.read_text(encoding="utf-8"), flags=re.M | re.S)


def test_every_link_between_the_pages_leads_somewhere():
    broken = []
    for page in (TOP / "README.md", TOP / "CHANGELOG.md", *TOP.glob("docs/**/*.md")):
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page)):
            target = page.parent / file if file else page
            if not target.exists():
                broken.append(f"{page.name}: {file}")
            elif anchor:
                titles = re.findall(r"^#+ (.*)", prose_of(target).lower(), re.M)
                if anchor not in (re.sub(r"[^\w -]", "", x).replace(" ", "-") for x in titles):
                    broken.append(f"{page.name}: {file}#{anchor}")
    assert not broken
