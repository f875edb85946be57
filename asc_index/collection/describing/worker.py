"""A build's worker process: pickled tasks come on standard input, and outcomes go back."""

import gc
import math
import os
import warnings
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from asc_index.collection.describing.task import Task, run_task
from asc_index.errors import AscIndexError
from asc_index.geometry import Box
from asc_index.imaging import decoding_memory
from asc_index.imaging.video import BYTES_PER_PIXEL, open_video
from asc_index.imaging.video_access import holds_video
from asc_index.isolation import become_child, send
from asc_index.pipeline import Pipeline

READY = "ready"


class StillWorking(NamedTuple):
    share: float  # see `OnStep`


class NeedsMemory(NamedTuple):
    """The answer to a task whose photo would take more memory than the worker was allowed."""

    size: int


def warm_up(pipeline: Pipeline) -> None:
    """Load the models and compile the kernels, so that no file is blamed for that."""
    noise = np.random.default_rng(0).integers(0, 256, (96, 96, 3), dtype=np.uint8)
    pipeline.describe_photo(noise)
    pipeline.describe_box(noise, 0, Box(16, 16, 64, 64))


def _memory_for(task: Task) -> int:
    with suppress(Exception), task.open() as file:  # running the task will name the cause
        if not holds_video(file, task.path):
            return decoding_memory(file)
        with open_video(file, task.path) as video:
            return BYTES_PER_PIXEL * math.prod(video.header.size or (0,))
    return 0


def main() -> None:
    gc.disable()  # until the libraries are loaded: their objects need no sweeping
    inbox, replies = become_child()

    warnings.filterwarnings("ignore", module="PIL")
    import cv2

    def on_step(share: float = 0) -> None:
        send(replies, StillWorking(share))

    cv2.setNumThreads(1)
    try:
        pipeline = inbox.get()
        warm_up(pipeline)
        gc.freeze()
        gc.enable()
        send(replies, READY)
        while True:
            task, allowance = inbox.get()
            needed = _memory_for(task)
            if needed > allowance:
                send(replies, NeedsMemory(needed))
            else:
                send(replies, run_task(pipeline, task, on_step))
    except AscIndexError as error:
        send(replies, error)
    except BrokenPipeError:
        pass
    os._exit(1)
