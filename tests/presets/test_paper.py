"""The `paper` preset, from pixels to a query."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy import optimize

from asc_index.errors import InputError, ModelError, NoFaceError, UnknownAttributeError
from asc_index.imaging import open_pages
from asc_index.modelstore.archive import unpack_arrays
from asc_index.pipeline import PaperSettings, Pipeline, Settings, gather_models, needs_fitting
from asc_index.pipeline.models import RECIPE_FILE
from asc_index.presets.paper.dictionaries import PatchDictionaries, segment_scores
from asc_index.presets.paper.patches import aligned_face, face_histograms
from asc_index.presets.paper.recipe import DICTIONARIES_FILE
from asc_index.presets.paper.weights import weigh_query

CROPPED = Settings("paper", cropped=True)
NAMES = ("male", "black_hair", "bald", "smiling")
PROBABILITIES = np.array([1.0, 0.25, 0.5, 0.9])  # scores of 1, -0.5, 0 and 0.8


def weighed(paper, prefer):
    """A query of one codeword in each segment, and the weights of its attributes."""
    words = np.arange(paper.segments) * paper.atoms
    return weigh_query(paper, NAMES, [words], PROBABILITIES, prefer)


def with_paper(**changes):
    return replace(CROPPED, paper=PaperSettings(**changes))


@pytest.fixture(scope="module")
def pipeline():
    return Pipeline(CROPPED, gather_models(CROPPED))


@pytest.fixture(scope="module")
def faces(pipeline, orl_faces):
    """Three faces each of six people, with their attribute probabilities."""
    people = [paths[:3] for paths in orl_faces.values() if len(paths) >= 3][:6]
    found = (pipeline.finder.find(next(open_pages(path)))[0] for paths in people for path in paths)
    return [(face, pipeline.attribute_probabilities(face)) for face in map(pipeline.prepare, found)]


def share_recognised(pipeline, faces):
    words = [pipeline.coder.codewords(*face) for face in faces]
    shared = np.array([[np.intersect1d(a, b).size for b in words] for a in words])
    np.fill_diagonal(shared, 0)
    return np.mean(shared.argmax(axis=1) // 3 == np.arange(len(faces)) // 3)


def test_the_bundled_dictionaries_serve_the_defaults_and_tell_people_apart(pipeline, faces):
    assert not needs_fitting(CROPPED, pipeline.models)
    assert share_recognised(pipeline, faces) > 0.9


def test_a_mirror_image_has_the_same_histograms(faces):
    aligned = aligned_face(faces[0][0])
    assert (
        face_histograms(aligned, "lop") == face_histograms(aligned[:, ::-1].copy(), "lop")
    ).all()


def test_faces_coded_together_get_the_codewords_that_each_gets_alone(pipeline, faces):
    arrays = unpack_arrays(pipeline.models[DICTIONARIES_FILE], DICTIONARIES_FILE)
    learned, (found, known) = (
        PatchDictionaries.from_arrays(arrays, CROPPED),
        zip(*faces[:4], strict=True),
    )
    counts = np.stack([face_histograms(aligned_face(face), "lop") for face in found], axis=1)
    scores = segment_scores(CROPPED.paper, pipeline.attribute_names, known)
    together = learned.codewords(CROPPED.paper, learned.reduction.apply(counts), scores)
    for words, face in zip(together, faces, strict=False):
        assert np.setxor1d(words, pipeline.coder.codewords(*face)).size <= 2  # rounding


def test_a_tilted_face_is_found_but_not_by_a_format_1_index(pipeline, astronaut):
    head = Image.open(astronaut).crop((100, 0, 350, 250)).rotate(-32, Image.Resampling.BILINEAR)
    format1 = {name: data for name, data in pipeline.models.items() if name != RECIPE_FILE}
    finders = (Pipeline(Settings("paper"), models).finder for models in (pipeline.models, format1))
    assert [len(finder.find(next(open_pages(head)))) for finder in finders] == [1, 0]


def test_the_background_is_removed(faces):
    aligned = aligned_face(faces[0][0])
    assert not aligned[-8:, :8].any()
    assert aligned[60:80, 50:78].all()


def test_codewords_are_the_atoms_that_solve_each_patchs_lasso(pipeline, faces):
    face, probabilities = faces[0]
    paper, patch = CROPPED.paper, 87
    arrays = unpack_arrays(pipeline.models[DICTIONARIES_FILE], DICTIONARIES_FILE)
    learned = PatchDictionaries.from_arrays(arrays, CROPPED)
    centred = np.sqrt(face_histograms(aligned_face(face), "lop")) - learned.reduction.mean
    x = centred[patch].astype(float) @ learned.reduction.basis[patch]
    x /= np.linalg.norm(x)
    f = 2 * probabilities[pipeline.attribute_names.index(paper.partition[0])] - 1
    z = np.exp(np.abs(f - np.repeat([1, -1], paper.atoms // 2)) / paper.sigma)
    atoms, costs = learned.atoms[patch, 0].astype(float), paper.lam * z / z.min()
    best = optimize.minimize(
        lambda v: (((v @ atoms - x) ** 2).sum() + costs @ v, 2 * atoms @ (v @ atoms - x) + costs),
        np.zeros(paper.atoms),
        jac=True,
        bounds=[(0, None)] * paper.atoms,
        tol=1e-14,
    )
    words = pipeline.coder.codewords(face, probabilities)
    own = words[words // paper.atoms == patch * paper.segments] % paper.atoms
    np.testing.assert_array_equal(own, np.flatnonzero(best.x > 1e-6))


def test_asc_d_shares_no_codeword_across_an_attribute(pipeline, faces):
    hard = Pipeline(with_paper(coder="asc-d"), pipeline.models).coder
    count = len(pipeline.attribute_names)
    having, lacking = (hard.codewords(faces[0][0], np.full(count, p)) for p in (0.6, 0.4))
    assert having.size > 175
    assert np.intersect1d(having, lacking).size == 0


def test_a_query_scores_its_own_codewords_1_and_counts_those_of_two_examples_twice(pipeline):
    examples = [np.array([1, 2], np.uint32), np.array([2, 3], np.uint32)]
    query, _ = pipeline.ranker.weigh(examples, None, {})
    assert query.words.tolist() == [1, 2, 3]
    assert query.word_weights.tolist() == [0.25, 0.5, 0.25]


def test_equation_2_weighs_segments_and_agreement():
    query, attributes = weighed(PaperSettings(beta=0.1), {})
    assert query.word_weights == pytest.approx([1.5 / 2.5, 1 / 2.5])
    assert attributes == pytest.approx({"male": 0.15, "black_hair": -0.05})
    assert query.signature == {"male": True, "black_hair": False}


def test_a_chosen_attribute_replaces_the_examples_own():
    query, attributes = weighed(PaperSettings(), {"smiling": -1, "taught": 2})
    assert query.signature["smiling"] is False
    assert attributes["smiling"] < 0 < attributes["taught"]


@pytest.mark.parametrize("coder", ["sc", "asc-d", "asc-w"])
def test_only_mascdl_ranks_by_attributes(coder):
    query, attributes = weighed(PaperSettings(coder), {})
    assert attributes == {}
    assert (query.word_weights == 1 / len(query.words)).all()


def test_other_settings_are_fitted_from_a_few_faces(pipeline, faces):
    settings = replace(with_paper(coder="sc", atoms=101, dimensions=0), descriptor="cslbp")
    assert needs_fitting(settings, pipeline.models)
    with pytest.raises(ModelError, match="not for these settings"):
        Pipeline(settings, pipeline.models).coder.codewords(*faces[0])
    models = pipeline.models | Pipeline(settings, pipeline.models).coder.learn(faces)
    assert not needs_fitting(settings, models)
    assert share_recognised(Pipeline(settings, models), faces) > 0.8


def test_fitting_names_what_it_lacks(pipeline):
    def learn(settings):
        Pipeline(settings, pipeline.models).coder.learn([])

    with pytest.raises(NoFaceError):
        learn(CROPPED)
    with pytest.raises(UnknownAttributeError, match="nearest are male"):
        learn(with_paper(partition=("mael",)))
    with pytest.raises(InputError, match="the limit is 4 GB"):
        learn(with_paper(atoms=8000, dimensions=0))


def test_names_are_spelled_freely():
    assert PaperSettings("ASC_W", partition=["Black Hair", "black-hair"]) == PaperSettings(
        "asc-w", partition=("black_hair",)
    )


@pytest.mark.parametrize(
    "bad",
    [
        {"coder": "omp"},
        {"atoms": 1},
        {"atoms": 2.5},
        {"lam": 0},
        {"lam": "small"},
        {"sigma": float("nan")},
        {"threshold": -1},
        {"partition": ()},
        {"lower": 2},
    ],
)
def test_bad_settings_are_refused(bad):
    with pytest.raises(InputError):
        PaperSettings(**bad)
