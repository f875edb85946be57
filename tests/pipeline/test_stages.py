import io
import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps

from asc_index.attributes.names import COLOUR_ATTRIBUTES, CORE_ATTRIBUTES
from asc_index.cli.settings import chosen_settings
from asc_index.errors import InputError, ModelError, NoFaceError
from asc_index.faces import transform_points
from asc_index.geometry import Box
from asc_index.modelstore.archive import pack_arrays, unpack_arrays
from asc_index.pipeline import PaperSettings, Pipeline, Settings, gather_models


@pytest.fixture(scope="module", params=["lop", "resnet"])
def pipeline(request, dlib_models):
    settings = Settings(request.param)
    return Pipeline(settings, gather_models(settings), dlib_models)


@pytest.fixture(scope="module")
def collins(astronaut):
    return Image.open(astronaut).convert("RGB").crop((100, 0, 350, 260))


@pytest.fixture(scope="module")
def admiral(hopper):
    return Image.open(hopper).convert("RGB").resize((256, 300))


def told(pipeline, picture):
    record = pipeline.describe_query(picture)
    return dict(zip(pipeline.attribute_names, record.attributes, strict=True))


def test_a_record_has_the_promised_form(pipeline, collins):
    photo = pipeline.describe_photo(collins)
    (face,) = photo.faces
    assert photo.sizes == (collins.size,)
    assert face.vector.shape == (pipeline.spec.dim,)
    assert np.linalg.norm(face.vector) == pytest.approx(1)
    assert pipeline.attribute_names[:16] == CORE_ATTRIBUTES
    assert ((face.attributes >= 0) & (face.attributes <= 1)).all()
    assert face.appearance.nbytes <= 1100
    assert Image.open(io.BytesIO(face.crop)).size == (128, 128)


def test_plain_attributes_are_told(pipeline, collins, admiral):
    first, second = told(pipeline, collins), told(pipeline, admiral)
    assert first["smiling"] > 0.5 > second["smiling"]
    assert second["eyeglasses"] > 0.5 > first["eyeglasses"]
    assert second["wearing_hat"] > 0.5 > first["wearing_hat"]
    assert np.isnan(second["bald"])  # under the hat
    assert first["bald"] < 0.5


def test_a_changed_picture_still_matches_and_another_person_does_not(pipeline, collins, admiral):
    level = pipeline.ranker.calibration.cosine_at(0.5, 1000)
    vector = pipeline.describe_query(collins).vector
    changed = ImageOps.mirror(collins), collins.rotate(25), collins.convert("L"), collins.reduce(2)
    for picture in changed:
        assert pipeline.describe_query(picture).vector @ vector > level
    assert pipeline.describe_query(admiral).vector @ vector < level


@pytest.mark.parametrize(
    "tones",
    [("black", "white", None), ("#20100a", "#fff4dc", "#a07850"), ("#002060", "white", None)],
)
def test_colours_are_unknown_on_a_grey_or_toned_print(pipeline, collins, admiral, tones):
    def printed(picture):
        file = io.BytesIO()
        ImageOps.colorize(picture.convert("L"), *tones).save(file, "JPEG")
        return told(pipeline, file.getvalue())

    attributes = printed(collins)
    unknown = {name for name, probability in attributes.items() if np.isnan(probability)}
    assert unknown == COLOUR_ATTRIBUTES & set(attributes)
    assert printed(admiral)["eyeglasses"] > 0.5


def test_hair_that_the_frame_cuts_off_is_unknown(pipeline, collins):
    found, _ = pipeline.find_query_face(collins)
    (left, eyes), (right, _) = transform_points(found.to_page, found.five_points[:2])
    attributes = told(pipeline, collins.crop((0, eyes - 0.9 * (right - left), *collins.size)))
    assert np.isnan([attributes[name] for name in ("bald", "black_hair", "wearing_hat")]).all()
    assert attributes["smiling"] > 0.5


def test_faded_colour_is_still_colour(pipeline, collins):
    assert not np.isnan(told(pipeline, ImageEnhance.Color(collins).enhance(0.4))["black_hair"])


