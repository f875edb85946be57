"""The user's cache folder: fetched models, and things that are slow to make."""

import contextlib
import hashlib
import json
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


def remembered(name: str, make: Callable[[], bytes]) -> bytes:
    """What the cache holds under `name`; made and kept now if it holds nothing sound."""
    path = cache_folder() / name
    with contextlib.suppress(OSError), path.open("rb") as file:
        digest, data = file.read(hashlib.sha256().digest_size), file.read()
        if hashlib.sha256(data).digest() == digest:
            return data
    data = make()
    with contextlib.suppress(OSError), replacing(path) as output:  # or the next start is slow too
        output.writelines((hashlib.sha256(data).digest(), data))
    return data


def remembered_graph(name: str, sources: object, build: Callable[[], bytes]) -> bytes:
    """A network's graph, built once for each value of `sources`, which are JSON."""
    version = hashlib.sha256(json.dumps(sources, sort_keys=True).encode()).hexdigest()
    return remembered(f"{name}-{version[:16]}.graph", build)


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
