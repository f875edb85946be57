"""Child processes, in which a reader of files may crash, hang or swell without ending ours."""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any, BinaryIO, Self, TypeVar

from asc_index.errors import AscIndexError

Result = TypeVar("Result")

MEGABYTE = 1 << 20
PAGE_SECONDS = 45.0  # for one page or table
SECONDS_PER_MEGABYTE = 0.25  # more, by the memory that it needs
CRASHED = "it crashed the process that was reading it"
_WATCH_SECONDS = 0.02  # a runaway takes gigabytes a second
_IDLE_SECONDS = 10.0
_SINGLE_THREADED = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
# Or glibc maps large arrays afresh: a twentieth more CPU a photo, and with Dask's values a quarter.
_REUSING_MEMORY = {"MALLOC_MMAP_THRESHOLD_": "33000000", "MALLOC_TRIM_THRESHOLD_": "128000000"}
# Ctrl-C is the parent's to handle.
if sys.platform == "win32":
    _OWN_GROUP: dict[str, Any] = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
else:
    _OWN_GROUP: dict[str, Any] = {"process_group": 0}

_is_child = threading.Event()


class ChildLostError(Exception):
    """It says, of the file that was being read, why the child ended."""


def start_child(command: tuple[str, ...], log: IO[bytes] | int) -> Any:
    """A Python process that finds our modules, with pipes for requests and replies."""
    path = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    environment = os.environ | _SINGLE_THREADED | _REUSING_MEMORY | path
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
    return subprocess.Popen(command, env=environment, **pipes, **_OWN_GROUP)


def become_child() -> tuple[SimpleQueue[Any], BinaryIO]:
    """In such a process: the requests as they come, and the stream for replies."""
    _is_child.set()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Decoders print to standard output from C, which must not reach the pipe.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    # On Windows, loading some libraries waits for ever while a thread reads descriptor 0.
    requests = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    inbox: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    return inbox, replies


def is_child() -> bool:
    return _is_child.is_set()


def send(stream: Any, message: object) -> None:
    pickle.dump(message, stream, pickle.HIGHEST_PROTOCOL)
    stream.flush()


def _listen(requests: BinaryIO, inbox: SimpleQueue[Any]) -> None:
    """Pass requests on. The pipe closes however the parent ends, and then so does this process."""
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            inbox.put(pickle.load(requests))
    os._exit(0)


class Sandbox:
    """One child that runs functions for us, each within a limit of memory and time."""

    def __enter__(self) -> Self:
        code = "from asc_index.isolation import serve; serve()"
        self._process = start_child((sys.executable, "-P", "-c", code), subprocess.DEVNULL)
        return self

    def __exit__(self, *exception: object) -> None:
        self._process.kill()
        self._process.wait()
        for stream in (self._process.stdin, self._process.stdout):
            with suppress(OSError):
                stream.close()

    def call(self, function: Callable[[], Result], memory: int, seconds: float) -> Result:
        """Return its result, or raise its `AscIndexError`, or else `ChildLostError`."""
        done, causes = threading.Event(), list[str]()
        limits = memory, seconds, done, causes
        (watcher := threading.Thread(target=self._watch, args=limits, daemon=True)).start()
        try:
            send(self._process.stdin, function)
            reply: Result = pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise ChildLostError((*causes, CRASHED)[0]) from None
        finally:
            done.set()
            watcher.join()
        if isinstance(reply, AscIndexError):
            raise reply
        return reply

    def _watch(self, memory: int, seconds: float, done: threading.Event, causes: list[str]) -> None:
        import psutil

        deadline = time.monotonic() + seconds
        with suppress(psutil.Error):
            child = psutil.Process(self._process.pid)
            while not (causes or done.wait(_WATCH_SECONDS)):
                # On Windows, a virtual environment's python.exe only starts the real one.
                family = [child, *(child.children() if sys.platform == "win32" else ())]
                if sum(each.memory_info().rss for each in family) > memory:
                    causes.append(f"reading it took more than {memory // MEGABYTE:,} MB of memory")
                elif time.monotonic() > deadline:
                    causes.append(f"reading it took more than {seconds:.0f} seconds")
        if causes:
            self._process.kill()


_idle: dict[Sandbox, threading.Timer] = {}
_idle_lock = threading.Lock()


def call_in_child(function: Callable[[], Result], memory: int, seconds: float) -> Result:
    """As `Sandbox.call`, in a child that stays a few seconds in case there is more to do."""
    if is_child():
        return function()
    with _idle_lock:
        sandbox, timer = _idle.popitem() if _idle else (Sandbox().__enter__(), None)
    if timer:
        timer.cancel()
    is_sound = False
    try:
        result = sandbox.call(function, memory, seconds)
        is_sound = True
        return result
    except AscIndexError:
        is_sound = True
        raise
    finally:
        if is_sound:
            _let_wait(sandbox)
        else:
            sandbox.__exit__()


def _let_wait(sandbox: Sandbox) -> None:
    def retire() -> None:
        with _idle_lock:
            if _idle.get(sandbox) is timer:
                del _idle[sandbox]
                sandbox.__exit__()

    timer = threading.Timer(_IDLE_SECONDS, retire)
    timer.daemon = True
    with _idle_lock:
        _idle[sandbox] = timer
    timer.start()


@atexit.register
def _retire_all() -> None:
    with _idle_lock:
        while _idle:
            _idle.popitem()[0].__exit__()


def serve() -> None:
    """The child of a `Sandbox`."""
    inbox, replies = become_child()
    try:
        while True:
            try:
                reply = inbox.get()()
            except AscIndexError as error:
                reply = error
            send(replies, reply)
    finally:
        os._exit(1)
