import numpy as np
import pytest
from skimage.transform import estimate_transform

from asc_index.errors import InputError
from asc_index.faces import (
    FIVE_POINT_TEMPLATE,
    MIRRORED,
    align_face,
    face_mask,
    five_points,
    mirror_landmarks,
    similarity_transform,
    transform_points,
)
from asc_index.faces.align import resize, warp
from asc_index.faces.window import Window
from asc_index.geometry import Box


def centre_of_mass(picture):
    ys, xs = np.indices(picture.shape)
    return np.array([np.average(xs, weights=picture), np.average(ys, weights=picture)])


def blob(x, y, radius, side=200):
    ys, xs = np.indices((side, side))
    return np.rint(255 * np.exp(-((xs - x) ** 2 + (ys - y) ** 2) / radius**2)).astype(np.uint8)


@pytest.mark.parametrize("seed", range(5))
def test_similarity_equals_scikit_images(seed):
    points, targets = np.random.default_rng(seed).normal(50, 20, (2, 7, 2))
    expected = estimate_transform("similarity", points, targets).params[:2]
    np.testing.assert_allclose(similarity_transform(points, targets), expected, atol=1e-8)


@pytest.mark.parametrize(
    ("points", "cause"),
    [(np.ones((5, 2)), "one place"), (np.eye(4, 2), "4 points to 5"), (np.ones(5), "expected")],
)
def test_unusable_points_are_refused(points, cause):
    with pytest.raises(InputError, match=cause):
        similarity_transform(points, FIVE_POINT_TEMPLATE)


@pytest.mark.parametrize("size", [15, 30, 50, 110])
def test_alignment_puts_a_point_on_its_target(size):
    points = transform_points(Window(90.3, 80.6, size, 0.7).matrix, FIVE_POINT_TEMPLATE)
    targets = FIVE_POINT_TEMPLATE * 24 + (32, 20)
    aligned = align_face(blob(*points[2], size / 6), points, targets, (64, 72))
    assert aligned.shape == (72, 64)
    np.testing.assert_allclose(centre_of_mass(aligned), targets[2], atol=0.1)


@pytest.mark.parametrize("factor", [0.31, 0.8, 1.7])
def test_resizing_reports_where_points_go(factor):
    resized, matrix = resize(blob(120, 70, 12), factor)
    expected = transform_points(matrix, np.array([120, 70]))
    np.testing.assert_allclose(centre_of_mass(resized), expected, atol=0.05)


def test_shrinking_does_not_alias():
    stripes = np.tile(np.array([0, 255], np.uint8), (200, 100))
    shrunk = warp(stripes, np.array([[0.25, 0, 0], [0, 0.25, 0]]), 48)
    assert np.abs(shrunk[2:, 2:] - 127.5).max() < 32


def test_window_and_box_agree():
    box = Box(10, 20, 31, 31)
    assert Window.from_box(box).box == box


def test_a_window_moves_along_its_own_sides():
    moved = Window(10, 20, 8, np.pi / 2).moved(0.5, 0, 2)
    np.testing.assert_allclose(moved, (10, 24, 16, np.pi / 2))


def test_mirroring_keeps_left_on_the_left(regressor):
    shape = regressor.mean_shape * 100 + (70, 80)
    assert (MIRRORED[MIRRORED] == np.arange(68)).all()
    np.testing.assert_allclose(mirror_landmarks(shape, 200), shape + np.array([59, 0]), atol=0.01)
    assert five_points(shape)[0, 0] < five_points(shape)[1, 0]


def test_the_mask_holds_the_features_and_no_corner(regressor):
    shape = regressor.mean_shape * 80 + (50, 50)
    mask = face_mask(shape, (100, 120))
    x, y = five_points(shape).astype(int).T
    assert mask.shape == (120, 100)
    assert mask[y, x].all()
    assert not mask[[0, 0, 95, 95], [0, -1, 15, 85]].any()
