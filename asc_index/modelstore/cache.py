"""The user's cache folder: fetched models, and things that are slow to make."""

import contextlib
import hashlib
import os
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO


def cache_folder() -> Path:
    """`$ASC_INDEX_CACHE`, else the system's place for this user's caches. It may not exist."""
    if named := os.environ.get("ASC_INDEX_CACHE"):
        return Path(named).expanduser()
    from platformdirs import user_cache_path

    return user_cache_path("asc-index", appauthor=False)


def read_cached(name: str) -> bytes | None:
    """Return what `write_cached` kept under `name`, or None if it is absent or has changed."""
    try:
        with (cache_folder() / name).open("rb") as file:
            digest, data = file.read(hashlib.sha256().digest_size), file.read()
    except OSError:
        return None
    return data if hashlib.sha256(data).digest() == digest else None


def write_cached(name: str, data: bytes) -> None:
    """Keep `data` if the folder can be written. If not, the next start is only slower."""
    with contextlib.suppress(OSError), replacing(cache_folder() / name) as file:
        file.write(hashlib.sha256(data).digest())
        file.write(data)


def remembered(name: str, make: Callable[[], bytes]) -> bytes:
    """What the cache holds under `name`; made and kept now if it holds nothing sound."""
    data = read_cached(name)
    if data is None:
        data = make()
        write_cached(name, data)
    return data


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that becomes `path`, in one step, if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
