"""Where an index cannot be sure, it neither confirms a name nor suppresses or erases a face."""

import os
import shutil

import numpy as np
import pytest
from PIL import Image

from asc_index import ImageError, Index
from asc_index.pipeline import Settings


def every_byte(index):
    return b"".join(path.read_bytes() for path in index.folder.rglob("*") if path.is_file())


def swap(first, second):
    first.rename(spare := first.with_name("spare"))
    second.rename(first)
    spare.rename(second)


@pytest.fixture
def sit(orl_faces):
    """Saves a picture of ORL's sitters, given as {left: number}, before one busy backdrop."""
    cells = np.random.default_rng(0).integers(30, 226, (9, 16, 3), dtype=np.uint8)
    sitters = [paths[0] for paths in orl_faces.values()]

    def save(path, places, light=1.0):
        picture = Image.fromarray(cells).resize((1280, 720), Image.Resampling.NEAREST)
        for left, sitter in places.items():
            face = Image.open(sitters[sitter]).convert("RGB").resize((138, 168))
            picture.paste(face.point(lambda level: round(level * light)), (left, 240))
        picture.save(path, quality=92)
        return path

    return save


def test_forget_takes_the_photo_that_a_file_holds_now(index, build, photos, face_in):
    build(photos)
    collins, hopper = photos / "collins.jpg", photos / "hopper.jpg"
    eileen, grace = face_in(collins), face_in(hopper)
    index.people.name_faces([eileen], "Eileen")
    swap(collins, hopper)
    erased = index.forget(photo=collins)
    assert (erased.faces, erased.paths) == ((grace,), (str(collins),))
    build(photos)
    assert [face.person for face in index.file_status(hopper).faces] == ["Eileen"]
    assert index.file_status(collins).state == "forgotten"


def test_nothing_is_done_to_a_photo_by_a_file_that_was_saved_over(index, build, photos, portraits):
    build(photos)
    index.people.name_photo(path := photos / "hopper.jpg", "Grace")
    shutil.copy(portraits["a0.png"], path)
    for act in (
        lambda: index.forget(photo=path),
        lambda: index.people.name_photo(path, "Somebody"),
        lambda: index.people.draw(path, (0, 0, 30, 30)),
    ):
        with pytest.raises(ImageError, match="has changed since it was indexed"):
            act()
    (table := photos.parent / "names.csv").write_text("photo,person\nhopper.jpg,Somebody\n")
    assert "has changed" in index.people.import_table(table, overwrite=True).skipped[0].reason
    exported = index.people.export_xmp(photos)
    assert (exported.written, [each.path for each in exported.failed]) == (0, [str(path)])
    assert [each.name for each in index.people.list()] == ["Grace"]


@pytest.mark.parametrize("whole", [True, False])
def test_a_backdrop_keeps_out_nobody_but_the_forgotten_sitter(
    index, build, photos, face_in, sit, edit, whole
):
    first = sit(photos / "first.jpg", {200: 0})
    build(photos)
    index.forget(**{"photo": first} if whole else {"face": face_in(first)})
    others = [sit(photos / f"{n}.jpg", {200: n}) for n in range(1, 9)]
    others.append(sit(photos / "right.jpg", {900: 1}))
    edit(first, "shrunk", target=photos / "again.jpg")
    empty = sit(photos / "empty.jpg", {})
    assert build(photos).suppressed == [str(photos / "again.jpg")]
    assert [each.state for each in index.file_statuses(others)] == ["indexed"] * 9
    assert index.file_status(empty).state == "faceless"
    assert index.file_status(photos / "again.jpg").state == "forgotten"
    sit(first, {200: 9})
    build(photos)
    assert index.file_status(first).state == "indexed"


@pytest.mark.parametrize("light", [0.03, 0.06, 0.12])
def test_names_in_deep_shadow_never_pass_to_the_other_face(index, build, photos, sit, light):
    path = sit(photos / "dark.jpg", {200: 0, 900: 1}, light)
    build(photos)
    there = {face.box.left > 600: face.face for face in index.file_status(path).faces}
    for name, left in (("Left", 200), ("Right", 900)):
        face = there.get(left > 600) or index.people.draw(path, (left + 10, 270, 118, 128))
        index.people.name_faces([face], name)

    def sides():
        faces = index.file_status(path).faces
        return {face.person: face.box.left > 600 for face in faces if face.confirmed}

    if light > 0.05:  # or its crop holds too little to know it again
        Image.open(path).save(path, quality=95)
        build(photos)
        assert sides() == {"Left": False, "Right": True}
    sit(path, {200: 1, 900: 0}, light)
    build(photos)
    assert sides().items() <= {"Left": True, "Right": False}.items()
    assert {*sides(), *(each.person for each in index.unplaced.list())} == {"Left", "Right"}


def test_forgetting_a_photo_only_offers_the_faces_of_one_that_had_its_name(
    index, build, photos, portraits, face_in
):
    build(photos)
    index.people.name_faces([grace := face_in(path := photos / "hopper.jpg")], "Grace")
    shutil.copy(portraits["a0.png"], path)
    build(photos)
    erased = index.forget(photo=path)
    assert (len(erased.faces), erased.possible) == (1, (grace,))
    assert [each.person for each in index.unplaced.list()] == ["Grace"]


def test_forget_lists_suggestions_apart_and_offers_what_questions_would(studio):
    studio.looks["twin"] = studio.look("a") + studio.rng.normal(0, 6, studio.look("a").size)
    studio.add(a=3, b=3, twin=1)
    studio.people.name_faces([studio.face("a0.jpg")], "A")
    studio.people.group(strictness=1)
    asked = {each.face for each in studio.people.questions() if each.person.name == "A"}
    shown = studio.index.forget(person="A", dry_run=True)
    assert set(shown.suggested) == {studio.face("a1.jpg"), studio.face("a2.jpg")} < set(shown.faces)
    assert studio.face("twin0.jpg") in asked <= {*shown.likely, *shown.possible}


