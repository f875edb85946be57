"""A user's folder, with the photos and the index that the manual speaks of."""

import shlex
import shutil
import sys

import numpy as np
import pytest
from PIL import ExifTags, Image

from asc_index import Index
from asc_index.cli import main

NEW_YORK = {1: "N", 2: (40.0, 43.0, 0.0), 3: "W", 4: (74.0, 0.0, 0.0)}
WASHINGTON = {1: "N", 2: (38.0, 54.0, 0.0), 3: "W", 4: (77.0, 2.0, 0.0)}


def save(picture, path, taken=None, position=None):
    exif = Image.Exif()
    if taken:
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = taken
    exif.get_ifd(ExifTags.IFD.GPSInfo).update(position or {})
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.save(path, exif=exif)


@pytest.fixture(scope="session")
def prepared_home(tmp_path_factory, astronaut, hopper, orl_faces):
    """Grace Hopper (her.jpg), Eileen Collins (friend.jpg) and ORL people, with an index."""
    top = tmp_path_factory.mktemp("manual").resolve() / "home"
    grace = Image.open(hopper).convert("RGB").resize((256, 300))
    eileen = Image.open(astronaut).convert("RGB").crop((100, 0, 356, 300))
    pair = Image.fromarray(np.hstack([eileen, grace]))
    for name, picture in {"her.jpg": grace, "friend.jpg": eileen, "group.jpg": pair}.items():
        save(picture, top / name)
    save(grace, top / "photo.jpg")
    save(grace.rotate(4), top / "photos/1983/IMG_1.jpg", "1983:12:31 23:30:00")
    save(grace.rotate(-4), top / "photos/1984/IMG_1.jpg", "1984:06:30 12:00:00", NEW_YORK)
    save(pair, top / "photos/1984/IMG_2.jpg", "1984:07:01 00:00:00", WASHINGTON)
    save(eileen.rotate(3), top / "photos/eileen.jpg", "1995:02:03 10:00:00")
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
def home(prepared_home, monkeypatch):
    """Always at one path, since the index remembers where its photos are."""
    shutil.rmtree(prepared_home)
    shutil.copytree(prepared_home.with_name("original"), prepared_home)
    monkeypatch.chdir(prepared_home)
    return prepared_home


@pytest.fixture
def command_line(monkeypatch, capsys):
    """Run `asc-index`; returns its exit status, and what it printed as `out` and `err`."""
    monkeypatch.setattr(main.signal, "signal", lambda *arguments: None)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["asc-index", *shlex.split(line, comments=True)])
        with pytest.raises(SystemExit) as exit:
            main.main()
        return exit.value.code, capsys.readouterr()

    return run


@pytest.fixture
def command(home, command_line):
    """Run a command in the user's folder, and check its exit status."""

    def run(line, status=0):
        code, printed = command_line(line)
        assert code == status, printed.err
        return printed

    return run
