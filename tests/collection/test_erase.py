import shutil

import pytest
from PIL import Image

from asc_index import Index, InputError, NotFoundError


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
    with pytest.raises(InputError, match="at least one"):
        index.forget()
    assert len(index) == 2
