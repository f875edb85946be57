import numpy as np
import pytest
from scipy import ndimage

from asc_index.faces.directions import small_direction_planes
from asc_index.faces.gradients import describe_points, direction_planes, even_tones


def plain_planes(grey):
    """Solve for each gradient's two parts, then smooth and halve."""
    padded = np.pad(grey.astype(float), 3, mode="edge")
    dx, dy = padded[1:-1, 2:] - padded[1:-1, :-2], padded[2:, 1:-1] - padded[:-2, 1:-1]
    sides = [(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)]
    parts = np.zeros((8, *dx.shape))
    for y, x in np.ndindex(dx.shape):
        k = int(np.arctan2(dy[y, x], dx[y, x]) // (np.pi / 4)) % 8
        pair = [k, (k + 1) % 8]
        basis = np.array([sides[side] for side in pair]).T
        parts[pair, y, x] = np.linalg.solve(basis, [dx[y, x], dy[y, x]])
    parts[1::2] *= 1.5
    taps = np.outer(*[[1, 2, 3, 3, 2, 1]] * 2) / 144
    planes = np.zeros((8, grey.shape[0] // 2, grey.shape[1] // 2))
    for y, x in np.ndindex(planes.shape[1:]):
        planes[:, y, x] = (parts[:, 2 * y : 2 * y + 6, 2 * x : 2 * x + 6] * taps).sum(axis=(1, 2))
    return planes


@pytest.mark.parametrize(("shape", "levels"), [((12, 70), 256), ((9, 7), 256), ((16, 40), 2)])
def test_planes_equal_the_plain_reference(shape, levels):
    grey = np.random.default_rng(0).integers(levels, size=shape) * (255 // (levels - 1))
    grey = grey.astype(np.uint8)
    np.testing.assert_allclose(direction_planes(grey), plain_planes(grey), atol=1e-3)
    assert np.array_equal(small_direction_planes(grey), direction_planes(grey))


def test_descriptions_equal_the_plain_reference():
    rng = np.random.default_rng(1)
    planes = rng.uniform(0, 30, (8, 20, 24)).astype(np.float32)
    points = rng.uniform(6, 32, (10, 2))
    for (x, y), feature in zip(points, describe_points(planes, points), strict=True):
        places = [
            (k, (y + down - 0.5) / 2, (x + right - 0.5) / 2)
            for down in (-4, 0, 4)
            for right in (-4, 0, 4)
            for k in range(8)
        ]
        values = ndimage.map_coordinates(planes, np.transpose(places), order=1)
        np.testing.assert_allclose(feature, np.sqrt(values / (values.sum() + 8)), atol=1e-4)


def test_points_far_outside_read_the_edge():
    features = describe_points(np.ones((8, 5, 5), np.float32), np.array([[-1e6, 1e6], [4, 4]]))
    np.testing.assert_allclose(features[0], features[1], atol=1e-6)


def test_even_tones_undo_exposure(portrait):
    assert np.abs(even_tones(portrait // 4).astype(int) - even_tones(portrait)).mean() < 3
