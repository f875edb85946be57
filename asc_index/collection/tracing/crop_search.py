"""Find one stored crop in a page, at any size and angle, by the correlation of fine detail."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from asc_index.collection.tracing.fingerprints import grey_crop
from asc_index.faces.align import (
    compose,
    invert,
    resizing,
    similarity_transform,
    transform_points,
    warp,
)
from asc_index.geometry import Box
from asc_index.imaging import Page, to_grey
from asc_index.pipeline.face_views import THUMBNAIL_POINTS, THUMBNAIL_SIDE
from asc_index.pipeline.records import FoundFace
from asc_index.pipeline.scenes import read_scene

COARSE, _TEMPLATE, _FINE = 32, 22, 64  # pixels: a crop in a search, its part sought, and in a test
BEYOND_DOUBT = 0.95
MIRROR = np.diag([-1.0, 1.0])
_CENTRE = np.full(2, (THUMBNAIL_SIDE - 1) / 2)
_TILTS = np.radians(np.arange(-45, 45, 15))
_BLANK = 0.1  # grey levels of detail; a face in deep shadow still has more
_FACE_REACH = 0.16  # of a crop's side, from its centre: the eyes, nose and mouth
_SAME_FACE = 0.7  # the least correlation there; two of ORL's sitters reached 0.67
_CONVERGED = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-3


class CropFit(NamedTuple):
    score: float = 0.0  # a correlation
    matrix: np.ndarray = np.zeros((2, 3))  # from the crop to the page

    @property
    def centre(self) -> np.ndarray:
        return transform_points(self.matrix, _CENTRE) + 0.5

    @property
    def side(self) -> float:
        return THUMBNAIL_SIDE * scale_of(self.matrix)

    @property
    def is_mirrored(self) -> bool:
        return bool(np.linalg.det(self.matrix[:, :2]) < 0)

    @property
    def five_points(self) -> np.ndarray:
        points = transform_points(self.matrix, THUMBNAIL_POINTS)
        return points[[1, 0, 2, 4, 3]] if self.is_mirrored else points


class CropView(NamedTuple):
    """The crop that a detected face would get, or its mirror image."""

    matrix: np.ndarray
    middle: np.ndarray


def views_of(found: Iterable[FoundFace]) -> list[CropView]:
    views = []
    for face in found:
        upright = similarity_transform(THUMBNAIL_POINTS, face.five_points)
        for matrix in (upright, compose(upright, _placed(MIRROR, _CENTRE, _CENTRE))):
            crop = warp(to_grey(face.pixels), invert(matrix), THUMBNAIL_SIDE)
            views.append(CropView(compose(face.to_page, matrix), _middle(crop)))
    return views


class CropSearch:
    """`side` is the crop's side in the pixels that it was cut from, which bounds its detail."""

    def __init__(self, page: Page, crop: bytes, side: float) -> None:
        self._page, self._crop, self._side = page, grey_crop(crop), side
        self._middle = _middle(self._crop)
        centre = slice(
            3 * len(self._crop) // 8, 5 * len(self._crop) // 8
        )  # the rest may be padding
        self.is_plain = bool(self._crop[centre, centre].std() < _BLANK)

    def among(self, views: Sequence[CropView]) -> CropFit:
        likest = sorted(views, key=lambda view: -_correlation(self._middle, view.middle))[:3]
        return best_of(self._refine(view.matrix) for view in likest)

    def within(self, area: Box, sides: np.ndarray, turns: Sequence[np.ndarray]) -> CropFit:
        """Match templates coarsely at each size and tilt, then test the best few closely."""
        if not sides.size:
            return CropFit()
        small, middle = _detail(_shrunk(self._crop, COARSE), 2.5), (_TEMPLATE - 1) / 2
        linears = [turn @ rotation(tilt) for turn in turns for tilt in _TILTS]
        templates = [
            cv2.warpAffine(small, _placed(linear, (COARSE - 1) / 2, middle), (_TEMPLATE,) * 2)
            for linear in linears
        ]
        grey, peaks = to_grey(self._page.region(area, min(COARSE / sides[0], 1))), []
        for side in sides:
            size = [max(round(length * COARSE / side), _TEMPLATE) for length in area[2:]]
            level = _detail(cv2.resize(grey, size, interpolation=cv2.INTER_AREA), 2.5)
            to_area = resizing(area.width / size[0], area.height / size[1])
            for linear, template in zip(linears, templates, strict=True):
                scores = cv2.matchTemplate(level, template, cv2.TM_CCOEFF_NORMED)
                _, score, _, corner = cv2.minMaxLoc(scores)
                centre = transform_points(to_area, np.add(corner, middle)) + area[:2]
                peaks.append(
                    CropFit(score, _placed(linear * side / THUMBNAIL_SIDE, _CENTRE, centre))
                )
        likest = sorted(peaks, key=lambda peak: -peak.score)[:3]
        return best_of(self._refine(peak.matrix) for peak in likest if peak.score > 0.4)

    def _refine(self, start: np.ndarray) -> CropFit:
        """Align the crop exactly, and correlate the finest detail that both pictures hold."""
        rough, to_crop = CropFit(0, start), resizing(*[THUMBNAIL_SIDE / _FINE] * 2)
        area = square_around(rough.centre, max(rough.side * 0.8, 4))
        scene = read_scene(self._page, area, min(1.5 * _FINE / rough.side, 1))
        old, places = _shrunk(self._crop, _FINE), np.indices((_FINE, _FINE)).T
        reach = np.abs(places - (_FINE - 1) / 2).max(axis=2) / _FINE
        is_inner = reach < 0.36

        def view(to_page: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """The page as the crop would show it, and which of its middle is on the page."""
            points = transform_points(to_page, places)
            pixels = warp(to_grey(scene.pixels), compose(invert(to_page), scene.to_page), _FINE)
            return pixels, is_inner & ((points >= 0) & (points < self._page.size)).all(axis=2)

        new, mask = view(to_page := compose(start, to_crop))
        step, pair = np.eye(2, 3, dtype=np.float32), (_detail(old, 5, 1.5), _detail(new, 5, 1.5))
        try:
            cv2.findTransformECC(*pair, step, cv2.MOTION_AFFINE, _CONVERGED, mask.view(np.uint8), 1)
        except cv2.error:  # they have nothing in common
            return CropFit()
        to_page = compose(to_page, step.astype(float))
        if not 0.7 < scale_of(step) < 1.4 or stretch_of(to_page) > 1.2:
            return CropFit()
        new, mask = view(to_page)
        if mask.mean() < 0.2:
            return CropFit()
        grain = max(0.7 * _FINE / min(rough.side, self._side), 0.8)
        ours, theirs = (_detail(each, 2.5 * grain, grain) for each in (old, new))
        score = _correlation(ours[mask], theirs[mask])
        if (is_face := mask & (reach < _FACE_REACH)).mean() > _FACE_REACH**2:
            # Around a face in shadow, the bright scene would agree whoever stood there.
            own = _correlation(ours[is_face], theirs[is_face])
            score = min(score, own) if own < _SAME_FACE else score
        return CropFit(score, compose(to_page, invert(to_crop)))


def is_blank(page: Page, box: Box) -> bool:
    if not (inside := box.intersection(Box(0, 0, *page.size))).area:
        return False
    grey = to_grey(page.region(inside, min(COARSE / min(inside.width, inside.height), 1)))
    return bool(_middle(grey).std() < _BLANK)


def best_of(fits: Iterable[CropFit]) -> CropFit:
    """The best, looking no further than one that is beyond doubt."""
    best = CropFit()
    for fit in fits:
        if (best := max(best, fit, key=lambda each: each.score)).score > BEYOND_DOUBT:
            break
    return best


def rotation(angle: float) -> np.ndarray:
    return np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])


