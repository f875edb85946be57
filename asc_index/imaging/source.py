"""Open a picture's file, whichever way it was given."""

import io
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import BinaryIO, TypeAlias

from asc_index.errors import ImageError

FileSource: TypeAlias = str | os.PathLike[str] | bytes | BinaryIO
Opener: TypeAlias = Callable[[], AbstractContextManager[BinaryIO]]  # gives the file, at its start


@contextmanager
def opened(source: FileSource, name: str) -> Iterator[BinaryIO]:
    """The file at its start. One that the caller opened is left open."""
    if isinstance(source, bytes):
        yield io.BytesIO(source)
    elif isinstance(source, str | os.PathLike):
        mode = os.stat(source).st_mode
        if not stat.S_ISREG(mode):  # opening a named pipe would wait for ever
            raise ImageError(name, "it is a folder" if stat.S_ISDIR(mode) else "not a regular file")
        with open(source, "rb") as file:
            yield file
    else:
        source.seek(0)
        yield source
