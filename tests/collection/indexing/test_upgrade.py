"""`build --upgrade` to models that leave the stored faces as they are."""

from dataclasses import replace

import pytest
from PIL import Image, ImageFilter

from asc_index import Index, InputError, describe
from asc_index.collection.catalog.catalog import writing
from asc_index.collection.indexing import settings
from asc_index.modelstore.archive import bundled_models_folder, pack_arrays, unpack_arrays
from asc_index.presets import lop

IDENTITY = "identity-lop.npz"


class NoRunner:
    def start(self, pipeline):
        raise AssertionError("a photo was to be described")

    def close(self):
        pass


def models_with(folder, name):
    """A folder with a changed copy of a bundled file."""
    arrays = unpack_arrays((bundled_models_folder() / name).read_bytes(), name)
    folder.mkdir()
    (folder / name).write_bytes(pack_arrays({**arrays, "release": 2}))
    return folder


@pytest.fixture
def newer(grouped, tmp_path):
    """The studio's index, as a release with another calibration sees it."""
    with Index.open(grouped.index.folder, models=models_with(tmp_path / "new", IDENTITY)) as index:
        yield index


def test_it_needs_no_photo_and_keeps_all_that_was_entered(grouped, newer, tmp_path):
    index, faces = grouped.index, [grouped.face(f"{who}{n}.jpg") for who in "ab" for n in range(3)]
    index.people.name(1, "Ann")
    index.people.hide(2)
    index.teach("scarf", faces[:3], faces[3:])
    index.correct(faces[0], "smiling", False)
    before = index.people.export_typed(), list(index.faces()), index.attributes()
    grouped.photos.rename(tmp_path / "unplugged")

    assert newer.add(upgrade=True, dry_run=True).upgraded and newer.status().newer_models
    report = newer.add(upgrade=True, runner=NoRunner())
    assert (report.upgraded, report.updated, report.offline) == (True, 0, [str(grouped.photos)])
    assert not newer.status().newer_models and not newer.status().pending
    assert (index.people.export_typed(), list(index.faces()), index.attributes()) == before

    (tmp_path / "unplugged").rename(grouped.photos)
    report = newer.add(upgrade=True, runner=NoRunner())
    assert (report.upgraded, report.unchanged) == (False, 9)


def test_another_open_handle_takes_the_new_models(grouped, newer, tmp_path):
    old = grouped.index.profile
    newer.add(upgrade=True, runner=NoRunner())
    now = grouped.index.profile
    assert now.models[IDENTITY] == (tmp_path / "new" / IDENTITY).read_bytes()
    assert (now.epoch, now.signature) == (old.epoch, old.signature)
    assert grouped.index.profile is now


def test_the_index_is_grouped_again_as_strictly_even_after_an_interruption(
    grouped, newer, monkeypatch
):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    grouped.people.group(strictness=0.5)
    grouped.people.reject([grouped.face("a0.jpg")], 1)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(settings, "group", interrupt)
        newer.add(upgrade=True, runner=NoRunner())
    assert grouped.people.history()[0].action == "reject"

    for _ in range(2):
        newer.add(runner=NoRunner())
    assert [each.action for each in grouped.people.history()][:2] == ["group", "reject"]
    assert grouped.person("a0.jpg") != grouped.person("a1.jpg") == 1
    with newer.catalog() as catalog:
        assert catalog.grouping == {"strictness": 0.5}


def test_an_index_that_was_never_grouped_stays_so(studio, tmp_path):
    studio.add(a=3)
    with Index.open(studio.index.folder, models=models_with(tmp_path / "new", IDENTITY)) as index:
        assert index.add(upgrade=True, runner=NoRunner()).upgraded
        assert not index.people.list() and not index.people.history()


def test_models_that_describe_faces_otherwise_still_need_the_photos(grouped, tmp_path):
    grouped.photos.rename(tmp_path / "unplugged")
    models = models_with(tmp_path / "new", "attributes-lop.npz")
    with Index.open(grouped.index.folder, models=models) as index:
        with pytest.raises(InputError, match="is offline"):
            index.add(upgrade=True, runner=NoRunner())
        (tmp_path / "unplugged").rename(grouped.photos)
        assert index.add(upgrade=True, runner=grouped).updated == 9


def test_eyes_and_blur_are_scored_again_from_the_crops_that_are_left(
    tmp_path, portraits, monkeypatch
):
    (photos := tmp_path / "photos").mkdir()
    picture = Image.open(portraits["hopper.jpg"])
    names = ["plain.png", "marked.png", "gone.png", "cropless.png"]
    for number, name in enumerate(names):
        picture.filter(ImageFilter.GaussianBlur(picture.height / (110 + number))).save(
            photos / name
        )
    with monkeypatch.context() as patch:
        patch.setattr(lop, "PRESET", replace(lop.PRESET, flaws=None))
        with Index.create(tmp_path / "faces.asc", "lop") as index:
            index.add(photos, workers=1)
    with Index.open(tmp_path / "faces.asc") as index:

        def blur():
            return [index.face(face).attributes["blurry"] for face in faces]

        def lose_crop(catalog):
            catalog.crops[faces[3]] = catalog.crops.blank()

        faces = [index.file_status(photos / name).faces[0].face for name in names]
        before = blur()
        index.correct(faces[1], "eyes_open", False)
        writing(index.engine, lose_crop)
        (photos / "gone.png").rename(tmp_path / "gone.png")
        index.add(workers=1)
        photos.rename(tmp_path / "unplugged")
        index.add(upgrade=True, runner=NoRunner())
        (tmp_path / "unplugged").rename(photos)
        (tmp_path / "gone.png").rename(photos / "gone.png")
        index.add(workers=1)
        fresh = [describe(photos / name, "lop")[0].attributes["blurry"] for name in names[:3]]
        assert max(before) < 0.9 < min(fresh)
        assert blur() == pytest.approx([*fresh, before[3]], abs=1e-4)
        assert index.face(faces[1]).attributes["eyes_open"] == 0