def scale_of(matrix: np.ndarray) -> float:
    return math.sqrt(abs(np.linalg.det(matrix[:, :2])))


def stretch_of(matrix: np.ndarray) -> float:
    return float(np.linalg.cond(matrix[:, :2]))


def square_around(centre: Iterable[float], reach: float) -> Box:
    x, y = centre
    return Box(round(x - reach), round(y - reach), round(2 * reach), round(2 * reach))


def _shrunk(grey: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(grey, (side, side), interpolation=cv2.INTER_AREA)


def _detail(grey: np.ndarray, widest: float, finest: float = 0.5) -> np.ndarray:
    """A picture without its light and shade, which edits change."""
    pixels = grey.astype(np.float32)
    return cv2.GaussianBlur(pixels, (0, 0), finest) - cv2.GaussianBlur(pixels, (0, 0), widest)


def _middle(crop: np.ndarray) -> np.ndarray:
    return _detail(_shrunk(crop, COARSE), 4, 1)[5:-5, 5:-5].ravel()


def _correlation(one: np.ndarray, other: np.ndarray) -> float:
    one, other = one - one.mean(), other - other.mean()
    return float(one @ other / (np.linalg.norm(one) * np.linalg.norm(other) + 1e-6))


def _placed(linear: np.ndarray, old: np.ndarray | float, new: np.ndarray | float) -> np.ndarray:
    """The transform with this linear part that takes one point to another."""
    return np.column_stack([linear, new - linear @ np.broadcast_to(old, 2)])
