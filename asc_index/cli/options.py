"""Options and output that the commands share."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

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


def printable(text: object) -> str:
    """Escape what a terminal would obey or could not encode, as file names may hold anything."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def say(message: object) -> None:
    """Write one line to standard error."""
    print(printable(message), file=sys.stderr)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def print_table(header: list[str], rows: list[list[object]]) -> None:
    """Print aligned columns. Nothing is wrapped or cut, so paths can be copied whole."""
    lines = [[printable(cell) for cell in row] for row in (list[object](header), *rows)]
    widths = [max(len(line[column]) for line in lines) for column in range(len(header))]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def count_of(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yield `progress(done, total)`, which draws a bar if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = (label, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total or None)
