"""Listen on the loopback address, and end with nothing left running."""

import asyncio
import logging
import os
import secrets
import socket
import threading
from collections.abc import Callable

import uvicorn
from threadpoolctl import threadpool_limits

from asc_index.collection.index import Index
from asc_index.errors import InputError
from asc_index.web.app import create_app
from asc_index.web.jobs import JobStatus
from asc_index.web.service import FirstRun, Service

DEFAULT_PORT = 8765
_LAST_REQUEST_SECONDS = 3
_WARM_UP_SECONDS = 5.0


def listen(port: int | None = None) -> socket.socket:
    """Take a port on 127.0.0.1. 0 is any free one; None is the default, or else any free one."""
    # asyncio turns Nagle's delay of 40 ms off only where the protocol is named.
    listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    # On Windows, SO_REUSEADDR would let another program take the port while we hold it.
    reuse = "SO_EXCLUSIVEADDRUSE" if os.name == "nt" else "SO_REUSEADDR"
    listener.setsockopt(socket.SOL_SOCKET, getattr(socket, reuse), 1)
    try:
        listener.bind(("127.0.0.1", DEFAULT_PORT if port is None else port))
        listener.listen()
    except OSError as error:
        listener.close()
        if port is None:
            return listen(0)
        raise InputError(
            f"cannot listen on port {port}: {error.strerror}; --port 0 picks a free one"
        ) from None
    return listener


def _is_fault(record: logging.LogRecord) -> bool:
    """A request that Ctrl-C cuts short is none, though uvicorn would print its traceback."""
    return not (record.exc_info and record.exc_info[0] is asyncio.CancelledError)


class Server:
    """Serves one index on a socket from `listen`. Requests may be sent as soon as it is made."""

    def __init__(
        self,
        index: Index | FirstRun,
        listener: socket.socket,
        workers: int | None = None,
        on_job_end: Callable[[JobStatus], None] = lambda status: None,
    ) -> None:
        self.service = Service(index, workers, on_job_end)
        self.token = secrets.token_urlsafe(24)
        self.port: int = listener.getsockname()[1]
        self._listener = listener
        config = uvicorn.Config(
            create_app(self.service, self.token),
            log_level="error",
            access_log=False,  # it would record the token
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=_LAST_REQUEST_SECONDS,
        )
        logging.getLogger("uvicorn.error").addFilter(_is_fault)
        self._uvicorn = uvicorn.Server(config)

    @property
    def origin(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def address(self) -> str:
        """What to open in a browser."""
        return f"{self.origin}/?token={self.token}"

    def run(self, when_warm: Callable[[], object] = lambda: None) -> None:
        """Answer until `stop`, or a signal if this is the main thread. Then stop every job."""

        def warm_up() -> None:
            self.service.warm_up()
            when_warm()

        warming = threading.Thread(target=warm_up, daemon=True)
        # While a build has the cores, each small product would wait for BLAS's helper threads.
        with threadpool_limits(1, "blas"):
            warming.start()
            try:
                self._uvicorn.run([self._listener])
            finally:
                self.service.jobs.stop_all()
                warming.join(_WARM_UP_SECONDS)
                self.service.close()

    def stop(self) -> None:
        self._uvicorn.should_exit = True
