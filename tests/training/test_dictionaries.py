import shutil

import pytest

from asc_index.errors import InputError
from asc_index.pipeline import Pipeline, Settings, gather_models, needs_fitting
from asc_index.pipeline.paper_settings import PaperSettings
from asc_index.training.dictionaries import train_dictionaries

SMALL = PaperSettings(atoms=8, dimensions=4, partition=("male",))


@pytest.mark.parametrize("learner", ["own", "spams"])
def test_the_trained_file_serves_its_settings(learner, orl_faces, tmp_path):
    if learner == "spams":
        pytest.importorskip("spams")
    photos = [paths[0] for paths in orl_faces.values()][:5]
    for number, photo in enumerate(photos):
        shutil.copy(photo, tmp_path / f"{number}.pgm")
    settings = Settings("paper", cropped=True, descriptor="csltp", paper=SMALL)
    train_dictionaries(tmp_path, tmp_path / "models", settings, learner=learner, rounds=1)
    models = gather_models(settings, tmp_path / "models")
    assert not needs_fitting(settings, models)
    words = Pipeline(settings, models).describe_query(photos[0]).codewords
    assert len(set(words // 8)) > 120  # patches with a codeword


def test_an_unknown_learner_is_refused_before_any_photo_is_read(tmp_path):
    with pytest.raises(InputError, match="unknown learner 'ksvd'"):
        train_dictionaries(tmp_path / "absent", tmp_path, Settings("paper"), learner="ksvd")