def test_a_query_is_its_largest_face_or_the_one_pointed_at(pipeline, collins, admiral):
    both = Image.new("RGB", (520, 300), "grey")
    both.paste(collins.reduce(2), (0, 0))
    both.paste(admiral, (260, 0))
    assert pipeline.describe_query(both).box.left > 260
    assert pipeline.describe_query(both, at=(10, 10)).box.right < 130
    with pytest.raises(InputError):
        pipeline.describe_query(both, at=(np.nan, 0))
    with pytest.raises(NoFaceError):
        pipeline.describe_query(Image.new("RGB", (99, 99)))


@pytest.mark.parametrize("spread", [0, 255])
def test_a_box_on_anything_gives_a_sound_record(pipeline, spread):
    pixels = np.random.default_rng(0).integers(0, spread + 1, (90, 90, 3), np.uint8)
    for box in (Box(10, 10, 60, 60), Box(88, 88, 1, 1)):
        face = pipeline.describe_box(pixels, 0, box)
        assert np.isfinite(face.vector).all()
        assert np.isfinite(face.appearance).all()


def test_threads_and_copies_give_the_same_record(pipeline, collins):
    expected, copy = pipeline.describe_query(collins), pickle.loads(pickle.dumps(pipeline))
    with ThreadPoolExecutor(3) as pool:
        for face in pool.map(copy.describe_query, [np.array(collins)] * 4):
            assert np.array_equal(face.vector, expected.vector)
            assert np.array_equal(face.attributes, expected.attributes)


def test_a_model_with_wrong_arrays_is_blamed(pipeline, collins):
    """Each array of each of our files in turn is dropped, cut, reshaped or made of other things."""
    preset = pipeline.settings.preset
    found, _ = pipeline.find_query_face(collins)
    for name in (f"attributes-{preset}.npz", f"identity-{preset}.npz"):
        arrays = dict(unpack_arrays(pipeline.models[name], name))
        arrays.pop("descriptor", None)  # checked when the models are gathered
        for key, array in arrays.items():
            rest = {other: each for other, each in arrays.items() if other != key}
            nonsense = np.full(array.shape, np.nan, np.float16)
            for wrong in ({}, {key: array[..., :-1]}, {key: array[np.newaxis]}, {key: nonsense}):
                models = {**pipeline.models, name: pack_arrays(rest | wrong)}
                damaged = Pipeline(pipeline.settings, models, pipeline.models_dir)
                damaged.embedder.measure = pipeline.embedder.measure
                with pytest.raises(ModelError, match=name):
                    assert damaged.ranker.calibration
                    damaged.describe_face(found)


def test_resnet_without_its_network_says_how_to_get_it(tmp_path):
    with pytest.raises(ModelError, match="asc-index models fetch"):
        Pipeline(Settings("resnet"), {}, tmp_path).check_ready()


def test_another_descriptor_needs_its_own_projection():
    with pytest.raises(ModelError, match="train identity PHOTOS --descriptor lbp"):
        gather_models(Settings(descriptor="lbp"))


def test_settings_survive_json():
    settings = Settings("paper", 20, True, "off", "lbp", PaperSettings(partition=("male", "bald")))
    assert Settings.from_dict(json.loads(json.dumps(settings.to_dict()))) == settings


def test_options_become_settings():
    words = ["Atoms=64", "partition=male, Black Hair", "threshold=none"]
    settings = chosen_settings(Settings(min_face=30), preset="Paper", assignments=words)
    paper = PaperSettings(atoms=64, partition=("male", "black_hair"), threshold=None)
    assert settings == Settings("paper", 30, paper=paper)


@pytest.mark.parametrize(
    "options",
    [
        {"preset": "best"},
        {"binning": "yes"},
        {"min_face": 0},
        {"descriptor": "sift"},
        {"preset": "resnet", "descriptor": "lbp"},
        {"assignments": ["atoms=8"]},
        {"preset": "paper", "assignments": ["atoms"]},
        {"preset": "paper", "assignments": ["atom=8"]},
        {"preset": "paper", "assignments": ["atoms=many"]},
    ],
)
def test_wrong_options_are_refused(options):
    with pytest.raises(InputError):
        chosen_settings(Settings(), **options)


def test_names_need_no_compiled_code():
    script = (
        "import sys; from asc_index.pipeline import Pipeline, Settings;"
        "from asc_index.pipeline.models import locate_model; name = 'attributes-lop.npz';"
        "assert Pipeline(Settings(), {name: locate_model(name).read_bytes()}).attribute_names;"
        "assert not {'numba', 'cv2', 'dlib', 'onnxruntime', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
