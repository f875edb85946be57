import numpy as np
import pytest

from asc_index.errors import InputError
from asc_index.geometry import Box
from asc_index.imaging import encode_jpeg
from asc_index.imaging.captions import wrapped
from asc_index.imaging.sheet import Tile, contact_sheet


def test_tiles_go_in_rows_and_frames_mark_their_own_tile():
    blue = np.full((30, 20, 3), (0, 0, 255), np.uint8)
    tiles = [Tile(blue), Tile(None), Tile(encode_jpeg(blue)), Tile(blue, frame_colour="red")]
    sheet = np.asarray(contact_sheet(tiles, columns=2))
    quarters = [q for half in np.array_split(sheet, 2) for q in np.array_split(half, 2, axis=1)]
    assert [bool((q[..., 0] < 9).any()) for q in quarters] == [True, False, True, True]
    assert [bool((q[..., 2] < 9).any()) for q in quarters] == [False, False, False, True]


def test_a_long_or_odd_caption_stays_under_its_tile():
    caption = "Дарья \udcff\t" + "W" * 5000 + "\nsecond line"
    sheet = np.asarray(contact_sheet([Tile(None, caption), Tile(None)]))
    left, right = np.array_split(sheet, 2, axis=1)
    assert left.min() < 100 and right.min() == 255


def test_names_are_wrapped_whole_and_told_apart_in_any_script():
    name = "Дарья and José at the seaside 1962-004.jpg"
    assert len(lines := wrapped(name, 150)) > 1 and "".join(lines) == name
    assert wrapped("x" * 500 + "-004.jpg", 150)[-1].endswith("x-004.jpg")
    names = ["山田.jpg", "田中.jpg", "राम.jpg", "कमल.jpg"]
    assert len({contact_sheet([Tile(None, name)]).tobytes() for name in names}) == 4


def test_a_whole_photo_shows_its_face_or_why_it_cannot(tmp_path):
    photo = Tile(np.zeros((200, 400, 3), np.uint8), boxes=[Box(20, 300, 60, 60)], orientation=6)
    rows, columns = np.nonzero(
        (np.asarray(contact_sheet([photo], side=200)) == (255, 255, 0)).all(2)
    )
    assert (columns.mean(), rows.mean()) == (14 + 50 + 25, 14 + 165)
    assert np.asarray(contact_sheet([Tile(tmp_path / "gone.jpg")])).min() < 100


def test_an_empty_sheet_is_refused():
    with pytest.raises(InputError):
        contact_sheet([])
