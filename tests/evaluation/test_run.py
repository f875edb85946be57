"""`evaluate`, through a real index."""

import json
import math
import shutil
import sys
import tempfile

import numpy as np
import pytest
import pytrec_eval
from click.testing import CliRunner
from PIL import Image

from asc_index import Index
from asc_index.cli.main import app
from asc_index.errors import InputError
from asc_index.evaluation import read_dataset
from asc_index.evaluation.retrieval import IndexedDataset, Protocol
from asc_index.evaluation.run import evaluate


@pytest.fixture(scope="module")
def album(known_people, tmp_path_factory):
    """Photos with room around the face, and among them all that the protocol has a rule for."""
    top = tmp_path_factory.mktemp("album") / "album"
    dataset = read_dataset(known_people)
    for name, path in zip(dataset.names, dataset.paths, strict=True):
        photo = Image.new("L", (400, 160), 60)
        photo.paste(Image.open(path), (154, 24))
        if name == dataset.names[0]:  # a larger face of someone else, off the centre
            photo.paste(Image.open(dataset.paths[-2]).resize((125, 152)), (8, 4))
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        photo.save(top / name)
    first, second = (top / person for person in sorted(set(dataset.people))[:2])
    Image.new("L", (400, 160), 60).save(first / "5 faceless.pgm")
    (first / "6 broken.jpg").write_text("not a photo")
    shutil.copy(second / "2.pgm", second / "5 copy.pgm")
    return top


@pytest.fixture(scope="module")
def kept(album):
    return album.parent / "kept.asc"


@pytest.fixture(scope="module")
def result(album, kept):
    return evaluate(album, preset="lop", index=kept, expand=False, workers=1)


def plain_average_precision(index, dataset, query, passes=lambda path: True, **options):
    """The protocol, written out on the public search."""
    path, person = dataset.paths[query], dataset.people[query]
    relevant = {
        str(other)
        for other, who in zip(dataset.paths, dataset.people, strict=True)
        if who == person and other != path and passes(other)
    }
    faces = index.file_status(path).faces
    if not faces or not relevant:
        return 0 if relevant else None
    face = min(faces, key=lambda face: math.dist(face.box.centre, (200, 80))).face
    hits = index.search(face=face, top=1000, **options)
    ranked = [other for hit in hits for other in hit.paths if other != str(path)]
    ranks = [rank for rank, other in enumerate(ranked, 1) if other in relevant]
    return sum(found / rank for found, rank in enumerate(ranks, 1)) / len(relevant)


def test_map_follows_the_protocol(result, kept):
    dataset, queries = result.dataset, result.rankings.queries
    with Index.open(kept) as index:
        assert len(index.file_status(dataset.paths[0]).faces) == 2
        expected = [plain_average_precision(index, dataset, q, expand=False) for q in queries]
    assert result.rankings.average_precisions() == pytest.approx(expected)
    assert result.queries == 23 and 0.5 < result.map < 21 / 23


def test_all_that_bears_on_the_figures_is_said(result):
    notes = "\n".join(result.notes)
    for words in ("only one photo", "broken.jpg is unreadable", "faceless.pgm", "5 copy.pgm"):
        assert words in notes


def test_attribute_map_follows_the_protocol(result, album, kept, tmp_path):
    dataset = result.dataset
    rows = [
        f"{name};{int(name.endswith('1.pgm'))};{int('3' not in name[-5:])};0"
        for name in dataset.names
    ]
    (tmp_path / "a.csv").write_text("\n".join(["Path;Eyeglasses;Teeth Not Visible;Smiling", *rows]))
    measured = evaluate(album, index=kept, attributes=tmp_path / "a.csv")
    tests = {
        "eyeglasses": lambda p: p.name == "1.pgm",
        "teeth_not_visible": lambda p: p.name != "3.pgm",
    }
    with Index.open(kept) as index:
        each = [
            plain_average_precision(index, dataset, query, passes, require={name: True})
            for name, passes in tests.items()
            for query in measured.rankings.queries
        ]
    expected = [precision for precision in each if precision is not None]
    assert sum(len(r.queries) for r in measured.by_attribute.values()) == len(expected) < len(each)
    assert measured.to_dict()["attribute_map"] == pytest.approx(np.mean(expected))
    assert np.mean(expected) > 0 and any("smiling" in note for note in measured.notes)


