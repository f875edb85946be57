"""Find a photo's earlier faces in its new pixels, from the crops that the index keeps.

A crop is sought where the whole picture, resized or turned, would have it; among the detected
faces; where the faces found so far place it; and at last everywhere. A find counts only if the
pixels agree, so a name never passes to a look-alike, and the preset does not matter.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from asc_index.collection.build.face_pairs import EarlierFace
from asc_index.collection.build.fingerprints import grey_crop, mapped, turned
from asc_index.faces.align import compose, invert, resizing, similarity_transform, warp
from asc_index.faces.align import transform_points as moved
from asc_index.geometry import Box
from asc_index.imaging import Page, to_grey
from asc_index.pipeline.face_views import THUMBNAIL_POINTS, THUMBNAIL_SIDE
from asc_index.pipeline.records import FoundFace
from asc_index.pipeline.scenes import read_scene

# Correlations of fine detail. Enough anywhere; and enough where other evidence expects the face.
_SURE, _PLAUSIBLE = 0.85, 0.7
_CROP_TO_BOX = 1.5  # a crop's usual side, in sides of its face's box
_CENTRE = np.full(2, (THUMBNAIL_SIDE - 1) / 2)
_COARSE, _TEMPLATE, _FINE = 32, 22, 64  # pixels: a crop in a search, its part sought, and in a test
_SIZE_STEP = 1.15
_NEAR_SIZES = _SIZE_STEP ** np.arange(-4, 4)
_TILTS = np.radians(np.arange(-45, 45, 15))
_SEARCHED_PIXELS = 1_000_000
_MOST_SOUGHT_EVERYWHERE = 12
_PLAIN = 1.5  # grey levels of detail, below which a crop shows nothing to seek
_MIRROR = np.diag([-1.0, 1.0])


class Sighting(NamedTuple):
    box: Box
    five_points: np.ndarray | None


class _Fit(NamedTuple):
    score: float = 0.0
    matrix: np.ndarray = np.zeros((2, 3))  # from the crop to the page

    @property
    def centre(self) -> np.ndarray:
        return moved(self.matrix, _CENTRE) + 0.5

    @property
    def side(self) -> float:
        return THUMBNAIL_SIDE * _scale_of(self.matrix)


class Locator:
    """Seeks the faces of one earlier page in one new page."""

    def __init__(
        self,
        page: Page,
        old_size: tuple[int, int],
        faces: Iterable[EarlierFace],
        on_step: Callable[[], None],
    ) -> None:
        self._page, self._old_size, self._on_step = page, old_size, on_step
        by_size = sorted((each for each in faces if each.crop), key=lambda each: -each.box.area)
        self._boxes = {each.face: each.box for each in by_size}
        self._crops = {each.face: grey_crop(each.crop) for each in by_size}
        self._wanted = {each.face for each in by_size if each.must_survive}
        self._drawn = {each.face for each in by_size if each.drawn}  # their crops may be off centre
        self._plain = {f for f, crop in self._crops.items() if _middle(crop).std() < _PLAIN}
        self._fits: dict[int, _Fit] = {}
        self._whole: np.ndarray | None = None
        self._is_whole = False

    def assume(self, turn: int) -> None:
        """The page is known to be the whole of the old one, so turned."""
        self._whole, self._is_whole = turned(turn, self._old_size, self._page.size), True
        self._seek_by(self._whole)

    def try_whole(self) -> None:
        """Try each turn of the whole page."""
        probes, best = self._lost()[:3], _SURE
        for turn in range(8) if probes else ():
            matrix = turned(turn, self._old_size, self._page.size)
            if _stretch_of(matrix) > 1.15:
                continue
            scores = [self._near(face, matrix, 0.3).score for face in probes]
            if (score := max(scores) + np.mean(scores) / 100) > best:
                self._whole, best = matrix, score
            if min(scores) > 0.95:
                break
        if self._whole is not None:
            self._seek_by(self._whole)

    def try_detections(self, found: Sequence[FoundFace]) -> None:
        if not (found and self._lost()):
            return
        frames, views = [], []
        for face in found:
            upright = similarity_transform(THUMBNAIL_POINTS, face.five_points)
            for frame in (upright, compose(upright, _about_centre(_MIRROR))):
                frames.append(compose(face.to_page, frame))
                views.append(_middle(warp(to_grey(face.pixels), invert(frame), THUMBNAIL_SIDE)))
        taken = np.array([fit.centre for fit in self._fits.values()]).reshape(-1, 2)
        for face in self._lost():
            ours = _middle(self._crops[face])
            likest = np.argsort([-_correlation(ours, view) for view in views])[:3]
            fit = _best(self._refine(face, frames[number]) for number in likest)
            is_free = (np.hypot(*(taken - fit.centre).T) > fit.side / 8).all()
            if fit.score >= _SURE and is_free:
                self._fits[face] = fit
        self._seek_by_others()

    def try_everywhere(self) -> None:
        """The slow way, for when too few faces are found to place the others."""
        for face in [each for each in self._lost() if each in self._wanted][
            :_MOST_SOUGHT_EVERYWHERE
        ]:
            if self._is_whole or len(self._fits) > 1:
                return
            if face not in self._fits and (fit := self._anywhere(face)).score >= _SURE:
                self._fits[face] = fit
                self._seek_by_others()

    def matrix(self) -> np.ndarray | None:
        """The map from the old page to the new, if anything tells it."""
        if self._is_whole or (self._fits and self._fits_whole()):
            return self._whole
        if not self._fits:
            return None
        anchors = self._anchors()
        old = np.array([self._boxes[face].centre for face in anchors])
        new = np.array([self._fits[face].centre for face in anchors])
        first = anchors[0]
        flip = _MIRROR if np.linalg.det(self._fits[first].matrix[:, :2]) < 0 else np.eye(2)
        if np.ptp(old, axis=0).max() > 2 * _side_of(self._boxes[first]):
            linear = similarity_transform(old @ flip, new)[:, :2] @ flip
        else:  # a crop does not say how the head was tilted, so the turn is taken to be by quarters
            (cosine, _), (sine, _) = self._fits[first].matrix[:, :2] @ flip
            turn = _rotation(round(math.atan2(sine, cosine) / (math.pi / 2)) * math.pi / 2)
            zoom = self._zoom()
            is_smaller = math.prod(self._page.size) < math.prod(self._old_size)
            is_cut = is_smaller and abs(math.log(zoom)) < (0.5 if first in self._drawn else 0.25)
            linear = turn @ flip * (1 if is_cut else zoom)
        return np.column_stack([linear, new.mean(axis=0) - linear @ old.mean(axis=0)])

    def sightings(self) -> dict[int, Sighting]:
        """The faces of which at least half is on the page."""
        if (matrix := self.matrix()) is None:
            return {}
        seen = {face: Sighting(mapped(matrix, self._boxes[face]), None) for face in self._plain}
        for face, fit in self._fits.items():
            box = mapped(matrix, self._boxes[face])
            if not self._agrees(face, matrix):
                zoom = fit.side / _CROP_TO_BOX / _side_of(self._boxes[face])
                shift = fit.centre - zoom * np.array(self._boxes[face].centre)
                box = mapped(np.column_stack([zoom * np.eye(2), shift]), self._boxes[face])
            points = moved(fit.matrix, THUMBNAIL_POINTS)
            is_mirrored = np.linalg.det(fit.matrix[:, :2]) < 0
            seen[face] = Sighting(box, points[[1, 0, 2, 4, 3]] if is_mirrored else points)
        page = Box(0, 0, *self._page.size)
        return {
            face: Sighting(box.intersection(page), points)
            for face, (box, points) in seen.items()
            if 2 * box.intersection(page).area > box.area
        }

    def _lost(self) -> list[int]:
        return [face for face in self._boxes if face not in self._fits and face not in self._plain]

    def _anchors(self) -> list[int]:
        return [face for face in self._fits if face not in self._drawn] or list(self._fits)

    def _zoom(self) -> float:
        sides = [self._fits[face].side / _side_of(self._boxes[face]) for face in self._anchors()]
        return float(np.median(sides)) / _CROP_TO_BOX

    def _offset(self, face: int, matrix: np.ndarray) -> float:
        """How far from where a map expects it a face was found, in sides of its box."""
        box = mapped(matrix, self._boxes[face])
        return math.dist(box.centre, self._fits[face].centre) / _side_of(box)

    def _agrees(self, face: int, matrix: np.ndarray) -> bool:
        return self._offset(face, matrix) < (0.6 if face in self._drawn else 0.35)

    def _fits_whole(self) -> bool:
        whole, anchors = self._whole, self._anchors()
        if whole is None or not all(self._agrees(face, whole) for face in self._fits):
            return False
        if anchors[0] not in self._drawn and len(anchors) > 1:
            return bool(np.mean([self._offset(face, whole) for face in anchors]) < 0.12)
        # A lone face stays in the middle of a centred crop too, but keeps its size.
        zoom, doubt = math.log(self._zoom()), 0.4 if anchors[0] in self._drawn else 0.1
        return abs(zoom - math.log(_scale_of(whole))) < max(abs(zoom), doubt)

    def _seek_by_others(self) -> None:
        while (matrix := self.matrix()) is not None and self._seek_by(matrix):
            pass

    def _seek_by(self, matrix: np.ndarray) -> bool:
        """Look where a map expects each lost face. Says whether any was found."""
        lost, page = self._lost(), Box(0, 0, *self._page.size)
        for face in lost:
            box = mapped(matrix, self._boxes[face])
            reach = 0.5
            if self._fits and matrix is not self._whole:  # the map errs with the distance
                gap = min(math.dist(fit.centre, box.centre) for fit in self._fits.values())
                reach += (0.1 if len(self._fits) > 1 else 0.3) * gap / _side_of(box)
            if not _around(box, reach).intersection(page).area:
                continue
            fit = self._near(face, matrix, reach)
            is_expected = math.dist(fit.centre, box.centre) < 0.35 * _side_of(box)
            is_backed = is_expected and len(self._fits) + self._is_whole > 1
            if fit.score >= (_PLAUSIBLE if is_backed else _SURE):
                self._fits[face] = fit
        return lost != self._lost()

    def _near(self, face: int, matrix: np.ndarray, reach: float) -> _Fit:
        box = mapped(matrix, self._boxes[face])
        sides, area = _CROP_TO_BOX * _side_of(box) * _NEAR_SIZES, _around(box, reach + 0.8)
        turn = matrix[:, :2] / np.linalg.norm(matrix[:, :2], axis=0)
        fit = self._search(face, area, sides, [turn])
        if fit.score < _SURE:  # the old picture may have lain on its side
            others = [turn @ _rotation(quarter * math.pi / 2) for quarter in (1, 2, 3)]
            fit = _best([fit, self._search(face, area, sides, others)])
        return fit

    def _anywhere(self, face: int) -> _Fit:
        page = Box(0, 0, *self._page.size)
        side = _CROP_TO_BOX * _side_of(self._boxes[face])
        # A part of a picture is never shrunk more than the whole would be, but for a border.
        least = side * math.sqrt(page.area / math.prod(self._old_size)) * 0.6
        least = max(least, _COARSE * math.sqrt(page.area / _SEARCHED_PIXELS), _COARSE / 2)
        sides = least * _SIZE_STEP ** np.arange(16)
        fit = _Fit()
        for turn in range(8):
            linear = turned(turn, (1, 1), (1, 1))[:, :2]
            fit = self._search(face, page, sides[sides < 2 * min(page[2:])], [linear])
            if fit.score >= _SURE:
                break
        return fit

    def _search(self, face: int, area: Box, sides: np.ndarray, turns: Sequence[np.ndarray]) -> _Fit:
        """Match templates coarsely at each size and tilt, then test the best few closely."""
        self._on_step()
        if not sides.size:
            return _Fit()
        small = cv2.resize(self._crops[face], (_COARSE,) * 2, interpolation=cv2.INTER_AREA)
        small, middle = _detail(small, 2.5), (_TEMPLATE - 1) / 2
        linears = [turn @ _rotation(tilt) for turn in turns for tilt in _TILTS]
        templates = [
            cv2.warpAffine(small, _placed(linear, (_COARSE - 1) / 2, middle), (_TEMPLATE,) * 2)
            for linear in linears
        ]
        scene = read_scene(self._page, area, min(_COARSE / sides[0], 1))
        grey, peaks = to_grey(scene.pixels), []
        for side in sides:
            size = [max(round(length * _COARSE / side), _TEMPLATE) for length in area[2:]]
            level = _detail(cv2.resize(grey, size, interpolation=cv2.INTER_AREA), 2.5)
            to_page = resizing(area.width / size[0], area.height / size[1])
            for linear, template in zip(linears, templates, strict=True):
                scores = cv2.matchTemplate(level, template, cv2.TM_CCOEFF_NORMED)
                _, score, _, corner = cv2.minMaxLoc(scores)
                centre = moved(to_page, np.add(corner, middle)) + area[:2]
                peaks.append(_Fit(score, _placed(linear * side / THUMBNAIL_SIDE, _CENTRE, centre)))
        likest = sorted(peaks, key=lambda peak: -peak.score)[:3]
        return _best(self._refine(face, peak.matrix) for peak in likest if peak.score > 0.4)

    def _refine(self, face: int, matrix: np.ndarray) -> _Fit:
        """Align a crop exactly, and correlate the finest detail that both pictures hold."""
        fit = _Fit(0, matrix)
        x, y = fit.centre
        area = _around(Box(round(x), round(y), 1, 1), max(fit.side * 0.8, 4))
        scene = read_scene(self._page, area, min(1.5 * _FINE / fit.side, 1))
        from_small = resizing(*[THUMBNAIL_SIDE / _FINE] * 2)
        old = cv2.resize(self._crops[face], (_FINE,) * 2, interpolation=cv2.INTER_AREA)
        native = min(fit.side, _CROP_TO_BOX * _side_of(self._boxes[face]))
        grain = max(0.7 * _FINE / native, 0.8)

        def view() -> np.ndarray:
            to_scene = compose(invert(scene.to_page), compose(matrix, from_small))
            return warp(to_grey(scene.pixels), invert(to_scene), _FINE)

        def seen() -> np.ndarray:
            """The middle of the crop, as far as it is on the page."""
            places = np.dstack(np.meshgrid(np.arange(_FINE), np.arange(_FINE)))
            points = moved(compose(matrix, from_small), places)
            is_inner = np.abs(places - (_FINE - 1) / 2).max(axis=2) < 0.36 * _FINE
            return is_inner & ((points >= 0) & (points < self._page.size)).all(axis=2)

        step, until = (
            np.eye(2, 3, dtype=np.float32),
            (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-3),
        )
        try:
            pair = _detail(old, 5, 1.5), _detail(view(), 5, 1.5)
            cv2.findTransformECC(*pair, step, cv2.MOTION_AFFINE, until, seen().astype(np.uint8), 1)
        except cv2.error:  # they have nothing in common
            return _Fit()
        matrix = compose(
            compose(matrix, from_small), compose(step.astype(float), invert(from_small))
        )
        if _stretch_of(matrix) > 1.2 or not 0.7 < _scale_of(step) < 1.4:
            return _Fit()
        if (mask := seen()).sum() < 0.2 * _FINE**2:
            return _Fit()
        ours, theirs = (_detail(each, 2.5 * grain, grain)[mask] for each in (old, view()))
        return _Fit(_correlation(ours, theirs), matrix)


def _best(fits: Iterable[_Fit]) -> _Fit:
    """The best, looking no further than one that is beyond doubt."""
    best = _Fit()
    for fit in fits:
        if (best := max(best, fit, key=lambda each: each.score)).score > 0.95:
            break
    return best


def _detail(grey: np.ndarray, widest: float, finest: float = 0.5) -> np.ndarray:
    """A picture without its light and shade, which edits change."""
    pixels = grey.astype(np.float32)
    return cv2.GaussianBlur(pixels, (0, 0), finest) - cv2.GaussianBlur(pixels, (0, 0), widest)


def _middle(crop: np.ndarray) -> np.ndarray:
    small = cv2.resize(crop, (_COARSE,) * 2, interpolation=cv2.INTER_AREA)
    return _detail(small, 4, 1)[5:-5, 5:-5].ravel()


def _correlation(one: np.ndarray, other: np.ndarray) -> float:
    one, other = one - one.mean(), other - other.mean()
    return float(one @ other / (np.linalg.norm(one) * np.linalg.norm(other) + 1e-6))


def _rotation(angle: float) -> np.ndarray:
    return np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])


def _placed(
    linear: np.ndarray, source: np.ndarray | float, target: np.ndarray | float
) -> np.ndarray:
    """The transform with this linear part that takes one point to another."""
    return np.column_stack([linear, target - linear @ np.broadcast_to(source, 2)])


def _about_centre(linear: np.ndarray) -> np.ndarray:
    return _placed(linear, _CENTRE, _CENTRE)


def _scale_of(matrix: np.ndarray) -> float:
    return math.sqrt(abs(np.linalg.det(matrix[:, :2])))


def _stretch_of(matrix: np.ndarray) -> float:
    return float(np.linalg.cond(matrix[:, :2]))


def _side_of(box: Box) -> float:
    return math.sqrt(max(box.area, 1))


def _around(box: Box, reach: float) -> Box:
    """The square that reaches so many of a box's sides from its centre."""
    half = reach * _side_of(box)
    x, y = box.centre
    return Box(round(x - half), round(y - half), round(2 * half), round(2 * half))
