import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from asc_index import Index
from asc_index.cli.reproduce import app
from asc_index.evaluation.papers import mascdl_figures
from asc_index.evaluation.papers.mascdl_faces import Experiment, read_faces
from asc_index.evaluation.papers.mascdl_trials import Trials
from asc_index.pipeline import Settings
from asc_index.pipeline.paper_settings import PaperSettings
from asc_index.presets.paper.dictionaries import PatchDictionaries, Reduction
from asc_index.presets.paper.recipe import DICTIONARIES_FILE


@pytest.fixture(scope="module")
def photos(orl_folder):
    """Three photos each of four people."""
    return orl_folder(people=4, photos=3)


def test_given_its_dictionaries_a_trial_scores_as_a_built_index_does(photos, tmp_path):
    paper = PaperSettings(threshold=4, beta=0.05)
    settings = Settings("paper", cropped=True, paper=paper)
    paths, prefer = sorted(photos.glob("*/*")), {"eyeglasses": 20.0}
    with Index.create(tmp_path / "index", settings=settings) as index:
        index.add(photos, workers=1)
        ids = [file.faces[0].face for file in index.file_statuses(paths)]
        expected = dict(zip(*index.rank(face=ids[4], prefer=prefer), strict=True))
        pipeline = index.pipeline
    faces, _ = read_faces(pipeline, paths)
    people, names = [path.parent.name for path in paths], pipeline.attribute_names
    experiment = Experiment(pipeline, people, np.array([4]), faces, faces, names, True)
    learned = PatchDictionaries.from_arrays(pipeline.setup.arrays(DICTIONARIES_FILE), settings)
    trials = Trials(experiment, "lop", 175, tmp_path)
    trials._training = [list(map(Reduction, learned.reduction.mean, learned.reduction.basis))]
    trials._learn = lambda paper, divided: learned
    [scores] = trials.scores(paper, [4], prefer)
    np.testing.assert_allclose(scores, [expected[face] for face in ids], atol=1e-3)
    assert (next(trials.scores(replace(paper, threshold=None), [4], prefer)) > scores).any()


def test_one_command_makes_every_table_and_figure(photos, tmp_path, monkeypatch):
    monkeypatch.setattr(mascdl_figures, "SIZES", (20, 40))
    with open(tmp_path / "marks.csv", "w", newline="") as file:
        rows = [[path, n % 2, n // 6] for n, path in enumerate(sorted(photos.glob("*/*")))]
        csv.writer(file).writerows([["path", "Asian", "White"], *rows])
    options = "--cropped --patches 8 --study-patches 1 --sweep-patches 1 --set atoms=100 --json"
    options += " --workers 1"
    places = [photos, "--attributes", tmp_path / "marks.csv", "--report", tmp_path / "out"]
    result = CliRunner().invoke(app, ["mascdl", *map(str, places), *options.split()])
    assert result.exit_code == 0, result.exception
    numbers = json.loads(result.stdout)
    assert set(numbers) == {
        *("notes", "table2", "coders", "effects", "table3", "table4", "binning"),
        *("figure9a", "figure9b", "figure9c", "sweep-k", "sweep-lambda"),
    }
    assert min(row["Ours"] for row in numbers["table2"]) > 50, numbers["table2"]  # chance is 36
    assert [row["MASCDL"] is None for row in numbers["table4"]] == [0, 0, 1, 0, 0]
    assert any("marks.csv: there is no column 'black'" in note for note in numbers["notes"])
    page = (tmp_path / "out" / "report.html").read_text()
    assert page.count("data:image/jpeg") == 3


def test_the_lqpat_command_compares_the_chosen_descriptors(photos):
    result = CliRunner().invoke(app, ["lqpat", str(photos), "--descriptor", "lqpat", "--json"])
    assert json.loads(result.stdout)["table1"] == [{"Descriptor": "LQPAT", "Bits": 16, "Bins": 512}]


def test_too_many_patches_are_refused(photos):
    result = CliRunner().invoke(app, ["mascdl", str(photos), "--study-patches", "176"])
    assert result.exit_code == 2 and "175" in result.output
