"""`asc-index people list` and `history`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from asc_index.cli.common_options import CSV, INDEX_AND_JSON, SHEET, open_index
from asc_index.cli.output import draw_faces, print_csv, say, show, table
from asc_index.cli.parameters import NATURAL, POSITIVE, argument, option, refuse_if, together
from asc_index.collection.search.query import parse_person
from asc_index.display import count_of, place_of

if TYPE_CHECKING:
    from asc_index import Index
    from asc_index.collection.annotations.results import MemberList, PersonList, RejectedList

_ROWS = 50
_PAGING = together(
    option("--top N", f"How many.  [default: {_ROWS}; all with --json or --csv]", POSITIVE),
    option("--offset N", "Skip the first N.", NATURAL, default=0),
)


@click.command("list")
@argument("[PERSON]", "List the faces of this name or id.", parse_person)
@option("--named/--unnamed", "Only people with a name, or without.", default=None)
@option("--hidden", "The people who are hidden.")
@option("--rejected", "The rejected faces: PERSON's, or all.")
@option("--ungrouped", "The faces in no group: PERSON's likely ones, or all.")
@together(_PAGING, SHEET, INDEX_AND_JSON, CSV)
def list_(
    person: int | str | None,
    named: bool | None,
    hidden: bool,
    rejected: bool,
    ungrouped: bool,
    top: int | None,
    offset: int,
    sheet: Path | None,
    folder: Path | None,
    as_json: bool,
    as_csv: bool,
) -> None:
    """List the people, or one person's faces: the confirmed, then the suggested, likeliest first.

    \b
    Examples:
      asc-index people list --unnamed --sheet groups.png
      asc-index people list "Grace Hopper" --csv
    """
    of_faces = person is not None or rejected or ungrouped
    refuse_if(of_faces and named is not None, "--named and --unnamed choose people, not faces")
    refuse_if(of_faces and hidden, "--hidden chooses people, not faces")
    refuse_if(as_csv and as_json, "choose one of --csv and --json")
    refuse_if(rejected and ungrouped, "choose one of --rejected and --ungrouped")
    index = open_index(folder)
    people, limit = index.people, top or (_ROWS if sheet else _usual_limit(as_json or as_csv))
    page: MemberList | PersonList | RejectedList
    if rejected:
        captions = _list_faces(
            as_json, as_csv, index, page := people.rejected(offset, limit, who=person)
        )
    elif person is not None:
        page = (people.likely if ungrouped else people.faces)(person, offset, limit)
        captions = _list_faces(as_json, as_csv, index, page, is_grouped=not ungrouped)
    elif ungrouped:
        captions = _list_faces(as_json, as_csv, index, page := people.ungrouped(offset, limit))
    else:
        captions = _list_people(
            as_json, as_csv, page := people.list(offset, limit, named=named, hidden=hidden)
        )
    draw_faces(sheet, index, captions)
    _say_how_many_remain(page.total, offset + len(page))


@click.command()
@together(_PAGING, option("--clear", "Make all edits final."), INDEX_AND_JSON)
def history(top: int | None, offset: int, clear: bool, folder: Path | None, as_json: bool) -> None:
    """List the edits that undo can take back, the latest first.

    \b
    Example:
      asc-index people history --top 5
    """
    people = open_index(folder).people
    if clear:
        people.clear_history()
    page = people.history(offset, top or _usual_limit(as_json))
    rows = ([each.edit, each.time[:19].replace("T", " "), each.summary] for each in page)
    show(as_json, page, *table(["edit", "time", "what"], rows))
    if not (page or as_json):
        say("No edits to list.")
    _say_how_many_remain(page.total, offset + len(page))


def _usual_limit(is_for_a_program: bool) -> int | None:
    return None if is_for_a_program else _ROWS


def _say_how_many_remain(total: int, shown: int) -> None:
    if shown < total:
        say(f"The list has {total - shown:,} more: give --offset {shown}, or raise --top.")


def _list_people(as_json: bool, as_csv: bool, page: "PersonList") -> dict[int, str]:
    """Print them, and return the captions of their faces."""
    header = ["person", "name", "faces", "confirmed"]
    rows = ([each.person, each.name, each.faces, each.confirmed, each.cover] for each in page)
    if as_csv:
        print_csv([*header, "cover"], rows)
    elif page or as_json:
        show(as_json, page, *table([*header, "typical face"], rows))
    else:
        say("Nobody to list." if page.is_grouped else "Nobody yet: run 'asc-index people group'.")
    return {
        each.cover: f"{each.person}: {each.name or 'unnamed'}\n{count_of(each.faces, 'face')}"
        for each in page
        if each.cover is not None
    }


def _list_faces(
    as_json: bool,
    as_csv: bool,
    index: "Index",
    page: "MemberList | RejectedList",
    is_grouped: bool = False,
) -> dict[int, str]:
    """Print them, and return their captions."""
    from asc_index.collection.annotations.results import Member, Rejected, RejectedList
    from asc_index.collection.search.hits import FaceLookup

    with index.catalog() as catalog:
        faces = FaceLookup().look_up(catalog, [each.face for each in page])
    last = "rejected" if isinstance(page, RejectedList) else "chance"
    records, rows, csv_rows = [], [], []
    for face, each in zip(faces, list[Member | Rejected](page), strict=True):
        if isinstance(each, Rejected):
            record = face.to_dict() | {"rejected": each.person}
            state = f"not {each.name or f'person {each.person}'}"
        else:
            record = face.to_dict() | {"confirmed": each.confirmed, "chance": each.chance}
            state = "confirmed" if each.confirmed else "suggested" if is_grouped else "ungrouped"
            state += "" if each.chance is None else f" {each.chance:.0%}"
        records.append(record)
        rows.append(
            (face.face, state, place_of(face.box, face.page, face.start, face.end), face.path)
        )
        ending = [face.page, face.face, "yes" if record["confirmed"] else "no", record[last]]
        csv_rows += [
            [path, face.person, *face.box, *ending, *(face.span or ())] for path in face.paths
        ]
    if as_csv:
        from asc_index.tables.writing import with_times

        box = ["left", "top", "width", "height"]
        header = ["path", "person", *box, "page", "face", "confirmed", last]
        print_csv(*with_times(header, csv_rows))
    elif rows or as_json:
        lines = table(["face", "state", "box", "path"], rows)
        show(as_json, {"total": page.total, "faces": records}, *lines)
    else:
        say("No faces to list.")
    return {face: f"{face}\n{state}" for face, state, *_ in rows}
