import shutil
import sys
from dataclasses import astuple, replace

import pytest

from asc_index.errors import InputError
from asc_index.geometry import Box


@pytest.fixture
def archive(studio):
    studio.shoot("pair.jpg", "x", "y")
    for name, boxes in (("main.jpg", (200, 100, 180, 220)), ("near.jpg", (400, 40, 110, 130))):
        record = studio.records[path := str(studio.shoot(name, "x", "y"))]
        faces = record.faces[0], replace(record.faces[1], box=Box(*boxes))
        studio.records[path] = replace(record, faces=faces)
    studio.shoot("1950/1.jpg", "x")
    studio.shoot("1960/1.jpg", "y")
    studio.shoot("empty.jpg")
    studio.add(a=3)
    return studio


def imported(studio, text, **options):
    (studio.folder / "names.csv").write_text(text, "utf-8")
    return studio.people.import_table(studio.folder / "names.csv", **options)


def test_a_name_goes_to_the_only_face_or_the_recognised_one_or_to_its_box(archive):
    result = imported(
        archive,
        "Scans\n\nFile;Name;X;Y;W;H\nA0.JPG;Hopper, Grace\nmain;Zoë\n1950\\1.jpg;Zoë\n"
        "pair.jpg;Right;150,0;38;82;104\nempty.jpg;Ghost;10;10;50;50\n",
    )
    assert astuple(result)[:6] == (5, 1, 0, 0, (), 0)
    names = [archive.names(f"{each}.jpg") for each in ("a0", "main", "1950/1", "pair", "empty")]
    assert names == [["Hopper, Grace"], ["Zoë", "Right"], ["Zoë"], ["Zoë", "Right"], ["Ghost"]]
    assert len(archive.people.history()) == 1


def test_the_larger_face_is_not_taken_for_the_one_that_is_named(archive):
    archive.people.name_photo(archive.photos / "1960/1.jpg", "Grandpa")
    imported(archive, "photo,person\nmain.jpg,Grandma\n")
    assert archive.names("main.jpg")[1] != "Grandma"
    archive.people.undo()
    assert archive.people.name_photo(archive.photos / "main.jpg", "Grandpa").confirmed == 2
    assert archive.names("main.jpg") == [None, "Grandpa"]
    with pytest.raises(InputError, match="no clearly main one"):
        archive.people.name_photo(archive.photos / "near.jpg", "Grandpa")


@pytest.mark.parametrize("rows", ["pair.jpg,Y\npair.jpg,X", "pair.jpg,y; x", "pair.jpg,X|Y|"])
def test_a_photo_may_have_several_names(archive, rows):
    result = imported(archive, f"photo,person\n1950/1.jpg,X\n1960/1.jpg,Y\n{rows}\n")
    assert (result.faces, result.skipped, archive.names("pair.jpg")) == (4, (), ["X", "Y"])


def test_a_row_that_gives_a_page_names_nobody_on_another(studio):
    record = studio.records[path := str(studio.shoot("album.tif", "x", "y", "z"))]
    faces = (replace(face, page=min(n, 1)) for n, face in enumerate(record.faces))
    studio.records[path] = replace(record, sizes=record.sizes * 2, faces=tuple(faces))
    studio.build()
    (skipped,) = imported(studio, "photo,person,page\nalbum.tif,X,0\nalbum.tif,Y,1\n").skipped
    assert skipped.reason.startswith("page 1 has 2 faces and 1 name")
    assert studio.names("album.tif") == ["X", None, None]


def test_a_row_in_doubt_is_reported_with_its_line_and_cause(archive):
    rows = {
        "empty.jpg,A": "no face was found",
        "1.jpg,A": "could be",
        "lost.jpg,A": "not in the index",
        ",A": "names no photo",
        "a0.jpg,Ann and Bob": "several names",
        'a0.jpg,"Ann, Bob, Cy"': "several names",
        'a0.jpg,A,,"0.1,0.1,0.4,0.5"': "in pixels",
        'a0.jpg,A,,"1,2,3"': "four numbers",
        "a0.jpg,A,,1.200 40 80 100": "thousands",
        'a0.jpg,A,,"900,900,50,50"': "600 x 400",
    }
    result = imported(archive, "\n".join(["photo,person,confirmed,box", *rows, "a2.jpg,Fine"]))
    reasons = {int(each.path.split()[-1]): each.reason for each in result.skipped}
    assert [cause for n, cause in enumerate(rows.values(), 2) if cause not in reasons[n]] == []
    assert [each.name for each in archive.people.list()] == ["Fine"]
    assert "several names" in imported(archive, 'photo,person\na1.jpg,"A\nB"').skipped[0].reason
    assert "was kept" in imported(archive, "photo,person\na2.jpg,Other").skipped[0].reason
    assert imported(archive, "photo,person\na2.jpg,Other", overwrite=True).faces == 1
    with pytest.raises(InputError, match="left, top, width and height"):
        imported(archive, "photo,person,left,top\na2.jpg,Other,1,1")


