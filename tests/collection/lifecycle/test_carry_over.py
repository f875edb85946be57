"""What the user entered follows a photo through edits, or waits for the user."""

import shutil
from dataclasses import replace

import pytest
from PIL import Image

from asc_index import Box, Index, InputError, NotFoundError, Settings
from asc_index.collection.catalog.catalog import Catalog

BADGE = Box(30, 190, 70, 70)  # in pair.jpg; no detector takes it for a face


@pytest.fixture
def pair(index, build, photos, portraits):
    """A photo with Eileen, Grace and a drawn box, all named."""
    (photos / "hopper.jpg").unlink()
    (photos / "collins.jpg").unlink()
    shutil.copy(portraits["a0.png"], photos)
    path = photos / "pair.jpg"
    shutil.copy(portraits["pair.jpg"], path)
    build(photos)
    faces = sorted(index.file_status(path).faces, key=lambda face: face.box.left)
    for face, name in zip(faces, ("Eileen", "Grace"), strict=True):
        index.people.name_faces([face.face], name)
    index.correct(faces[1].face, "bald", True)
    index.people.draw(path, BADGE, name="Badge")
    return path


def named(index, path):
    return {face.person: face for face in index.file_status(path).faces if face.confirmed}


def as_in_format_1(index):
    def strip(writer):
        catalog = Catalog(writer)
        for photo, entry in list(catalog.photos.items()):
            catalog.photos[photo] = replace(entry, picture=b"")

    index.engine.write(strip)


@pytest.mark.parametrize("how", ["shrunk", "mirrored", "turned", "cropped"])
@pytest.mark.parametrize("way", ["in place", "in format 1", "and moved"])
def test_annotations_follow_an_edit(index, build, pair, edit, how, way):
    before = named(index, pair)
    if way == "in format 1":
        as_in_format_1(index)
    target = pair.with_name("other.jpg") if way == "and moved" else pair
    source = shutil.move(pair, pair.parent.parent)
    boxes = {name: edit(source, how, face.box, target) for name, face in before.items()}
    report = build(prune=True)
    after = named(index, target)
    assert {n: f.face for n, f in after.items()} == {n: f.face for n, f in before.items()}
    assert all(after[name].box.overlap(box) > 0.7 for name, box in boxes.items())
    assert after["Grace"].attributes["bald"] == 1
    assert len(index.file_status(target).faces) == 3
    assert (report.updated + report.moved, report.added, report.missing) == (1, 0, 0)
    assert report.unplaced == report.dropped == []


def test_names_follow_a_folder_that_is_edited_and_moved_whole(index, build, photos, pair, edit):
    moved = photos.rename(photos.with_name("moved"))
    edit(moved / "pair.jpg", "saved")
    build(moved)
    assert named(index, moved / "pair.jpg").keys() == {"Eileen", "Grace", "Badge"}


def test_a_face_on_its_side_still_matches(index, build, pair, edit, portraits):
    edit(pair, "turned")
    build()
    [hit] = index.search(portraits["hopper.jpg"], top=1)
    assert (hit.person, hit.is_match) == ("Grace", True)


def test_a_lone_drawn_box_is_found_in_a_crop(index, build, pair):
    Image.open(pair).crop((10, 170, 200, 300)).transpose(Image.Transpose.ROTATE_180).save(pair)
    assert [face.person for face in build().unplaced] == ["Eileen", "Grace"]
    assert named(index, pair)["Badge"].box.overlap(Box(100, 40, 70, 70)) > 0.6


def test_an_indexed_copy_that_replaces_the_original_gets_its_names(index, build, pair, edit):
    edit(pair, "shrunk", target=pair.with_name("copy.jpg"))
    build()
    assert named(index, pair.with_name("copy.jpg")) == {}
    pair.with_name("copy.jpg").replace(pair)
    assert build().unplaced == []
    assert named(index, pair).keys() == {"Eileen", "Grace", "Badge"}


def test_contradicting_names_are_both_kept(index, build, pair, edit, face_in):
    copy = pair.with_name("copy.jpg")
    edit(pair, "saved", target=copy)
    build()
    index.people.name_faces([face_in(copy)], "Other")
    copy.replace(pair)
    assert [face.person for face in build().unplaced] == ["Eileen"]
    assert named(index, pair).keys() == {"Other", "Grace", "Badge"}


def test_an_original_that_was_put_aside_keeps_its_names(index, build, pair, edit):
    original = shutil.copy(pair, pair.with_name("z.jpg"))
    edit(pair, "shrunk")
    build()
    assert (
        named(index, pair).keys() == named(index, original).keys() == {"Eileen", "Grace", "Badge"}
    )


