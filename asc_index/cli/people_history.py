"""`asc-index people undo` and `history`."""

from dataclasses import asdict
from typing import Annotated

import typer

from asc_index.cli.options import (
    DEFAULT_INDEX,
    IndexOption,
    JsonOption,
    print_json,
    print_table,
    printable,
    say,
)
from asc_index.cli.people_list import ROWS, OffsetOption, TopOption, say_how_many_remain


def undo(
    edit: Annotated[
        int | None, typer.Option(metavar="N", help="Refuse unless this is the latest edit.")
    ] = None,
    index: IndexOption = DEFAULT_INDEX,
    as_json: JsonOption = False,
) -> None:
    """Take back the latest edit of people or attribute marks. Repeat it to go further back.

    \b
    Example:
      asc-index people undo
    """
    from asc_index import Index

    with Index.open(index) as opened:
        undone = opened.people.undo(edit)
    if as_json:
        print_json(asdict(undone))
    else:
        print(printable(f"Undid edit {undone.edit}: {undone.summary}."))


def history(
    top: TopOption = None,
    offset: OffsetOption = 0,
    clear: Annotated[bool, typer.Option("--clear", help="Make all edits final.")] = False,
    index: IndexOption = DEFAULT_INDEX,
    as_json: JsonOption = False,
) -> None:
    """List the edits that undo can take back, the latest first.

    \b
    Example:
      asc-index people history --top 5
    """
    from asc_index import Index

    with Index.open(index) as opened:
        if clear:
            opened.people.clear_history()
        page = opened.people.history(offset, top or (None if as_json else ROWS))
    if as_json:
        print_json(asdict(page))
    elif page:
        rows: list[list[object]] = [
            [e.edit, e.time[:19].replace("T", " "), e.summary] for e in page
        ]
        print_table(["edit", "time", "what"], rows)
    else:
        say("No edits to list.")
    say_how_many_remain(page.total, offset + len(page))
