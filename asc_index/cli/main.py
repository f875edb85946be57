"""The `asc-index` command."""

import atexit
import gc
import importlib
import os
import signal
import sys
import warnings
from typing import Any

import click

from asc_index.cli.completion import COMPLETION
from asc_index.cli.output import say
from asc_index.errors import AscIndexError, message_of

# Each command's module, which has a command of the same name or an `app` of subcommands.
_COMMANDS = {
    "build": "build",
    "search": "search",
    "identify": "identify",
    "compare": "identify",
    "serve": "serve",
    "share": "share",
    "status": "status",
    "evaluate": "evaluate",
    "forget": "maintain",
    "check": "maintain",
    "repair": "maintain",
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


class _LazyCommands(click.Group):
    """Loads only the command that is run, which then starts sooner."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for name in [cmd_name] if cmd_name in _COMMANDS else _COMMANDS:  # all, for a suggestion
            module = importlib.import_module(f"asc_index.cli.{_COMMANDS[name]}")
            self.add_command(getattr(module, "app", None) or getattr(module, name), name)
        return self.commands.get(cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(130)


@click.group(
    "asc-index",
    cls=_LazyCommands,
    context_settings={
        "help_option_names": ["-h", "--help"],
        "max_content_width": 100,
        "show_default": True,
    },
)
@click.version_option(package_name="asc-index", message="asc-index %(version)s")
@COMPLETION
def app() -> None:
    """Search your photos by example face, by facial attributes, or both.

    \b
    Examples:
      asc-index build ~/Pictures
      asc-index search her.jpg --with eyeglasses --without smiling
      asc-index serve
    """


def main() -> None:
    if sys.argv[1:2] in (["search"], ["status"], ["compare"]):  # their time is mostly imports
        gc.set_threshold(500_000)  # which make no garbage
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # more take longer to start than to use
    atexit.register(gc.freeze)  # a last sweep of numba's objects would take a fifth of a second
    warnings.filterwarnings("ignore", module="PIL")
    # A service manager's stop is handled as Ctrl-C is: what is finished gets committed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        app()
    except (AscIndexError, OSError, MemoryError) as error:
        say(f"asc-index: {message_of(error)}")
        sys.exit(1)
