import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from asc_index.cli.main import app
from asc_index.errors import InputError
from asc_index.geometry import Box
from asc_index.imaging import open_pages, read_picture
from asc_index.imaging.overview import overview
from asc_index.words.files import WEIGHTS
from asc_index.words.graph import quantise
from asc_index.words.heads import cut_head
from asc_index.words.model import WordModel, shared_model
from asc_index.words.phrase import Phrase, checked_texts
from asc_index.words.scenes import scene_levels

# By transformers' SiglipTokenizer, without the padding.
TOKEN_IDS = {
    "a photo of a person wearing a red scarf.": [
        262, 266, 1304, 267, 262, 266, 641, 3584, 262, 266, 1226, 17038
    ],
    'Sunglasses, "big" ones': [15584, 676, 1791],
}  # fmt: skip
ORACLE = """
import sys, numpy, torch, transformers
model = transformers.SiglipModel.from_pretrained(sys.argv[1], config=transformers.SiglipConfig())
given = dict(numpy.load(sys.argv[2]))
pixels = torch.tensor(given["heads"]).permute(0, 3, 1, 2) / 127.5 - 1
with torch.inference_mode():
    output = model(input_ids=torch.tensor(given["ids"]), pixel_values=pixels)
numpy.savez(sys.argv[2], heads=output.image_embeds.numpy(), texts=output.text_embeds.numpy())
"""


@pytest.fixture(scope="module")
def heads(astronaut, hopper):
    boxes = {astronaut: Box(178, 62, 92, 115), hopper: Box(168, 105, 190, 228)}
    return [cut_head(next(open_pages(path)), box) for path, box in boxes.items()]


@pytest.fixture(scope="module")
def oracle(siglip, heads, tmp_path_factory):
    """The vectors of the heads and the texts, by transformers in floats.

    It runs in an environment of its own, since it holds our dependencies at older versions.
    """
    if not (python := os.environ.get("ASC_INDEX_ORACLE_PYTHON")):
        pytest.skip("needs ASC_INDEX_ORACLE_PYTHON, a Python with torch and transformers")
    arrays = tmp_path_factory.mktemp("oracle") / "arrays.npz"
    np.savez(arrays, heads=heads, ids=[(ids + [1] * 64)[:64] for ids in TOKEN_IDS.values()])
    subprocess.run([python, "-c", ORACLE, WEIGHTS.locate(siglip).parent, arrays], check=True)
    with np.load(arrays) as vectors:
        return vectors["heads"], vectors["texts"]


def test_in_floats_it_is_transformers_model(siglip, heads, oracle):
    model = WordModel(siglip, exact=True)
    model.batch = 2  # as on an accelerator
    np.testing.assert_allclose(model.describe(heads), oracle[0], atol=1e-4)
    np.testing.assert_allclose(model.texts(list(TOKEN_IDS)), oracle[1], atol=1e-4)


def test_quantised_it_stays_near(siglip, heads, oracle):
    model = shared_model(siglip)
    assert (model.describe(heads) * oracle[0]).sum(axis=1).min() > 0.99
    assert (model.texts(list(TOKEN_IDS)) * oracle[1]).sum(axis=1).min() > 0.995


def test_a_blank_picture_has_a_vector(siglip):
    blanks = [np.full((224, 224, 3), shade, np.uint8) for shade in (0, 255)]
    assert np.isfinite(shared_model(siglip).describe(blanks)).all()


def test_a_phrase_of_too_many_tokens_is_refused_and_not_cut(siglip):
    with pytest.raises(InputError, match="too long"):
        shared_model(siglip).classifier(checked_texts("x " * 90))


