"""The same table, however it was saved."""

import csv
import io
import math
import random
import subprocess
import sys

import openpyxl
import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from asc_index.errors import InputError
from asc_index.tables import (
    normalise_name,
    read_attribute_table,
    read_label_list,
    read_label_table,
    write_csv,
)
from asc_index.tables.reading import TableFile

ROWS = [
    ["path", "person", "Black Hair", "Smiling"],
    ["001/a.jpg", "José Núñez", "1", "0.25"],
    ["001/b.jpg", "José Núñez", "0", "0.75"],
    ["002/c d.jpg", "Lee, Ann; Jr", "1", "0.5"],
]


def text_of(rows, separator=",", **options):
    file = io.StringIO()
    csv.writer(file, delimiter=separator, **{"lineterminator": "\n"} | options).writerows(rows)
    return file.getvalue()


def workbook(merged=(), **sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    for cells in merged:
        sheet.merge_cells(cells)
    book.save(file)
    return file.getvalue()


def changed(change):
    return [[change(cell) for cell in row] for row in ROWS]


SAME = {
    "clean": text_of(ROWS),
    "byte order mark": "\ufeff" + text_of(ROWS),
    "windows": text_of(ROWS, lineterminator="\r\n"),
    "excel's plain csv": text_of(ROWS, ";", lineterminator="\r\n").encode("cp1252"),
    "excel's unicode text": text_of(ROWS, "\t", lineterminator="\r\n").encode("utf-16"),
    "workbook": workbook(
        ["B4:B5"],
        notes=[["Scans of 2019"]],
        hidden=ROWS[:2],
        people=[["Staff"], [], *changed(lambda c: {"1": 1, "0": False, "0.25": 0.25}.get(c, c))],
    ),
    "old mac": text_of(ROWS, lineterminator="\r"),
    "no last line end": text_of(ROWS).rstrip(),
    "tabs": text_of(ROWS, "\t"),
    "bars": text_of(ROWS, "|"),
    "german": text_of(
        changed(lambda c: {"1": "WAHR", "0": "FALSCH"}.get(c, c.replace("0.", "0,"))), ";"
    ),
    "yes and percent": text_of(changed(lambda c: {"1": "Yes", "0": "no", "0.75": "75%"}.get(c, c))),
    "all quoted": text_of(ROWS, quoting=csv.QUOTE_ALL),
    "padded": text_of(changed(lambda c: f" {c} ")),
    "decomposed": text_of(changed(lambda c: c.replace("é", "e\u0301"))),
    "separator line": "sep=;\n" + text_of(ROWS, ";"),
    "title": "Staff photos, 2019; draft\nFile,export.csv\n,,,\n" + text_of(ROWS),
    "empty rows": text_of([ROWS[0], [], ROWS[1], [""] * 4, *ROWS[2:], [" "]]),
    "empty columns": text_of([["", *row, "", ""] for row in ROWS]),
    "reversed columns": text_of([row[::-1] for row in ROWS]),
    "other titles": text_of([["File Name", "NAME", "black-hair", "SMILING"], *ROWS[1:]]),
    "unknown title": text_of([["Datei", *ROWS[0][1:]], *ROWS[1:]]),
    "row numbers": text_of([[n or "#", *row] for n, row in enumerate(ROWS)]),
    "notes and ages": text_of(
        [[*r, *(("scan", 30) if n else ("note", "age"))] for n, r in enumerate(ROWS)]
    ),
    "joined files": text_of(ROWS[:2] + ROWS[:1] + ROWS[2:]),
    "total": text_of([*ROWS, ["Total", "", "2", "1.5"]]),
}
LFW = "# LFW Attribute descriptions\n#\tperson\timagenum\tMale\tBlack Hair\n"
LFW += "Ann Lee\t12\t-1.5\t0.2\nBo Li\t1\t0.3\t-2\n"
CELEBA = "2\n5_o_Clock_Shadow Male Black_Hair \n000001.jpg -1 -1  1\n000002.jpg  1  1 -1\n"


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.mark.parametrize("form", SAME)
def test_every_form_reads_the_same(saved, form):
    labels, attributes = (
        read_label_table(saved(SAME[form])),
        read_attribute_table(saved(SAME[form])),
    )
    assert labels.rows.photos == attributes.rows.photos == ("001/a.jpg", "001/b.jpg", "002/c d.jpg")
    assert labels.people == ("José Núñez", "José Núñez", "Lee, Ann; Jr")
    assert sorted(attributes.names) == ["black_hair", "smiling"]
    assert attributes.labels[:, attributes.origin_of("Black Hair")].tolist() == [1, 0, 1]
    assert attributes.values[:, attributes.origin_of("smiling")].tolist() == [0.25, 0.75, 0.5]
    assert attributes.labels[:, attributes.origin_of("smiling")].tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("text", "files"),
    [
        (LFW, ["Bo_Li/Bo_Li_0001.jpg", "Ann_Lee/Ann_Lee_0001.jpg", "Ann_Lee/Ann_Lee_0012.jpg"]),
        (LFW.replace("\t", ";").replace(".", ","), ["Bo Li/1.jpg", "x/1.jpg", "Ann Lee/12.jpg"]),
        (CELEBA, ["img/000002.png", "img/000003.png", "img/000001.png"]),
        (CELEBA.replace("  ", " ").replace(" ", ","), ["000002.jpg", "3.jpg", "000001.jpg"]),
    ],
)
def test_research_files_as_they_come(saved, text, files):
    bo, nobody, ann = read_attribute_table(saved(text)).labels_for(files, ["male", "black hair"])
    assert (bo.tolist(), ann.tolist()) == ([1, 0], [0, 1])
    assert all(map(math.isnan, nobody))


