"""From a page to its faces: detect at a working scale, then look closely at full-size pixels."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from asc_index.errors import InputError
from asc_index.faces.align import compose, invert, resizing
from asc_index.faces.asm import ActiveShapeModel
from asc_index.faces.cascade import Cascade
from asc_index.faces.gradients import even_tones
from asc_index.faces.hog import HogDetector, HogFilters
from asc_index.faces.placing import fit_crop, fit_detection, fit_drawn_box
from asc_index.faces.regression import RegressionLandmarker
from asc_index.faces.shape import five_points
from asc_index.faces.viola_jones import ViolaJonesDetector
from asc_index.faces.window import Detection, Detector, Fit, Landmarker, Window, distinct
from asc_index.geometry import Box
from asc_index.imaging import Page, to_grey
from asc_index.imaging.binning import bin_face, digital_binning, needed_bin_size
from asc_index.modelstore.cache import read_cached, write_cached
from asc_index.pipeline.models import ASM_FILE, DETECTOR_FILE, LANDMARKS_FILE, model_bytes

SMALLEST_FACE = 36  # pixels, by default, in a small photo
DESCRIBED_FACE = 128  # a larger face is shrunk to this width; no descriptor reads finer
SURROUNDINGS = 2.5  # face widths: room for a hat, hair and a tie
_FACES_ACROSS = 30
_WORKING_FACE = 28  # a page is shrunk for searching until its smallest face is this wide...
_WORKING_PIXELS = 700_000  # ...or it has only this many pixels
_WIDEST_BIN = 5
_BEYOND_DOUBT = 0.9  # with this confidence, a face may have any colour
_WARM = 0.8  # blue as a share of red


@dataclass(frozen=True, eq=False)
class FoundFace:
    """A face with its surroundings. Points are (x, y) in `pixels`."""

    box: Box  # in full-size pixels of the page, and inside it
    confidence: float  # from 0 to 1; 1 for a face that the user pointed out
    pixels: np.ndarray  # RGB, turned by quarter turns to be nearest upright
    landmarks: np.ndarray  # (68, 2) float32
    to_page: np.ndarray  # (2, 3): from `pixels` to the full-size page
    inner_box: Box  # the face in `pixels`

    @property
    def five_points(self) -> np.ndarray:
        """(5, 2): the viewer's left eye, right eye, nose tip, left and right mouth corner."""
        return five_points(self.landmarks)


class _Scene(NamedTuple):
    pixels: np.ndarray
    to_page: np.ndarray


_Fitter = Callable[[Landmarker, np.ndarray, Window], Fit]


def smallest_face(size: tuple[int, int]) -> float:
    """The width of the smallest face sought by default, in a page of this (width, height).

    It is a thirtieth of the side of a square of the same area, and no less than 36 pixels, so
    searching a large page costs the same whatever its size or shape.
    """
    return max(math.sqrt(size[0] * size[1]) / _FACES_ACROSS, SMALLEST_FACE)


@dataclass(frozen=True)
class FaceFinder:
    """Finds faces and their landmarks. Threads may share it.

    `min_face` is the smallest face to seek, in full-size pixels. With `cropped`, each page is
    taken to be one upright face and nothing is detected.
    """

    detector: Detector
    landmarker: Landmarker
    min_face: int | None = None
    cropped: bool = False

    def find(self, page: Page) -> list[FoundFace]:
        """Every face of the page, largest first."""
        whole = Box(0, 0, *page.size)
        if self.cropped:
            return [self._given(page, whole, fit_crop)]
        seen: dict[Detection, FoundFace] = {}
        # Smallest first: it needs the finest decode, which then serves the others.
        for start, confidence in sorted(self._detect(page), key=lambda face: face.window.size):
            scene = _surroundings(page, start)
            fit = self._fit(scene, start, fit_detection)
            box = fit.window.box.intersection(whole)
            found = _found_face(box, confidence, fit, scene)
            if box.area and (confidence >= _BEYOND_DOUBT or _may_be_skin(found)):
                seen[Detection(fit.window, confidence)] = found
        # Two detections can settle on one face.
        return [seen[face] for face in sorted(distinct(seen), key=lambda face: -face.window.size)]

    def at_box(self, page: Page, box: Box) -> FoundFace:
        """The face in a box that a user drew, tightly or loosely. Nothing is detected."""
        inside = box.intersection(Box(0, 0, *page.size))
        if not inside.area:
            width, height = page.size
            raise InputError(
                f"the box {list(box)} covers nothing of {page.name}, which is {width} x {height}"
            )
        return self._given(page, inside, fit_drawn_box)

    def _detect(self, page: Page) -> list[Detection]:
        """Search the page at its working scale. The windows are in the page's coordinates."""
        smallest = self.min_face or smallest_face(page.size)
        if min(page.size) < smallest / 2:
            return []
        whole = Box(0, 0, *page.size)
        scale = min(max(_WORKING_FACE / smallest, math.sqrt(_WORKING_PIXELS / whole.area)), 1)
        working, to_page = _read(page, whole, scale)
        grey = to_grey(working)
        # Noise hides the faces of a dark page, and binning hides its small ones: look both ways.
        widest = min(needed_bin_size(grey), _WIDEST_BIN)
        views = [grey, *(digital_binning(grey, size) for size in range(3, widest + 1, 2))]
        found = (face for view in views for face in self.detector.detect(view, smallest * scale))
        return [Detection(window.transformed(to_page), sure) for window, sure in distinct(found)]

    def _given(self, page: Page, box: Box, fitter: _Fitter) -> FoundFace:
        start = Window.from_box(box)
        fit = self._fit(_surroundings(page, start), start, fitter)
        return _found_face(box, 1.0, fit, _surroundings(page, fit.window))

    def _fit(self, scene: _Scene, start: Window, fitter: _Fitter) -> Fit:
        """Fit landmarks in a scene. The start and the result are in the page's coordinates."""
        start = start.transformed(invert(scene.to_page))
        grey = even_tones(bin_face(to_grey(scene.pixels), start.box, "auto"))
        return fitter(self.landmarker, grey, start).transformed(scene.to_page)


