"""The 68 landmarks, in the order of the iBUG 300-W markup that dlib also uses.

0-16 jaw, 17-26 brows, 27-35 nose, 36-47 eyes, 48-67 mouth. Left and right are the viewer's.
"""

import numpy as np

from asc_index.faces.align import similarity_transform
from asc_index.faces.window import Window
from asc_index.modelstore.archive import ModelArrays
from asc_index.modelstore.arrays import misfit, numbers

LANDMARK_COUNT = 68

# MIRRORED[i] is the landmark that takes the place of landmark i in a mirrored picture.
MIRRORED = np.array(
    [
        *range(16, -1, -1),
        *range(26, 16, -1),
        *(27, 28, 29, 30, 35, 34, 33, 32, 31),
        *(45, 44, 43, 42, 47, 46, 39, 38, 37, 36, 41, 40),
        *(54, 53, 52, 51, 50, 49, 48, 59, 58, 57, 56, 55),
        *(64, 63, 62, 61, 60, 67, 66, 65),
    ]
)

# The mean five points of LFW's faces, with the eyes 1 apart and their midpoint at the origin.
FIVE_POINT_TEMPLATE = np.array([[-0.5, 0], [0.5, 0], [0, 0.551], [-0.456, 1.1], [0.456, 1.1]])

# The same in window units. This defines a window: on average it is the box of dlib's detector.
FIVE_POINTS_IN_WINDOW = FIVE_POINT_TEMPLATE * 0.388 + (0, -0.18)


def five_points(landmarks: np.ndarray) -> np.ndarray:
    """(5, 2) from (68, 2): left eye, right eye, nose tip, left and right corner of the mouth."""
    eyes = landmarks[36:48].reshape(2, 6, 2).mean(axis=1)
    return np.concatenate([eyes, landmarks[[30, 48, 54]]])


def mirror_landmarks(landmarks: np.ndarray, width: int) -> np.ndarray:
    """The (..., 68, 2) landmarks of the same faces once a picture of this width is mirrored."""
    return landmarks[..., MIRRORED, :] * (-1, 1) + (width - 1, 0)


def window_of(landmarks: np.ndarray, mean_shape: np.ndarray) -> Window:
    """The window in which `mean_shape`, given in window units, best matches the landmarks."""
    return Window.from_matrix(similarity_transform(mean_shape, landmarks))


def read_layout(arrays: ModelArrays) -> tuple[np.ndarray, list[int]]:
    """A landmark model's mean shape, and the face's width in pixels at each of its steps."""
    mean, widths = numbers(arrays, "mean_shape", LANDMARK_COUNT, 2), numbers(arrays, "faces", None)
    if np.abs(mean).max() > 1 or np.abs(five_points(mean) - FIVE_POINTS_IN_WINDOW).max() > 0.15:
        raise misfit(arrays, "mean_shape")
    if not 8 <= widths.min() <= widths.max() <= 512:
        raise misfit(arrays, "faces")
    return arrays["mean_shape"], widths.astype(int).tolist()
