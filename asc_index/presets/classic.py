"""Finding faces without a network: a sliding window, then 68 landmarks."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from asc_index.faces.align import invert
from asc_index.faces.gradients import even_tones
from asc_index.faces.placing import fit_crop, fit_detection, fit_drawn_box
from asc_index.faces.window import Fit, Landmarker, ScoredWindow, Window, WindowDetector, distinct
from asc_index.geometry import Box
from asc_index.imaging import Page, to_grey
from asc_index.imaging.binning import bin_face, digital_binning, search_bin_size
from asc_index.pipeline.preset import Detection
from asc_index.pipeline.records import FoundFace
from asc_index.pipeline.scenes import (
    Scene,
    found_face,
    points_of,
    read_scene,
    surroundings,
    window_around,
)

SMALLEST_FACE = 36  # pixels, by default, in a small photo
_FACES_ACROSS = 30
_WORKING_FACE = 28  # a page is shrunk for searching until its smallest face is this wide...
_WORKING_PIXELS = 700_000  # ...or it has only this many pixels
_BEYOND_DOUBT = 0.9  # with this confidence, a face may have any colour
_WARM = 0.8  # blue as a share of red


_Placing = Callable[[Landmarker, np.ndarray, Window], Fit]


def smallest_face(size: tuple[int, int]) -> float:
    """The width of the smallest face sought by default, in a page of this (width, height).

    It is a thirtieth of the side of a square of the same area, and no less than 36 pixels, so
    searching a large page costs the same whatever its size or shape.
    """
    return max(math.sqrt(size[0] * size[1]) / _FACES_ACROSS, SMALLEST_FACE)


@dataclass(frozen=True)
class SlidingDetector:
    """Searches a page at a working scale."""

    windows: WindowDetector

    def detect(self, picture: Page, min_face: int | None) -> list[Detection]:
        smallest = min_face or smallest_face(picture.size)
        if min(picture.size) < smallest / 2:
            return []
        whole = Box(0, 0, *picture.size)
        scale = min(max(_WORKING_FACE / smallest, math.sqrt(_WORKING_PIXELS / whole.area)), 1)
        working = read_scene(picture, whole, scale)
        grey = to_grey(working.pixels)
        sizes = range(3, search_bin_size(grey) + 1, 2)
        views = [grey, *(digital_binning(grey, size) for size in sizes)]
        found = (face for view in views for face in self.windows.detect(view, smallest * scale))
        placed = ((window.transformed(working.to_page), sure) for window, sure in distinct(found))
        return [Detection(window.box, sure, points_of(window)) for window, sure in placed]


@dataclass(frozen=True)
class LandmarkFitter:
    landmarker: Landmarker

    def detected(self, page: Page, detections: Sequence[Detection]) -> list[FoundFace]:
        starts = [(window_around(each.five_points), each.score) for each in detections]
        seen: dict[ScoredWindow, FoundFace] = {}
        # Smallest first: it needs the finest decode, which then serves the others.
        for start, confidence in sorted(starts, key=lambda face: face[0].size):
            scene = surroundings(page, start)
            fit = self._fit(scene, start, fit_detection)
            box = fit.window.box.intersection(Box(0, 0, *page.size))
            found = found_face(box, confidence, fit.landmarks, fit.window, scene)
            if box.area and (confidence >= _BEYOND_DOUBT or _may_be_skin(found)):
                seen[ScoredWindow(fit.window, confidence)] = found
        # Two detections can settle on one face.
        return [seen[face] for face in sorted(distinct(seen), key=lambda face: -face.window.size)]

    def in_box(self, page: Page, box: Box) -> FoundFace:
        return self._given(page, box, fit_drawn_box)

    def in_crop(self, page: Page) -> FoundFace:
        return self._given(page, Box(0, 0, *page.size), fit_crop)

    def _given(self, page: Page, box: Box, placing: _Placing) -> FoundFace:
        start = Window.from_box(box)
        fit = self._fit(surroundings(page, start), start, placing)
        return found_face(box, 1.0, fit.landmarks, fit.window, surroundings(page, fit.window))

    def _fit(self, scene: Scene, start: Window, placing: _Placing) -> Fit:
        """Fit landmarks in a scene. The start and the result are in the page's coordinates."""
        start = start.transformed(invert(scene.to_page))
        grey = even_tones(bin_face(to_grey(scene.pixels), start.box, "auto"))
        return placing(self.landmarker, grey, start).transformed(scene.to_page)


def _may_be_skin(face: FoundFace) -> bool:
    """Skin of any tone is redder than it is blue, unless the light turns all around it blue too.

    The detectors see no colour, so a badge or a pattern can look like a face to them.
    """

    def blueness(pixels: np.ndarray) -> float:
        return float(np.median((pixels[..., 2] + 8.0) / (pixels[..., 0] + 8.0)))

    middle = Window.from_box(face.inner_box).moved(0, 0, 0.5)
    inside = cv2.getRectSubPix(face.pixels, (math.ceil(middle.size),) * 2, (middle.x, middle.y))
    return blueness(inside) <= 1 or blueness(face.pixels[::4, ::4]) > _WARM
