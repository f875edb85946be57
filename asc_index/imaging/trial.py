"""Pictures that no build has survived yet, such as queries and uploads."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import BinaryIO

from asc_index import isolation
from asc_index.errors import ImageError
from asc_index.imaging.formats import SIGNATURE_BYTES, identify
from asc_index.imaging.page import Page, blaming
from asc_index.imaging.reading import ImageSource, name_of, open_pages
from asc_index.imaging.source import opened
from asc_index.isolation import MEGABYTE, ChildLostError, Sandbox

# The others are Pillow's own everyday formats, whose headers bound the work.
_TRIED = ("PDF", "RAW", "TIFF", "HEIC", "AVIF", "JPEG 2000", "JPEG XL")
_SPARE_MEMORY = 600 * MEGABYTE  # besides the file and what its headers announce
_TRIED_SIDE = 1024


class _Trial:
    """The child's side."""

    pages: Iterator[Page]
    page: Page | None

    @classmethod
    def start(cls, content: str | bytes, name: str) -> None:
        cls.pages = open_pages(content, name)

    @classmethod
    def open_next(cls) -> int | None:
        """The memory that the next page announces; None after the last."""
        cls.page = next(cls.pages, None)
        return cls.page.memory if cls.page else None

    @classmethod
    def decode(cls) -> None:
        page, cls.page = cls.page, None  # so that its pixels are freed
        assert page is not None
        page.view(min(_TRIED_SIDE / max(page.size), 1))


def tried_pages(
    source: ImageSource | BinaryIO, name: str | None = None, orientation: int | None = None
) -> Iterator[Page]:
    """As `open_pages`, but a child process reads each page first, as a build's worker would.

    So a file that crashes its decoder, or takes endless time or memory, is an `ImageError`.
    """
    name = name or name_of(source)
    pages = open_pages(source, name, orientation)
    if isolation.is_child() or (portable := _needing_trial(source, name)) is None:
        yield from pages
        return
    content, size = portable

    def run(step: Callable[[], int | None], memory: int) -> int | None:
        seconds = isolation.PAGE_SECONDS + isolation.SECONDS_PER_MEGABYTE * memory / MEGABYTE
        try:
            return sandbox.call(step, _SPARE_MEMORY + 3 * size + memory, seconds)
        except ChildLostError as error:
            raise ImageError(name, str(error)) from None

    with Sandbox() as sandbox:
        run(partial(_Trial.start, content, name), 0)
        while (memory := run(_Trial.open_next, 0)) is not None:
            run(_Trial.decode, 2 * memory)
            yield next(pages)


def _needing_trial(source: ImageSource | BinaryIO, name: str) -> tuple[str | bytes, int] | None:
    """A file's path or content, as a child can take it, and its size."""
    if not (isinstance(source, str | os.PathLike | bytes) or hasattr(source, "read")):
        return None
    with blaming(name), opened(source, name) as file:  # type: ignore[arg-type]
        if identify(file.read(SIGNATURE_BYTES)) not in _TRIED:
            return None
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        return os.fsdecode(source) if isinstance(source, str | os.PathLike) else file.read(), size
