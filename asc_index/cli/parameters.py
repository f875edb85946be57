"""How a command declares its parameters.

The parser is click itself, since Typer's imports would take a third of a search command's time.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Any], Any]

PATH = click.Path(path_type=Path, readable=False)  # the library names what is wrong with one
POSITIVE = click.IntRange(min=1)
NATURAL = click.IntRange(min=0)


def option(usage: str, help: str, type: Any = None, name: str = "", **more: Any) -> Decorator:
    """`usage` is "--top N", or "--prune" for a flag. `name` is the parameter's, if it differs."""
    flag, _, metavar = usage.partition(" ")
    kind = {"metavar": metavar, "type": type} if metavar else {"is_flag": True}
    return click.option(*filter(None, [flag, name]), help=help, **kind, **more)


def argument(usage: str, help: str, type: Any = None, name: str = "", **more: Any) -> Decorator:
    """`usage` is "PHOTO", in brackets if it may be left out, and with "..." for any number."""
    return click.argument(
        name or usage.strip("[].").lower(),
        metavar=usage,
        help=help,
        type=type,
        required=not usage.startswith("[") or " " in usage,
        nargs=-1 if usage.endswith("...") else 1,
        **more,
    )


def together(*decorators: Decorator) -> Decorator:
    """One decorator for several parameters, which the help lists in this order."""

    def decorate(function: Any) -> Any:
        for each in reversed(decorators):
            function = each(function)
        return function

    return decorate


def refuse_if(is_wrong: object, message: str) -> None:
    if is_wrong:
        raise click.UsageError(message)


def parse_box(text: str) -> list[int]:
    try:
        left, top, width, height = (round(float(part)) for part in text.strip("[]()").split(","))
    except (ValueError, OverflowError):
        raise click.BadParameter(f"{text!r} is not of the form LEFT,TOP,WIDTH,HEIGHT") from None
    return [left, top, width, height]
