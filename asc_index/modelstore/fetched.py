"""The models that are not ours to ship: where they are, and how to get them from their maker."""

import bz2
import hashlib
import time
from collections.abc import Callable, Generator, Iterable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from asc_index.errors import ModelError
from asc_index.modelstore.cache import cache_folder, remembered, replacing

_TIMEOUT_SECONDS = 30
_CHUNK_BYTES = 1 << 16
_LARGE_BYTES = 100_000_000
_ABANDONED_SECONDS = 600
_CUT_SHORT = "the download was cut short"
_WRONG = "what came is not the pinned file"


@dataclass(frozen=True)
class FetchedFile:
    """A file that its maker serves at `url`. The size and hash are of the unpacked bytes."""

    name: str
    size: int
    sha256: str
    url: str
    subfolder: str = ""  # where it is put, if other makers use the same name
    option: str = ""  # what 'models fetch' needs to fetch it

    @property
    def is_packed(self) -> bool:
        return self.url.endswith(".bz2")

    def locate(self, models_dir: Path | None) -> Path | None:
        """The copy in `models_dir`, else the one in the cache. Its bytes are not checked."""
        folders = [cache_folder()] if models_dir is None else [models_dir, cache_folder()]
        return next((path for folder in folders if (path := self.within(folder)).is_file()), None)

    def within(self, folder: Path) -> Path:
        """Its place in a folder. Outside its subfolder, a file of another size is not ours."""
        own, bare = folder / self.subfolder / self.name, folder / self.name
        is_bare = not own.is_file() and bare.is_file() and bare.stat().st_size == self.size
        return bare if is_bare else own

    def is_at(self, path: Path) -> bool:
        """Whether `path` holds exactly this file. A large one is hashed once, until it changes."""
        if not path.is_file() or (status := path.stat()).st_size != self.size:
            return False

        def digest() -> bytes:
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").digest()

        if self.size < _LARGE_BYTES:
            return digest().hex() == self.sha256
        stamp = f"{status.st_ino}-{status.st_mtime_ns}-{status.st_ctime_ns}"
        return remembered(f"hashes/{self.name}-{stamp}", digest).hex() == self.sha256

    def verified_path(self, models_dir: Path | None) -> Path:
        """Locate the file and check it, or say how to get it."""
        path, command = self.locate(models_dir), f"asc-index models fetch {self.option}".strip()
        if path is None:
            where = "" if models_dir is None else f" from {models_dir}"
            name = Path(self.subfolder, self.name)
            raise ModelError(f"{name} is missing{where}: run '{command}', or {self.by_hand()}")
        if not self.is_at(path):
            fault = "is cut short" if path.stat().st_size < self.size else "is not the right file"
            folder = "" if path == self.within(cache_folder()) else f" --models {models_dir}"
            raise ModelError(f"{path} {fault}: replace it with '{command}{folder}'")
        return path

    def by_hand(self) -> str:
        verb = "unpack" if self.is_packed else "download"
        return f"{verb} {self.url} into a folder and name it with --models"


class _DownloadError(Exception):
    pass


def fetch_files(
    files: Iterable[FetchedFile],
    folder: Path | None = None,
    *,
    url: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> list[Path]:
    """Download the files that `folder` (by default the cache) lacks, and return their paths.

    A file appears only once it is whole and its hash is right, and one that fails does not stop
    the others. `url` names a mirror: one folder with the makers' file names. `progress` counts
    unpacked bytes.
    """
    folder = cache_folder() if folder is None else Path(folder)
    wanted = [file for file in files if not file.is_at(file.within(folder))]
    done, total = 0, sum(file.size for file in wanted)

    def advance(count: int) -> None:
        nonlocal done
        done += count
        if progress:
            progress(done, total)

    fetched, faults = [], {}
    for file in wanted:
        address = f"{url.rstrip('/')}/{file.url.rpartition('/')[2]}" if url else file.url
        path, end = folder / file.subfolder / file.name, done + file.size
        try:
            _clear_abandoned(path)
            with replacing(path) as output, closing(_chunks(address)) as chunks:
                _unpack(file, chunks, output, advance)
            fetched.append(path)
        except _DownloadError as fault:
            faults[file] = f"{address} ({fault})"
            done = end
        except OSError as error:
            raise ModelError(f"cannot write {path}: {error.strerror or error}") from error
    if faults:
        by_hand = "put the files into a folder and name it with --models"
        advice = next(iter(faults)).by_hand() if len(faults) == 1 else by_hand
        kept = f"; fetched {', '.join(path.name for path in fetched)}" if fetched else ""
        raise ModelError(f"cannot fetch {', '.join(faults.values())}: try again, or {advice}{kept}")
    return fetched


def _clear_abandoned(path: Path) -> None:
    """Delete what killed downloads left."""
    for partial in path.parent.glob(f".{path.name}.*.partial"):
        with suppress(OSError):
            if time.time() - partial.stat().st_mtime > _ABANDONED_SECONDS:
                partial.unlink()


def _chunks(address: str) -> Generator[bytes, None, None]:
    """What the server sends. A broken connection is taken up again while that brings more."""
    import requests

    received = 0
    while True:
        start = received
        headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
        try:
            with requests.get(
                address, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS
            ) as response:
                if start and response.status_code != 206:
                    raise _DownloadError(_CUT_SHORT)
                response.raise_for_status()
                for chunk in response.iter_content(_CHUNK_BYTES):
                    received += len(chunk)
                    yield chunk
                return
        except requests.HTTPError:
            fault = f"the server answered {response.status_code}"
        except requests.Timeout:
            fault = "the server did not answer in time"
        except requests.exceptions.SSLError:
            fault = "the server's certificate is not trusted"
        except requests.exceptions.ChunkedEncodingError:
            fault = _CUT_SHORT
        except requests.ConnectionError:
            fault = _CUT_SHORT if start else "no connection"
        except (requests.exceptions.MissingSchema, requests.exceptions.InvalidSchema):
            fault = "an address starts with https:// or http://"
        except requests.RequestException as error:
            fault = str(error)
        if received == start:
            raise _DownloadError(fault)


def _unpack(
    file: FetchedFile, chunks: Iterable[bytes], output: BinaryIO, advance: Callable[[int], None]
) -> None:
    """Write the unpacked chunks, never more than the file's size."""
    unpacker, digest, room = bz2.BZ2Decompressor(), hashlib.sha256(), file.size
    for chunk in chunks:
        try:
            data = unpacker.decompress(chunk, max_length=room + 1) if file.is_packed else chunk
        except OSError:
            raise _DownloadError("what came is not a sound bzip2 file") from None
        if len(data) > room:
            raise _DownloadError(_WRONG)
        room -= len(data)
        digest.update(data)
        output.write(data)
        advance(len(data))
        if unpacker.eof if file.is_packed else not room:
            if digest.hexdigest() != file.sha256:
                raise _DownloadError(_WRONG)
            return
    raise _DownloadError(_CUT_SHORT if file.is_packed else f"{_CUT_SHORT}, or is another file")
