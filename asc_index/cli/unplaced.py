"""`asc-index unplaced`."""

from pathlib import Path
from typing import Annotated

import typer

from asc_index.cli.options import (
    DEFAULT_INDEX,
    IndexOption,
    JsonOption,
    ModelsOption,
    count_of,
    print_json,
    print_table,
)

app = typer.Typer(
    help="Place or discard names that a build could not find again in an edited photo.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@app.command("list")
def list_faces(
    sheet: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also draw the faces in a picture.")
    ] = None,
    index: IndexOption = DEFAULT_INDEX,
    as_json: JsonOption = False,
) -> None:
    """List the unplaced faces, with what you said of each.

    \b
    Example:
      asc-index unplaced list --sheet unplaced.png
    """
    from asc_index import Index

    with Index.open(index) as opened:
        faces = opened.unplaced.list()
        if sheet and faces:
            from asc_index.collection.search.export import save_tiles
            from asc_index.imaging.sheet import Tile

            tiles = [Tile(opened.crop(each.face), f"{each.summary}\n{each.face}") for each in faces]
            save_tiles(sheet, tiles)
    if as_json:
        print_json({"faces": [face.to_dict() for face in faces]})
    elif faces:
        rows: list[list[object]] = [[each.face, each.summary, each.path or "?"] for each in faces]
        print_table(["face", "annotations", "photo"], rows)
    else:
        print("No face is unplaced.")


@app.command()
def place(
    face: Annotated[int, typer.Argument(metavar="FACE", help="The unplaced face's id.")],
    on: Annotated[int | None, typer.Option(metavar="ID", help="This indexed face.")] = None,
    box: Annotated[
        str | None, typer.Option(metavar="L,T,W,H", help="This box, in the photo as it is now.")
    ] = None,
    photo: Annotated[
        Path | None, typer.Option(metavar="PATH", help="With --box: another photo.")
    ] = None,
    page: Annotated[int, typer.Option(metavar="N", help="With --box: its page, from 0.")] = 0,
    index: IndexOption = DEFAULT_INDEX,
    models: ModelsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give an unplaced face's name and marks to another face, or to a box.

    \b
    Example:
      asc-index unplaced place 4185302217749301 --box 410,220,96,120
    """
    from asc_index import Index

    try:
        edges = None if box is None else [int(part) for part in box.split(",")]
    except ValueError:
        raise typer.BadParameter(f"--box takes LEFT,TOP,WIDTH,HEIGHT, not {box!r}") from None
    with Index.open(index, models=models) as opened:
        placed = opened.unplaced.place(face, on=on, box=edges, photo=photo, page=page)
    if as_json:
        print_json({"face": placed})
    else:
        print(f"Placed it on face {placed}.")


@app.command()
def discard(
    faces: Annotated[list[int], typer.Argument(metavar="FACE", help="The unplaced faces' ids.")],
    index: IndexOption = DEFAULT_INDEX,
    as_json: JsonOption = False,
) -> None:
    """Delete unplaced faces with their names and marks.

    \b
    Example:
      asc-index unplaced discard 4185302217749301
    """
    from asc_index import Index

    with Index.open(index) as opened:
        opened.unplaced.discard(faces)
    if as_json:
        print_json({"discarded": faces})
    else:
        print(f"Discarded {count_of(len(faces), 'face')}; 'asc-index people undo' takes that back.")
