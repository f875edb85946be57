"""Follow faces through a video's samples, so that one appearance becomes one face."""

import math
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from asc_index.geometry import SAME_SPOT, Box, Span
from asc_index.imaging import Page, to_grey
from asc_index.imaging.video import Frame
from asc_index.pipeline.face_views import THUMBNAIL_POINTS, THUMBNAIL_SIDE, framed
from asc_index.pipeline.records import FaceRecord, FoundFace
from asc_index.pipeline.stages import Pipeline

MOST_FACES = 5000  # of one video; the longest appearances are kept
BEST_VIEWS = 3

_FACES_ACROSS, _SMALLEST_FACE = 40, 18  # the least width sought: by the frame, and in pixels
_ALL_TURNS_EVERY = 10  # samples; a few videos lie on their side with no flag to say so
_MOST_MISSED = 2  # samples in a row, as behind a hand
_LOOK_BACK = 5  # samples
_REACH = 0.6  # seconds before a sample, at most, at which what it shows is taken to begin
# The chance of being a track's person that a face needs: in the track's place, and elsewhere.
_STAYED, _MOVED = 0.1, 0.5
_NEAR = 1.0  # face widths between two samples
_CUT, _GONE = 0.3, 0.55  # the share of colours that are new: in a frame, and around a missed head
_UNCHANGED = 0.93  # the correlation of two pictures of a face that need not both be described
_SURE = 0.86  # the detector's confidence in a face that counts although it was seen only once
_FOLLOWED = 0.8  # the correlation at which a head is still there, although the detector missed it
_GLANCE, _SMALL_FRAME = 32, 480  # pixels
_BLUR = 6 * np.eye(8) + np.eye(8, k=1) + np.eye(8, k=-1)


@dataclass(eq=False)
class _Sample:
    """A small copy of a frame."""

    since: float  # when what it shows is taken to have begun
    scale: float
    rgb: np.ndarray
    taken: list[Box]  # by faces, at full size

    @classmethod
    def of(cls, page: Page, since: float, faces: Sequence[FoundFace]) -> Self:
        small = page.view(scale := min(_SMALL_FRAME / max(page.size), 1))
        return cls(since, scale, small, [face.box for face in faces])

    @cached_property
    def colours(self) -> np.ndarray:
        return _colours(self.rgb[::4, ::4])

    def part(self, box: Box, zoom: float) -> tuple[np.ndarray, Box]:
        """The pixels around a full-size box, and where they lie in this copy."""
        box = box.scaled(self.scale)
        x, y = (round(side * (zoom - 1) / 2) + 1 for side in box[2:])
        wider = Box(box.left - x, box.top - y, box.width + 2 * x, box.height + 2 * y)
        at = wider.intersection(Box(0, 0, *self.rgb.shape[1::-1]))
        return self.rgb[at.top : at.bottom, at.left : at.right], at

    def has_lost(self, source: "_Sample", box: Box) -> bool:
        """Whether more has changed around a head than a hand could hide."""
        before, now = (_colours(each.part(box, 3)[0]) for each in (source, self))
        return _differ(before, now, _GONE)

    def follow(self, source: "_Sample", box: Box) -> Box | None:
        """Take the place to which a head in another sample has moved, if it is here and free."""
        (pattern, head), (window, near) = source.part(box, 1.4), self.part(box, 3)
        if self.rgb.shape != source.rgb.shape or not head.area or to_grey(pattern).std() < 2:
            return None
        scores = cv2.matchTemplate(to_grey(window), to_grey(pattern), cv2.TM_CCOEFF_NORMED)
        _, best, _, (x, y) = cv2.minMaxLoc(scores)
        moved = box._replace(
            left=box.left + round((near.left + x - head.left) / self.scale),
            top=box.top + round((near.top + y - head.top) / self.scale),
        )
        if best < _FOLLOWED or any(moved.overlap(each) >= SAME_SPOT for each in self.taken):
            return None
        self.taken.append(moved)
        return moved


