"""Follow faces through a video's samples, so that one appearance becomes one face."""

import math
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import cv2
import numpy as np

from asc_index.geometry import SAME_SPOT, Box, Span, pair_best_first
from asc_index.imaging import Page
from asc_index.imaging.video import Frame
from asc_index.pipeline.face_views import THUMBNAIL_POINTS, THUMBNAIL_SIDE, framed
from asc_index.pipeline.records import FaceRecord, FoundFace
from asc_index.pipeline.small_frames import SmallFrame, colours_of, differ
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
_POOR = 0.3  # the quality under which a face in that place cannot prove to be another's
_NEAR = 1.0  # face widths between two samples
_UNCHANGED = 0.93  # the correlation of two pictures of a face that need not both be described
_SURE = 0.86  # the detector's confidence in a face that counts although it was seen only once
_GLANCE = 32  # pixels


@dataclass(eq=False)
class _View:
    """A face in one sample."""

    time: float
    found: FoundFace
    record: FaceRecord | None = None  # None while it looks as it did when it was last described

    @cached_property
    def colours(self) -> np.ndarray:
        """Of its surroundings, which a cut changes."""
        return colours_of(self.found.pixels[::4, ::4])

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
    place: tuple[SmallFrame, Box]  # where it was last detected or followed
    end: float = math.inf
    missed: int = 0
    seen: int = 0  # in so many samples, detected or followed
    best: list[tuple[float, float, FaceRecord]] = field(default_factory=list)  # weight and time
    trail: list[tuple[float, Box]] = field(default_factory=list)

    def move_to(self, sample: SmallFrame, box: Box) -> None:
        self.place, self.missed, self.end = (sample, box), 0, math.inf
        self.seen += 1

    def add(self, view: _View, sample: SmallFrame) -> None:
        self.last = view
        self.move_to(sample, view.found.box)
        self.trail.append((view.time, view.found.box))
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
        self._faces: list[FaceRecord] = []
        self._count, self._time = 0, 0.0
        self._shot: deque[SmallFrame] = deque(maxlen=_LOOK_BACK)  # the latest, since any cut
        self._lies_sideways = False

    def add(self, frame: Frame) -> None:
        time, page = frame
        change = round(time - min((time - self._time) / 2, _REACH), 3) if self._count else 0.0
        found = self._find(page)
        views, sample = [_View(time, face) for face in found], SmallFrame.of(page, change, found)
        if is_cut := bool(self._shot) and differ(sample.colours, self._shot[-1].colours):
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
                start = self._start_of(*place)
                self._open.append(_Track(start, view, view, place, seen=int(start < change)))
            links.get(view, self._open[-1]).add(view, sample)
        self._shot.append(sample)
        self._count, self._time = self._count + 1, time

    def finish(self, end: float) -> list[FaceRecord]:
        """A face for each appearance, in the order of their starts."""
        for track in self._open:
            track.end = min(track.end, round(max(end, self._time + 0.001), 3))
        self._close(self._open)
        kept = [face for face in self._faces if not _interrupts(face, self._faces)]
        return sorted(_with_company(kept), key=lambda face: (face.span, face.box))

    def _start_of(self, sample: SmallFrame, box: Box) -> float:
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
        known = [track.face() for track in tracks]
        examples = [each.example for each in (*records, *known)]
        chances = self._pipeline.ranker.compare(examples)[1][: len(new), len(new) :]
        fits = []
        for (row, column), chance in np.ndenumerate(chances):
            view, last = new[row], tracks[column].last
            is_elsewhere = differ(view.colours, last.colours)
            has_stayed = view.is_near(last) and not (is_cut or is_elsewhere)
            is_poor = min(records[row].quality, known[column].quality) < _POOR
            least = (0 if is_poor else _STAYED) if has_stayed else _MOVED
            if chance >= least and not (is_cut and is_elsewhere):
                fits.append((chance + has_stayed, row, column))
        return links | {new[row]: tracks[column] for row, column in pair_best_first(fits).items()}

    def _close(self, tracks: Sequence[_Track]) -> None:
        """A doubtful face in one sample of several is more often a blur or a pattern."""
        self._faces += [
            track.face()
            for track in tracks
            if track.seen > 1 or track.last.found.confidence >= _SURE or self._count == 1
        ]
        self._open = [track for track in self._open if track not in tracks]
        if len(self._faces) > MOST_FACES:
            self._faces.sort(key=lambda each: -len(each.trail))
            del self._faces[MOST_FACES:]


def _is_replaced(track: _Track, links: Mapping[_View, _Track]) -> bool:
    """Whether somebody who came as this face went is seen in its place for the second time."""
    return any(
        other.start >= track.end and view.found.confidence >= _SURE and view.is_near(track.last)
        for view, other in links.items()
    )


def _interrupts(face: FaceRecord, faces: Sequence[FaceRecord]) -> bool:
    """Whether a face that was seen once is another's, half hidden, in a gap of that one's track."""
    (time, box), *later = face.trail
    around = (each for each in faces if each.trail[0][0] < time < each.trail[-1][0])
    nearest = (min(each.trail, key=lambda seen: abs(seen[0] - time)) for each in around)
    return not later and any(
        at != time and box.overlap(there) >= SAME_SPOT for at, there in nearest
    )


def _with_company(faces: Sequence[FaceRecord]) -> Iterator[FaceRecord]:
    """Give each face a moment at which it is seen, and which as many as possible share."""
    moment = -1
    for span, face in sorted(((f.span, f) for f in faces if f.span), key=lambda e: e[0].end):
        if round(1000 * span.start) > moment:
            moment = round(1000 * span.end) - 1
        yield replace(face, moment=moment)
