"""Matches, groups and names; albums; and methods compared in pairs."""

import json
import shutil
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from PIL import Image

from asc_index import InputError, evaluate
from asc_index.cli.main import app
from asc_index.evaluation import mean_estimate, read_dataset
from asc_index.evaluation.families import read_albums
from asc_index.evaluation.intervals import Ratio
from asc_index.evaluation.matches import NOT_FOUND, LabelledFaces, score_groups, score_people
from asc_index.evaluation.own_vectors import rank_by_vectors
from asc_index.evaluation.paired import PairedEvaluation
from asc_index.evaluation.retrieval import Protocol


def values(ratios):
    return {key: ratio.estimate().value for key, ratio in ratios.items()}


def test_b_cubed_of_a_case_worked_by_hand():
    scores = values(score_groups(np.array([1, 1, 1, 2, -5]), np.array([*"aabbb"])))
    assert scores["group_purity"] == pytest.approx((2 * Fraction(2, 3) + Fraction(1, 3) + 2) / 5)
    assert scores["group_wholeness"] == pytest.approx((2 + 3 * Fraction(1, 3)) / 5)


def test_twins_cost_precision_and_a_missed_face_recall(studio):
    """The labels call two of a's four faces a twin, and list a face of b that was not found."""
    studio.add(a=4, b=3)
    ids = [studio.face(path) for path in sorted(studio.photos.iterdir())] + [NOT_FOUND]
    labelled = LabelledFaces(np.array(ids), np.array([*"aattbbbb"]), np.array([0, 1, 4, 5, 6, 7]))
    scores = values(score_people(studio.index, labelled, Protocol(), lambda: None))
    assert scores == pytest.approx(
        {
            "match_precision": (2 * 1 + 3 * 2) / (2 * 3 + 3 * 2),
            "match_recall": (2 * 1 + 3 * 2) / (2 * 1 + 4 * 3),
            "group_purity": (4 * 1 / 2 + 4) / 8,
            "group_wholeness": (4 + 3 * 3 / 4 + 1 / 4) / 8,
            "named": 3 / 4,
            "misnamed": 2 / 6,
        }
    )
    assert not studio.people.list() and not studio.people.history()


def test_a_paired_interval_is_that_of_the_differences():
    rng = np.random.default_rng(0)
    first, people, ones = rng.random(60), np.arange(60) // 3, np.ones(60)
    second = first + rng.normal(0.02, 0.01, 60)
    paired = Ratio(second, ones, people).estimate(3, Ratio(first, ones, people))
    assert paired == pytest.approx(mean_estimate(second - first, people, 3))
    assert 0 < paired.low < paired.high < 0.03


@pytest.fixture(scope="module")
def albums(known_people, tmp_path_factory):
    """Two folders of photos of two people each. One label frames no face."""
    top, rows = tmp_path_factory.mktemp("albums"), ["photo,left,top,width,height,person"]
    people = sorted(known_people.iterdir(), key=lambda each: -len(list(each.iterdir())))
    for album in range(2):
        (top / "dev" / f"F{album}").mkdir(parents=True)
        for number in range(1, 5):
            photo, name = Image.new("L", (400, 160), 60), f"dev/F{album}/{number}.png"
            for place in range(2):
                face = Image.open(people[2 * album + place] / f"{number}.pgm")
                photo.paste(face, (40 + 200 * place, 24))
                rows.append(f"{name},{40 + 200 * place},24,92,112,member {place}")
            photo.save(top / name)
    (top / "faces.csv").write_text("\n".join([*rows, "dev/F0/1.png,350,0,40,40,baby"]))
    return top


def test_each_album_has_an_index_of_its_own(albums, tmp_path):
    line = ["evaluate", albums / "dev", "--preset", "lop", "--json", "--report", tmp_path]
    run = CliRunner().invoke(app, list(map(str, line)), catch_exceptions=False)
    result = json.loads(run.stdout)
    assert (result["albums"], result["queries"], result["faces"]) == (2, 16, 16)
    assert result["map"] > 0.9 and result["match_precision"] > 0.9 > result["misnamed"]
    assert "count as missed: 1" in run.stderr
    assert "Groups: whole" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("option", ["index", "vectors"])
def test_albums_are_never_taken_for_a_folder_a_person(albums, tmp_path, option):
    with pytest.raises(InputError, match="table of faces"):
        evaluate(albums / "dev", **{option: tmp_path / "given"})


def test_a_row_that_is_no_face_is_named(albums, tmp_path):
    (table := tmp_path / "faces.csv").write_text("photo;x;y;w;h;Name\nF0/1.png;1;2;0;4;Ann")
    with pytest.raises(InputError, match="line 2: a face needs"):
        read_albums(albums / "dev", table)


def test_another_table_of_that_name_is_passed_over(albums, tmp_path):
    (tmp_path / "faces.csv").write_text("path,score\nF0/1.png,2")
    assert read_albums(shutil.copytree(albums / "dev", tmp_path / "dev")) is None
    with pytest.raises(InputError, match="no column 'left'"):
        read_albums(tmp_path / "dev", tmp_path / "faces.csv")


def test_presets_and_own_vectors_are_compared_in_pairs(known_people, tmp_path):
    dataset = read_dataset(known_people)
    truth = np.eye(6)[np.unique(dataset.people, return_inverse=True)[1]]
    np.savez(file := tmp_path / "truth.npz", paths=dataset.names, vectors=truth)
    options = {"cropped": True, "workers": 1}
    result = evaluate(known_people, preset=["lop", "paper"], vectors=file, **options)
    figures = result.to_dict()
    maps = {name: run["map"] for name, run in figures["runs"].items()}
    assert (list(maps), maps["truth.npz"]) == (["lop", "paper", "truth.npz"], 1)
    for name, differences in figures["differences"].items():
        assert differences["map"]["value"] == pytest.approx(maps[name] - maps["lop"])
    assert "paper less lop" in str(result)
    assert "truth.npz less lop" in result.report().write(tmp_path).read_text()


def test_a_note_that_holds_for_every_preset_is_given_once():
    runs = {"a": SimpleNamespace(notes=("Both", "Own")), "b": SimpleNamespace(notes=("Both",))}
    assert PairedEvaluation(runs, {}).notes == ("Both", "a: Own")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("v.npz", "no archive", "needs the arrays"),
        ("v.csv", "path,a,b\nlost.jpg,1,0", "names none of the photos"),
        ("v.csv", "path,a,b\nlost.jpg,0,0", "all zero"),
    ],
)
def test_bad_vectors_are_refused_before_any_work(known_people, tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=cause):
        evaluate(known_people, vectors=tmp_path / name, progress=lambda *_: 1 / 0)


def test_the_row_numbers_of_a_table_are_no_part_of_its_vectors(known_people, tmp_path):
    dataset = read_dataset(known_people)
    truth = np.eye(6)[np.unique(dataset.people, return_inverse=True)[1]]
    pd.DataFrame(truth).assign(path=dataset.names).to_csv(file := tmp_path / "truth.csv")
    assert rank_by_vectors(file, dataset, dataset.queries(), 0).map().value == 1


def test_a_name_typed_in_two_ways_is_one_person(albums, tmp_path):
    rows = "photo;x;y;w;h;Name\nF0/1.png;1;2;3;4;Ann Lee\nF0/1.png;9;2;3;4;ann\N{NO-BREAK SPACE}Lee"
    (table := tmp_path / "faces.csv").write_text(rows, "utf-8")
    (faces,) = read_albums(albums / "dev", table).labels
    assert [face.person for face in faces] == ["Ann Lee"] * 2