@dataclass(eq=False)
class _View:
    """A face in one sample."""

    time: float
    found: FoundFace
    record: FaceRecord | None = None  # None while it looks as it did when it was last described

    @cached_property
    def colours(self) -> np.ndarray:
        """Of its surroundings, which a cut changes."""
        return _colours(self.found.pixels[::4, ::4])

    @cached_property
    def glance(self) -> np.ndarray:
        """The middle of the aligned face, with a mean of 0 and a length of 1."""
        face = framed(self.found, THUMBNAIL_POINTS, THUMBNAIL_SIDE, 128)[32:96, 32:96]
        small = cv2.resize(face, (_GLANCE, _GLANCE), interpolation=cv2.INTER_AREA)
        grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY).astype(np.float32)
        detail = (grey - cv2.blur(grey, (9, 9))).ravel()  # all faces share the broad shading
        return np.asarray(detail / max(float(np.linalg.norm(detail)), 1e-6))

    def is_near(self, other: "_View") -> bool:
        one, two = self.found.box, other.found.box
        small, large = sorted((max(one[2:]), max(two[2:])))
        return large < 1.6 * small and math.dist(one.centre, two.centre) < _NEAR * large


@dataclass(eq=False)
class _Track:
    start: float
    last: _View
    described: _View  # the latest that has a record
    place: tuple[_Sample, Box]  # where it was last detected or followed
    end: float = math.inf
    missed: int = 0
    confidence: float = 0.0
    best: list[tuple[float, float, FaceRecord]] = field(default_factory=list)  # weight and time
    trail: list[tuple[float, Box]] = field(default_factory=list)

    def move_to(self, sample: _Sample, box: Box) -> None:
        self.place, self.missed, self.end = (sample, box), 0, math.inf

    def add(self, view: _View, sample: _Sample) -> None:
        self.last = view
        self.move_to(sample, view.found.box)
        self.trail.append((view.time, view.found.box))
        self.confidence = max(self.confidence, view.found.confidence)
        if view.record:
            self.described = view
            weight = max(view.record.quality * view.found.confidence, 1e-3)
            self.best.append((weight, view.time, view.record))
            self.best = sorted(self.best, key=lambda each: -each[0])[:BEST_VIEWS]

    def face(self) -> FaceRecord:
        """The best view, with the weighted mean of the best vectors. Codewords have no mean."""
        _, time, record = self.best[0]
        if record.vector is not None:
            mean = np.sum([weight**2 * each.description for weight, _, each in self.best], axis=0)
            record = replace(record, vector=(mean / np.linalg.norm(mean)).astype(np.float32))
        return replace(record, span=Span(self.start, self.end, time), trail=tuple(self.trail))


