import numpy as np
import pytest

from asc_index import Index, InputError, compare, describe


@pytest.mark.parametrize("preset", ["lop", "paper"])
def test_compare_tells_one_person_from_two(portraits, preset):
    pair, hopper = portraits["pair.jpg"], portraits["hopper.jpg"]
    same, other = (compare(pair, hopper, preset, at_first=(x, 100)) for x in (390, 120))
    assert same.chance > 0.9 > 0.1 > other.chance
    assert same.score > other.score and same.boxes[0].left > 256


def test_describe_gives_what_an_index_would_hold(index, build, portraits):
    build(portraits["pair.jpg"])
    stored = {face.box: face for face in index.file_status(portraits["pair.jpg"]).faces}
    faces = describe(portraits["pair.jpg"], "lop")
    assert {face.box for face in faces} == stored.keys() and len(faces) == 2
    for face in faces:
        assert face.vector @ index.get_vectors([stored[face.box].face])[0] > 0.999
        assert face.attributes == pytest.approx(stored[face.box].attributes, abs=1e-3)
        assert np.abs(face.landmarks.mean(axis=0) - face.box.centre).max() < face.box.width / 4
        assert face.aligned.std() > 0 and 0 < face.quality <= 1 and len(repr(face)) < 200
    assert describe(portraits["blank.png"], "lop") == []


def test_open_or_create_keeps_an_index_and_refuses_another_preset(tmp_path, portraits, new_runner):
    with Index.open_or_create(tmp_path / "new.asc", "lop") as index:
        index.add(portraits["hopper.jpg"], runner=new_runner())
    with Index.open_or_create(tmp_path / "new.asc") as index:
        assert len(index) == 1
    with pytest.raises(InputError, match="of lop, not of paper"):
        Index.open_or_create(tmp_path / "new.asc", "paper")
