"""Finding faces with YuNet: at any size, at any angle and in poor light."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from asc_index.faces.align import compose, invert, shrink
from asc_index.faces.window import Window
from asc_index.faces.yunet import Sighting, YuNet, surest
from asc_index.geometry import Box
from asc_index.imaging import Page, to_grey
from asc_index.imaging.binning import bin_face, digital_binning, search_bin_size
from asc_index.pipeline.finding import FivePointFitter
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

SMALLEST_FACE = 18  # pixels wide, by default, in a small photo
_FACES_ACROSS = 120  # and in a large one, which is searched that finely only if it seems to pay
_SEEN_FACE = 11  # the width down to which a scan finds faces
_FIRST_PIXELS = 500_000  # of a large page's first scan
_AT_THE_LIMIT = 13  # a hint's width in a scan
_CROWD = 2  # hints at the limit of sight that call for a finer scan
_TILE, _TILE_OVERLAP = 1280, 128
_OVERVIEW = 192  # the long side at which a face that fills the frame is sought

# YuNet's scores: worth a closer look, a face, and a face that needs no closer look.
_HINT, _FACE, _SURE = 0.4, 0.75, 0.86
_FAINT = 0.25  # worth a look if it is too small for the scan to see well
_LIKELY = 0.58  # a hint that is worth a finer scan, or that counts in a turned one
_TURNED_FACE = 0.84  # among so many angles, clutter scores higher too
_PORTRAIT = 0.6  # few things that fill half the frame look like a face
_TURN_MARGIN = 0.02  # by which another angle must beat the first
_PROMISING = 0.7  # a peek that is worth a glance
# A face's height: when many angles are tried, when it is judged, and when its points are placed.
_PEEK, _GLANCE, _CLOSE_UP = 32, 48, 64
_ENOUGH = 64  # a face's width from which a finer decode would tell no more of it
_TILTED = math.radians(25)
_ROTATIONS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}
_EIGHTHS = [eighths * math.pi / 4 for eighths in (1, -1, 2, -2, 3, -3, 4)]
# Where the face may lie in a given box, as a zoom: from the face alone to head and shoulders.
_IN_BOX = (1.1, 0.7, 1.5, 0.45)

_View = tuple[np.ndarray, np.ndarray, int]  # pixels, the transform to them, and a margin


def smallest_face(size: tuple[int, int]) -> float:
    """The width of the smallest face sought by default, in a page of this (width, height)."""
    usual = max(math.sqrt(size[0] * size[1]) / _FACES_ACROSS, SMALLEST_FACE)
    return min(usual, max(min(size) / 4, 8))


@dataclass(frozen=True)
class YuNetDetector:
    network: YuNet

    def detect(self, picture: Page, min_face: int | None) -> list[Detection]:
        smallest = min_face or smallest_face(picture.size)
        if min(picture.size) < smallest / 2:
            return []
        whole, finest = Box(0, 0, *picture.size), _SEEN_FACE / smallest
        first = math.sqrt(_FIRST_PIXELS / whole.area)
        # A scan that costs less than twice as much is better than a second one.
        scale = min(finest if finest**2 < 2 * first**2 else first, 2)
        # Second looks and most faces are read from the same decode, which costs a tenth more for
        # being twice as fine. In a video, a doubtful face gets another chance in the next frame.
        read = _halving_above(scale if picture.is_frame else 1.85 * scale)
        search = partial(self._search, is_upright=picture.is_upright)
        turns = [0, 1, 2, 3]  # quarters, to the left
        found, small = search(read_scene(picture, whole, read), scale / read, turns, True)
        # Small faces come in crowds, so a few at the limit of sight promise more below it.
        while scale < min(finest, 1) / 1.25 and (min_face or max(small.values()) >= _CROWD):
            if not min_face:  # a turn that was searched and showed no crowd is not searched again
                turns = [quarters for quarters in turns if small.get(quarters, _CROWD) >= _CROWD]
            scale = min(2 * scale, finest, 1)
            if min_face and 4 * scale >= finest:
                scale = min(finest, 1)
            read, small = _halving_above(scale), Counter()
            for tile in _tiles(whole, scale):
                faces, counts = search(read_scene(picture, tile, read), scale / read, turns, False)
                found += [face for face in faces if _is_whole_in(face, tile, whole)]
                small.update(counts)
        return [_detection(face) for face in surest(found) if face.width >= 0.9 * smallest]

    def _search(
        self, scene: Scene, zoom: float, turns: Sequence[int], whole_frame: bool, is_upright: bool
    ) -> tuple[list[Sighting], Counter[int]]:
        """A scene's faces in the page's frame, and each turn's hints at the limit of sight."""
        found: list[Sighting] = []
        small: Counter[int] = Counter()
        for pixels, to_page, factor in _exposures(scene, zoom):
            views = [(*shrink(pixels, factor), 0)]
            if whole_frame:
                overview, to_overview = shrink(views[0][0], _OVERVIEW / max(views[0][0].shape))
                views.append((overview, compose(to_overview, views[0][1]), 24))
            for quarters in turns:
                hints = self._scan(views, quarters)
                likely = [hint for hint in hints if hint.score >= _LIKELY]
                small[quarters] += sum(hint.width * factor < _AT_THE_LIMIT for hint in likely)
                hints = likely if quarters else hints
                faces = self._verified(pixels, factor, hints, is_turned=quarters > 0)
                found += [face.transformed(to_page) for face in faces]
                if not quarters and _stands_upright(faces, is_upright):
                    break
        return surest(found), small

    def _scan(self, views: Sequence[_View], quarters: int) -> list[Sighting]:
        """Hints of faces that lie at about this many quarter turns."""
        hints = []
        for small, to_small, margin in views:
            turned = cv2.rotate(small, _ROTATIONS[quarters]) if quarters else small
            middle, other = ((np.array(each.shape[1::-1]) - 1) / 2 for each in (small, turned))
            back = Window(middle[0], middle[1], 1, quarters * math.pi / 2).moved(*-other).matrix
            seen = self.network.scan(turned, _FAINT, margin)
            faces = [face for face in seen if face.score >= _HINT or face.width < _SEEN_FACE]
            hints += [face.transformed(back).transformed(invert(to_small)) for face in faces]
        return surest(hints)

    def _verified(
        self, pixels: np.ndarray, zoom: float, hints: Sequence[Sighting], is_turned: bool
    ) -> list[Sighting]:
        """Look again at each doubtful hint, at its own angle and then at the others."""
        faces = []
        trusts_angles = not is_turned and not any(self._is_inverted(pixels, f) for f in hints[:2])
        for hint in hints:
            if trusts_angles and hint.score >= _SURE and abs(hint.angle) < _TILTED:
                faces.append(hint)
                continue
            (again,) = self.network.look_at(pixels, [hint.window], _GLANCE)
            score = (hint.score + again.score) / 2 if again else 0
            if hint.height > _GLANCE:  # a glance shrinks it, and may miss what the scan saw
                score = max(score, hint.score)
            is_sure = again is not None and again.score >= _SURE
            best = again if again and is_sure else hint._replace(score=score)
            if hint.width * zoom >= _AT_THE_LIMIT and not (trusts_angles and is_sure):
                turned = self._at_best_angle(pixels, hint)
                if turned and turned.score >= max(_TURNED_FACE, score + _TURN_MARGIN):
                    best = turned
                elif turned:  # too weak to turn the face by, but evidence that there is one
                    best = best._replace(score=max(best.score, (hint.score + turned.score) / 2))
            is_portrait = best.height > min(pixels.shape[:2]) / 2
            if best.score >= (_TURNED_FACE if is_turned else _PORTRAIT if is_portrait else _FACE):
                faces.append(best)
        return faces

    def _at_best_angle(self, pixels: np.ndarray, hint: Sighting) -> Sighting | None:
        """Peek at the seven other angles, and look properly only at one that is promising."""
        turns = [hint.window.moved(0, 0, turn=turn) for turn in _EIGHTHS]
        peeks = self.network.look_at(pixels, turns, _PEEK)
        scores = [peek.score if peek else 0 for peek in peeks]
        if max(scores) < _PROMISING:
            return None
        return _best([*peeks, *self.network.look_at(pixels, [turns[np.argmax(scores)]], _GLANCE)])

    def _is_inverted(self, pixels: np.ndarray, hint: Sighting) -> bool:
        """YuNet is often sure of a face that is upside down, and takes its mouth for its eyes."""
        guesses = [hint.window.moved(0, 0, turn=turn) for turn in (0, math.pi)]
        upright, inverted = self.network.look_at(pixels, guesses, _PEEK)
        return bool(inverted and inverted.score >= max(upright.score if upright else 0, _FACE))