class Tracker:
    """Takes a video's samples in order. It keeps pixels only of the faces that are in view."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._open: list[_Track] = []
        self._faces: list[tuple[FaceRecord, float]] = []  # each with the detector's confidence
        self._count, self._time = 0, 0.0
        self._shot: deque[_Sample] = deque(maxlen=_LOOK_BACK)  # the latest, since any cut
        self._lies_sideways = False

    def add(self, frame: Frame) -> None:
        time, page = frame
        change = round(time - min((time - self._time) / 2, _REACH), 3) if self._count else 0.0
        found = self._find(page)
        views, sample = [_View(time, face) for face in found], _Sample.of(page, change, found)
        if is_cut := bool(self._shot) and _differ(sample.colours, self._shot[-1].colours):
            self._shot.clear()
        links = self._link(views, is_cut)
        for track in self._open:
            if track in links.values():
                continue
            if not is_cut and (box := sample.follow(*track.place)):
                track.move_to(sample, box)
            else:
                track.end = min(track.end, change)
                is_over = is_cut or sample.has_lost(*track.place) or _is_replaced(track, links)
                track.missed = _MOST_MISSED + 1 if is_over else track.missed + 1
        self._close([track for track in self._open if track.missed > _MOST_MISSED])
        for view in views:
            if view not in links:
                place = sample, view.found.box
                self._open.append(_Track(self._start_of(*place), view, view, place))
            links.get(view, self._open[-1]).add(view, sample)
        self._shot.append(sample)
        self._count, self._time = self._count + 1, time

    def finish(self, end: float) -> list[FaceRecord]:
        """A face for each appearance, in the order of their starts."""
        for track in self._open:
            track.end = min(track.end, round(max(end, self._time + 0.001), 3))
        self._close(self._open)
        faces = [face for face, _ in self._faces]
        lasting = [face for face in faces if len(face.trail) > 1]
        glimpses = [
            face
            for face, confidence in self._faces
            if len(face.trail) == 1
            and (confidence >= _SURE or self._count == 1)
            and not any(_interrupts(face, other) for other in lasting)
        ]
        kept = (lasting + glimpses)[:MOST_FACES]
        return sorted(_with_company(kept), key=lambda face: (face.span, face.box))

    def _start_of(self, sample: _Sample, box: Box) -> float:
        """A new face may have been there for a while before the detector saw it."""
        for earlier in reversed(self._shot):
            if (before := earlier.follow(sample, box)) is None:
                break
            sample, box = earlier, before
        return sample.since

    def _find(self, page: Page) -> list[FoundFace]:
        finder = self._pipeline.finder
        usual = max(round(math.sqrt(math.prod(page.size)) / _FACES_ACROSS), _SMALLEST_FACE)
        page.is_frame = True
        page.is_upright = not self._lies_sideways and self._count % _ALL_TURNS_EVERY > 0
        found = replace(finder, min_face=finder.min_face or usual).find(page)
        if found and not page.is_upright:
            self._lies_sideways = all(face.to_page[0, 0] < 1e-3 for face in found)
        return found

    def _link(self, views: Sequence[_View], is_cut: bool) -> dict[_View, _Track]:
        """Each view's track, if it has one. Only the views that have changed are described."""
        links: dict[_View, _Track] = {}
        for view in () if is_cut else views:
            for track in self._open:
                is_free = track not in links.values() and view.is_near(track.last)
                if is_free and view.glance @ track.described.glance >= _UNCHANGED:
                    links[view] = track
                    break
        new = [view for view in views if view not in links]
        records = self._pipeline.describe_faces([view.found for view in new])
        for view, record in zip(new, records, strict=True):
            view.record = record
        tracks = [track for track in self._open if track not in links.values()]
        if not (new and tracks):
            return links
        examples = [each.example for each in (*records, *(track.face() for track in tracks))]
        chances = self._pipeline.ranker.compare(examples)[1][: len(new), len(new) :]
        fits = np.zeros(chances.shape)
        for (row, column), chance in np.ndenumerate(chances):
            view, last = new[row], tracks[column].last
            is_elsewhere = _differ(view.colours, last.colours)
            has_stayed = view.is_near(last) and not (is_cut or is_elsewhere)
            if chance >= (_STAYED if has_stayed else _MOVED) and not (is_cut and is_elsewhere):
                fits[row, column] = chance + has_stayed
        pairs = zip(*linear_sum_assignment(fits, maximize=True), strict=True)
        return links | {new[row]: tracks[column] for row, column in pairs if fits[row, column]}

    def _close(self, tracks: Sequence[_Track]) -> None:
        self._faces += [(track.face(), track.confidence) for track in tracks]
        self._open = [track for track in self._open if track not in tracks]
        if len(self._faces) > MOST_FACES:
            self._faces.sort(key=lambda each: -len(each[0].trail))
            del self._faces[MOST_FACES:]


def _is_replaced(track: _Track, links: Mapping[_View, _Track]) -> bool:
    """Whether somebody who came as this face went is seen in its place for the second time."""
    return any(
        other.start >= track.end and view.found.confidence >= _SURE and view.is_near(track.last)
        for view, other in links.items()
    )


def _interrupts(glimpse: FaceRecord, other: FaceRecord) -> bool:
    """Whether a face that was seen once is another's, half hidden, in a gap of that one's track."""
    [(time, box)] = glimpse.trail
    if not (other.span and other.span.start < time < other.span.end):
        return False
    at, there = min(other.trail, key=lambda each: abs(each[0] - time))
    return at != time and box.overlap(there) >= SAME_SPOT


def _with_company(faces: Sequence[FaceRecord]) -> Iterator[FaceRecord]:
    """Give each face a moment at which it is seen, and which as many as possible share."""
    moment = -1
    for span, face in sorted(((f.span, f) for f in faces if f.span), key=lambda e: e[0].end):
        if round(1000 * span.start) > moment:
            moment = round(1000 * span.end) - 1
        yield replace(face, moment=moment)


def _colours(rgb: np.ndarray) -> np.ndarray:
    """A histogram. It is blurred, so that a change of exposure moves little of it."""
    counts = cv2.calcHist([np.ascontiguousarray(rgb)], [0, 1, 2], None, [8] * 3, [0, 256] * 3)
    for _ in range(3):
        counts = np.tensordot(counts, _BLUR, (0, 0))
    return np.asarray(counts / max(counts.sum(), 1))


def _differ(one: np.ndarray, other: np.ndarray, least: float = _CUT) -> bool:
    """Whether two histograms are of different shots."""
    return bool(np.abs(one - other).sum() / 2 > least)
