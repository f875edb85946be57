"""`asc-index forget`, `check`, `compact` and `backup`."""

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
    printable,
    say,
)
from asc_index.errors import DamagedIndexError


def forget(
    photo: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="This photo and its identical copies.")
    ] = None,
    face: Annotated[list[int] | None, typer.Option(metavar="ID", help="This one face.")] = None,
    person: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="This name and all of its faces.")
    ] = None,
    root: Annotated[
        list[Path] | None,
        typer.Option(metavar="FOLDER", help="A folder given to build; it may be added again."),
    ] = None,
    likely: Annotated[
        bool, typer.Option("--likely", help="Also the ungrouped faces that match the people.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List what would be erased, and erase nothing.")
    ] = False,
    expect: Annotated[
        str | None, typer.Option(metavar="TOKEN", help="Erase only if it is what --dry-run showed.")
    ] = None,
    index: IndexOption = DEFAULT_INDEX,
    models: ModelsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Erase photos, faces and people from the index. The photo files are not touched.

    \b
    Examples:
      asc-index forget --person "Grace Hopper" --dry-run
      asc-index forget --photo ~/Pictures/private.jpg --photo ~/Pictures/id.jpg
    """
    if not (photo or face or person or root):
        raise typer.BadParameter("give at least one --photo, --face, --person or --root")
    from asc_index import Index

    with Index.open(index, models=models) as opened:
        erased = opened.forget(
            photo=photo,
            face=face,
            person=person,
            root=root,
            likely=likely,
            expect=expect,
            dry_run=dry_run,
        )
        offered = [] if likely or as_json else list(map(opened.face, erased.likely))
    if as_json:
        print_json(erased.to_dict())
        return
    for path in erased.paths if dry_run else ():
        print(printable(path))
    amounts = f"{count_of(len(erased.faces), 'face')} in {count_of(len(erased.paths), 'photo')}"
    print(f"{'Would erase' if dry_run else 'Erased'} {amounts}.")
    if offered:
        advice = "add --likely" if dry_run else "give each with --face"
        print(f"These ungrouped faces probably show the same person. To erase them too, {advice}:")
        for each in offered:
            print(printable(f"  face {each.face} in {each.path}"))
    if dry_run:
        print(f"To erase just what is shown here, give --expect {erased.token} for --dry-run.")


def check(index: IndexOption = DEFAULT_INDEX, as_json: JsonOption = False) -> None:
    """Verify every checksum and cross-reference. Exits with 1 if any is wrong.

    \b
    Example:
      asc-index check --index /backups/faces.asc
    """
    from asc_index import Index

    try:
        with Index.open(index) as opened:
            faults = opened.check()
    except DamagedIndexError as error:
        faults = [str(error)]
    if as_json:
        print_json({"ok": not faults, "faults": faults})
    else:
        print("\n".join(map(printable, faults)) or "The index is whole.")
    if faults:
        say(f"asc-index: {index} is damaged: run 'asc-index repair'")
        raise typer.Exit(1)


def compact(index: IndexOption = DEFAULT_INDEX, as_json: JsonOption = False) -> None:
    """Give back unused space. It needs room for a second copy while it runs.

    \b
    Example:
      asc-index build --prune && asc-index compact
    """
    from asc_index import Index

    with Index.open(index) as opened:
        before = opened.disk_size()
        opened.compact()
        after = opened.disk_size()
    if as_json:
        print_json({"bytes_before": before, "bytes": after})
    else:
        print(f"The index takes {after / 1e6:,.1f} MB; it took {before / 1e6:,.1f} MB.")


def backup(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    index: IndexOption = DEFAULT_INDEX,
    as_json: JsonOption = False,
) -> None:
    """Copy the index whole, even during a build. The copy is an index itself.

    \b
    Example:
      asc-index backup /backups/faces-2027-01.asc
    """
    from asc_index import Index

    with Index.open(index) as opened:
        faults = opened.backup(folder)
    for fault in faults:
        say(f"asc-index: copied as it is: {fault}")
    if as_json:
        print_json({"backup": str(folder.absolute()), "faults": faults})
    else:
        print(printable(f"Copied the index to {folder}."))
