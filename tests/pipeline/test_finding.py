from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from skimage import data

from asc_index.errors import InputError, ModelError
from asc_index.faces import transform_points
from asc_index.geometry import Box
from asc_index.imaging import encode_jpeg, open_pages, read_picture
from asc_index.pipeline import Settings, gather_models
from asc_index.pipeline.finding import make_finder
from asc_index.presets.classic import smallest_face

# About where the astronaut has her eyes, nose tip, corners of the mouth.
POINTS = np.array([[203, 101], [247, 104], [224, 126], [202, 140], [245, 143]])
FACE = Box(176, 73, 95, 95)


def bundled_finder(preset):
    return make_finder(preset, gather_models(Settings(preset)))


@pytest.fixture(scope="module")
def finder():
    return bundled_finder("lop")


@pytest.fixture(scope="module", params=["lop", "paper"])
def either(request):
    return bundled_finder(request.param)


@pytest.fixture(scope="module")
def photo(astronaut):
    return read_picture(astronaut)[:300, 74:374]


def page(source):
    return next(open_pages(source.copy() if isinstance(source, np.ndarray) else source))


def points_of(face):
    return transform_points(face.to_page, face.five_points)


def miss(face, expected):
    """The mean error of the five points, in distances between the eyes."""
    gaps = np.linalg.norm(points_of(face) - expected, axis=1)
    return gaps.mean() / np.linalg.norm(expected[0] - expected[1])


def resized(pixels, factor):
    picture = Image.fromarray(pixels)
    return np.array(picture.resize([round(side * factor) for side in picture.size], Image.LANCZOS))


def test_a_portrait(either, astronaut):
    (face,) = either.find(page(astronaut))  # her blue badge is none
    assert face.box.overlap(FACE) > 0.7
    assert miss(face, POINTS) < 0.07
    assert 0.5 < face.confidence <= 1
    left, top = face.to_page[:, 2].astype(int)
    expected = read_picture(astronaut)[top + 60 : top + 120, left + 60 : left + 120]
    np.testing.assert_array_equal(face.pixels[60:120, 60:120], expected)


@pytest.mark.parametrize("degrees", [20, -35, 45, 90, 135, 180, 245, 270])
def test_any_angle(finder, photo, degrees):
    (face,) = finder.find(page(Image.fromarray(photo).rotate(degrees, Image.BICUBIC)))
    turned = ((POINTS - (74 + 149.5, 149.5)) @ (1, 1j)) * np.exp(-1j * np.radians(degrees))
    assert miss(face, np.column_stack([turned.real, turned.imag]) + 149.5) < 0.07
    across, down = face.five_points[1] - face.five_points[0]
    assert abs(np.degrees(np.arctan2(down, across))) < 50


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_pixels_of_a_turned_scan_come_back_upright(finder, photo, quarters):
    (face,) = finder.find(page(np.rot90(photo, quarters)))
    x, y = np.rint(transform_points(face.to_page, np.array([[100, 90], [130, 95]]))).astype(int).T
    np.testing.assert_array_equal(
        face.pixels[[90, 95], [100, 130]], np.rot90(photo, quarters)[y, x]
    )
    assert face.five_points[0, 1] < face.five_points[3, 1]


def test_a_face_that_fills_the_frame(finder, photo):
    (face,) = finder.find(page(resized(photo[80:165, 110:192], 8)))
    assert miss(face, (POINTS - (184, 80) + 0.5) * 8) < 0.08


def test_a_face_in_blue_light_is_still_one(finder, photo):
    assert len(finder.find(page((photo * (0.4, 0.7, 1)).astype(np.uint8)))) == 1


def test_a_dark_noisy_photo(either, photo):
    rng = np.random.default_rng(0)
    dark = np.rint(rng.poisson(photo / 16) + rng.normal(0, 2, photo.shape)).clip(0, 255)
    assert miss(either.find(page(dark.astype(np.uint8)))[0], POINTS - (74, 0)) < 0.1


