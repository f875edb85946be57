import numpy as np
import pytest
from PIL import Image, ImageDraw

from asc_index.attributes.classifiers import AttributeModel
from asc_index.errors import InputError
from asc_index.modelstore.archive import pack_arrays, unpack_arrays
from asc_index.pipeline import Pipeline, Settings, gather_models
from asc_index.training.attribute_learning import Marks, learn_attributes
from asc_index.training.attributes import train_attributes
from asc_index.training.teacher import fit_teacher

CROPPED = Settings("lop", cropped=True)


def test_a_column_of_ones_own_is_learned(orl_faces, tmp_path):
    paths = [path for paths in orl_faces.values() for path in paths][::3][:70]
    pictures = [Image.open(path) for path in paths]
    for picture in pictures[1::2]:
        ImageDraw.Draw(picture).rectangle((10, 12, 82, 22), fill=255)
    for number, picture in enumerate(pictures[:60]):
        picture.save(tmp_path / f"{number}.png")
    rows = "".join(f"{number}.png,{number % 2}\n" for number in range(60))
    (table := tmp_path / "table.csv").write_text(f"path,Head Band\n{rows}")
    typical = tmp_path / ".." / tmp_path.name  # the same folder, named in another way
    _, (score,) = train_attributes(
        tmp_path, table, tmp_path / "m", CROPPED, columns=["head-band"], typical=typical
    )
    assert score.auc > 0.95

    pipeline = Pipeline(CROPPED, gather_models(CROPPED, tmp_path / "m"))
    assert pipeline.attribute_names == ("head_band",)
    told = [pipeline.describe_query(picture).attributes[0] > 0.5 for picture in pictures[60:]]
    assert np.mean(told == np.arange(10) % 2) >= 0.9
    with pytest.raises(InputError, match="--column"):
        train_attributes(tmp_path, table, tmp_path / "m", CROPPED)


def test_thresholds_allow_for_unmarked_positives_and_weak_attributes_are_dropped():
    rng = np.random.default_rng(0)
    features = rng.standard_normal((900, 30)).astype(np.float32)
    labels = np.column_stack([features[:, 0] > 0.84, rng.random(900) < 0.2]).astype(np.float32)
    marks = Marks(("bald", "blurry"), labels, np.full_like(labels, np.nan), share=2 / 3)
    arrays, _ = learn_attributes([np.stack([features] * 2)], marks, np.arange(900) % 5)
    assert list(arrays["names"]) == ["bald"]
    told = features @ arrays["weights"][0] + arrays["biases"][0] > 0
    assert told.mean() == pytest.approx(1.5 * labels[:, 0].mean(), abs=0.03)


def learned(names, features, labels, typical=None, **options):
    marks = Marks(names, labels.astype("f4"), np.full(labels.shape, np.nan), 1, typical)
    regions, folds = [np.stack([features.astype("f4")] * 2)], np.arange(len(labels)) % 5
    arrays, scores = learn_attributes(regions, marks, folds, **options)
    return AttributeModel(unpack_arrays(pack_arrays(arrays), "learned")), scores


def test_a_precision_is_reached_on_new_faces_like_the_typical_ones():
    rng = np.random.default_rng(0)
    labels = rng.random((6000, 1)) < np.repeat([[0.5], [0.1], [0.1]], 2000, axis=0)
    features = rng.standard_normal((6000, 24)) + 2.2 * labels * np.eye(24)[0]
    typical = np.arange(4000) >= 2000
    model, (score,) = learned(("bald",), features[:4000], labels[:4000], typical, precision=0.9)
    told = np.array([model.read([face], False)[0][0] > 0.5 for face in features[4000:]])
    assert score.precision >= 0.9
    assert labels[4000:][told].mean() > 0.83
    assert told.sum() > 0.15 * labels[4000:].sum()


def test_what_is_covered_or_cut_off_is_unknown():
    names = ("wearing_hat", "bald", "blond_hair", "smiling")
    features = np.random.default_rng(0).standard_normal((400, 24))
    model, _ = learned(names, features, features[:, :4] > 0)

    def unknown(signs, *cut_off):
        told, _ = model.read([np.r_[signs, np.zeros(20)]], False, cut_off)
        return {name for name, p in zip(names, told, strict=True) if np.isnan(p)}

    assert unknown([-1, 1, -1, 1]) == set()
    assert unknown([-1, 1, -1, 1], "crown") == {"bald"}
    assert unknown([-1, 1, 1, 1], "crown", "hairline") == {"wearing_hat", "bald", "blond_hair"}
    assert unknown([1, 1, -1, 1]) == {"bald", "blond_hair"}
    assert unknown([1, 1, 1, 1]) == {"bald"}


def test_checked_faces_mend_a_phrase_that_points_astray():
    class Astray:
        def texts(self, texts):
            return np.array([[("cap" in text)] * 2 + [0] * 14 for text in texts], float)

    vectors = np.random.default_rng(0).normal(0, 0.1, (1000, 16))
    truth = vectors[:, :1] > 0.05
    given = np.where(np.arange(1000)[:, None] < 150, truth, np.nan)
    labels = fit_teacher(Astray(), vectors, ["cap"], given).labels(vectors, given)
    assert np.array_equal(labels[:150], truth[:150])
    assert np.mean((labels > 0.5) == truth) > 0.88  # the phrase's best threshold reaches about 0.8
    with pytest.raises(InputError, match="fill in more"):
        fit_teacher(Astray(), vectors, ["cap"], given * np.nan)
