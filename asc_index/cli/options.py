"""Options and output that the commands share."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any

import typer

from asc_index.display import aligned, printable

DEFAULT_INDEX = Path("faces.asc")

IndexOption = Annotated[
    Path,
    typer.Option("--index", envvar="ASC_INDEX", metavar="DIR", help="The index's folder."),
]
ModelsOption = Annotated[
    Path | None,
    typer.Option(
        "--models", envvar="ASC_INDEX_MODELS", metavar="DIR", help="Look here for model files."
    ),
]
SchedulerOption = Annotated[
    str | None, typer.Option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
]
TimeoutOption = Annotated[
    float,
    typer.Option(
        "--timeout", min=0.1, metavar="SECONDS", help="With --scheduler: the longest wait."
    ),
]
DeviceOption = Annotated[
    str | None,
    typer.Option(
        "--device",
        envvar="ASC_INDEX_DEVICE",
        metavar="NAME",
        help="Run the networks on cpu, or on an accelerator such as cuda.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
WorkersOption = Annotated[
    int | None,
    typer.Option("--workers", min=1, metavar="N", help="Processes to use.  [default: all cores]"),
]


def say(message: object) -> None:
    """Write one line to standard error."""
    print(printable(message), file=sys.stderr)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def print_table(header: list[str], rows: list[list[object]]) -> None:
    """Print aligned columns. Nothing is wrapped or cut, so paths can be copied whole."""
    print(aligned([[printable(cell) for cell in row] for row in (list[object](header), *rows)]))


def count_of(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yield `progress(done, total)`, which draws a bar if standard error is a terminal."""
    with progress_bars() as bar:
        yield partial(bar, label)


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """The same for work in stages: yield `progress(label, done, total)`."""
    if not sys.stderr.isatty():
        yield lambda label, done, total: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = cache(lambda label: bar.add_task(label, total=None))
        yield lambda label, done, total: bar.update(
            task(label), completed=done, total=total or None
        )
