"""Shut eyes and blur, by the bundled model."""

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter

from asc_index import Settings, describe
from asc_index.modelstore.archive import bundled_models_folder, pack_arrays, unpack_arrays
from asc_index.pipeline import Pipeline, gather_models


@pytest.fixture(params=["hopper", "astronaut"])
def portrait(request):
    picture = Image.open(request.getfixturevalue(request.param)).convert("RGB")
    return picture.resize((750 * picture.width // picture.height, 750))


def test_a_face_out_of_focus_or_shaken_is_blurry_and_a_dim_one_is_not(portrait):
    pipeline = Pipeline(Settings("lop"), gather_models(Settings("lop")))
    box, column = pipeline.describe_query(portrait).box, pipeline.attribute_names.index("blurry")

    def blur(picture):
        return pipeline.describe_box(picture, 0, box).attributes[column]

    assert blur(portrait.filter(ImageFilter.GaussianBlur(7))) > 0.9
    assert blur(cv2.blur(np.asarray(portrait), (box.width // 6, 1))) > 0.5
    assert max(blur(portrait), blur(portrait.point(lambda level: level // 3))) < 0.2


def test_eyes_that_are_drawn_shut_are_not_open(portrait):
    (face, *_), pen = describe(portrait, "lop"), ImageDraw.Draw(portrait)
    assert face.attributes["eyes_open"] > 0.9
    for eye in face.landmarks[36:48].reshape(2, 6, 2):
        (x, y), reach = eye.mean(axis=0), 0.6 * np.ptp(eye[:, 0])
        lid = x - reach, y - reach / 2, x + reach, y + reach / 2
        pen.ellipse(lid, portrait.getpixel((int(x), int(y + 1.5 * reach))))
        pen.arc((lid[0], lid[1], lid[2], y + reach / 3), 20, 160, (50, 30, 25), 3)
    assert describe(portrait, "lop")[0].attributes["eyes_open"] < 0.5


def test_what_is_unknown_stays_so_and_other_attributes_are_left_alone(hopper):
    model = Pipeline(Settings("lop"), gather_models(Settings("lop"))).flaw_model
    names, crop = ("blurry", "male", "eyes_open"), describe(hopper, "lop")[0].crop
    blurry, male, eyes = model.revised(names, np.array([1, 0.25, np.nan]), crop, np.empty(0))
    assert blurry < 0.5 and male == 0.25 and np.isnan(eyes)


@pytest.mark.parametrize("preset", ["sface", "resnet", "lop", "paper"])
def test_it_replaces_the_bundled_classifiers_and_not_the_users_own(preset, tmp_path):
    settings = Settings(preset)
    bundled = Pipeline(settings, gather_models(settings))
    name = bundled.preset.attributes
    arrays = unpack_arrays((bundled_models_folder() / name).read_bytes(), name)
    (tmp_path / name).write_bytes(pack_arrays({**arrays, "retrained": True}))
    assert bundled.flaw_model
    assert not Pipeline(settings, gather_models(settings, tmp_path)).flaw_model
