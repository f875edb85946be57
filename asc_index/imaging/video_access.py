"""A video's header and single frames, which a child process reads for whoever asks."""

import os
from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec
from typing import TypeVar

import numpy as np

from asc_index.errors import ImageError, MissingExtraError
from asc_index.imaging.formats import SIGNATURE_BYTES, is_video
from asc_index.imaging.page import Page, blaming
from asc_index.imaging.reading import name_of, open_page
from asc_index.imaging.source import FileSource, opened
from asc_index.imaging.video import (
    BYTES_PER_PIXEL,
    MAX_FRAME_PIXELS,
    Video,
    VideoHeader,
    open_video,
)
from asc_index.isolation import PAGE_SECONDS, ChildLostError, call_in_child

Result = TypeVar("Result")

NO_EXTRA = MissingExtraError("reading video", "video")
_MEMORY = BYTES_PER_PIXEL * MAX_FRAME_PIXELS


@cache
def reads_video() -> bool:
    """Whether the extra is installed."""
    return find_spec("av") is not None


def holds_video(source: object, name: str | None = None) -> bool:
    """Whether a picture's source, of any kind, is a video's file."""
    if not (isinstance(source, str | os.PathLike | bytes) or hasattr(source, "read")):
        return False
    name = name or name_of(source)
    with blaming(name), opened(source, name) as file:  # type: ignore[arg-type]
        return is_video(name, file.read(SIGNATURE_BYTES))


def video_header(path: str) -> VideoHeader:
    return _ask(path, path, _header)


def video_frame(source: FileSource, time: float, name: str | None = None) -> Page:
    """The frame that is on the screen so many seconds after the start."""
    name = name or name_of(source)
    return open_page(_ask(source, name, partial(_pixels, time)), 0, name)


def _header(video: Video) -> VideoHeader:
    return video.header


def _pixels(time: float, video: Video) -> np.ndarray:
    return video.frame_at(time).page.view()


def _ask(source: FileSource, name: str, question: Callable[[Video], Result]) -> Result:
    if not reads_video():
        raise ImageError(name, str(NO_EXTRA))
    if isinstance(source, str | os.PathLike):
        source = os.path.abspath(source)  # the child may have started in another folder
    elif not isinstance(source, bytes):
        source.seek(0)
        source = source.read()
    try:
        return call_in_child(partial(_answer, source, name, question), _MEMORY, 2 * PAGE_SECONDS)
    except ChildLostError as error:
        raise ImageError(name, str(error)) from None


def _answer(source: str | bytes, name: str, question: Callable[[Video], Result]) -> Result:
    with blaming(name), opened(source, name) as file, open_video(file, name) as video:
        return question(video)