@pytest.mark.parametrize(
    "text", ["a.jpg 7\nb.jpg 7.0\n", "7,a.jpg\n7,b.jpg", "Bild;Wer\na.jpg;7\nb.jpg;7"]
)
def test_two_columns_of_labels_need_no_known_header(saved, text):
    table = read_label_table(saved(text))
    assert (table.rows.photos, table.people) == (("a.jpg", "b.jpg"), ("7", "7"))


def test_valid_utf8_is_never_taken_for_a_code_page(saved):
    people = ("剧钞承剑" * 9, "Zoë")
    text = text_of([["path", "person"], *zip(("a.jpg", "b.jpg"), people, strict=True)])
    assert read_label_table(saved(text)).people == people


def test_western_names_are_read_from_excels_plain_csv(saved):
    people = ("Zoë Groß", "Søren Kjær", "Hélène Lebœuf", "Mª Conceição", "¿Iñaki?", "Pääkkönen")
    rows = [["path", "person"], *([f"{n}.jpg", name] for n, name in enumerate(people))]
    assert read_label_table(saved(text_of(rows, ";").encode("cp1252"))).people == people


@pytest.mark.skipif(sys.platform == "win32", reason="the system names the code page")
@pytest.mark.parametrize(
    ("name", "page"),
    [
        ("Wałęsa", "cp1250"),
        ("Kamiński", "cp1250"),
        ("Petrović", "cp1250"),
        ("Dvořák", "cp1250"),
        ("Győző", "cp1250"),
        ("Yılmaz Doğan", "cp1254"),  # noqa: RUF001
        ("Ελένη", "cp1253"),
        ("サトウ", "cp932"),
    ],
)
def test_another_code_page_is_refused_however_few_its_names(saved, name, page):
    text = "path,person\n" + "a.jpg,Ann Lee\n" * 500 + f"b.jpg,{name}\n"
    with pytest.raises(InputError, match=r"line 502: .* save it as .xlsx or 'CSV UTF-8'"):
        read_label_table(saved(text.encode(page)))
    assert read_label_table(saved(text)).people[-1] == name


def test_a_list_of_people(saved):
    assert read_label_list(saved("Person;\r\nAnn Lee;\r\nann  lee;\r\n2;")) == (
        "Ann Lee",
        "Ann Lee",
        "2",
    )
    assert read_label_list(saved("Staff, 1999\n\nPerson\nAnn Lee\n")) == ("Ann Lee",)
    assert read_label_list(saved(SAME["clean"])) is None
    assert read_label_list(saved("a.jpg 7\nb.jpg 7\n")) is None


@pytest.mark.parametrize(
    ("read", "content", "cause"),
    [
        (read_label_table, "", "the file is empty"),
        (read_label_table, "path,person\n", "no rows below the header"),
        (read_label_table, "a.jpg,Иван Петров".encode("cp1251"), "save it as .xlsx or 'CSV UTF-8'"),
        (read_label_table, workbook(a=ROWS, b=ROWS), "sheets 'a' and 'b' both hold"),
        (read_label_table, workbook(a=ROWS)[:900], "the workbook cannot be read"),
        (read_label_table, workbook(), "the file is empty"),
        (read_attribute_table, workbook(a=[*ROWS, [], ["x", "", "#REF!"]]), "line 6: '#REF!'"),
        (read_label_table, "path,person\na.jpg,\n", "line 2: the row names no person"),
        (read_label_table, "path,person\n\n,Ann\n", "line 3: the row names no photo"),
        (read_label_table, "path,person\na.jpg,Lee, Ann\n", "line 2: 3 cells under 2 column"),
        (
            read_label_table,
            'path,person\na.jpg,"Ann\nb.jpg,Bo\n',
            "line 2: a quote is never closed",
        ),
        (read_label_table, "path,a,b\na.jpg,1,2\n", "no column names the people"),
        (read_label_table, "just,some\nwords,here\n", "no column names the photos"),
        (read_attribute_table, "path,a,A\nx.jpg,1,0\n", "line 1: two columns are called 'a'"),
        (read_attribute_table, "path,a\nx.jpg,1\ny.jpg,#REF!\n", "line 3: '#REF!' in column 'a'"),
        (read_attribute_table, "path,a\nx.jpg,85\n", "line 2 has 85, which is above 1"),
        (read_attribute_table, "x.jpg,1,0\n", "no named column"),
    ],
    ids=lambda value: "bytes" if isinstance(value, bytes) else None,
)
def test_bad_tables_name_the_line_and_the_cause(saved, read, content, cause):
    with pytest.raises(InputError, match=f"table.csv.*{cause}"):
        read(saved(content))


