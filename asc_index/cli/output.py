"""What commands print: results to standard output, and messages and progress to standard error."""

import io
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from asc_index.display import aligned, plain, printable

if TYPE_CHECKING:
    from asc_index import Index

LISTED = 20


def say(*messages: object) -> None:
    """Write a line to standard error for each message."""
    for message in messages:
        print(printable(message), file=sys.stderr)


def show(as_json: bool, result: object, *lines: str) -> None:
    """Print the result as JSON, or else the lines."""
    if as_json:
        print(json.dumps(result, indent=2, default=plain))
    elif lines:
        print("\n".join(map(printable, lines)))


def table(header: Sequence[str], rows: Iterable[Iterable[object]]) -> list[str]:
    """Aligned lines, or none for no rows. Nothing is wrapped or cut, so paths can be copied."""
    cells = [["" if cell is None else printable(cell) for cell in row] for row in rows]
    return aligned([header, *cells]).split("\n") if cells else []


def first_of(lines: Sequence[str], prefix: str = "") -> list[str]:
    """The start of a long list, and how many it leaves out."""
    more = len(lines) - LISTED
    rest = [f"{more:,} more; --json lists them all."] if more > 0 else []
    return [prefix + line for line in (*lines[:LISTED], *rest)]


def print_csv(header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    from asc_index.tables import write_csv

    text = io.StringIO()
    write_csv(text, header, rows)
    sys.stdout.flush()
    sys.stdout.buffer.write(text.getvalue().encode())  # UTF-8, whatever the terminal's encoding


def draw_faces(sheet: Path | None, index: "Index", captions: Mapping[int, str]) -> None:
    """Save a contact sheet of these faces, if one is asked for."""
    if sheet and captions:
        from asc_index.collection.search.export import save_tiles
        from asc_index.imaging.sheet import Tile

        save_tiles(sheet, [Tile(index.crop(face), caption) for face, caption in captions.items()])


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float, int], None]]:
    """Yield `progress(done, total)`, which draws a bar if standard error is a terminal."""
    with progress_bars() as bar:
        yield partial(bar, label)


@contextmanager
def progress_bars() -> Iterator[Callable[[str, float, int], None]]:
    """The same for work in stages: yield `progress(label, done, total)`."""
    if not sys.stderr.isatty():
        yield lambda label, done, total: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeRemainingColumn

    steps = "[progress.download]{task.fields[steps]}"
    columns = ("{task.description}", BarColumn(), steps, TimeRemainingColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = cache(lambda label: bar.add_task(label, total=None, steps=""))

        def update(label: str, done: float, total: int) -> None:
            shown = f"{done:.{2 if done % 1 else 0}f}/{total or '?'}"  # a fraction within a video
            bar.update(task(label), completed=done, total=total or None, steps=shown)

        yield update
