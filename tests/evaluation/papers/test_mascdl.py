import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from asc_index.cli.reproduce import app
from asc_index.engine import Engine, EngineSpec
from asc_index.errors import InputError
from asc_index.evaluation.papers import mascdl_figures
from asc_index.evaluation.papers.mascdl import Scope
from asc_index.evaluation.papers.mascdl_faces import read_faces
from asc_index.evaluation.papers.mascdl_lab import Experiment, Lab, _codes
from asc_index.pipeline import Pipeline, Settings, gather_models
from asc_index.pipeline.paper_settings import PaperSettings
from asc_index.presets.paper.learner import Learner


@pytest.fixture(scope="module")
def photos(orl_faces, tmp_path_factory):
    """Three photos each of four people."""
    folder = tmp_path_factory.mktemp("people")
    for person, paths in [pair for pair in orl_faces.items() if len(pair[1]) >= 3][:4]:
        (folder / person).mkdir()
        for path in paths[:3]:
            shutil.copy(path, folder / person)
    return folder


def test_the_lab_scores_as_an_index_does(photos, tmp_path):
    paper = PaperSettings(atoms=32, partition=("male", "senior"), threshold=2, beta=0.05)
    settings = Settings("paper", cropped=True, paper=paper)
    pipeline = Pipeline(settings, gather_models(settings))
    paths, names = sorted(photos.glob("*/*")), pipeline.attribute_names
    faces = read_faces(pipeline, paths)
    known = np.array([face.probabilities for face in faces.all])
    people = [path.parent.name for path in paths]
    experiment = Experiment(
        people, np.array([4]), faces, faces, names, known, known, Learner(), True
    )
    lab, prefer = Lab(experiment, "lbp", [87], paper), {"eyeglasses": 1.0}

    halves = []
    for segment, name in zip(lab._segments(paper), paper.partition, strict=True):
        scores = experiment.scores[:, names.index(name)]
        halves.append(
            _codes(segment, lab._learned(segment), lab._gallery_vectors, scores).toarray()
        )
    words = [np.flatnonzero(row).astype(np.uint32) for row in np.hstack(halves)]
    spec = EngineSpec(codeword_count=pipeline.spec.codeword_count, attributes=names)
    with Engine.create(tmp_path / "index", spec) as engine:
        engine.write(lambda writer: writer.add(np.arange(12), None, words, known))
        query = pipeline.coder.query([words[4]], known[4], prefer)
        with engine.read() as reader:
            weights = pipeline.coder.attribute_weights(known[4], prefer)
            ids, expected = reader.search_codewords(query, 12, weights=weights)
    np.testing.assert_allclose(lab.scores(paper, prefer)[0, ids], expected, atol=1e-4)
    assert (lab.scores(replace(paper, threshold=None), prefer) > lab.scores(paper, prefer)).any()


def test_one_command_makes_every_table_and_figure(photos, tmp_path, monkeypatch):
    monkeypatch.setattr(mascdl_figures, "SIZES", (20, 40))
    with open(tmp_path / "marks.csv", "w", newline="") as file:
        rows = [[path, n % 2, n // 6] for n, path in enumerate(sorted(photos.glob("*/*")))]
        csv.writer(file).writerows([["path", "Asian", "White"], *rows])
    options = "--cropped --patches 8 --study-patches 1 --sweep-patches 1 --set atoms=100 --json"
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
    assert any("Rows with black are empty" in note for note in numbers["notes"])
    page = (tmp_path / "out" / "report.html").read_text()
    assert page.count("data:image/jpeg") == 3


def test_the_lqpat_command_compares_the_chosen_descriptors(photos):
    result = CliRunner().invoke(app, ["lqpat", str(photos), "--descriptor", "lqpat", "--json"])
    assert json.loads(result.stdout)["table1"] == [{"Descriptor": "LQPAT", "Bits": 16, "Bins": 512}]


def test_too_many_patches_are_refused():
    with pytest.raises(InputError, match="1 to 175"):
        Scope(study_patches=176)