def test_a_mark_for_thousands_never_shrinks_a_box(saved):
    table = TableFile(saved("left;top\n1 200;1.200\n7,5;3\n")).with_header({"left": ()})
    assert table.pixels("left") == [1200, 7.5]
    with pytest.raises(InputError, match=r"line 2: '1\.200' could be thousands or a fraction"):
        table.pixels("top")


def test_each_column_is_judged_by_itself(saved):
    table = read_attribute_table(saved("path,hat,tilt,age\na.jpg,0.2,0.2,30\nb.jpg,0.9,-3,4\n"))
    assert table.names == ("hat", "tilt")
    assert table.labels.tolist() == [[0, 1], [1, 0]]


def test_asking_for_a_column_that_is_no_attribute_says_why(saved):
    table = read_attribute_table(saved(SAME["notes and ages"]))
    with pytest.raises(InputError, match="line 2 has 30"):
        table.origin_of("age")
    with pytest.raises(InputError, match="the nearest: smiling"):
        table.origin_of("smile")


def test_altered_tables_give_a_table_or_one_line(saved, fuzz_seed):
    chance, outcomes = random.Random(fuzz_seed), set()
    pieces = [*'",;\t \n\r#\0.-/\\', "", "é", "path", "imagenum", "1e999", "Total", "x.jpg", "²"]
    for _ in range(1000):
        text = chance.choice([*(t for t in SAME.values() if isinstance(t, str)), LFW, CELEBA])
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(text) + 1)
            text = text[:at] + chance.choice(pieces) + text[at + chance.choice([0, 1, 9, 99]) :]
        path = saved(text)
        for read in (read_label_table, read_attribute_table):
            try:
                table = read(path)
                assert len(table.rows.locate(["001/a.jpg", "Bo Li/1.jpg"])) == len(
                    table.rows.photos
                )
                outcomes.add("read")
            except InputError as error:
                assert "\n" not in str(error)
                outcomes.add("refused")
    assert outcomes == {"read", "refused"}


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text("=+-@'\",;\t\r\n |a1é", min_size=1, max_size=8))
def test_written_text_is_no_formula_and_reads_back(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    write_csv(path, ["name", "number", "none"], [[text, -1.5, None]])
    with path.open(encoding="utf-8-sig", newline="") as file:
        _, (name, number, none) = csv.reader(file)
    assert not name.lstrip().startswith(tuple("=+-@")) and (number, none) == ("-1.5", "")
    if text == text.strip():
        assert TableFile(path).with_header({"name": ()}).column("name") == [text]


def test_excel_gets_accents_and_long_ids_whole_and_so_do_other_readers(tmp_path):
    path, face = tmp_path / "a.csv", 9007199254740991
    write_csv(path, ["face", "person"], [[face, "José"], [7, "Bo"]])
    assert path.read_bytes() == f'\ufeffface,person\n"{face}\t",José\n7,Bo\n'.encode()
    assert pandas.read_csv(path).to_dict("list") == {"face": [face, 7], "person": ["José", "Bo"]}
    assert TableFile(path).with_header({"face": ()}).column("face") == [str(face), "7"]


def test_names_that_are_not_utf8_can_be_written(tmp_path):
    write_csv(tmp_path / "a.csv", ["path", "p"], [["caf\udce9.jpg", math.nan]])
    assert (tmp_path / "a.csv").read_text() == "path,p\ncaf\\udce9.jpg,\n"


def test_normal_names():
    names = ["Black Hair", " black-hair ", "5 o' Clock Shadow", "Lächeln", "मुस्कान"]
    expected = ["black_hair", "black_hair", "5_o_clock_shadow", "lächeln", "मुस्कान"]
    assert list(map(normalise_name, names)) == expected


def test_importing_needs_no_numpy():
    code = "import sys, asc_index.tables; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_a_curled_apostrophe_makes_no_second_person(saved):
    text = "path,person\na.jpg,O'Neil\nb.jpg,O\N{RIGHT SINGLE QUOTATION MARK}Neil\n"
    assert read_label_table(saved(text)).people == ("O'Neil", "O'Neil")
