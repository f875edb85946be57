"""Varied copies of a face's grey crop: with its eyes shut, blurred, or in other light."""

import cv2
import numpy as np

from asc_index.faces import transform_points
from asc_index.geometry import Box
from asc_index.imaging import encode_jpeg, open_pages
from asc_index.pipeline.face_views import THUMBNAIL_POINTS, THUMBNAIL_SIDE
from asc_index.pipeline.finding import FaceFinder

_FACE = Box(28, 30, 72, 76)  # where a crop has it
_UPPER, _LOWER = [0, 1, 2, 3], [0, 5, 4, 3]  # an eye's landmarks along each lid
_ZOOM = 4  # for drawing between pixels


def eye_outlines(finder: FaceFinder, crop: bytes) -> np.ndarray:
    """(2, 6, 2) points, by a finder that places 68 landmarks."""
    face = finder.at_box(next(open_pages(crop)), _FACE)
    return transform_points(face.to_page, face.landmarks)[36:48].reshape(2, 6, 2)


def lids_lowered(grey: np.ndarray, eyes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each upper lid is stretched down to the lower, with its own skin and lashes."""
    rows, columns = np.mgrid[: grey.shape[0], : grey.shape[1]].astype(np.float32)
    sources, last = rows.copy(), len(grey) - 1
    share, sag, reach, lashes = rng.uniform((0.9, -0.8, 0.25, 0.3), (1.05, 0.6, 0.45, 1.3))
    for eye in eyes:
        left, right = eye[[0, 3], 0]
        for x in range(max(int(left) - 1, 0), min(int(right) + 3, grey.shape[1])):
            upper, lower = (np.interp(x, *eye[lid].T) for lid in (_UPPER, _LOWER))
            upper, lower = upper - lashes, lower + 0.3
            crease, edge = upper - reach * (right - left), upper + share * (lower + sag - upper)
            sources[:, x] = np.interp(
                rows[:, x],
                (0, crease, edge, lower + 1.3, lower + 3, last),
                (0, crease, upper, lower + 1, lower + 3, last),
            )
    return cv2.remap(grey, columns, sources, cv2.INTER_CUBIC)


def lids_painted(grey: np.ndarray, eyes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each eye is covered with the tone of the cheek, and a dark line is drawn for the lashes."""
    large = cv2.resize(grey.astype(np.float32), None, fx=_ZOOM, fy=_ZOOM)
    tone, darkness, height, lift = rng.uniform((0.85, 0.2, 1.2, 0), (1.05, 0.65, 1.7, 0.5))
    thickness = int(rng.integers(2, 7))
    for eye in _ZOOM * (eyes + 0.5):
        centre = eye.mean(axis=0)
        x, y = (centre + np.array([0, 0.45]) * np.linalg.norm(eye[3] - eye[0])).tolist()
        skin = tone * float(cv2.getRectSubPix(large, (5 * _ZOOM, 3 * _ZOOM), (x, y)).mean())
        outline = ((eye - centre) * (1.2, height) + centre).astype(np.int32)
        lid = cv2.dilate(cv2.fillConvexPoly(np.zeros_like(large), outline, 1), np.ones((7, 7)))
        large += cv2.GaussianBlur(lid, (0, 0), 2.5) * (skin - large)
        line = (eye[_LOWER] + lift * (eye[_UPPER] - eye[_LOWER])).astype(np.int32)
        cv2.polylines(large, [line], False, skin * darkness, thickness)
    return _as_bytes(cv2.resize(large, grey.shape[::-1], interpolation=cv2.INTER_AREA))


def posed(grey: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Turned, moved, lit anew and softened, as the same eyes might be in another photo."""
    between_eyes = THUMBNAIL_POINTS[:2].mean(axis=0).tolist()
    matrix = cv2.getRotationMatrix2D(between_eyes, rng.normal(0, 7), np.exp(rng.normal(0, 0.1)))
    matrix[:, 2] = matrix[:, 2] + rng.normal(0, 2, 2)
    moved = cv2.warpAffine(grey, matrix, (THUMBNAIL_SIDE,) * 2, flags=cv2.INTER_CUBIC)
    moved = relit(cv2.flip(moved, 1) if rng.random() < 0.5 else moved, rng)
    if rng.random() < 0.25:
        moved = cv2.GaussianBlur(moved, (0, 0), rng.uniform(0.4, 1.1))
    return moved + rng.uniform(-1, 1) * 3.5 * rng.random(moved.shape, np.float32)


def relit(grey: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    curve = np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.3))
    return cv2.LUT(grey, _as_bytes(255 * rng.uniform(0.5, 1) * curve))


def blurred(grey: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Plainly out of focus, or shaken, and then stored as a crop is."""
    if rng.random() < 0.7:
        soft = cv2.GaussianBlur(grey, (0, 0), rng.uniform(1.2, 2.5))
    else:
        angle, reach = rng.uniform(0, np.pi), rng.uniform(3, 6)
        x, y = (round(reach * each(angle)) for each in (np.cos, np.sin))
        path = cv2.line(np.zeros((13, 13), np.float32), (6 - x, 6 - y), (6 + x, 6 + y), 1)
        soft = cv2.filter2D(grey, -1, path / path.sum())
    stored = np.frombuffer(encode_jpeg(soft, 80), np.uint8)
    return np.asarray(cv2.imdecode(stored, cv2.IMREAD_GRAYSCALE))


def _as_bytes(levels: np.ndarray) -> np.ndarray:
    return np.asarray(np.rint(levels).clip(0, 255), np.uint8)
