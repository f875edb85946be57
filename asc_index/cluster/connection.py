"""A Dask client whose every failure is a one-line ClusterError."""

import asyncio
import importlib.util
import logging
import math
import pickle
import ssl
import threading
import uuid
import warnings
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlsplit

from asc_index.cluster.envelope import Call, answer_aside, seal, seal_as_task, unseal
from asc_index.errors import AscIndexError, ClusterError, InputError, MissingExtraError

if TYPE_CHECKING:
    from distributed import Security

Result = TypeVar("Result")

DEFAULT_TIMEOUT = 60.0
_CONNECT_SECONDS = 10.0  # Dask retries a refused connection for this long
_CLOSE_SECONDS = 2.0


class SchedulerLostError(ClusterError):
    pass


class WorkerSilentError(ClusterError):
    pass


class WorkersDiedError(ClusterError):
    """Dask has given up on a task, after several workers died while they held it."""


def check_cluster(address: str, timeout: float) -> None:
    """Refuse what cannot work, with no connection. Given no address, Dask would start a cluster."""
    if importlib.util.find_spec("distributed") is None:
        raise MissingExtraError("running on a cluster", "cluster")
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        is_whole = bool(parts.hostname and parts.port)
    except (TypeError, ValueError):
        is_whole = False
    if not is_whole:
        raise InputError(
            f"{address!r} is no scheduler's address: write tcp://HOST:8786 or tls://HOST:8786"
        )
    if not 0 < timeout < math.inf:
        raise InputError(f"the timeout must be a number of seconds above 0, not {timeout}")


class Connection:
    """The coroutines run on the client's own event loop; `start` puts them there."""

    def __init__(self, address: str, timeout: float, security: "Security | None") -> None:
        from distributed import Client

        self.address = address
        self.timeout = timeout
        # Photos are sent inside their tasks on purpose, and their bytes in flight are bounded.
        warnings.filterwarnings("ignore", "Sending large graph", module="distributed")
        # Made in two steps, so that we can close one that fails to connect.
        self._client: Any = Client.__new__(Client)
        try:
            Client.__init__(
                self._client,
                address,
                timeout=min(timeout, _CONNECT_SECONDS),
                security=security,
                set_as_default=False,
                name="asc-index",
            )
        except Exception as error:
            with suppress(Exception):  # it may be only half made
                self._close_client()
            cause = _why_unreachable(address, error)
            raise ClusterError(f"cannot connect to the scheduler {address}: {cause}") from error
        self._is_closed = False
        # On losing the scheduler, the client logs tracebacks of what we report in one line.
        loop_thread = self.wait(_this_thread())
        self._is_from_another_client = lambda record: record.thread != loop_thread
        # A logger's filter does not see its children's records, but its handlers' filters do.
        dask_log = logging.getLogger("distributed")
        self._filtered_logs = [dask_log.getChild("client"), *dask_log.handlers]
        for log in self._filtered_logs:
            log.addFilter(self._is_from_another_client)

    def start(self, coroutine: Coroutine[Any, Any, Result]) -> Future[Result]:
        return asyncio.run_coroutine_threadsafe(coroutine, self._client.loop.asyncio_loop)

    def wait(self, coroutine: Coroutine[Any, Any, Result]) -> Result:
        if self._is_closed:
            coroutine.close()
            raise ClusterError(f"the connection to {self.address} was closed")
        future = self.start(coroutine)
        try:
            return future.result()
        finally:
            future.cancel()  # after Ctrl-C

    def call_soon(self, function: Callable[..., None], *arguments: Any) -> None:
        self._client.loop.asyncio_loop.call_soon_threadsafe(function, *arguments)

    def close(self) -> None:
        self._is_closed = True
        self._close_client()
        for log in self._filtered_logs:
            log.removeFilter(self._is_from_another_client)

    def _close_client(self) -> None:
        """Left to the garbage collector, closing can deadlock with the next client's start."""
        with suppress(OSError, CancelledError):
            self._client.close(_CLOSE_SECONDS)
        self._client.status = "closed"

    async def workers(self) -> dict[str, int]:
        """Each worker's address, with its number of threads."""
        with self._needing_scheduler():
            return dict(await asyncio.wait_for(self._client.nthreads(), self.timeout))

    async def ask(self, worker: str, call: Call, timeout: float | None) -> Any:
        """Run a call on one worker at once, however many tasks wait there."""
        try:
            async with asyncio.timeout(timeout):
                with self._needing_scheduler():
                    replies = await self._client.run(
                        answer_aside, *seal(call), workers=[worker], on_error="return"
                    )
        except TimeoutError:
            raise WorkerSilentError(
                f"the worker {worker} did not answer within {timeout:g} seconds"
            ) from None
        reply = replies[worker]
        if isinstance(reply, OSError):
            raise WorkerSilentError(f"the scheduler cannot reach the worker {worker}")
        if isinstance(reply, Exception):
            raise _unfit(f"the worker {worker}", reply)
        return unseal(reply)

    async def compute(self, call: Call, priority: int = 0) -> tuple[str, Any]:
        """Run a call wherever the scheduler puts it. Returns that worker, and the result."""
        from distributed import KilledWorker

        with self._needing_scheduler():
            key = f"asc-index-{uuid.uuid4().hex}"
            task = self._client.submit(pickle.loads, seal_as_task(call), key=key, priority=priority)
            try:
                reply = await task
            except KilledWorker as error:
                raise WorkersDiedError(f"{error.allowed_failures + 1} workers died") from None
            except (ImportError, AttributeError) as error:
                raise _unfit("a worker", error) from None
            finally:
                task.release()
        try:
            return reply[0], unseal(reply)
        except ClusterError:
            raise
        except AscIndexError as error:
            raise ClusterError(f"the worker {reply[0]} failed: {error}") from None

    @contextmanager
    def _needing_scheduler(self) -> Iterator[None]:
        lost = SchedulerLostError(f"the scheduler {self.address} has stopped answering")
        if self._client.status != "running":
            raise lost
        try:
            yield
        except (OSError, CancelledError) as error:
            raise lost from error
        except Exception as error:
            if self._client.status != "running":
                raise lost from error
            raise


async def _this_thread() -> int:
    return threading.get_ident()


def _unfit(worker: str, error: Exception) -> ClusterError:
    return ClusterError(
        f"{worker} cannot run this version of asc-index ({error}): install it there and restart it"
    )


def _why_unreachable(address: str, error: BaseException) -> str:
    while error.__cause__ is not None:
        error = error.__cause__
    if isinstance(error, TypeError) and "ssl_context" in str(error):
        return "TLS needs Dask's settings for the CA file and the client's certificate and key"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({getattr(error, 'verify_message', None) or error.reason or error})"
    if isinstance(error, ConnectionRefusedError) or "ConnectionRefusedError" in str(error):
        return "nothing listens there; start 'dask scheduler'"
    is_cut_off = isinstance(error, ConnectionError | TimeoutError | asyncio.CancelledError)
    if is_cut_off or "closed" in str(error).lower():
        scheme = "tcp" if address.startswith("tls://") else "tls"
        return (
            f"it does not answer; check the port, the certificates, and whether it is {scheme}://"
        )
    return " ".join(str(error).split()) or type(error).__name__
