"""Bring the bytes at an address into a file, over a poor line and over several runs."""

import os
from collections.abc import Callable
from pathlib import Path
from time import sleep
from typing import BinaryIO

import requests
from urllib3.util import parse_url

CUT_SHORT = "the download was cut short"
WAITS = (1, 2, 4, 8, 15)  # seconds after each try in a row that brought nothing
_LONGEST_WAIT = 60  # that a server may ask for
_TIMEOUT_SECONDS = 30
_CHUNK_BYTES = 1 << 16


class DownloadError(Exception):
    """`wait` is the least pause, in seconds, before another try; None if none would help."""

    def __init__(self, cause: str, wait: int | None = None) -> None:
        super().__init__(cause)
        self.wait = wait


def download(address: str, path: Path, most: int, report: Callable[[int], None]) -> None:
    """Add what `path` lacks, up to `most` bytes in all. What came stays there, whatever fails.

    `report` gets the length so far, during a wait too, so that it can stop this by raising.
    """
    waits = iter(WAITS)
    with path.open("ab") as file:
        while (start := file.tell()) < most:
            try:
                _append(address, file, most, report)
                break
            except DownloadError as fault:
                if file.tell() > start:
                    waits = iter(WAITS)
                elif fault.wait is None or (wait := next(waits, None)) is None:
                    raise
                else:
                    for _ in range(max(wait, fault.wait)):
                        report(start)
                        sleep(1)
        os.fsync(file.fileno())


def _append(address: str, file: BinaryIO, most: int, report: Callable[[int], None]) -> None:
    start = file.tell()
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    try:
        with requests.get(address, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS) as reply:
            if start and reply.status_code == 416:  # there is no more
                return
            if not reply.ok:
                raise _refusal(reply)
            # A server that ignores the range sends again what we have.
            place = start if reply.status_code == 206 else 0
            for chunk in reply.iter_content(_CHUNK_BYTES):
                file.write(chunk[max(start - place, 0) : most - place])
                file.flush()
                report(file.tell())
                if (place := place + len(chunk)) >= most:
                    return
    except requests.RequestException as error:
        raise _failure(error, address, has_begun=bool(file.tell())) from None
    # An answer that never gave its length may have been cut; so was one that ends too soon.
    has_length = {"content-length", "transfer-encoding"} & {*map(str.lower, reply.headers)}
    if place < start or (not has_length and file.tell() > start):
        raise DownloadError(CUT_SHORT, wait=0)


def _refusal(reply: requests.Response) -> DownloadError:
    status, asked = reply.status_code, reply.headers.get("Retry-After", "")
    wait = min(int(asked), _LONGEST_WAIT) if asked.isdecimal() else 0
    is_passing = status >= 500 or status in (408, 429)
    return DownloadError(f"the server answered {status}", wait if is_passing else None)


def _failure(error: requests.RequestException, address: str, has_begun: bool) -> DownloadError:
    """A machine that is simply offline is told so at once."""
    wait, kinds = 0 if has_begun else None, requests.exceptions
    if not address.lower().startswith(("https://", "http://")):
        return DownloadError("an address starts with https:// or http://")
    if isinstance(error, kinds.InvalidSchema) and "SOCKS" in str(error):
        return DownloadError(f"the SOCKS proxy {_proxy(address)} needs 'pip install pysocks'")
    if isinstance(error, kinds.SSLError) and "CERTIFICATE" in str(error):
        return DownloadError("the server's certificate is not trusted")
    if isinstance(error, kinds.ChunkedEncodingError):
        return DownloadError(CUT_SHORT, wait=0)
    if isinstance(error, requests.Timeout):
        return DownloadError("the server did not answer in time", wait)
    if isinstance(error, requests.ConnectionError):
        through = f" through the proxy {proxy}" if (proxy := _proxy(address)) else ""
        return DownloadError(f"no connection{through}", wait)
    return DownloadError(str(error))


def _proxy(address: str) -> str:
    """The host and port of the proxy that the environment sets, without its password."""
    proxy = requests.utils.select_proxy(address, requests.utils.get_environ_proxies(address))
    return parse_url(proxy or "").netloc or ""
