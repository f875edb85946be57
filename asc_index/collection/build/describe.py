"""The unit of work of a build, and what any runner of it must offer."""

import io
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple, Protocol

from asc_index.collection.build.hashes import (
    CHANGED_WHILE_READ,
    Unreadable,
    digest_of,
    open_regular,
)
from asc_index.collection.build.walk import cause_of
from asc_index.errors import ImageError, MissingExtraError, ModelError
from asc_index.geometry import Box
from asc_index.pipeline import Pipeline
from asc_index.pipeline.records import FaceRecord, PhotoRecord

SAME_SPOT = 0.3  # the least overlap of two boxes around one face; detectors frame it differently


@dataclass(frozen=True)
class Task:
    path: str
    photo: bytes  # the digest that the content must have
    boxes: tuple[tuple[int, Box], ...] = ()  # pages and boxes to describe even if no face is found
    data: bytes | None = None  # the content, for a worker that cannot see `path`

    def open(self) -> BinaryIO:
        return open_regular(self.path) if self.data is None else io.BytesIO(self.data)


class Described(NamedTuple):
    record: PhotoRecord
    undetected: tuple[FaceRecord, ...] = ()  # the task's boxes that no detection covers


Outcome = Described | Unreadable


class Runner(Protocol):
    """Runs tasks somewhere. A bad file is an outcome; a future fails only if no file could pass."""

    def start(self, pipeline: Pipeline) -> int:
        """Get ready, and return how many tasks are worth having in flight."""

    def submit(self, task: Task) -> Future[Outcome]: ...

    def close(self) -> None:
        """Drop unfinished tasks and leave nothing running."""


def run_task(pipeline: Pipeline, task: Task, on_page: Callable[[], None] | None = None) -> Outcome:
    """Describe one photo."""
    try:
        with task.open() as file:
            outcome = _describe(pipeline, task, file, on_page)
            return outcome if digest_of(file) == task.photo else CHANGED_WHILE_READ
    except OSError as error:
        return Unreadable(cause_of(error), lasting=False)


def _describe(
    pipeline: Pipeline, task: Task, file: BinaryIO, on_page: Callable[[], None] | None
) -> Outcome:
    try:
        record = pipeline.describe_photo(file, task.path, on_page)
        undetected = []
        for page, box in task.boxes:
            found = (face.box for face in record.faces if face.page == page)
            if page >= len(record.sizes) or any(box.overlap(each) >= SAME_SPOT for each in found):
                continue
            if box.intersection(Box(0, 0, *record.sizes[page])).area * 2 > box.area:
                file.seek(0)
                undetected.append(pipeline.describe_box(file, page, box))
        return Described(record, tuple(undetected))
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