def _read(page: Page, box: Box, scale: float) -> _Scene:
    pixels = page.region(box, scale)
    to_page = resizing(box.width / pixels.shape[1], box.height / pixels.shape[0])
    to_page[:, 2] += box.left, box.top
    return _Scene(pixels, to_page)


def _surroundings(page: Page, face: Window) -> _Scene:
    box = face._replace(size=max(face.size * SURROUNDINGS, 8)).box
    return _read(page, box, min(DESCRIBED_FACE / face.size, 1))


def _found_face(box: Box, confidence: float, fit: Fit, scene: _Scene) -> FoundFace:
    """Turn a square scene upright without resampling it, and express the fit in it."""
    quarters = round(fit.window.angle / (math.pi / 2))
    centre = (len(scene.pixels) - 1) / 2
    unturn = invert(Window(centre, centre, 1).matrix)
    turn = compose(Window(centre, centre, 1, quarters * math.pi / 2).matrix, unturn)
    to_page = compose(scene.to_page, turn)
    landmarks, window, _ = fit.transformed(invert(to_page))
    pixels = np.ascontiguousarray(np.rot90(scene.pixels, quarters))
    return FoundFace(box, confidence, pixels, landmarks.astype(np.float32), to_page, window.box)


def _may_be_skin(face: FoundFace) -> bool:
    """Skin of any tone is redder than it is blue, unless the light turns all around it blue too.

    The detectors see no colour, so a badge or a pattern can look like a face to them.
    """

    def blueness(pixels: np.ndarray) -> float:
        return float(np.median((pixels[..., 2] + 8.0) / (pixels[..., 0] + 8.0)))

    middle = Window.from_box(face.inner_box).moved(0, 0, 0.5)
    inside = cv2.getRectSubPix(face.pixels, (math.ceil(middle.size),) * 2, (middle.x, middle.y))
    return blueness(inside) <= 1 or blueness(face.pixels[::4, ::4]) > _WARM


def make_finder(
    preset: str, models: Mapping[str, bytes], min_face: int | None = None, cropped: bool = False
) -> FaceFinder:
    """A preset's finder: Viola-Jones and the ASM for `paper`, else HOG and regressed landmarks."""
    if preset == "paper":
        asm = ActiveShapeModel.from_bytes(model_bytes(models, ASM_FILE), ASM_FILE)
        return FaceFinder(ViolaJonesDetector(), asm, min_face, cropped)
    cascade = Cascade.from_bytes(model_bytes(models, DETECTOR_FILE), DETECTOR_FILE)
    landmarker = RegressionLandmarker.from_bytes(
        model_bytes(models, LANDMARKS_FILE), LANDMARKS_FILE
    )
    return FaceFinder(HogDetector(cascade, landmarker, _FILTERS), landmarker, min_face, cropped)


def _remembered(name: str, make: Callable[[], bytes]) -> bytes:
    data = read_cached(name)
    if data is None:
        data = make()
        write_cached(name, data)
    return data


_FILTERS = HogFilters(_remembered)
