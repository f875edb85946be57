"""The `asc-index` command."""

import atexit
import gc
import os
import signal
import sys
import warnings
from typing import Annotated

import typer

from asc_index.cli import (
    attributes,
    build,
    compare,
    demo,
    evaluate,
    identify,
    maintain,
    models,
    people,
    reproduce,
    search,
    serve,
    status,
    train,
)
from asc_index.cli.options import say
from asc_index.errors import AscIndexError

_EXAMPLES = """\b
Examples:
  asc-index build ~/Pictures
  asc-index search her.jpg --with eyeglasses --without smiling
  asc-index serve
"""

app = typer.Typer(
    name="asc-index",
    help="Search your photos by example face, by facial attributes, or both.",
    epilog=_EXAMPLES,
    no_args_is_help=True,
    rich_markup_mode=None,  # Rich would double the time of --help
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"asc-index {version('asc-index')}")
        raise typer.Exit


@app.callback()
def _global_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Typer takes the options of the bare command from this signature."""


for command in (
    build.build,
    search.search,
    identify.identify,
    compare.compare,
    serve.serve,
    status.status,
    evaluate.evaluate,
    maintain.forget,
    maintain.check,
    maintain.compact,
    maintain.backup,
    demo.demo,
):
    app.command(cls=search.SearchCommand if command is search.search else None)(command)
app.add_typer(people.app, name="people")
app.add_typer(attributes.app, name="attributes")
app.add_typer(models.app, name="models")
app.add_typer(train.app, name="train")
app.add_typer(reproduce.app, name="reproduce")


def main() -> None:
    atexit.register(gc.freeze)  # a last sweep of numba's objects would take a fifth of a second
    warnings.filterwarnings("ignore", module="PIL")
    # A service manager's stop is handled as Ctrl-C is: what is finished gets committed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        app()
    except AscIndexError as error:
        _fail(error)
    except OSError as error:
        _fail(f"{os.fsdecode(error.filename)}: {error.strerror}" if error.filename else error)
    except MemoryError:
        _fail("out of memory")


def _fail(cause: object) -> None:
    say(f"asc-index: {cause}")
    sys.exit(1)