def test_what_is_cropped_out_waits_for_the_user(index, build, pair, face_in):
    grace = named(index, pair)["Grace"].face
    whole = pair.read_bytes()
    Image.open(pair).crop((0, 0, 256, 300)).save(pair)
    [waiting] = build(prune=True).unplaced
    assert (waiting.face, waiting.path, waiting.summary) == (grace, str(pair), "Grace, bald")
    assert (index.unplaced.list(), index.status().unplaced) == ([waiting], 1)

    index.unplaced.discard(grace)
    assert index.unplaced.list() == []
    index.people.undo()
    placed = index.unplaced.place(grace, box=(150, 200, 80, 80))
    assert (index.face(placed).person, index.face(placed).attributes["bald"]) == ("Grace", 1)
    index.people.undo()
    other = face_in(pair.with_name("a0.png"))
    assert (
        index.unplaced.place(grace, box=index.face(other).box, photo=pair.with_name("a0.png"))
        == other
    )
    with pytest.raises(NotFoundError):
        index.unplaced.discard(other)
    index.people.undo()
    with pytest.raises(InputError, match="either"):
        index.unplaced.place(grace)

    pair.write_bytes(whole)
    assert build().unplaced == []
    assert named(index, pair).keys() == {"Eileen", "Grace", "Badge"}
    assert named(index, pair)["Grace"].face == grace


def test_prune_says_which_annotations_it_drops(index, build, pair):
    pair.unlink()
    rehearsal, report = build(prune=True, dry_run=True), build(prune=True)
    assert rehearsal.dropped == report.dropped
    assert report.gone == [str(pair)]
    assert {(face.path, face.person) for face in report.dropped} == {
        (str(pair), name) for name in ("Eileen", "Grace", "Badge")
    }
    assert index.status().people == 0


def test_no_look_alike_inherits_a_name(index, build, photos, orl_faces, face_in):
    """The studio, the pose and the place of the face are the same throughout."""
    people = [paths[0] for paths in orl_faces.values()][:12]
    for turn in range(2):
        for number, source in enumerate(people[turn::2]):
            Image.open(source).save(photos / f"{number}.png")
        report = build(photos)
        faces = [face_in(photos / f"{number}.png") for number in range(6)]
        assert [index.face(face).confirmed for face in faces] == [False] * 6
        for face in faces:
            index.people.name_faces([face], f"Person {face}")
    assert len(report.unplaced) == 6


def test_cropped_mode_keeps_one_face_and_its_name(index, build, photos, portraits, face_in):
    path = photos / "centred.png"
    Image.open(portraits["collins.jpg"]).crop((0, 0, 256, 240)).save(path)
    build(photos)
    face = face_in(path)
    index.people.name_faces([face], "Eileen")
    for cropped in (True, False):
        build(settings=Settings("lop", cropped=cropped))
        assert [(f.face, f.person) for f in index.file_status(path).faces] == [(face, "Eileen")]


def test_a_face_that_is_named_while_it_is_described_again_is_kept(index, pair, new_runner, face_in):
    runner, face = new_runner(), face_in(pair.with_name("a0.png"))
    submit = runner.submit

    def name_meanwhile(task):
        index.people.name_faces([face], "Late")
        return submit(task)

    runner.submit = name_meanwhile
    assert index.add(settings=Settings("lop", min_face=250), runner=runner).unplaced == []
    assert index.face(face).person == "Late"


def test_every_name_of_the_group_photos_survives_shrinking(shared_data, index, build, photos, edit):
    paths = [shutil.copyfile(p, photos / p.name) for p in (shared_data / "groups").glob("*.jpg")]
    build(photos)
    faces = [face.face for path in paths for face in index.file_status(path).faces]
    for face in faces:
        index.people.name_faces([face], str(face))
    for path in paths:
        edit(path, "shrunk")
    build(prune=True)
    assert len(faces) > 40
    assert [index.face(face).person for face in faces] == list(map(str, faces))


def test_annotations_survive_a_detector_that_frames_faces_otherwise(
    index, pair, sface_models, new_runner, edit, face_in
):
    before = {name: face.face for name, face in named(index, pair).items()}
    index.forget(face=face_in(pair.with_name("a0.png")))
    with Index.open(index.folder, models=sface_models) as other:
        other.add(settings=Settings("sface"), runner=new_runner())
        for how in ("saved", "turned", "shrunk"):
            assert {name: face.face for name, face in named(other, pair).items()} == before
            assert len(other) == 3
            for path in (pair, pair.with_name("a0.png")):
                edit(path, how)
            assert other.add(runner=new_runner()).unplaced == []
        assert named(other, pair)["Grace"].attributes["bald"] == 1