def test_no_name_of_a_forgotten_person_stays_where_it_was_another_s(grouped):
    people = grouped.people
    people.name(2, "Zebulon")
    people.name(2, "Bee")
    people.name(1, "Zebulon")
    grouped.index.forget(person="Zebulon")
    assert b"Zebulon" not in every_byte(grouped.index)
    assert people.get("Bee").faces == 3


@pytest.mark.parametrize("subject", ["person", "face"])
def test_a_removed_box_is_erased_with_the_one_drawn_after_it(index, build, photos, subject):
    build(photos)
    first = index.people.draw(photos / "hopper.jpg", (10, 220, 70, 70))
    crop = index.crop(first)
    index.people.erase_box(first)
    second = index.people.draw(photos / "hopper.jpg", (14, 216, 70, 70), name="Medal")
    index.forget(**{subject: "Medal" if subject == "person" else second})
    assert crop[-200:] not in every_byte(index)
    while len(index.people.history()):
        index.people.undo()
    assert len(index) == 2


@pytest.mark.parametrize("is_named", [True, False])
def test_the_path_of_an_earlier_version_is_erased(index, build, photos, edit, is_named):
    old = (photos / "hopper.jpg").rename(photos / "secret-admiral.jpg")
    build(photos)
    if is_named:
        index.people.name_photo(old, "Grace")
    edit(old, "shrunk", target=photos / "new.jpg")
    build(photos)
    old.unlink()
    build(photos)
    index.forget(photo=photos / "new.jpg")
    assert b"secret-admiral" not in every_byte(index)
    assert index.status().missing == 0


def test_a_generation_that_a_kill_left_behind_goes_at_the_next_open(index, build, photos, tmp_path):
    build(photos)
    index.people.name_photo(photos / "hopper.jpg", "Zebulon")
    [old] = index.folder.glob("generation-*")
    shutil.copytree(old, tmp_path / "kept")
    index.forget(person="Zebulon")
    os.rename(tmp_path / "kept", old)
    assert b"Zebulon" in every_byte(index)
    Index.open(index.folder).close()
    assert b"Zebulon" not in every_byte(index)


def test_forgetting_one_person_leaves_another_s_placing_to_be_undone(
    index, build, photos, portraits, face_in
):
    build(photos)
    index.people.name_photo(photos / "collins.jpg", "Eileen")
    index.people.name_faces([grace := face_in(path := photos / "hopper.jpg")], "Grace")
    shutil.copy(portraits["a0.png"], path)
    build(photos)
    index.unplaced.place(grace, on=face_in(path))
    index.forget(person="Eileen")
    assert index.people.undo().action == "place"
    assert [(each.face, each.person) for each in index.unplaced.list()] == [(grace, "Grace")]
    assert index.file_status(path).faces[0].person is None


@pytest.mark.parametrize("is_final", [True, False])
@pytest.mark.parametrize("act", ["place", "discard"])
def test_a_restored_original_has_its_face_again(
    index, build, photos, portraits, face_in, act, is_final
):
    build(photos)
    index.people.name_faces([grace := face_in(path := photos / "hopper.jpg")], "Grace")
    shutil.copy(portraits["a0.png"], path)
    build(photos)
    index.unplaced.place(grace, on=face_in(path)) if act == "place" else index.unplaced.discard(
        grace
    )
    if is_final:
        index.people.clear_history()
    shutil.copy(portraits["hopper.jpg"], path)
    build(photos)
    assert [face.confirmed for face in index.file_status(path).faces] == [False]
    if not is_final:
        index.people.undo()
        assert [face.person for face in index.file_status(path).faces] == ["Grace"]


def test_an_undo_reaches_the_copy_that_was_saved_again(index, build, photos, edit):
    copy = shutil.copy(photos / "hopper.jpg", photos / "copy.jpg")
    build(photos)
    index.people.name_photo(copy, "Wrong")
    edit(copy, "saved")
    build(photos)

    def names():
        return [each.faces[0].person for each in index.file_statuses([copy, photos / "hopper.jpg"])]

    assert names() == ["Wrong"] * 2
    index.people.undo()
    assert names() == [None] * 2
    index.people.redo()
    assert names() == ["Wrong"] * 2


def test_a_name_given_while_its_photo_is_described_again_survives(
    index, build, photos, edit, new_runner, face_in
):
    build(photos)
    face, runner = face_in(path := photos / "hopper.jpg"), new_runner()
    edit(path, "shrunk")
    submit = runner.submit

    def naming(task):
        if not index.people.list():
            index.people.name_faces([face], "Grace")
        return submit(task)

    runner.submit = naming
    index.add(photos, runner=runner, settings=Settings("lop", min_face=250))
    assert [each.person for each in index.file_status(path).faces] == ["Grace"]


def test_forgetting_several_people_offers_what_forgetting_each_would(studio):
    for name in "ab":
        look = studio.look(name)
        studio.looks[f"{name}twin"] = look + studio.rng.normal(0, 6, look.size)
    studio.add(a=3, b=3, atwin=1, btwin=1)
    for name in "ab":
        studio.people.name_faces([studio.face(f"{name}0.jpg")], name)
    studio.people.group(strictness=1)

    def offered(*people):
        shown = studio.index.forget(person=people, dry_run=True)
        return {*shown.faces, *shown.likely, *shown.possible}

    twins = {studio.face("atwin0.jpg"), studio.face("btwin0.jpg")}
    assert twins < offered("a", "b") == offered("a") | offered("b")
