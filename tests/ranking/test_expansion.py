import pickle
from types import SimpleNamespace

import numpy as np
import pytest

from asc_index.imaging import open_pages
from asc_index.pipeline import Pipeline, Settings, gather_models
from asc_index.ranking.calibration import MATCH, SAMPLE, Sample
from asc_index.ranking.gallery import ArrayGallery, Facts, unit
from asc_index.ranking.refined import refine_query


@pytest.fixture(scope="module")
def models():
    return gather_models(Settings("resnet"))


@pytest.fixture(scope="module")
def orl(orl_faces, models, dlib_models):
    """Real vectors of a dozen people, and whose each is."""
    pipeline = Pipeline(Settings("resnet", cropped=True), models, dlib_models)
    albums = [paths[:6] for paths in orl_faces.values() if len(paths) >= 6][:12]
    faces = [pipeline.finder.find(next(open_pages(path)))[0] for paths in albums for path in paths]
    return np.array([pipeline.describe_face(f).vector for f in faces]), np.arange(12).repeat(6)


def calibration_of(preset):
    return Pipeline(Settings(preset), gather_models(Settings(preset))).ranker.calibration


RESNET = calibration_of("resnet")


def sample_of(faces):
    return Sample(faces, np.zeros_like(faces))


def judged(models, faces, examples, negatives=(), expand=True, size=None):
    """The score and chance of each of `faces`."""
    gallery = real = ArrayGallery(Facts.of(faces), np.arange(len(faces)))
    if size:  # an ordinary index of that size
        methods = {
            "nearest": real.nearest,
            "facts": real.facts,
            "sample": lambda: sample_of(faces[:0]),
        }
        gallery = SimpleNamespace(size=size, **methods)
    examples, negatives = (np.reshape(each, (-1, 128)) for each in (examples, negatives))
    query = refine_query(gallery, examples, negatives, RESNET, expand)
    adjustments, chances = pickle.loads(pickle.dumps(query)).judge(faces)
    return faces @ query.vector + adjustments, chances


def near(vector, count, distance, seed=0):
    noise = unit(np.random.default_rng(seed).standard_normal((count, 128), np.float32))
    return unit(vector + distance * noise)


@pytest.mark.parametrize("expand", [True, False])
def test_people_are_matched_and_strangers_are_not(models, orl, expand):
    vectors, people = orl
    kept, fooled = [], []
    for face in range(0, len(vectors), 6):
        others, own = np.arange(len(vectors)) != face, people == people[face]
        scores, chances = judged(models, vectors[others], vectors[face], expand=expand)
        kept += list(chances[own[others]] >= MATCH)
        assert (np.diff(chances[np.argsort(scores)]) >= -1e-6).all()
        fooled.append(judged(models, vectors[~own], vectors[face], expand=expand)[1].max())
    assert np.mean(kept) > 0.95
    # These portraits are from one studio.
    assert np.median(fooled) < 0.2
    assert sum(chance >= MATCH for chance in fooled) <= 1
    assert max(fooled) < 0.95


def test_a_larger_index_needs_more_evidence(models, orl):
    faces, query = orl[0][6:], orl[0][0]
    small, large = (judged(models, faces, query, expand=False, size=n)[1] for n in (950, 999_950))
    best = small.argmax()
    odds = [chances[best] / (1 - chances[best]) for chances in (small, large)]
    assert odds[0] / odds[1] == pytest.approx(1000, rel=0.01)


@pytest.mark.parametrize("count", [1, 300])
def test_copies_of_the_query_come_first_and_sway_nothing(models, orl, count):
    faces, query = orl[0][1:], orl[0][0]
    _, alone = judged(models, faces, query, size=500)
    scores, chances = judged(models, np.vstack([faces, near(query, count, 0.03)]), query, size=500)
    assert chances[: len(faces)] == pytest.approx(alone, abs=1e-3)
    assert (chances[len(faces) :] == 1).all()
    assert scores[len(faces) :].min() > scores[: len(faces)].max()


def test_a_crowd_of_one_look_alike_does_not_capture_the_query(models, orl):
    vectors, people = orl
    for face in range(0, len(vectors), 6):
        strangers = vectors[people != people[face]]
        crowd = near(strangers[(strangers @ vectors[face]).argmax()], 80, 0.3)
        faces, example = np.vstack([vectors[face + 1], strangers, crowd]), vectors[[face]]
        gallery = ArrayGallery(Facts.of(faces), np.arange(len(faces)))
        query = refine_query(gallery, example, example[:0], RESNET).vector
        assert query @ vectors[face] > 0.9 > (crowd @ vectors[face]).max() + 0.1
        plain_mean = unit(np.vstack([example, faces[[0]], crowd]).sum(axis=0))
        assert query @ vectors[face] > plain_mean @ vectors[face] + 0.1


def test_a_negative_example_settles_a_query_between_two_people(models, orl):
    vectors, people = orl
    between = unit(vectors[0] + vectors[6])
    for refused, wanted in ((0, 1), (1, 0)):
        scores, chances = judged(models, vectors, between, negatives=vectors[6 * refused + 1])
        assert scores[people == wanted].min() > scores[people == refused].max()
        assert chances[people == refused].max() < MATCH


def test_several_examples_outvote_a_poor_one(models, orl):
    vectors, people = orl
    poor, rest = unit(vectors[0] + 2 * vectors[6]), slice(3, None)
    assert people[rest][judged(models, vectors[rest], poor)[0].argmax()] == 1
    assert people[rest][judged(models, vectors[rest], [poor, *vectors[1:3]])[0].argmax()] == 0


def test_empty_and_single_galleries(models, orl):
    vectors, _ = orl
    assert judged(models, vectors[:0], vectors[0])[1].size == 0
    assert judged(models, vectors[1:2], vectors[0])[1][0] > MATCH
    assert judged(models, vectors[6:7], vectors[0])[1][0] < MATCH


def test_only_many_people_under_shared_conditions_need_more_evidence():
    calibration = calibration_of("lop")
    rng = np.random.default_rng(0)
    studio, stranger, *faces = unit(rng.standard_normal((SAMPLE + 2, calibration.cohort.shape[1])))
    portraits = unit(faces + 0.4 * studio)
    album = unit(faces + 0.8 * studio)  # as alike as the photos of one person

    def offset(faces, query=None):
        return calibration.collection_offset(sample_of(faces), query)

    assert offset(portraits[1:], portraits[0]) > 3
    assert offset(portraits, stranger) < 0.1
    for faces_of_few in (album, portraits[:1], portraits[:0]):
        assert offset(faces_of_few) == 0
    burst = unit(stranger + 0.1 * np.array(faces))
    assert offset(np.vstack([burst, portraits])) == pytest.approx(offset(portraits), rel=0.1)


def test_a_score_does_not_depend_on_its_row(models, orl):
    _, chances = judged(models, np.tile(orl[0][1:], (3, 1)), orl[0][0])
    assert (chances.reshape(3, -1) == chances[: len(chances) // 3]).all()


def test_codeword_chances_ignore_the_scale_of_the_scores():
    codeword_chances = calibration_of("paper").chances
    ranking = np.sort(np.random.default_rng(0).normal(0.1, 0.02, 3000))[::-1][:200]
    scores = np.array([1, ranking[0], ranking[-1]])
    chances = codeword_chances(scores, ranking, 3000)
    assert chances[0] > 0.99 > MATCH > chances[1] > chances[2]
    scaled = codeword_chances(2 * scores, 2 * ranking, 3000)
    assert scaled == pytest.approx(chances, rel=0.1)
