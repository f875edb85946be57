from dataclasses import replace

import numpy as np
import pytest

from asc_index.errors import InputError
from asc_index.pipeline import Pipeline, Settings, gather_models
from asc_index.ranking.gallery import Facts, unit
from asc_index.training import kinship as training
from asc_index.training import kinship_trials, searches
from asc_index.training.identity_faces import UNNAMED, TrainingFaces

SETTINGS = Settings("sface")


def made_up(rng, people, photos, sources, kin=0.0, drift=0.0):
    """People of one source share `kin` of their looks. All drift along the first direction."""
    looks, roots = (rng.normal(size=(each.max() + 2, 128)) for each in (people, sources))
    vectors = np.sqrt(1 - kin) * looks[people] + np.sqrt(kin) * roots[sources]
    vectors += rng.normal(0, 0.7, vectors.shape)
    vectors[:, 0] += drift * rng.normal(size=len(people))
    vectors[:, -1] = 0  # the lack of quality
    plain = np.zeros_like(people)
    return TrainingFaces(unit(vectors).astype("f4"), plain + 1.0, people, sources, plain, photos)


def families(rng, count):
    """Four people each, in twelve photos of two."""
    photos = np.arange(24 * count) // 2
    cast = np.concatenate([rng.permutation(4)[:2] for _ in range(12 * count)])
    return made_up(rng, photos // 12 * 4 + cast, photos, photos // 12, kin=0.45)


def test_it_learns_to_tell_new_relatives_apart_and_to_look_past_age(monkeypatch, tmp_path):
    for name in ("FAMILY", "LIVES", "PAGES", "LAMPS", "SITTINGS", "PORTRAITS"):
        fewer = getattr(kinship_trials, name)._replace(searches=150 if name == "FAMILY" else 10)
        monkeypatch.setattr(kinship_trials, name, fewer)
    monkeypatch.setattr(searches, "_QUERIES", 20)
    monkeypatch.setattr(searches, "_OTHER_QUERIES", 20)
    rng, rows = np.random.default_rng(0), np.arange(200)
    usual = made_up(rng, np.r_[rows[:160] // 4, 40:80], rows, np.where(rows < 160, 0, UNNAMED))
    lives = made_up(rng, rows // 10, rows, 0 * rows, drift=8)
    pipeline = Pipeline(SETTINGS, gather_models(SETTINGS))
    given = training.KinshipFaces(usual, families(rng, 10), lives)
    training.write_kinship(
        pipeline, training.learn_kinship(given, pipeline.ranker.calibration), tmp_path
    )

    learned = Pipeline(SETTINGS, gather_models(SETTINGS, tmp_path)).ranker.kinship
    stretches = np.linalg.norm(learned.metric[:-1], axis=1)
    assert stretches[0] < np.median(stretches) / 3
    new = families(rng, 1)
    chances = learned.chances(replace(Facts.of(new.features), pictures=new.photos), 24)
    assert ((chances >= 0.5) == (new.people[:, np.newaxis] == new.people)).mean() > 0.95


def test_a_preset_that_would_not_use_the_model_is_refused(tmp_path):
    with pytest.raises(InputError, match="takes no kinship model"):
        training.train_kinship(
            tmp_path, tmp_path, Settings("lop"), families=tmp_path, ages=tmp_path
        )
