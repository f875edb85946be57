"""`asc-index people list`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from asc_index.cli.options import (
    DEFAULT_INDEX,
    IndexOption,
    JsonOption,
    count_of,
    print_json,
    print_table,
    say,
)

if TYPE_CHECKING:
    from asc_index import Index

ROWS = 50

TopOption = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help=f"How many.  [default: {ROWS}; all with --json]"),
]
OffsetOption = Annotated[int, typer.Option(min=0, metavar="N", help="Skip the first N.")]


def parse_person(text: str) -> int | str:
    """Digits are a person's id, and anything else is a name."""
    return int(text) if text.isascii() and text.isdigit() and len(text) < 20 else text


def list_(
    person: Annotated[
        str | None, typer.Argument(metavar="PERSON", help="List the faces of this name or id.")
    ] = None,
    named: Annotated[
        bool | None, typer.Option("--named/--unnamed", help="Only people with a name, or without.")
    ] = None,
    top: TopOption = None,
    offset: OffsetOption = 0,
    sheet: Annotated[
        Path | None, typer.Option(metavar="OUT.png", help="Draw them on a contact sheet.")
    ] = None,
    index: IndexOption = DEFAULT_INDEX,
    as_json: JsonOption = False,
) -> None:
    """List the people, or one person's faces with the most doubtful last.

    \b
    Examples:
      asc-index people list --unnamed --sheet groups.png
      asc-index people list "Grace Hopper"
    """
    if person is not None and named is not None:
        raise typer.BadParameter("--named and --unnamed choose among people: give no PERSON")
    from asc_index import Index

    limit = top or (None if as_json and not sheet else ROWS)
    with Index.open(index) as opened:
        if person is None:
            total, captions = _list_people(opened, named, offset, limit, as_json)
        else:
            total, captions = _list_faces(opened, parse_person(person), offset, limit, as_json)
        if sheet and captions:
            _save_sheet(opened, captions, sheet)
    say_how_many_remain(total, total if limit is None else offset + limit)


def say_how_many_remain(total: int, shown: int) -> None:
    if shown < total:
        say(f"{total - shown:,} more: see them with --offset {shown} or --top")


def _list_people(
    index: "Index", named: bool | None, offset: int, limit: int | None, as_json: bool
) -> tuple[int, dict[int, str]]:
    page = index.people.list(offset, limit, named=named)
    if as_json:
        print_json(asdict(page))
    elif page.people:
        rows: list[list[object]] = [
            [p.person, p.name or "", p.faces, p.confirmed, p.cover or ""] for p in page.people
        ]
        print_table(["person", "name", "faces", "confirmed", "typical face"], rows)
    else:
        say("Nobody to list." if page.is_grouped else "Nobody yet: run 'asc-index people group'.")
    return page.total, {
        each.cover: f"{each.person}: {each.name or 'unnamed'}\n{count_of(each.faces, 'face')}"
        for each in page.people
        if each.cover is not None
    }


def _list_faces(
    index: "Index", who: int | str, offset: int, limit: int | None, as_json: bool
) -> tuple[int, dict[int, str]]:
    page = index.people.faces(who, offset, limit)
    faces = [(index.face(each.face), each.confirmed) for each in page.faces]
    states = {True: "confirmed", False: "suggested"}
    if as_json:
        listed = [face.to_dict() | {"confirmed": confirmed} for face, confirmed in faces]
        print_json({"total": page.total, "faces": listed})
    else:
        rows = [[f.face, states[flag], ",".join(map(str, f.box)), f.path] for f, flag in faces]
        print_table(["face", "state", "box", "path"], rows)
    return page.total, {face.face: f"{face.face}\n{states[flag]}" for face, flag in faces}


def _save_sheet(index: "Index", captions: dict[int, str], path: Path) -> None:
    from asc_index.collection.search.export import save_tiles
    from asc_index.imaging.sheet import Tile

    save_tiles(path, [Tile(index.crop(face), caption) for face, caption in captions.items()])
