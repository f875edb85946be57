"""The unit of work of a build, and what any runner of it must offer."""

import io
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, BinaryIO, Protocol

import numpy as np

from asc_index.collection.catalog.stamps import NO_STAMP, is_unchanged
from asc_index.collection.describing.described import Described, OnStep, Version
from asc_index.collection.describing.video_work import describe_video
from asc_index.collection.media.files import CHANGED_WHILE_READ, Unreadable, digest_of, open_regular
from asc_index.collection.media.walk import cause_of
from asc_index.collection.tracing.face_pairs import EarlierFace, pair_by_place
from asc_index.collection.tracing.fingerprints import turn_between
from asc_index.errors import ImageError, MissingExtraError, ModelError
from asc_index.geometry import Box, Locator
from asc_index.imaging import Page, tried_pages
from asc_index.imaging.video import open_video
from asc_index.imaging.video_access import holds_video
from asc_index.pipeline import Pipeline
from asc_index.pipeline.preset import Detection
from asc_index.pipeline.records import FoundFace, PhotoRecord

if TYPE_CHECKING:
    from asc_index.collection.tracing.seeker import Seeker


@dataclass
class Advance:
    share: float = 0.0  # of a video that has been read


@dataclass(frozen=True)
class Task:
    path: str
    photo: bytes  # the digest that the content must have
    versions: tuple[Version, ...] = ()
    data: bytes | None = None  # the content, for a worker that cannot see `path`
    orientation: int | None = None  # a sidecar's
    stamp: bytes = NO_STAMP  # the file's when it was hashed, if no change could leave it the same
    advance: Advance = field(default_factory=Advance, compare=False)  # a runner may keep it current

    def open(self) -> BinaryIO:
        return open_regular(self.path) if self.data is None else io.BytesIO(self.data)

    def is_untouched(self) -> bool:
        """Whether the file need not be hashed again, by the rule that lets a build skip one."""
        if self.data is None and self.stamp != NO_STAMP:
            with suppress(OSError):  # it may have been moved since it was opened
                return is_unchanged(self.path, os.stat(self.path), self.stamp)
        return False


Outcome = Described | Unreadable


class Runner(Protocol):
    """Runs tasks somewhere. A bad file is an outcome; a future fails only if no file could pass."""

    def start(self, pipeline: Pipeline) -> int:
        """Get ready, and return how many tasks are worth having in flight."""

    def submit(self, task: Task) -> Future[Outcome]: ...

    def close(self) -> None:
        """Drop unfinished tasks and leave nothing running."""


def run_task(pipeline: Pipeline, task: Task, on_step: OnStep = lambda share: None) -> Outcome:
    """Describe one photo or video. `on_step` is called between pages, and during any long work."""
    try:
        with task.open() as file:
            outcome = _outcome(pipeline, task, file, on_step)
            is_same = task.is_untouched() or digest_of(file, partial(on_step, 1)) == task.photo
            return outcome if is_same else CHANGED_WHILE_READ
    except OSError as error:
        return Unreadable(cause_of(error), lasting=False)


def _outcome(pipeline: Pipeline, task: Task, file: BinaryIO, on_step: OnStep) -> Outcome:
    try:
        if holds_video(file, task.path):
            with open_video(file, task.path) as video:
                return describe_video(pipeline, video, task.photo, task.versions, on_step)
        described = Described(PhotoRecord((), ()), task.orientation)
        for page in tried_pages(file, task.path, task.orientation):
            if described.record.sizes:
                on_step(0)
            _PageWork(pipeline, task, page, described, partial(on_step, 0)).run()
        return described
    except ImageError as error:
        return Unreadable(error.reason)
    except MissingExtraError as error:
        return Unreadable(str(error))
    except MemoryError:
        return Unreadable("not enough memory to read it", lasting=False)
    except (ModelError, OSError):
        raise
    except Exception as error:  # one strange file must not end a night's build
        return Unreadable(f"unexpected {type(error).__name__}: {error}", lasting=False)