def test_cfp_has_two_queries_a_person_and_a_figure_for_profiles(known_people, tmp_path):
    for person in sorted(known_people.iterdir())[:4]:
        (tmp_path / person.name).mkdir()
        for photo in person.iterdir():
            pose = "frontal" if photo.stem in "12" else "profile"
            shutil.copy(photo, tmp_path / person.name / f"{pose}-0{photo.name}")
        (tmp_path / person.name / "profile-05.jpg").write_text("never found")
    result = evaluate(tmp_path, preset="lop", cropped=True, workers=1, whole_rankings=True)
    names, people, expected = result.dataset.names, result.dataset.people, []
    for query, order in zip(result.rankings.queries, result.rankings.leading, strict=True):
        assert "frontal" in names[query]
        profiles = [people[photo] for photo in order if "profile" in names[photo]]
        ranks = np.flatnonzero(np.array(profiles) == people[query]) + 1
        relevant = sum(name.startswith(f"{people[query]}/profile") for name in names)
        expected.append(sum(n / rank for n, rank in enumerate(ranks, 1)) / relevant)
    assert result.to_dict()["profile_map"] == pytest.approx(np.mean(expected))
    assert 0.3 < np.mean(expected) <= 2 / 3


def test_a_notebook_shows_a_table_and_plots(result):
    assert len(repr(result)) < 200 and "mAP" in repr(result)
    html = result._repr_html_()
    assert (html.count("<table"), html.count("<img")) == (1, 4)


def test_the_first_places_come_from_a_search_of_everyday_depth(result, kept, monkeypatch):
    """Otherwise an approximate search, asked for everything, could never be seen to miss."""
    with Index.open(kept) as index:
        rank = index.rank

        def missing_the_best(top=None, **options):
            ids, scores = rank(**options)
            return (ids, scores) if top is None else (ids[::-1][:top], scores[::-1][:top])

        monkeypatch.setattr(index, "rank", missing_the_best)
        indexed, queries = IndexedDataset(index, result.dataset), result.rankings.queries
        assert indexed.rankings(queries, Protocol()).precision(3).value < 0.1
        assert indexed.rankings(queries, Protocol(exact=True)).precision(3).value > 0.5


def test_an_existing_index_is_never_rebuilt_or_given_other_photos(
    result, album, kept, known_people
):
    with Index.open(kept) as index:
        before = index.status()
        with pytest.raises(InputError, match="was built with cropped False, not True"):
            evaluate(album, index=kept, cropped=True)
        with pytest.raises(InputError, match=r"kept\.asc lacks .*1\.pgm"):
            evaluate(known_people, index=kept)
        assert index.status() == before


def test_the_command_reports_exports_and_leaves_nothing_behind(known_people, tmp_path, monkeypatch):
    names = read_dataset(known_people).names[:12]
    (tmp_path / "who.csv").write_text("".join(f"{name},{name.split('/')[0]}\n" for name in names))
    (tmp_path / "temporary").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ASC_INDEX", "own.asc")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    options = "--labels who.csv --cropped --codewords --workers 1 --report out --trec out --json"
    run = CliRunner().invoke(app, ["evaluate", str(known_people), *options.split()])

    assert run.exit_code == 0, run.output
    figures = json.loads(run.stdout)
    assert (figures["queries"], figures["faces"]) == (12, 12) and figures["map"] > 0.7
    with open("out/qrels.txt") as qrels, open("out/run.txt") as ranking:
        judge = pytrec_eval.RelevanceEvaluator(pytrec_eval.parse_qrel(qrels), {"map"})
        theirs = judge.evaluate(pytrec_eval.parse_run(ranking))
    assert figures["map"] == pytest.approx(np.mean([each["map"] for each in theirs.values()]))
    assert "<img" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert len((tmp_path / "out" / "report-queries.csv").read_text().splitlines()) == 13
    assert not list(tmp_path.rglob("*.asc"))


@pytest.mark.skipif(sys.platform == "win32", reason="the system names the code page")
def test_a_stated_encoding_serves_each_table_of_one_command(known_people, tmp_path, monkeypatch):
    names = read_dataset(known_people).names[:12]
    monkeypatch.chdir(tmp_path)
    rows = (f"{name},Kovač {name.split('/')[0]}\n" for name in names)
    (tmp_path / "who.csv").write_text("".join(rows), "cp1250")
    rows = (f"{name},1,Łódź\n" for name in names)
    (tmp_path / "has.csv").write_text("path,smiling,note\n" + "".join(rows), "utf-8-sig")
    options = [
        "--labels",
        "who.csv",
        "--attributes",
        "has.csv",
        "--cropped",
        "--workers",
        "1",
        "--json",
    ]
    command = ["evaluate", str(known_people), *options]
    run = CliRunner().invoke(app, [*command, "--encoding", "cp1250"])
    assert json.loads(run.stdout)["queries"] == 12
    with pytest.raises(InputError, match=r"line 1: .*'Kovaè'.*--encoding"):
        read_dataset(known_people, "who.csv")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"min_photos": 9}, "no person has 9 photos"),
        ({"filters": ["smiling"]}, "--with needs --attributes"),
        ({"exact": True, "codewords": True}, "give one"),
        ({"labels": "nowhere.csv"}, "nowhere.csv"),
        ({"preset": "fast"}, "unknown preset"),
    ],
)
def test_bad_input_is_refused_before_anything_is_made(known_people, tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(known_people, index=tmp_path / "new.asc", **options)
    assert not list(tmp_path.iterdir())
