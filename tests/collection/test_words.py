"""The index's side of search in words, with a stand-in model that sees only colours."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from asc_index import Index, InputError, ModelError
from asc_index.collection.search.access import search_indexes
from asc_index.collection.words import describe, stored
from asc_index.words.files import DIM


@pytest.fixture
def model(colours):
    return colours


@pytest.fixture
def named(index, build, photos, face_in):
    """Grace in her bluish photo and in a reddened copy, beside a redder stranger."""
    pixels = np.asarray(Image.open(photos / "hopper.jpg")) * (1, 0.9, 0.6)
    Image.fromarray(pixels.astype(np.uint8)).save(photos / "red.png")
    pixels = np.asarray(Image.open(photos / "collins.jpg")) * (1, 0.8, 0.3)
    Image.fromarray(pixels.astype(np.uint8)).save(photos / "collins.jpg")
    build(photos)
    index.people.name_faces([face_in(photos / name) for name in ("hopper.jpg", "red.png")], "Grace")
    return index


def names(hits):
    return [hit.path.rpartition("/")[2] for hit in hits]


def test_a_search_describes_only_the_faces_in_question_and_keeps_them(named, model):
    steps = []
    hits = named.search(person="Grace", text="red", progress=lambda *step: steps.append(step))
    assert (names(hits), hits.coverage) == (["red.png", "hopper.jpg"], 1)
    assert (steps[0], steps[-1]) == ((0, 2), (2, 2))
    assert names(named.search(person="Grace", text="blue")) == ["hopper.jpg", "red.png"]
    assert named.search(text="red").coverage == pytest.approx(2 / 3)
    assert model.described == named.status().described == 2


def test_words_never_lift_a_stranger_above_the_matches(named, model, build, photos):
    build(words=True)
    assert names(named.search(text="red"))[0] == "collins.jpg"
    assert names(named.search(photos / "hopper.jpg", text="red"))[:2] == ["red.png", "hopper.jpg"]


def test_a_large_search_says_its_share_and_the_next_goes_on(named, model, monkeypatch):
    monkeypatch.setattr(describe, "MOST_FOR_A_SEARCH", 1)
    assert [named.search(person="Grace", text="red").coverage for _ in range(2)] == [0.5, 1]


def test_a_locked_index_still_answers(named, model):
    script = "import sys, asc_index.engine as e\nwith e.Engine.open(sys.argv[1]).lock(): input('>')"
    line = [sys.executable, "-c", script, named.folder]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.read(1)
        found = [names(named.search(person="Grace", text=text)) for text in ("red", "blue")]
        holder.communicate(b"\n")
    assert found == [["red.png", "hopper.jpg"], ["hopper.jpg", "red.png"]]
    assert (model.described, named.status().described) == (2, 0)


def test_offline_photos_are_judged_by_their_crops_which_are_not_kept(named, model, build, photos):
    away = photos.rename(photos.with_name("away"))
    assert names(named.search(person="Grace", text="red")) == ["red.png", "hopper.jpg"]
    report = build(words=True)
    assert (report.described, report.undescribed, named.status().described) == (0, 3, 0)
    away.rename(photos)
    assert build().described == 3


def test_a_stopped_pass_is_taken_up_by_any_later_build(named, model, build):
    def stop(done, total):
        if done > 3:  # the photos come first
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        build(words=True, words_progress=stop)
    status = named.status()
    assert (status.described_photos, status.described, status.unfinished) == (3, 1, True)
    assert build(words=False).described == 0
    assert build(words=True, dry_run=True).described == 0
    assert [build(words=True).described, build().described] == [2, 0]
    assert not named.status().unfinished


def test_a_failed_pass_leaves_the_index_unfinished(named, model, build, photos, portraits):
    build(words=True)
    shutil.copy(portraits["a0.png"], photos)
    describe, model.describe = model.describe, lambda heads: 1 / 0
    with pytest.raises(ZeroDivisionError):
        build()
    assert named.status().unfinished and named.status().words_unfinished
    model.describe = describe
    assert (build().described, named.status().unfinished) == (1, False)


def test_vectors_follow_moves_and_are_remade_after_edits(named, model, build, photos, tmp_path):
    build(words=True)
    (photos / "red.png").rename(photos / "moved.png")
    (photos / "collins.jpg").rename(tmp_path / "away.jpg")
    build()
    (tmp_path / "away.jpg").rename(photos / "back.jpg")
    build()
    assert named.status().described == named.status().described_photos == 3
    assert model.described == 3 + 3 + 1  # only the scene of the photo that was away is made again
    pixels = np.asarray(Image.open(photos / "hopper.jpg")) * (0.6, 0.9, 1)
    Image.fromarray(pixels.astype(np.uint8)).save(photos / "moved.png")
    assert build().described == 1
    assert names(named.search(person="Grace", text="blue")) == ["moved.png", "hopper.jpg"]


def test_a_vector_is_not_given_to_a_face_that_changed_meanwhile(named, photos, face_in):
    face = face_in(photos / "red.png")
    with named.catalog() as catalog:
        before = stored.origin_of(catalog, face)._replace(photo=bytes(16))
    assert stored.store(named.engine, [stored.WordVector(face, before, np.ones(DIM))]) == []


def test_another_models_vectors_are_made_again(named, model, build, monkeypatch):
    build(words=True)
    monkeypatch.setattr(stored, "_RECIPE", {"weights": "newer"})
    with pytest.raises(InputError, match="build --words"):
        named.search(text="red")
    assert build().described == 3


def test_forget_and_backup_cover_the_vectors(named, model, build, photos, face_in, tmp_path):
    def is_on_disk(data):
        return any(data in path.read_bytes() for path in named.folder.rglob("*.mdb"))

    build(words=True)
    faces = [face_in(photos / name) for name in ("collins.jpg", "red.png")]
    (photos / "collins.jpg").unlink()
    build()
    with named.catalog() as catalog:
        shelved = catalog.shelved_words[faces[0]].tobytes()
    assert is_on_disk(shelved)
    named.forget(face=faces)
    assert not is_on_disk(shelved)
    named.backup(tmp_path / "copy")
    with Index.open(tmp_path / "copy") as copy:
        assert (names(copy.search(text="red")), copy.status().described) == (["hopper.jpg"], 1)


def test_shards_score_as_one_index_does(named, model, build, photos, tmp_path, new_runner):
    build(words=True)
    whole = {hit.face: hit.score for hit in named.search(text="red")}
    shards = [Index.create(tmp_path / str(n), "lop", shard=(n, 2)) for n in range(2)]
    for shard in shards:
        shard.add(photos, words=True, runner=new_runner())
    found = {hit.face: hit.score for hit in search_indexes(shards, text="red")}
    assert found == pytest.approx(whole, abs=1e-3)


def test_a_missing_model_names_its_command_before_any_work(index, build, photos):
    with pytest.raises(ModelError, match="asc-index models fetch --words"):
        build(photos, words=True)
    assert (len(index), index.status().words) == (0, False)
