import shutil

import pytest
from PIL import Image, ImageChops

from asc_index import Index, InputError, NotFoundError, Settings
from asc_index.collection.annotations.store import set_tags
from asc_index.collection.catalog.catalog import writing
from asc_index.collection.catalog.records import Tag


def every_byte(index):
    return b"".join(path.read_bytes() for path in index.folder.rglob("data.mdb"))


def traces_of(index, face):
    with index.catalog() as catalog:
        return [catalog.crops[face][-300:], catalog.appearance[face].tobytes()[:200]]


def test_a_forgotten_photo_leaves_no_byte_and_stays_out(index, build, photos, face_in, found):
    secret = (photos / "hopper.jpg").rename(photos / "secret-name.jpg")
    shutil.copy(secret, photos / "secret-copy.jpg")
    (photos / "secret-name.jpg.xmp").write_text("<x/>")
    build(photos)
    face = face_in(secret)
    traces = [*traces_of(index, face), b"secret-"]
    assert all(trace in every_byte(index) for trace in traces)

    with Index.open(index.folder) as other:
        assert index.forget(photo=secret).faces == (face,)
        assert len(other) == 1
    assert index.file_status(secret).state == "forgotten"
    moved = (photos / "secret-copy.jpg").rename(photos / "secret-moved.jpg")
    Image.open(secret).save(secret, quality=80)
    build(photos, prune=True)
    assert found() == [str(photos / "collins.jpg")]
    assert index.file_status(moved).state == index.file_status(secret).state == "forgotten"
    assert not any(trace in every_byte(index) for trace in traces)


def test_a_new_photo_under_a_forgotten_name_is_indexed(index, build, photos, portraits):
    path = shutil.copy(portraits["a0.png"], photos / "portrait.png")
    build(photos)
    index.forget(photo=path)
    shutil.copy(portraits["b0.png"], path)
    build(photos)
    assert index.file_status(path).state == "indexed"


def test_a_forgotten_face_stays_out_of_a_rewritten_photo(index, build, photos, portraits, face_in):
    pair = shutil.copy(portraits["pair.jpg"], photos)
    build(photos)
    left = face_in(pair)
    index.forget(face=left)
    right = face_in(pair)
    Image.open(pair).save(pair, quality=85)
    build(photos)
    assert [face.face for face in index.file_status(pair).faces] == [right]
    with pytest.raises(NotFoundError):
        index.crop(left)


def test_a_forgotten_person_leaves_no_name_or_face(index, build, photos, portraits):
    shutil.copy(portraits["pair.jpg"], photos)
    build(photos)
    faces = [hit.face for hit in index.search(photos / "hopper.jpg", top=2)]
    traces = [trace for face in faces for trace in traces_of(index, face)] + [b"Amazing Grace"]
    for face in faces:
        index.people.name_faces([face], "Amazing Grace")
    assert index.forget(person="amazing grace", dry_run=True).faces == tuple(sorted(faces))
    assert len(index) == 4
    index.forget(person="amazing grace")
    build(photos)
    assert len(index) == 2
    assert not any(trace in every_byte(index) for trace in traces)


def test_a_removed_root_can_be_added_again(index, build, photos, portraits, found):
    other = photos.with_name("other-drive")
    other.mkdir()
    for name in ("pair.jpg", "hopper.jpg"):
        shutil.copy(portraits[name], other)
    build(photos, other)
    assert len(index.forget(root=other).faces) == 2
    assert found() == [str(photos / "collins.jpg"), str(photos / "hopper.jpg")]
    assert b"other-drive" not in every_byte(index)
    assert build(other).added == 2


def test_forget_refuses_what_it_cannot_find(index, build, photos, portraits):
    build(photos)
    for target in ({"photo": portraits["pair.jpg"]}, {"face": 5}, {"person": "X"}, {"root": "."}):
        with pytest.raises(NotFoundError):
            index.forget(**target)
    for target in ({"photo": 5}, {"face": "5"}, {"person": 1.5}, {"root": [None]}):
        with pytest.raises(InputError):
            index.forget(**target)
    with pytest.raises(InputError, match="at least one"):
        index.forget()
    assert len(index) == 2


@pytest.mark.parametrize("how", ["shrunk", "mirrored", "turned", "cropped"])
def test_what_is_forgotten_stays_out_after_an_edit(index, build, photos, portraits, edit, how):
    pair = shutil.copy(portraits["pair.jpg"], photos)
    (photos / "collins.jpg").unlink()
    build(photos)
    eileen, grace = sorted(index.file_status(pair).faces, key=lambda face: face.box.left)
    index.people.name_faces([grace.face], "Grace")
    index.forget(photo=photos / "hopper.jpg", face=eileen.face)
    for path in (pair, photos / "hopper.jpg"):
        edit(path, how)
    build(photos)
    assert index.file_status(photos / "hopper.jpg").state == "forgotten"
    assert len(index) == 1
    for name in ("pair.jpg", "hopper.jpg"):  # and back, by way of yet another file
        edit(portraits[name], "saved", target=photos / name)
    build(photos)
    assert [hit.face for hit in index.search(prefer={"bald": 1})] == [grace.face]


