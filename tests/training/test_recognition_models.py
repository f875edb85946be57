import shutil

import numpy as np
import pytest
from click.testing import CliRunner

from asc_index.cli import train
from asc_index.descriptors.subspaces import identity_axes, principal_axes
from asc_index.errors import InputError
from asc_index.pipeline import Pipeline, Settings, gather_models
from asc_index.ranking.gallery import unit
from asc_index.training.identity import train_identity
from asc_index.training.sampling import folds_of, list_photos

CROPPED = Settings(cropped=True)


def test_principal_axes_agree_with_the_singular_values():
    data = (np.random.default_rng(0).standard_normal((200, 60)) * 0.8 ** np.arange(60)).astype("f4")
    axes, variances = principal_axes(data, 5)
    _, singular, oracle = np.linalg.svd(data, full_matrices=False)
    assert variances == pytest.approx(singular[:5] ** 2 / 200, rel=1e-3)
    assert np.abs(oracle[:5] @ axes) == pytest.approx(np.eye(5), abs=1e-2)


def test_identity_axes_look_past_a_loud_nuisance():
    rng = np.random.default_rng(0)
    people = np.arange(100).repeat(3)
    faces = rng.standard_normal((100, 20))[people] + 0.1 * rng.standard_normal((300, 20))
    faces[:, :2] += 10 * rng.standard_normal((300, 2))

    def recognised(vectors):
        return np.mean(people[np.argsort(-unit(vectors) @ unit(vectors).T)[:, 1]] == people)

    assert recognised(faces) < 0.5
    assert recognised(faces @ identity_axes(faces.astype("f4"), people, 18, 5, 0.1)) > 0.95


def test_folds_keep_people_whole():
    people = np.random.default_rng(0).integers(30, size=200)
    folds = folds_of(people, 3)
    assert len(set(zip(people, folds, strict=True))) == len(set(people))
    assert np.ptp(np.bincount(folds)) < 20


def test_thumbnails_and_trash_are_not_learned_from(tmp_path):
    for name in ("a/10.jpg", "a/2.jpg", "a/._2.jpg", "a/@eaDir/2.jpg", ".Trash/3.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert list_photos(tmp_path) == [tmp_path / "a/10.jpg", tmp_path / "a/2.jpg"]


def test_options_that_codewords_would_pass_over_are_refused(orl_faces, tmp_path):
    photos = next(iter(orl_faces.values()))[0].parent.parent
    with pytest.raises(InputError, match="takes no --also, --strangers"):
        train_identity(photos, tmp_path, Settings("paper"), strangers=photos)


def test_a_projection_for_another_descriptor_knows_new_people(orl_faces, tmp_path):
    albums = sorted((paths for paths in orl_faces.values() if len(paths) >= 4), key=len)
    for number, paths in enumerate(albums[:21]):
        (folder := tmp_path / "photos" / f"person{number}").mkdir(parents=True)
        for path in paths[:4]:
            shutil.copy(path, folder)
    settings = Settings(cropped=True, descriptor="cslbp")
    train_identity(tmp_path / "photos", tmp_path / "models", settings)

    pipeline = Pipeline(settings, gather_models(settings, tmp_path / "models"))
    faces = [pipeline.describe_query(path) for paths in albums[-6:] for path in paths[:3]]
    vectors, people = np.array([face.vector for face in faces]), np.arange(6).repeat(3)
    assert np.mean(people[np.argsort(-vectors @ vectors.T)[:, 1]] == people) > 0.85


def test_the_command_refuses_too_few_people_and_writes_nothing(orl_faces, tmp_path):
    for person in list(orl_faces)[:3]:
        shutil.copytree(orl_faces[person][0].parent, tmp_path / "photos" / person)
    arguments = ["identity", str(tmp_path / "photos"), "--out", str(tmp_path / "models")]
    with pytest.raises(InputError, match="shows 3 people"):
        CliRunner().invoke(train.app, arguments, catch_exceptions=False)
    assert not (tmp_path / "models").exists()
