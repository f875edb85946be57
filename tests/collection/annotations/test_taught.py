import shutil

import numpy as np
import pytest
from PIL import Image

from asc_index import Index, InputError, Settings, UnknownAttributeError
from asc_index.collection.annotations import taught as lessons
from asc_index.collection.annotations.editing import edit
from asc_index.collection.catalog.catalog import writing
from asc_index.collection.lifecycle.rows import put_words
from asc_index.modelstore.archive import bundled_models_folder, pack_arrays, unpack_arrays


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
    index.correct(lesson[0][0], "smiling", True)
    index.forget(face=lesson[0][0])
    with index.catalog() as catalog:
        assert len(catalog.adjustments) == 0
        assert [entry.classifier for entry in catalog.taught.values()] == [b""]


def test_a_correction_decides_filters_until_it_is_withdrawn(index, build, photos, face_in):
    build(photos)
    face = face_in(photos / "hopper.jpg")
    before = index.face(face)
    index.correct(face, "Eyeglasses", False)
    assert index.search(require={"eyeglasses": True}) == []
    index.correct(face, "eyeglasses", None)
    assert index.face(face) == before


def test_marks_take_numpy_ids(index, lesson):
    assert index.mark("cap", dict.fromkeys(np.array(lesson[0]), True)).positives == 3


def test_bad_lessons_change_nothing(index, lesson):
    positives, negatives = lesson
    before = index.attributes()
    for name, yes, no, message in [
        ("cap", positives, [], "at least"),
        ("cap", positives, positives, "both"),
        ("  ", positives, negatives, "cannot name"),
        ("cap", [*positives, "seven"], negatives, "whole number"),
    ]:
        with pytest.raises(InputError, match=message):
            index.teach(name, yes, no)
    with pytest.raises(UnknownAttributeError):
        index.correct(positives[0], "cap", True)
    assert index.attributes() == before


def chance(index, face, name):
    return index.face(face).attributes.get(name)


def describe(index, vectors):
    writing(index.engine, lambda catalog: put_words(catalog, vectors, {}))


def test_a_correction_moves_look_alikes_until_it_is_undone(index, lesson):
    (marked, _, mirrored), others = lesson
    before = {face: chance(index, face, "male") for face in (marked, mirrored, *others)}
    assert before[mirrored] > 0.5
    index.correct(marked, "female", True)
    falls = {face: was - chance(index, face, "male") for face, was in before.items()}
    assert falls[mirrored] > max(0.1, *(falls[face] for face in others))
    index.people.undo()
    assert {face: chance(index, face, "male") for face in before} == before


def test_marks_are_kept_before_there_are_enough(index, lesson):
    positives, negatives = lesson
    draft = index.mark("टोपी", dict.fromkeys(positives, True))
    assert (draft.name, draft.positives, draft.learned) == ("टोपी", 3, False)
    assert chance(index, negatives[3], "टोपी") is None
    assert index.mark("टोपी", dict.fromkeys(negatives[:3], False)).learned
    assert chance(index, negatives[3], "टोपी") is not None
    index.people.undo()
    index.people.undo()
    assert "टोपी" not in index.attribute_names


def test_a_saved_phrase_judges_described_faces_and_learns_from_marks(index, lesson):
    (first, second, third), (other, undescribed, *_) = lesson
    red, blue, twin = np.eye(3, 768)
    describe(index, {first: red, other: blue})
    phrase = {"text": "a scarf", "weights": (4 * red).tolist(), "bias": -2}
    edit(index.engine, "teach", lambda catalog: lessons.teach(catalog, "scarf", {}, phrase))
    assert index.attributes()[-1].text == "a scarf"
    describe(index, {second: red + twin, third: red + twin})
    assert chance(index, third, "scarf") > 0.5 > chance(index, other, "scarf")
    assert chance(index, undescribed, "scarf") is None
    index.correct(second, "scarf", False)
    assert chance(index, first, "scarf") > 0.5 > chance(index, third, "scarf")
    before = index.attributes()
    index.unteach("scarf")
    index.people.undo()
    assert index.attributes() == before


def test_an_upgrade_keeps_marks_whose_attribute_leaves_joins_or_turns(
    tmp_path, photos, lesson, new_runner
):
    positives, negatives = lesson
    file = tmp_path / "attributes-lop.npz"
    arrays = unpack_arrays((bundled_models_folder() / file.name).read_bytes(), file.name)
    older = {"beard": "no_beard", "bangs": "sideburns", "profile": "goatee"}
    names = [older.get(name, name) for name in arrays["names"]]
    file.write_bytes(pack_arrays({**arrays, "names": names}))
    with Index.create(tmp_path / "old.asc", "lop", models=tmp_path) as index:
        index.add(photos, runner=new_runner())
        index.correct(positives[0], "no_beard", False)
        index.correct(positives[0], "sideburns", True)
        index.teach("profile", positives, negatives)
        file.unlink()
        index.add(runner=new_runner(), upgrade=True)
        marked = {a.name: (a.taught, a.positives) for a in index.attributes() if a.positives}
        assert marked == {"beard": (False, 1), "sideburns": (True, 1), "profile": (True, 3)}
        assert [chance(index, positives[0], name) for name in marked] == [1, 1, 1]
        index.unteach("profile")
        assert chance(index, positives[0], "profile") < 0.5
        assert index.check() == []