@dataclass
class _PageWork:
    """Adds one page to a description."""

    pipeline: Pipeline
    task: Task
    page: Page
    described: Described
    on_step: Callable[[], None]

    def run(self) -> None:
        page, described, finder = self.page, self.described, self.pipeline.finder
        detections = [] if finder.cropped else finder.detector.detect(page, finder.min_face)
        if not described.record.sizes:  # now, before a small face asks for a finer decode
            described.look_at(page)
        self._found = (
            finder.find(page) if finder.cropped else finder.fitter.detected(page, detections)
        )
        faces = self.pipeline.describe_faces(self._found, page.number)
        described.record = described.record.with_page(page.number, page.size, faces)
        for version in self.task.versions:
            for number in sorted({face.locator.page for face in version.faces}):
                self._follow(
                    version, number, [f for f in version.faces if f.locator.page == number]
                )

    def _follow(self, version: Version, number: int, faces: list[EarlierFace]) -> None:
        """Find the faces of one page of an earlier version on this page."""
        entry, page, task = version.entry, self.page, self.task
        is_same_file = version.photo == task.photo and entry.orientation == task.orientation
        if number != page.number:  # pages may have been taken out, or put in
            faces = [face for face in faces if face.face not in self.described.places]
        if not faces or (is_same_file and number != page.number):
            return
        is_same_size = entry.sizes[number] == page.size
        if is_same_file and (is_same_size or self._stand_still(faces)):
            boxes = {face.face: face.locator.box for face in faces}
            missed = list(self._missed(version, faces, boxes))
            seeker = self._seeker(page.size, missed)
            seeker.assume(0)
            traces = seeker.traces()
        else:
            seeker = self._seeker(entry.sizes[number], faces)
            self._search(seeker, version, number)
            traces = seeker.traces()
            boxes = {face: trace.box for face, trace in traces.items()}
            missed = list(self._missed(version, faces, boxes))
            if number == page.number and traces and (matrix := seeker.matrix()) is not None:
                self.described.maps[version.photo, number] = matrix
        self.described.places |= {face: Locator(page.number, box) for face, box in boxes.items()}
        for face in (each.face for each in missed):
            self.on_step()
            points = traces[face].five_points if face in traces else None
            found = self._cut_out(boxes[face], points)
            self.described.undetected[face] = self.pipeline.describe_face(found, page.number)

    def _stand_still(self, faces: Sequence[EarlierFace]) -> bool:
        """A page's size changes with a repair, which leaves its boxes right, or with a decoder."""
        seeker = self._seeker(self.page.size, faces)
        seeker.assume(0)
        return bool(seeker.traces()) or not any(face.crop for face in faces)

    def _seeker(self, size: tuple[int, int], faces: Sequence[EarlierFace]) -> "Seeker":
        from asc_index.collection.tracing.seeker import Seeker

        return Seeker(self.page, size, faces, self.on_step)

    def _search(self, seeker: "Seeker", version: Version, number: int) -> None:
        if number != self.page.number:
            seeker.try_detections(self._found)
            return
        pictures = (version.entry.picture, self.described.picture) if number == 0 else (b"", b"")
        if (turn := turn_between(*pictures)) is not None:
            seeker.assume(turn)
        elif number == 0 and not any(pictures) and version.entry.sizes[0] == self.page.size:
            seeker.assume(0)  # both are too plain to show a turn
        elif not all(pictures):
            seeker.try_whole()
        seeker.try_detections(self._found)
        seeker.try_everywhere()

    def _missed(
        self, version: Version, faces: Sequence[EarlierFace], boxes: dict[int, Box]
    ) -> Iterator[EarlierFace]:
        """The faces that must survive, have a place, and have no detection there."""
        kept = [face for face in faces if face.must_survive and face.face in boxes]
        detected = [Locator(0, face.box) for face in self._found]
        sizes = () if version.entry.tombstones else (self.page.size,)
        pairs = pair_by_place([Locator(0, boxes[face.face]) for face in kept], detected, sizes)
        return (face for position, face in enumerate(kept) if position not in pairs.values())

    def _cut_out(self, box: Box, five_points: np.ndarray | None) -> FoundFace:
        """Known points keep a face upright that now lies on its side."""
        finder = self.pipeline.finder
        known = [] if five_points is None else [Detection(box, 1.0, five_points)]
        found = finder.fitter.detected(self.page, known)
        return replace(found[0], box=box) if found else finder.at_box(self.page, box)
