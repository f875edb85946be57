"""The `asc-index` command."""

import atexit
import gc
import importlib
import os
import signal
import sys
import warnings
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from asc_index.cli.options import say
from asc_index.errors import AscIndexError

_EXAMPLES = """\b
Examples:
  asc-index build ~/Pictures
  asc-index search her.jpg --with eyeglasses --without smiling
  asc-index serve
"""

# Each command's module. That has a function of the same name, or an `app` of subcommands.
_COMMANDS = {
    "build": "build",
    "search": "search",
    "identify": "identify",
    "compare": "compare",
    "serve": "serve",
    "status": "status",
    "evaluate": "evaluate",
    "forget": "maintain",
    "check": "maintain",
    "repair": "repair",
    "compact": "maintain",
    "backup": "maintain",
    "demo": "demo",
    "people": "people",
    "unplaced": "unplaced",
    "attributes": "attributes",
    "models": "models",
    "train": "train",
    "reproduce": "reproduce",
}


class _LazyCommands(TyperGroup):
    """Loads only the command that is run, which then starts sooner."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        loaded = typer.Typer(rich_markup_mode=None)
        for name in [cmd_name] if cmd_name in _COMMANDS else _COMMANDS:  # all, for a suggestion
            module = importlib.import_module(f"asc_index.cli.{_COMMANDS[name]}")
            if hasattr(module, "app"):
                loaded.add_typer(module.app, name=name)
            else:
                loaded.command(cls=getattr(module, "Command", None))(getattr(module, name))
        self.commands.update(typer.main.get_group(loaded).commands)
        return self.commands.get(cmd_name)


app = typer.Typer(
    cls=_LazyCommands,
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


def main() -> None:
    if sys.argv[1:2] in (["search"], ["status"], ["compare"]):
        gc.set_threshold(500_000)  # their time is mostly imports, which make no garbage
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
