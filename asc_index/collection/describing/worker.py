"""A build's worker process: pickled tasks come on standard input, and outcomes go back."""

import gc
import os
import pickle
import signal
import threading
import warnings
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from asc_index.collection.describing.task import Task, run_task
from asc_index.errors import AscIndexError
from asc_index.geometry import Box
from asc_index.imaging import decoding_memory
from asc_index.pipeline import Pipeline

STILL_WORKING = "still working"
READY = "ready"


class NeedsMemory(NamedTuple):
    """The answer to a task whose photo would take more memory than the worker was allowed."""

    size: int


def send(stream: Any, message: object) -> None:
    pickle.dump(message, stream, pickle.HIGHEST_PROTOCOL)
    stream.flush()


def warm_up(pipeline: Pipeline) -> None:
    """Load the models and compile the kernels, so that no file is blamed for that."""
    noise = np.random.default_rng(0).integers(0, 256, (96, 96, 3), dtype=np.uint8)
    pipeline.describe_photo(noise)
    pipeline.describe_box(noise, 0, Box(16, 16, 64, 64))


def _memory_for(task: Task) -> int:
    with suppress(Exception), task.open() as file:  # running the task will name the cause
        return decoding_memory(file)
    return 0


def _listen(requests: BinaryIO, inbox: SimpleQueue[Any]) -> None:
    """Pass requests on. The pipe closes however the parent ends, and then so does this process."""
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            inbox.put(pickle.load(requests))
    os._exit(0)


def main() -> None:
    gc.disable()  # until the libraries are loaded: their objects need no sweeping
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Decoders print to standard output from C, which must not reach the pipe.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    # On Windows, loading some libraries waits for ever while a thread reads descriptor 0.
    requests = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    inbox: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()

    warnings.filterwarnings("ignore", module="PIL")
    import cv2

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
                send(replies, run_task(pipeline, task, lambda: send(replies, STILL_WORKING)))
    except AscIndexError as error:
        send(replies, error)
    except BrokenPipeError:
        pass
    os._exit(1)
