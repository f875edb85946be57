"""`asc-index people list`."""

import io
import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict, astuple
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
    from asc_index.collection.people import MemberList, PersonList, RejectedList

ROWS = 50

TopOption = Annotated[
    int | None,
    typer.Option(
        min=1, metavar="N", help=f"How many.  [default: {ROWS}; all with --json or --csv]"
    ),
]
CsvOption = Annotated[bool, typer.Option("--csv", help="Print the result as CSV.")]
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
    rejected: Annotated[
        bool, typer.Option("--rejected", help="The rejected faces: PERSON's, or all.")
    ] = False,
    ungrouped: Annotated[
        bool,
        typer.Option("--ungrouped", help="The faces in no group: PERSON's likely ones, or all."),
    ] = False,
    top: TopOption = None,
    offset: OffsetOption = 0,
    sheet: Annotated[
        Path | None, typer.Option(metavar="OUT.png", help="Draw them on a contact sheet.")
    ] = None,
    index: IndexOption = DEFAULT_INDEX,
    as_csv: CsvOption = False,
    as_json: JsonOption = False,
) -> None:
    """List the people, or one person's faces with the most doubtful last.

    \b
    Examples:
      asc-index people list --unnamed --sheet groups.png
      asc-index people list "Grace Hopper" --csv
    """
    of_faces = person is not None or rejected or ungrouped
    if of_faces and named is not None:
        raise typer.BadParameter("--named and --unnamed choose among people, not among faces")
    if (as_csv and as_json) or (rejected and ungrouped):
        raise typer.BadParameter(
            "choose one of --csv and --json, and of --rejected and --ungrouped"
        )
    from asc_index import Index

    form = "json" if as_json else "csv" if as_csv else "table"
    limit = top or (ROWS if sheet or form == "table" else None)
    who = None if person is None else parse_person(person)
    with Index.open(index) as opened:
        people = opened.people
        if rejected:
            total, captions = _list_faces(opened, people.rejected(offset, limit, who=who), form)
        elif who is not None:
            page = (people.likely if ungrouped else people.faces)(who, offset, limit)
            total, captions = _list_faces(opened, page, form, is_grouped=not ungrouped)
        elif ungrouped:
            total, captions = _list_faces(opened, people.ungrouped(offset, limit), form)
        else:
            total, captions = _list_people(people.list(offset, limit, named=named), form)
        if sheet and captions:
            _save_sheet(opened, captions, sheet)
    say_how_many_remain(total, total if limit is None else offset + limit)


def say_how_many_remain(total: int, shown: int) -> None:
    if shown < total:
        say(f"{total - shown:,} more: see them with --offset {shown} or --top")


def print_csv(header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    from asc_index.tables import write_csv

    text = io.StringIO()
    write_csv(text, header, rows)
    sys.stdout.flush()
    sys.stdout.buffer.write(text.getvalue().encode())  # UTF-8, whatever the terminal's encoding


def _list_people(page: "PersonList", form: str) -> tuple[int, dict[int, str]]:
    if form == "json":
        print_json(asdict(page))
    elif form == "csv":
        print_csv(["person", "name", "faces", "confirmed", "cover"], map(astuple, page))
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
    index: "Index", page: "MemberList | RejectedList", form: str, is_grouped: bool = False
) -> tuple[int, dict[int, str]]:
    from asc_index.collection.people import Member, Rejected
    from asc_index.collection.search.hits import FaceLookup

    listed: Sequence[Member | Rejected] = page.faces
    with index.catalog() as catalog:
        faces = FaceLookup().look_up(catalog, [each.face for each in page])
    records, states = [], []
    for face, each in zip(faces, listed, strict=True):
        if isinstance(each, Rejected):
            records.append(face.to_dict() | {"rejected": each.person})
            states.append(f"not {each.name or f'person {each.person}'}")
        else:
            records.append(face.to_dict() | {"confirmed": each.confirmed, "chance": each.chance})
            state = "confirmed" if each.confirmed else "suggested" if is_grouped else "ungrouped"
            states.append(state if each.chance is None else f"{state} {each.chance:.0%}")
    if form == "json":
        print_json({"total": page.total, "faces": records})
    elif form == "csv":
        extra = ["rejected"] if records and "rejected" in records[0] else ["chance"]
        print_csv(
            [
                "path",
                "person",
                "left",
                "top",
                "width",
                "height",
                "page",
                "face",
                "confirmed",
                *extra,
            ],
            (
                [
                    path,
                    f.person,
                    *f.box,
                    f.page,
                    f.face,
                    "yes" if r["confirmed"] else "no",
                    r[extra[0]],
                ]
                for f, r in zip(faces, records, strict=True)
                for path in f.paths
            ),
        )
    else:
        rows: list[list[object]] = [
            [face.face, state, ",".join(map(str, face.box)), face.path]
            for face, state in zip(faces, states, strict=True)
        ]
        print_table(["face", "state", "box", "path"], rows)
    return page.total, {
        f.face: f"{f.face}\n{state}" for f, state in zip(faces, states, strict=True)
    }


def _save_sheet(index: "Index", captions: dict[int, str], path: Path) -> None:
    from asc_index.collection.search.export import save_tiles
    from asc_index.imaging.sheet import Tile

    save_tiles(path, [Tile(index.crop(face), caption) for face, caption in captions.items()])