@dataclass(frozen=True)
class YuNetFitter(FivePointFitter):
    """Places the five points again, on full-size pixels with the face upright."""

    network: YuNet

    def cut_out(self, page: Page, face: Detection) -> FoundFace:
        window = window_around(face.five_points)
        scene = surroundings(page, window, _ENOUGH)
        seen = Sighting(0, np.array(face.box.centre), 0, max(face.box[2:]), face.five_points)
        closer = self._look(scene, [seen.window])
        points = face.five_points
        if closer and closer.score >= _PORTRAIT:
            # Two looks err in different ways, unless the first saw too little.
            points = (
                closer.points if closer.score > face.score + 0.06 else (points + closer.points) / 2
            )
        box = face.box.intersection(Box(0, 0, *page.size))
        return found_face(box, face.score, points, window_around(points), scene)

    def in_box(self, page: Page, box: Box) -> FoundFace:
        return self._given(page, box, _EIGHTHS)

    def in_crop(self, page: Page) -> FoundFace:
        return self._given(page, Box(0, 0, *page.size), ())

    def _given(self, page: Page, box: Box, turns: Sequence[float]) -> FoundFace:
        start = Window.from_box(box)
        scene = surroundings(page, start)
        best = self._look(scene, [start.moved(0, 0, zoom) for zoom in _IN_BOX])
        if turns and not (best and best.score >= _SURE):
            guesses = [start.moved(0, 0, zoom, turn) for zoom in _IN_BOX[:2] for turn in turns]
            turned = self._look(scene, guesses)
            if turned and turned.score >= max(
                _TURNED_FACE, best.score + _TURN_MARGIN if best else 0
            ):
                best = turned
        if best is None or best.score < _HINT:
            return super().cut_out(page, Detection(box, 1.0, points_of(start)))
        return replace(self.cut_out(page, _detection(best)), box=box, confidence=1.0)

    def _look(self, scene: Scene, guesses: Sequence[Window]) -> Sighting | None:
        inside = [guess.transformed(invert(scene.to_page)) for guess in guesses]
        pixels = bin_face(scene.pixels, inside[0].box, "auto")
        best = _best(self.network.look_at(pixels, inside, _CLOSE_UP))
        return best and best.transformed(scene.to_page)


