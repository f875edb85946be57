"""Find a photo's earlier faces in its new pixels, from the crops that the index keeps.

A crop is sought where the whole picture, resized or turned, would have it; among the detected
faces; where the faces found so far place it; and at last everywhere. A find counts only if the
pixels agree, so a name never passes to a look-alike, and the preset does not matter.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from asc_index.collection.tracing.crop_search import (
    BEYOND_DOUBT,
    COARSE,
    MIRROR,
    CropFit,
    CropSearch,
    best_of,
    is_blank,
    rotation,
    scale_of,
    square_around,
    stretch_of,
    views_of,
)
from asc_index.collection.tracing.face_pairs import EarlierFace
from asc_index.collection.tracing.fingerprints import mapped, turned
from asc_index.faces.align import similarity_transform
from asc_index.geometry import Box
from asc_index.imaging import Page
from asc_index.pipeline.records import FoundFace

# Scores that are enough by themselves, and where other faces bear the place out.
_SURE, _PLAUSIBLE = 0.85, 0.7
_CROP_TO_BOX = 1.5  # a crop's usual side, in sides of its face's box
_SIZE_STEP = 1.15
_NEAR_SIZES = _SIZE_STEP ** np.arange(-4, 4)
_FARTHEST = 2.5  # sides of a box, from where a map expects it
_SEARCHED_PIXELS = 1_000_000
_MOST_SOUGHT_EVERYWHERE = 8


class Trace(NamedTuple):
    box: Box
    five_points: np.ndarray | None


class Seeker:
    """Seeks the faces of one earlier page in one new page."""

    def __init__(
        self,
        page: Page,
        old_size: tuple[int, int],
        faces: Iterable[EarlierFace],
        on_step: Callable[[], None],
    ) -> None:
        self._page, self._old_size, self._on_step = page, old_size, on_step
        by_size = sorted(
            (each for each in faces if each.crop), key=lambda each: -each.locator.box.area
        )
        self._boxes = {each.face: each.locator.box for each in by_size}
        self._crops = {
            each.face: CropSearch(page, each.crop, _CROP_TO_BOX * _side_of(each.locator.box))
            for each in by_size
        }
        self._wanted = {each.face for each in by_size if each.must_survive}
        self._drawn = {each.face for each in by_size if each.drawn}  # their crops may be off centre
        self._fits: dict[int, CropFit] = {}
        self._tried: dict[int, tuple[tuple[float, float], bool]] = {}  # where, and if backed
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
            if stretch_of(matrix) > 1.15:
                continue
            scores = [self._near(face, matrix, 0.3).score for face in probes]
            if (score := max(scores) + np.mean(scores) / 100) > best:
                self._whole, best = matrix, score
            if min(scores) > BEYOND_DOUBT:
                break
        if self._whole is not None:
            self._seek_by(self._whole)

    def try_detections(self, found: Sequence[FoundFace]) -> None:
        if not (found and self._lost()):
            return
        views = views_of(found)
        taken = np.array([fit.centre for fit in self._fits.values()]).reshape(-1, 2)
        for face in self._lost():
            fit = self._crops[face].among(views)
            is_free = (np.hypot(*(taken - fit.centre).T) > fit.side / 8).all()
            if fit.score >= _SURE and is_free:
                self._fits[face] = fit
        self._seek_by_others()

    def try_everywhere(self) -> None:
        """The slow way, for when too few faces are found to place the others."""
        wanted = [face for face in self._lost() if face in self._wanted]
        wanted.sort(key=lambda face: face not in self._drawn)  # no detector finds those
        for face in wanted[:_MOST_SOUGHT_EVERYWHERE]:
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
        flip = MIRROR if self._fits[first].is_mirrored else np.eye(2)
        if np.ptp(old, axis=0).max() > 2 * _side_of(self._boxes[first]):
            linear = similarity_transform(old @ flip, new)[:, :2] @ flip
        else:  # a crop does not say how the head was tilted, so the turn is taken to be by quarters
            (cosine, _), (sine, _) = self._fits[first].matrix[:, :2] @ flip
            turn = rotation(round(math.atan2(sine, cosine) / (math.pi / 2)) * math.pi / 2)
            zoom = self._zoom()
            is_smaller = math.prod(self._page.size) < math.prod(self._old_size)
            is_cut = is_smaller and abs(math.log(zoom)) < (0.5 if first in self._drawn else 0.25)
            linear = turn @ flip * (1 if is_cut else zoom)
        return np.column_stack([linear, new.mean(axis=0) - linear @ old.mean(axis=0)])

    def traces(self) -> dict[int, Trace]:
        """The faces of which at least half is on the page."""
        if (matrix := self.matrix()) is None:
            return {}
        page = Box(0, 0, *self._page.size)
        # Nobody else can be in a place that shows nothing, now as then.
        plain = {f: mapped(matrix, self._boxes[f]) for f in self._lost() if self._crops[f].is_plain}
        seen = {f: Trace(box, None) for f, box in plain.items() if is_blank(self._page, box)}
        for face, fit in self._fits.items():
            box = mapped(matrix, self._boxes[face])
            if not self._agrees(face, matrix):
                zoom = fit.side / _CROP_TO_BOX / _side_of(self._boxes[face])
                shift = fit.centre - zoom * np.array(self._boxes[face].centre)
                box = mapped(np.column_stack([zoom * np.eye(2), shift]), self._boxes[face])
            seen[face] = Trace(box, fit.five_points)
        return {
            face: Trace(box.intersection(page), points)
            for face, (box, points) in seen.items()
            if 2 * box.intersection(page).area > box.area
        }

    def _lost(self) -> list[int]:
        return [face for face in self._boxes if face not in self._fits]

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
        return abs(zoom - math.log(scale_of(whole))) < max(abs(zoom), doubt)

    def _seek_by_others(self) -> None:
        while (matrix := self.matrix()) is not None and self._seek_by(matrix):
            pass

    def _seek_by(self, matrix: np.ndarray) -> bool:
        """Look where a map expects each lost face. Says whether any was found."""
        lost, page = self._lost(), Box(0, 0, *self._page.size)
        for face in lost:
            box = mapped(matrix, self._boxes[face])
            side, reach, is_backed = _side_of(box), 0.5, len(self._fits) + self._is_whole > 1
            if self._fits and matrix is not self._whole:  # the map errs with the distance
                gap = min(math.dist(fit.centre, box.centre) for fit in self._fits.values())
                reach = min(reach + (0.1 if is_backed else 0.3) * gap / side, _FARTHEST)
            last, was_backed = self._tried.get(face, ((math.inf, math.inf), False))
            is_news = math.dist(last, box.centre) > side / 4 or is_backed > was_backed
            if not (is_news and square_around(box.centre, reach * side).intersection(page).area):
                continue
            self._tried[face] = box.centre, is_backed
            fit = self._near(face, matrix, reach)
            is_expected = math.dist(fit.centre, box.centre) < 0.35 * side
            if fit.score >= (_PLAUSIBLE if is_backed and is_expected else _SURE):
                self._fits[face] = fit
        return lost != self._lost()

    def _near(self, face: int, matrix: np.ndarray, reach: float) -> CropFit:
        self._on_step()
        box = mapped(matrix, self._boxes[face])
        sides = _CROP_TO_BOX * _side_of(box) * _NEAR_SIZES
        area = square_around(box.centre, (reach + 0.8) * _side_of(box))
        turn = matrix[:, :2] / np.linalg.norm(matrix[:, :2], axis=0)
        fit = self._crops[face].within(area, sides, [turn])
        if fit.score < _SURE:  # the old picture may have lain on its side
            others = [turn @ rotation(quarter * math.pi / 2) for quarter in (1, 2, 3)]
            fit = best_of([fit, self._crops[face].within(area, sides, others)])
        return fit

    def _anywhere(self, face: int) -> CropFit:
        page = Box(0, 0, *self._page.size)
        side = _CROP_TO_BOX * _side_of(self._boxes[face])
        smallest = max(COARSE * math.sqrt(page.area / _SEARCHED_PIXELS), COARSE / 2)
        # A part of a picture is not shrunk more than the whole would be, but for a border.
        least = side * math.sqrt(page.area / math.prod(self._old_size)) * 0.75
        any_zoom = max(least, smallest) * _SIZE_STEP ** np.arange(14)
        unzoomed = max(side, smallest) * _SIZE_STEP ** np.arange(-1, 2)
        fit = CropFit()
        for turn in range(8):  # few photos are cropped, resized and turned all at once
            self._on_step()
            sides, linear = unzoomed if turn else any_zoom, turned(turn, (1, 1), (1, 1))[:, :2]
            fit = self._crops[face].within(page, sides[sides < 2 * min(page[2:])], [linear])
            if fit.score >= _SURE:
                break
        return fit


def _side_of(box: Box) -> float:
    return math.sqrt(max(box.area, 1))