def test_an_exported_table_lists_every_copy_and_is_read_back(archive):
    archive.records[str(archive.photos / "copy.jpg")] = archive.records[
        str(archive.photos / "a0.jpg")
    ]
    shutil.copy(archive.photos / "a0.jpg", archive.photos / "copy.jpg")
    archive.build()
    archive.people.name_faces([archive.face("a0.jpg"), archive.face("pair.jpg", 1)], "=Zoë; B")
    archive.people.group()
    table = archive.folder / "out.csv"
    assert archive.people.export_table(table).faces == 2
    assert len(table.read_text("utf-8-sig").splitlines()) == 4
    suggested = archive.people.export_table(table, unconfirmed=True).faces - 2
    fresh = archive.rebuilt()
    result = fresh.people.import_table(table)
    assert (result.faces, result.drawn, result.skipped, result.passed_over) == (2, 0, (), suggested)
    assert archive.names("pair.jpg", fresh) == [None, "=Zoë; B"]


def test_rows_that_name_nobody_are_counted_and_bury_no_error(archive):
    blank = ["a0.jpg,", "lost.jpg,", "a0.jpg,?", "a0.jpg,—", "a0.jpg,NaN", "a0.jpg,A,no"]
    rows = ["photo,person,confirmed", *blank, "lost.jpg,A", "a1.jpg,Nan", "1950/1.jpg,🐻"]
    result = imported(archive, "\n".join(rows))
    assert (result.passed_over, [each.path[-6:] for each in result.skipped]) == (6, ["line 8"])
    assert [each.name for each in archive.people.list()] == ["Nan", "🐻"]


def test_every_name_survives_our_own_table(studio):
    names = [
        "Nan",
        "None",
        "unknown",
        "🐻",
        "?",
        "-",
        "N/A",
        "Total",
        "007",
        "A and B",
        "'=x",
        "no",
    ]
    paths = [studio.shoot(f"{number}.jpg", number) for number in range(len(names))]
    studio.build()
    for path, name in zip(paths, names, strict=True):
        studio.people.name_faces(studio.face(path), name)
    studio.people.export_table(table := studio.folder / "out.csv")
    (fresh := studio.rebuilt()).people.import_table(table)
    assert [studio.names(path, fresh) for path in paths] == [[name] for name in names]


@pytest.mark.skipif(sys.platform == "win32", reason="the system names the code page")
def test_an_encoding_that_is_in_doubt_is_never_chosen_silently(archive):
    def read(name, saved_as, **options):
        (table := archive.folder / "t.csv").write_text(f"photo;person\r\na0.jpg;{name}", saved_as)
        notes = archive.people.import_table(table, overwrite=True, **options).notes
        return *archive.names("a0.jpg"), " ".join(notes)

    with pytest.raises(InputError, match=r"line 2: .*'Kovaè'.*--encoding"):
        read("Kovač", "cp1250")
    assert read("Kovač", "cp1250", encoding="cp1250") == ("Kovač", "")
    assert read("Kovač", "utf-8-sig", encoding="utf8") == read("Kovač", "utf-8") == ("Kovač", "")
    assert read("José Müller", "cp1252") == ("José Müller", "")
    name, note = read("Irène Roy", "cp1252")
    assert name == "Irène Roy" and "'Irène' was read as Western text, and would be 'Irčne'" in note
    for encoding, cause in (("utf-8", "not in the encoding"), ("hex", "not an encoding")):
        with pytest.raises(InputError, match=cause):
            read("Kovač", "cp1250", encoding=encoding)
