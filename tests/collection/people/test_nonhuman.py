"""Groups of statues and animals start hidden, and older indexes gain that without their photos."""

from dataclasses import replace

import numpy as np
import pytest

from asc_index import Index, Settings, describe
from asc_index.modelstore.archive import bundled_models_folder, pack_arrays, unpack_arrays
from asc_index.pipeline import Pipeline, gather_models
from asc_index.presets import lop

FILE = "nonhuman-lop.npz"


def arrays_of(name):
    return unpack_arrays((bundled_models_folder() / name).read_bytes(), name)


def add_others(studio, attribute="artwork", **counts):
    """Portraits whose appearance lies well beyond the bundled classifier's threshold."""
    model, column, human = arrays_of(FILE), ("animal", "artwork").index(attribute), studio.template
    axis = model["weights"][:, column]
    lacking = 6 - human.appearance @ axis - model["biases"][column]
    looks = human.appearance + lacking * axis / (axis @ axis)
    studio.template = replace(human, appearance=looks.astype(np.float16))
    studio.add(**counts)
    studio.template = human


def sizes(index):
    return [[each.faces for each in index.people.list(hidden=flag)] for flag in (False, True)]


@pytest.fixture
def museum(studio):
    """Three photos of a person, five of a statue and two of a cat."""
    studio.add(a=3)
    add_others(studio, s=5)
    add_others(studio, "animal", c=2)
    studio.people.group()
    return studio


def test_they_start_hidden_stay_searchable_and_are_nobodys_annotation(museum):
    assert sizes(museum.index) == [[3], [5, 2]]
    found = [len(museum.index.search(require={name: True})) for name in ("artwork", "animal")]
    assert found == [5, 2]
    assert b'"hidden"' not in museum.people.export_typed()
    add_others(museum, s=1, t=2)
    assert sizes(museum.index) == [[3], [6, 2, 2]]
    with museum.index.catalog() as catalog:
        assert catalog.judged_people() == set()  # so that a regrouping may revise them


def test_one_such_face_does_not_hide_a_person(museum):
    add_others(museum, a=1)
    assert sizes(museum.index)[0] == [4]


def test_unhiding_lasts_through_regrouping_undo_and_an_export(museum):
    people, statue = museum.people, museum.person("s0.jpg")
    people.unhide(statue)
    add_others(museum, s=1)
    people.group(strictness=1)
    assert sizes(museum.index) == [[6, 3], [2]]
    other = museum.rebuilt()
    other.people.import_typed(people.export_typed())
    assert sizes(other) == [[6], []]
    people.undo()
    assert people.undo().summary.startswith("Unhid 1 group")
    assert people.get(statue).hidden
    people.redo()
    assert not people.get(statue).hidden


def test_a_name_a_merge_with_a_person_or_a_correction_brings_one_back(museum):
    people, statue, cat = museum.people, museum.person("s0.jpg"), museum.person("c0.jpg")
    assert not people.name(statue, "Buddha").hidden
    people.name(statue, None)
    assert not people.get(statue).hidden
    people.undo()
    people.undo()
    assert not people.merge([statue, museum.person("a0.jpg")]).hidden
    people.undo()
    assert people.get(statue).hidden
    for number in range(2):
        museum.index.correct(museum.face(f"c{number}.jpg"), "animal", False)
    assert not people.get(cat).hidden


@pytest.fixture
def older(studio, monkeypatch):
    """The museum, as a release without these attributes built it."""
    with monkeypatch.context() as patch:
        patch.setattr(lop, "PRESET", replace(lop.PRESET, nonhuman=None))
        studio.index = studio.new_index()
        studio.people = studio.index.people
        studio.add(a=3)
        add_others(studio, s=5)
        studio.people.group()
    return studio


def test_an_older_index_gains_them_with_its_photos_offline(older, tmp_path):
    index, faces = older.index, [older.face(f"{who}{n}.jpg") for who in "as" for n in range(3)]
    index.teach("scarf", faces[:3], faces[3:])
    gone = (older.photos / "s4.jpg").rename(tmp_path / "s4.jpg")
    older.build()
    before = {face.face: face.attributes for face in index.faces()}
    assert sizes(index) == [[4, 3], []] and index.status().newer_models
    assert "artwork" not in index.attribute_names

    older.photos.rename(tmp_path / "unplugged")
    assert index.add(upgrade=True, runner=older).updated == 0
    assert sizes(index) == [[3], [4]] and not index.status().newer_models
    for face in index.faces():
        assert face.attributes.keys() - before[face.face].keys() == {"animal", "artwork"}
        assert before[face.face].items() <= face.attributes.items()

    (tmp_path / "unplugged").rename(older.photos)
    gone.rename(older.photos / "s4.jpg")
    add_others(older, s=1)
    index.compact()
    assert len(index.search(require={"artwork": True})) == 6


def test_an_attribute_that_was_taught_under_such_a_name_stays_and_hides_nobody(older):
    index, faces = older.index, [older.face(f"{who}{n}.jpg") for who in "as" for n in range(3)]
    index.teach("animal", faces[:3], faces[3:])
    assert sizes(index) == [[5, 3], []]
    index.add(upgrade=True, runner=older)
    assert {hit.face for hit in index.search(require={"animal": True})} == set(faces[:3])
    assert sizes(index) == [[3], [5]]
    index.unteach("animal")
    assert not index.search(require={"animal": True})


@pytest.mark.parametrize("preset", ["sface", "resnet", "lop"])
def test_the_bundled_classifiers_suit_the_bundled_features(preset):
    settings = Settings(preset)
    assert Pipeline(settings, gather_models(settings)).spec.attributes[-2:] == ("animal", "artwork")


def test_they_are_left_out_beside_other_features(tmp_path):
    name = "attributes-lop.npz"
    (tmp_path / name).write_bytes(pack_arrays({**arrays_of(name), "retrained": True}))
    with Index.create(tmp_path / "faces.asc", "lop", models=tmp_path) as index:
        assert "smiling" in index.attribute_names and "artwork" not in index.attribute_names


def test_portraits_are_neither(hopper, astronaut):
    for photo in (hopper, astronaut):
        told = describe(photo, "lop")[0].attributes
        assert max(told["animal"], told["artwork"]) < 0.5