def test_words_tell_two_faces_of_one_photo_apart(siglip, astronaut, hopper, tmp_path):
    pair = Image.new("RGB", (950, 512))
    pair.paste(Image.open(astronaut).crop((100, 0, 356, 300)).resize((437, 512)))
    pair.paste(Image.open(hopper).resize((437, 512)), (512, 0))
    pair.save(tmp_path / "pair.png")

    def run(*line):
        options = ["--index", str(tmp_path / "faces.asc"), "--json"]
        return json.loads(CliRunner().invoke(app, [*line, *options], catch_exceptions=False).stdout)

    options = ["--preset", "lop", "--workers", "1", "--models", str(siglip)]
    assert run("build", str(tmp_path / "pair.png"), "--words", *options)["described"] == 2
    for words, is_left in [
        (["--text", "an astronaut"], True),
        (["--text", "a navy officer's cap"], False),
        (["--not-text", "glasses"], True),
    ]:
        found = run("search", *words, "--each-face")
        assert found["coverage"] == 1
        assert (found["hits"][0]["box"][0] < 512) == is_left
        assert found["hits"][0]["score"] > 0.5 > found["hits"][1]["score"]


def test_no_pair_of_weights_can_overflow_16_bits():
    matrix = np.random.default_rng(0).normal(size=(200, 64)).astype(np.float32)
    whole, steps = quantise(matrix)
    assert np.abs(whole[:, ::2].astype(int) + whole[:, 1::2]).max() * 255 < 2**15
    assert (np.abs(whole * steps[:, None] - matrix) <= 0.501 * steps[:, None]).all()


def test_a_head_is_centred_on_its_face_even_at_an_edge():
    pixels = np.zeros((400, 600, 3), np.uint8)
    pixels[10:110, 500:580] = 255
    head = cut_head(next(open_pages(pixels)), Box(500, 10, 80, 100))
    rows, columns = np.nonzero(head[:, :, 0] > 128)
    assert head.shape == (224, 224, 3)
    assert (rows.mean(), columns.mean()) == pytest.approx((111.5, 111.5), abs=1)
    assert np.ptp(rows) == pytest.approx(224 / 1.9, abs=2)


def test_a_face_must_fit_every_phrase_and_no_unwanted_one():
    axes = np.eye(3, dtype=np.float32)
    phrase = Phrase.of(axes, 2, np.zeros(3, np.float32))
    vectors = 0.1 * np.float32([[1, 1, 0], [1, 0, 0], [1, 1, 1]])
    assert phrase.probabilities(vectors) == pytest.approx([0.989, 0.011, 0], abs=0.001)


def test_phrases_become_plain_words():
    typed = ["  middle-aged,tired </s> ", "a cafe\u0301's door\udc80"]
    assert checked_texts(typed) == ["middle aged tired s", "a café's door"]


def test_phrases_of_any_script_keep_their_letters_and_marks():
    typed = ["красный шарф", "红围巾", "लाल दुपट्टा", "ผ้าพันคอสีแดง"]
    assert checked_texts(typed) == typed


def test_a_scene_fits_its_photo_in_any_script(siglip, astronaut, hopper):
    model = shared_model(siglip)
    paths = (astronaut, hopper, Path(astronaut).with_name("coffee.png"))
    vectors = model.describe([read_picture(overview(next(open_pages(path)))) for path in paths])

    def chances(wanted, unwanted=()):
        scene = model.scene_phrase(wanted, unwanted)
        return scene.from_products(vectors @ scene.vectors.T, scene_levels(vectors))

    assert (chances(["an astronaut"]) >= 0.5).tolist() == [True, False, False]
    assert (chances([], ["an astronaut"]) >= 0.5).tolist() == [False, True, True]
    for phrase in ("космонавт", "宇航员"):  # these also let the other uniform before a flag through
        collins, admiral, coffee = chances([phrase])
        assert collins > max(admiral, 0.5) and coffee < 0.5


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        ("", "empty"),
        (" ?! ", "empty"),
        ("a" * 201, "too long"),
        (3, "text"),
        ("\u0301", "empty"),
        (["a"] * 9, "limit"),
    ],
)
def test_a_bad_phrase_is_refused(texts, cause):
    with pytest.raises(InputError, match=cause):
        checked_texts(texts)