def test_a_forgotten_photo_stays_out_when_edited_and_moved(index, build, photos, edit):
    build(photos)
    index.forget(photo=photos / "hopper.jpg")
    edit(photos / "hopper.jpg", "mirrored", target=photos / "new.jpg")
    build(photos)
    assert index.file_status(photos / "new.jpg").state == "forgotten"


def test_what_is_forgotten_stays_out_when_cropped_and_moved(
    index, build, photos, portraits, face_in
):
    build(photos)
    index.forget(photo=photos / "hopper.jpg", face=face_in(photos / "collins.jpg"))
    for name in ("hopper.jpg", "collins.jpg"):
        Image.open(photos / name).crop((30, 0, 256, 240)).save(photos / f"new-{name}")
        (photos / name).unlink()
    other = shutil.copy(portraits["a0.png"], photos)
    build(photos)
    assert index.file_status(photos / "new-hopper.jpg").state == "forgotten"
    assert (len(index), index.file_status(other).state) == (1, "indexed")


def test_the_next_shot_of_a_forgotten_and_deleted_photo_is_indexed(index, build, photos):
    first = Image.open(photos / "hopper.jpg")
    build(photos)
    index.forget(photo=photos / "hopper.jpg")
    ImageChops.offset(first, 25, 30).save(photos / "next.jpg")
    (photos / "hopper.jpg").unlink()
    build(photos)
    assert index.file_status(photos / "next.jpg").state == "indexed"


def test_a_forgotten_face_stays_out_in_cropped_mode(index, build, photos, face_in):
    build(photos)
    index.forget(face=face_in(photos / "collins.jpg"))
    build(settings=Settings("lop", cropped=True))
    assert index.file_status(photos / "collins.jpg").faces == ()
    index.forget(face=face_in(photos / "hopper.jpg"))
    build(settings=Settings("lop"))
    assert len(index) == 0


@pytest.mark.parametrize("is_named", [False, True])
def test_a_face_that_was_cropped_out_goes_with_its_photo(
    index, build, photos, face_in, edit, is_named
):
    build(photos)
    face = face_in(photos / "hopper.jpg")
    traces = traces_of(index, face)
    if is_named:
        index.people.name_faces([face], "Amazing Grace")
    edit(photos / "hopper.jpg", "faceless")
    build(photos)
    assert index.forget(photo=photos / "hopper.jpg").faces == (face,) * is_named
    assert not any(trace in every_byte(index) for trace in [*traces, b"Amazing Grace"])


def test_only_what_was_shown_is_erased(index, build, photos, portraits, face_in):
    shutil.copy(portraits["pair.jpg"], photos)
    build(photos)
    first, second = (hit.face for hit in index.search(photos / "hopper.jpg", top=2))
    index.people.name_faces([first], "Grace")
    index.people.name_faces([face_in(photos / "collins.jpg")], "Eileen")
    shown = index.forget(person="Grace", dry_run=True)
    index.people.merge(["Grace", "Eileen"])
    with pytest.raises(InputError, match="changed since"):
        index.forget(person="Grace", expect=shown.token)
    assert len(index) == 4
    index.people.undo()
    assert index.forget(person="Grace", expect=shown.token, likely=True).faces == tuple(
        sorted([first, second])
    )


def test_a_persons_ungrouped_faces_are_offered(index, build, photos, portraits, face_in):
    shutil.copy(portraits["pair.jpg"], photos)
    build(photos)
    first, second = (hit.face for hit in index.search(photos / "hopper.jpg", top=2))
    index.people.name_faces([first], "Grace")
    writing(index.engine, lambda catalog: set_tags(catalog, {second: Tag()}))
    shown = index.forget(person="Grace", dry_run=True)
    assert (shown.faces, shown.likely) == ((first,), (second,))
    assert index.forget(person="Grace", likely=True, expect=shown.token).faces == tuple(
        sorted([first, second])
    )
    assert len(index) == 2


def test_many_subjects_take_one_rewrite(index, build, photos, portraits, face_in):
    others = [shutil.copy(portraits[name], photos) for name in ("a0.png", "b0.png", "c0.png")]
    build(photos)
    index.people.name_faces([face_in(others[2])], "C")
    with index.engine.read() as reader:
        generation = reader.version[0]
    erased = index.forget(photo=others[:2], face=[face_in(photos / "hopper.jpg")], person="C")
    with index.engine.read() as reader:
        assert (len(erased.faces), reader.size, reader.version[0]) == (4, 1, generation + 1)


def test_a_forgotten_face_stays_out_after_a_spell_undetected(index, build, photos, edit):
    build(photos)
    index.forget(photo=photos / "hopper.jpg")
    edit(photos / "hopper.jpg", "cropped")
    for min_face in (250, None):
        build(settings=Settings("lop", min_face=min_face))
    assert index.file_status(photos / "hopper.jpg").faces == ()