def test_small_and_large_faces_in_twelve_megapixels(finder, photo):
    pixels = np.full((3000, 4000, 3), 120, np.uint8)
    layout = [(100, 200, 6), (2400, 300, 1.7), (3500, 2500, 1.25), (2500, 2000, 0.5)]
    for left, top, factor in layout:
        tile = resized(photo, factor)
        pixels[top : top + len(tile), left : left + len(tile)] = tile
    file = encode_jpeg(pixels)

    by_default = finder.find(page(file))
    lowered = replace(finder, min_face=45).find(page(file))
    assert (len(by_default), len(lowered)) == (3, 4)
    for faces in (by_default, lowered):
        for face, (left, top, factor) in zip(faces, layout, strict=False):
            assert miss(face, (POINTS - (74, 0) + 0.5) * factor + (left, top)) < 0.07
    # The third is described at full size, although the search saw it at a quarter of that.
    assert by_default[2].inner_box.width == pytest.approx(by_default[2].box.width, abs=1)
    assert len(by_default[0].pixels) == 320


def test_the_smallest_face_can_be_lowered_past_the_cascades_window(finder, photo):
    tiny = resized(photo, 0.22)
    assert not finder.find(page(tiny))
    assert len(replace(finder, min_face=20).find(page(tiny))) == 1


@pytest.mark.parametrize("size", [(4000, 3000), (3000, 3000), (20_000, 2000), (1200, 900)])
def test_the_default_smallest_face_is_under_four_percent(size):
    assert smallest_face((500, 375)) == 36 <= smallest_face(size) < 0.04 * max(size)


@pytest.mark.parametrize("name", ["coffee", "brick", "grass", "page", "rocket", "chelsea"])
def test_no_face_where_there_is_none(finder, name):
    assert finder.find(page(getattr(data, name)())) == []


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (19, 19), (900, 18), (64, 64)])
def test_any_picture_is_survived(either, shape):
    noise = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    whole = Box(0, 0, shape[1], shape[0])
    for pixels in (noise, noise * 0):
        assert either.find(page(pixels)) == []
    (face,) = replace(either, cropped=True).find(page(noise * 0))
    assert face.box == whole
    assert np.isfinite(face.landmarks).all()
    assert np.isfinite(either.at_box(page(noise), whole).landmarks).all()


def test_orl_crops_are_detected(finder, orl_faces):
    counts = [len(finder.find(page(paths[0]))) for paths in orl_faces.values()]
    assert counts == [1] * len(counts)


def test_a_drawn_box_is_kept_and_its_face_fitted(finder, photo):
    face = finder.at_box(page(np.rot90(photo)), Box(-10, 70, 200, 160))
    assert face.box == Box(0, 70, 190, 160)
    assert miss(face, np.column_stack([POINTS[:, 1], 299 + 74 - POINTS[:, 0]])) < 0.07


def test_a_box_outside_the_page_is_refused(finder, photo):
    with pytest.raises(InputError, match="covers nothing"):
        finder.at_box(page(photo), Box(300, 0, 50, 50))


def test_a_missing_model_is_named():
    with pytest.raises(ModelError, match=r"asm\.npz is missing"):
        make_finder("paper", {})


def test_threads_get_the_same_answer(either, photo):
    def landmarks(_):
        return [face.landmarks.tobytes() for face in either.find(page(photo))]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(landmarks, range(8))) == [landmarks(0)] * 8


def test_the_group_photos(finder, shared_data):
    rows = [line.split(",") for line in (shared_data / "groups/boxes.csv").read_text().split()[1:]]
    found = {
        name: finder.find(page(shared_data / "groups" / name)) for name in {r[0] for r in rows}
    }
    hits = sum(
        any(face.box.overlap(Box(*map(int, numbers))) > 0.5 for face in found[name])
        for name, *numbers in rows
    )
    assert hits >= 42
    assert sum(map(len, found.values())) <= hits + 1
