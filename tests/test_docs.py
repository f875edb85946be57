"""The manual's examples run. Each page starts from the same prepared folder."""

import re
import shutil
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from loopback_cluster import LoopbackCluster
from PIL import ExifTags, Image

from asc_index import Index, ModelError

TOP = Path(__file__).parents[1]
SCHEDULER = "tcp://10.0.0.1:8786"  # as the manual writes it; a loopback address takes its place
NEW_YORK = {1: "N", 2: (40.0, 43.0, 0.0), 3: "W", 4: (74.0, 0.0, 0.0)}


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


PAGES = {
    path.relative_to(TOP).as_posix(): found
    for path in (TOP / "README.md", *sorted(TOP.glob("docs/**/*.md")))
    if (found := blocks(path.read_text(encoding="utf-8"), "python"))
}


def save(picture, path, year=None, position=None):
    exif = Image.Exif()
    if year:
        taken = datetime(year, 6, 1).strftime("%Y:%m:%d %H:%M:%S")
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = taken
    exif.get_ifd(ExifTags.IFD.GPSInfo).update(position or {})
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.save(path, exif=exif)


@pytest.fixture(scope="module")
def prepared(tmp_path_factory, astronaut, hopper, orl_faces):
    """Grace Hopper (her.jpg), Eileen Collins (friend.jpg) and ORL people, with an index."""
    top = tmp_path_factory.mktemp("manual").resolve() / "home"
    grace = Image.open(hopper).convert("RGB").resize((256, 300))
    eileen = Image.open(astronaut).convert("RGB").crop((100, 0, 356, 300))
    pair = Image.fromarray(np.hstack([eileen, grace]))
    for name, picture in {"her.jpg": grace, "friend.jpg": eileen, "group.jpg": pair}.items():
        save(picture, top / name)
    save(grace, top / "photo.jpg")
    save(grace.rotate(4), top / "photos/1983/IMG_1.jpg", 1983)
    save(grace.rotate(-4), top / "photos/1984/IMG_1.jpg", 1984, NEW_YORK)
    save(pair, top / "photos/1984/IMG_2.jpg", 1984, NEW_YORK)
    save(eileen.rotate(3), top / "photos/eileen.jpg", 1995)
    for name in ("scan.tif", "album.tif"):
        grace.resize((1536, 1800)).save(top / name)
    for person in ("s10", "s11", "s12"):
        for number, path in enumerate(orl_faces[person], start=1):
            save(Image.open(path), top / "lfw" / person / f"{person}_{number:04}.png")
        save(Image.open(path), top / "photos" / f"{person}.png")
    save(Image.open(orl_faces["s10"][0]), top / "him.jpg")
    for name, picture in {"box1/001.jpg": grace, "box1/002.jpg": eileen}.items():
        save(picture, top / "scans" / name)
    save(pair, top / "scans/box2/001.jpg")
    save(pair.rotate(3), top / "new/001.jpg")
    rows = "photo,person\nscans/box1/001.jpg,Grace Hopper\nscans/box1/002.jpg,Eileen Collins\n"
    (top / "names.csv").write_text(rows)
    with Index.create(top / "faces.asc", "lop") as index:
        index.add(top / "photos", workers=1)
        for name, example in {"Grace Hopper": "her.jpg", "Eileen Collins": "friend.jpg"}.items():
            index.people.name_faces(
                [hit.face for hit in index.search(top / example, top="all")], name
            )
    shutil.copytree(top, top.with_name("original"))
    return top


@pytest.fixture
def home(prepared, monkeypatch):
    """Always at one path, since the index remembers where its photos are."""
    shutil.rmtree(prepared)
    shutil.copytree(prepared.with_name("original"), prepared)
    monkeypatch.chdir(prepared)
    return prepared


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


@pytest.mark.parametrize("page", PAGES)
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
