"""The models that are not ours to ship: where they are, and how to get them from their maker."""

import bz2
import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from asc_index.errors import ModelError
from asc_index.modelstore.cache import cache_folder, remembered, replacing

_TIMEOUT_SECONDS = 30
_CHUNK_BYTES = 1 << 16
_LARGE_BYTES = 100_000_000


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


def fetch_files(
    files: Iterable[FetchedFile],
    folder: Path | None = None,
    *,
    url: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> list[Path]:
    """Download the files that `folder` (by default the cache) lacks, and return their paths.

    A file appears only once it is whole and its hash is right. `url` names a mirror: one folder
    with the makers' file names. `progress` counts unpacked bytes.
    """
    folder = cache_folder() if folder is None else Path(folder)
    wanted = [file for file in files if not file.is_at(folder / file.name)]
    done, total = 0, sum(file.size for file in wanted)

    def advance(count: int) -> None:
        nonlocal done
        done += count
        if progress:
            progress(done, total)

    for file in wanted:
        address = f"{url.rstrip('/')}/{file.url.rpartition('/')[2]}" if url else file.url
        with replacing(folder / file.name) as output:
            _download(file, address, output, advance)
    return [folder / file.name for file in wanted]


def _download(
    file: FetchedFile, address: str, output: BinaryIO, advance: Callable[[int], None]
) -> None:
    import requests

    try:
        with requests.get(address, stream=True, timeout=_TIMEOUT_SECONDS) as response:
            response.raise_for_status()
            fault = _unpack(file, response.iter_content(_CHUNK_BYTES), output, advance)
    except requests.HTTPError:
        fault = f"the server answered {response.status_code}"
    except requests.Timeout:
        fault = "the server did not answer in time"
    except requests.exceptions.SSLError:
        fault = "the server's certificate is not trusted"
    except requests.exceptions.ChunkedEncodingError:
        fault = "the download was cut short"
    except requests.ConnectionError:
        fault = "no connection"
    except requests.RequestException as error:
        fault = str(error)
    if fault:
        raise ModelError(f"cannot fetch {address} ({fault}): try again, or {file.by_hand()}")


def _unpack(
    file: FetchedFile, chunks: Iterable[bytes], output: BinaryIO, advance: Callable[[int], None]
) -> str | None:
    """Write the unpacked chunks, never more than the file's size. Return the fault, if any."""
    unpacker, digest, room = bz2.BZ2Decompressor(), hashlib.sha256(), file.size
    for chunk in chunks:
        try:
            data = unpacker.decompress(chunk, max_length=room + 1) if file.is_packed else chunk
        except OSError:
            return "what came is not a sound bzip2 file"
        if len(data) > room:
            return "what came is not the pinned file"
        room -= len(data)
        digest.update(data)
        output.write(data)
        advance(len(data))
        if unpacker.eof if file.is_packed else not room:
            return None if digest.hexdigest() == file.sha256 else "what came is not the pinned file"
    return "the download was cut short"
