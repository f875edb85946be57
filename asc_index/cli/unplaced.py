"""`asc-index unplaced`."""

from pathlib import Path
from typing import Any

import click

from asc_index.cli.common_options import INDEX_AND_JSON, MODELS, SHEET, open_index
from asc_index.cli.output import draw_faces, show, table
from asc_index.cli.parameters import NATURAL, PATH, argument, option, parse_box, together
from asc_index.display import count_of


@click.group()
def app() -> None:
    """Place or discard names that a build could not find again in an edited photo."""


@app.command("list")
@together(SHEET, INDEX_AND_JSON)
def list_(sheet: Path | None, folder: Path | None, as_json: bool) -> None:
    """List the unplaced faces, with what you said of each.

    \b
    Example:
      asc-index unplaced list --sheet unplaced.png
    """
    index = open_index(folder)
    faces = index.unplaced.list()
    draw_faces(sheet, index, {each.face: f"{each.summary}\n{each.face}" for each in faces})
    rows = ([each.face, each.summary, each.path or "?"] for each in faces)
    show(
        as_json,
        {"faces": faces},
        *table(["face", "annotations", "photo"], rows) or ["No face is unplaced."],
    )


@app.command()
@argument("FACE", "The unplaced face's id.", int)
@option("--on ID", "This indexed face.", int)
@option("--box L,T,W,H", "This box, in the photo as it is now.", parse_box)
@option("--photo PATH", "With --box: another photo.", PATH)
@option("--page N", "With --box: its page, from 0.", NATURAL, default=0)
@option("--time SECONDS", "With --box: its frame, in a video.", float)
@option("--overwrite", "Also if that face is confirmed as someone else.")
@together(MODELS, INDEX_AND_JSON)
def place(face: int, models: Path | None, folder: Path | None, as_json: bool, **where: Any) -> None:
    """Give an unplaced face's name and marks to another face, or to a box.

    \b
    Example:
      asc-index unplaced place 4185302217749301 --box 410,220,96,120
    """
    placed = open_index(folder, models).unplaced.place(face, **where)
    show(as_json, {"face": placed}, f"Placed it on face {placed}.")


@app.command()
@argument("FACES...", "The unplaced faces' ids.", int)
@INDEX_AND_JSON
def discard(faces: tuple[int, ...], folder: Path | None, as_json: bool) -> None:
    """Delete unplaced faces with their names and marks.

    \b
    Example:
      asc-index unplaced discard 4185302217749301
    """
    open_index(folder).unplaced.discard(faces)
    line = (
        f"Discarded {count_of(len(set(faces)), 'face')}; 'asc-index people undo' takes that back."
    )
    show(as_json, {"discarded": faces}, line)
