import shutil

import pytest
from PIL import Image

from asc_index import InputError, Settings, UnknownAttributeError


@pytest.fixture
def lesson(index, build, photos, portraits, face_in):
    """Person a's faces as the examples of a new attribute; their third photo is still unseen."""
    for name in ("a0", "a1", "b0", "b1", "c0", "c1"):
        shutil.copy(portraits[f"{name}.png"], photos)
    Image.open(portraits["a0.png"]).transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(
        photos / "am.png"
    )
    build(photos)
    positives = [face_in(photos / f"{name}.png") for name in ("a0", "a1", "am")]
    negatives = [face_in(photos / f"{name}.png") for name in ("b0", "b1", "c0", "c1")]
    return positives, negatives


def test_a_taught_attribute_is_searchable_and_scores_new_photos(
    index, build, photos, portraits, lesson
):
    taught = index.teach("Looks like A", *lesson)
    assert (taught.name, taught.positives, taught.negatives) == ("looks_like_a", 3, 4)
    for name in ("a2", "b2"):
        shutil.copy(portraits[f"{name}.png"], photos)
    for settings in (None, Settings("paper")):
        build(photos, settings=settings)
        scores = {
            name: index.file_status(photos / f"{name}.png").faces[0].attributes["looks_like_a"]
            for name in ("a0", "a2", "b2", "b0")
        }
        assert 1 == scores["a0"] > scores["a2"] > scores["b2"] > scores["b0"] == 0
    assert set(lesson[0]) <= {hit.face for hit in index.search(require={"looks like a": True})}
    index.unteach("looks like a")
    assert "looks_like_a" not in index.attribute_names


def test_forgetting_the_examples_unlearns_them(index, lesson):
    index.teach("cap", *lesson)
    index.forget(face=lesson[0][0])
    with index.catalog() as catalog:
        assert [entry.classifier for entry in catalog.taught.values()] == [b""]


def test_a_correction_decides_filters_until_it_is_withdrawn(index, build, photos, face_in):
    build(photos)
    face = face_in(photos / "hopper.jpg")
    before = index.face(face)
    index.correct(face, "Eyeglasses", False)
    assert index.search(require={"eyeglasses": True}) == []
    index.correct(face, "eyeglasses", None)
    assert index.face(face) == before


def test_bad_lessons_change_nothing(index, lesson):
    positives, negatives = lesson
    before = index.attributes()
    for name, yes, no, message in [
        ("cap", positives, [], "at least"),
        ("cap", positives, positives, "both"),
        ("smiling", positives, negatives, "bundled"),
        ("  ", positives, negatives, "cannot name"),
    ]:
        with pytest.raises(InputError, match=message):
            index.teach(name, yes, no)
    with pytest.raises(UnknownAttributeError):
        index.correct(positives[0], "cap", True)
    assert index.attributes() == before
