"""`asc-index forget`, `check`, `repair`, `compact` and `backup`."""

import sys
from pathlib import Path
from typing import Any

import click

from asc_index.cli.output import say, show
from asc_index.cli.parameters import PATH, argument, option, refuse_if, together
from asc_index.cli.shared import INDEX_AND_JSON, MODELS, index_folder, open_index
from asc_index.display import count_of
from asc_index.errors import DamagedIndexError

_WHOLE = "The index is whole."


@click.command()
@option("--photo PATH", "This photo and its identical copies.", PATH, multiple=True)
@option("--face ID", "This one face.", int, multiple=True)
@option("--person NAME", "This name and all of its faces.", multiple=True)
@option("--root FOLDER", "A folder given to build; it may be added again.", PATH, multiple=True)
@option("--likely", "Also the ungrouped faces that match the people.")
@option("--dry-run", "List what would be erased, and erase nothing.")
@option("--expect TOKEN", "Erase only if it is what --dry-run showed.")
@together(MODELS, INDEX_AND_JSON)
def forget(
    likely: bool, dry_run: bool, expect: str | None, models: Path | None, **subjects: Any
) -> None:
    """Erase photos, faces and people from the index. The photo files are not touched.

    \b
    Examples:
      asc-index forget --person "Grace Hopper" --dry-run
      asc-index forget --photo ~/Pictures/private.jpg --photo ~/Pictures/id.jpg
    """
    subjects = {kind: named for kind, named in subjects.items() if named}
    refuse_if(not subjects, "give at least one --photo, --face, --person or --root")
    index = open_index(models)
    erased = index.forget(likely=likely, expect=expect, dry_run=dry_run, **subjects)
    amounts = f"{count_of(len(erased.faces), 'face')} in {count_of(len(erased.paths), 'photo')}"
    lines = [*erased.paths, f"Would erase {amounts}."] if dry_run else [f"Erased {amounts}."]
    if erased.likely and not likely:
        advice = "add --likely" if dry_run else "give each with --face"
        lines += [
            f"These ungrouped faces probably show the same person. To erase them too, {advice}:",
            *(f"  face {face} in {index.face(face).path}" for face in erased.likely),
        ]
    if dry_run:
        lines += [f"To erase just what is shown here, give --expect {erased.token} for --dry-run."]
    show(erased, *lines)


@click.command()
@INDEX_AND_JSON
def check() -> None:
    """Verify every checksum and cross-reference. Exits with 1 if any is wrong.

    \b
    Example:
      asc-index check --index /backups/faces.asc
    """
    try:
        faults = open_index().check()
    except DamagedIndexError as error:
        faults = [str(error)]
    show({"ok": not faults, "faults": faults}, *faults or [_WHOLE])
    if faults:
        say(f"asc-index: {index_folder()} is damaged: run 'asc-index repair'")
        sys.exit(1)


@click.command()
@option("--dry-run", "List what would be lost, and change nothing.")
@together(MODELS, INDEX_AND_JSON)
def repair(dry_run: bool, models: Path | None) -> None:
    """Save all that is sound in a damaged index, and say what was lost.

    It needs room for a second copy while it runs.

    \b
    Example:
      asc-index repair && asc-index build
    """
    from asc_index import Index

    report = Index.repair(folder := index_folder(), models=models, dry_run=dry_run)
    done, lost = ("Would repair", "Would lose") if dry_run else ("Repaired", "Lost")
    lines = [f"{done} {folder}.{' No annotation is lost.' * (not report.lost)}"]
    lines += [f"{lost} {each}." for each in report.lost]
    if report.to_describe:
        photos = count_of(report.to_describe, "photo")
        lines.append(f"The next 'asc-index build' describes {photos} again.")
    show(report, *lines if report.faults else [_WHOLE])


@click.command()
@INDEX_AND_JSON
def compact() -> None:
    """Give back unused space. It needs room for a second copy while it runs.

    \b
    Example:
      asc-index build --prune && asc-index compact
    """
    index = open_index()
    before = index.disk_size()
    index.compact()
    after = index.disk_size()
    line = f"The index takes {after / 1e6:,.1f} MB; it took {before / 1e6:,.1f} MB."
    show({"bytes_before": before, "bytes": after}, line)


@click.command()
@argument("DIR", "A new or empty folder.", PATH, "folder")
@INDEX_AND_JSON
def backup(folder: Path) -> None:
    """Copy the index whole, even during a build. The copy is an index itself.

    \b
    Example:
      asc-index backup /backups/faces-2027-01.asc
    """
    faults = open_index().backup(folder)
    say(*(f"asc-index: copied as it is: {fault}" for fault in faults))
    show({"backup": folder.absolute(), "faults": faults}, f"Copied the index to {folder}.")