def _stands_upright(faces: Sequence[Sighting], is_said_to: bool) -> bool:
    """With no sure upright face, or with many turned ones, a picture may lie on its side.

    A camera is believed unless faces contradict it: it cannot sense how a print on a table lies.
    """
    scores = [face.score for face in faces if abs(face.angle) < 2 * _TILTED]
    if is_said_to:
        return 2 * len(scores) >= len(faces)
    return 3 * len(scores) > 2 * len(faces) and max(scores) >= _SURE


def _best(faces: Sequence[Sighting | None]) -> Sighting | None:
    return max(filter(None, faces), key=lambda face: face.score, default=None)


def _detection(face: Sighting) -> Detection:
    left, top, right, bottom = np.rint(face.edges).astype(int).tolist()
    return Detection(Box(left, top, right - left, bottom - top), face.score, face.points)


def _halving_above(scale: float) -> float:
    """A decoder halves a picture for free, and any other factor is quicker after it."""
    return min(2.0 ** math.ceil(math.log2(scale)), 1)


def _exposures(scene: Scene, zoom: float) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
    """The scene, and if it is dark, binned too. Each with its way to the page, and its zoom."""
    yield scene.pixels, scene.to_page, zoom
    factor = _halving_above(zoom)  # binning is slow, and loses the finest detail anyway
    pixels, to_pixels = shrink(scene.pixels, factor)
    if (size := search_bin_size(to_grey(pixels[::4, ::4]))) > 1:
        to_page = compose(scene.to_page, invert(to_pixels))
        yield digital_binning(pixels, size), to_page, zoom / factor


def _tiles(whole: Box, scale: float) -> Iterator[Box]:
    """Overlapping parts of a page, so that a fine search of a giant one takes little memory."""
    # Multiples of 8 pixels can be cut from a reduced decode without resampling.
    side, step = 8 * math.ceil(_TILE / scale / 8), 8 * int((_TILE - _TILE_OVERLAP) / scale / 8)
    for top in range(0, max(whole.height - (side - step), 1), step):
        for left in range(0, max(whole.width - (side - step), 1), step):
            yield Box(left, top, side, side).intersection(whole)


def _is_whole_in(face: Sighting, tile: Box, whole: Box) -> bool:
    """A face at a tile's inner edge is whole in the next tile, or was found in a coarser scan."""
    around = _detection(face._replace(width=1.3 * face.width, height=1.3 * face.height)).box
    return around.intersection(tile) == around.intersection(whole)
