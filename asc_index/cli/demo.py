"""`asc-index demo`."""

import shlex
import sys
from pathlib import Path

import click

from asc_index.cli.build import build
from asc_index.cli.output import say
from asc_index.cli.parameters import PATH, argument
from asc_index.cli.search import search
from asc_index.samples import copy_samples


@click.command()
@argument(
    "[DIR]", "Where to put the photos and their index.", PATH, "folder", default="asc-index-demo"
)
def demo(folder: Path) -> None:
    """Index 250 sample photos and search them. It needs the 'demo' extra and no network.

    \b
    Example:
      asc-index demo
    """
    photos, index, sheet = folder / "photos", folder / "faces.asc", folder / "hits.png"
    example = photos / "s20" / "2.pgm"
    copy_samples(photos)
    say("The sample photos are by the Olivetti Research Laboratory, NASA and the US Navy.")
    say("The first run is slower, as it compiles a part of the program.")

    _run(build, photos, "--preset", "lop", "--index", index)
    options = ("--with", "eyeglasses", "--prefer", "smiling", "--top", "8", "--sheet", sheet)
    _run(search, example, *options, "--index", index)
    print(f"\nThe hits are drawn in {sheet}. To browse them all:")
    print(shlex.join([*_program(), "serve", "--index", str(index)]))


def _program() -> list[str]:
    """The words that started this program, since `asc-index` may not be on the PATH."""
    is_module = Path(sys.argv[0]).name == "__main__.py"
    return [sys.executable, "-m", "asc_index"] if is_module else sys.argv[:1]


def _run(command: click.Command, *words: object) -> None:
    line = list(map(str, words))
    print(f"\n$ asc-index {command.name} {shlex.join(line)}", flush=True)
    with command.make_context(command.name, line) as context:
        command.invoke(context)
