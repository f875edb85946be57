"""Answer on some sockets, and end with nothing left running."""

import asyncio
import logging
import secrets
import socket
import ssl
import threading
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import uvicorn
from threadpoolctl import threadpool_limits

from asc_index.collection.index import Index
from asc_index.errors import InputError
from asc_index.web.addresses import LOOPBACK, Reach, link_to, origin_of
from asc_index.web.app import create_app
from asc_index.web.jobs import JobStatus
from asc_index.web.service import FirstRun, Service

_LAST_REQUEST_SECONDS = 3
_WARM_UP_SECONDS = 5.0


class Certificate(NamedTuple):
    """The PEM files for TLS."""

    chain: Path
    key: Path | None = None  # None if the first holds it too

    def check(self) -> None:
        """uvicorn would fail with a traceback, or wait for a password."""
        for path in filter(None, self):
            open(path, "rb").close()  # unlike ssl's, its error names the file
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(*self, password="")
        except ssl.SSLError:
            raise InputError(
                f"{self.chain} and {self.key or 'the key in it'} are not a certificate and its own "
                "key, both as PEM and with no password"
            ) from None


def _is_fault(record: logging.LogRecord) -> bool:
    """A request that Ctrl-C cuts short is none, though uvicorn would print its traceback."""
    return not (record.exc_info and record.exc_info[0] is asyncio.CancelledError)


class Server:
    """Serves one index on sockets from `listen`. Requests may be sent as soon as it is made.

    Links lead to the first of the host `names`, which it also answers to, or else the first socket.
    """

    def __init__(
        self,
        index: Index | FirstRun,
        listener: socket.socket | Sequence[socket.socket],
        workers: int | None = None,
        on_job_end: Callable[[JobStatus], None] = lambda status: None,
        *,
        names: Iterable[str] = (),
        certificate: Certificate | None = None,
    ) -> None:
        self._listeners = [listener] if isinstance(listener, socket.socket) else list(listener)
        self._scheme = "https" if certificate else "http"
        reach = Reach.of(self._listeners[0], self._scheme, names)
        self.service = Service(index, workers, on_job_end, reach)
        self.token = secrets.token_urlsafe(24)
        self.port: int = self._listeners[0].getsockname()[1]
        config = uvicorn.Config(
            create_app(self.service, self.token),
            log_level="error",
            access_log=False,  # it would record the token
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            ssl_certfile=certificate.chain if certificate else None,
            ssl_keyfile=certificate.key if certificate else None,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=_LAST_REQUEST_SECONDS,
        )
        logging.getLogger("uvicorn.error").addFilter(_is_fault)
        self._uvicorn = uvicorn.Server(config)

    @property
    def origin(self) -> str:
        return origin_of(self._scheme, LOOPBACK, self.port)

    @property
    def address(self) -> str:
        """What the owner opens in a browser."""
        return link_to(self.origin, self.token)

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
                self._uvicorn.run(self._listeners)
            finally:
                self.service.watching.stop()
                self.service.jobs.stop_all()
                warming.join(_WARM_UP_SECONDS)
                self.service.close()

    def stop(self) -> None:
        self._uvicorn.should_exit = True
