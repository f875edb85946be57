"""`asc-index forget`, `check`, `repair`, `compact` and `backup`."""

import sys
from pathlib import Path
from typing import Any

import click

from asc_index.cli.common_options import DEFAULT_INDEX, INDEX_AND_JSON, MODELS, open_index
from asc_index.cli.output import first_of, say, show
from asc_index.cli.parameters import PATH, argument, option, refuse_if, together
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
    likely: bool,
    dry_run: bool,
    expect: str | None,
    models: Path | None,
    folder: Path | None,
    as_json: bool,
    **subjects: Any,
) -> None:
    """Erase photos, faces and people from the index. The photo files are not touched.

    \b
    Examples:
      asc-index forget --person "Grace Hopper" --dry-run
      asc-index forget --photo ~/Pictures/private.jpg --photo ~/Pictures/id.jpg
    """
    subjects = {kind: named for kind, named in subjects.items() if named}
    refuse_if(not subjects, "give at least one --photo, --face, --person or --root")
    index = open_index(folder, models)
    erased = index.forget(likely=likely, expect=expect, dry_run=dry_run, **subjects)
    amounts = f"{count_of(len(erased.faces), 'face')} in {count_of(len(erased.paths), 'photo')}"
    lines = [*erased.paths, f"Would erase {amounts}."] if dry_run else [f"Erased {amounts}."]

    def listed(faces: tuple[int, ...]) -> list[str]:
        with index.catalog() as catalog:
            photos = {face: catalog.latest_version(catalog.face(face).photo) for face in faces}
            paths = {
                face: catalog.paths_of(photo) or ["a photo that is gone"]
                for face, photo in photos.items()
            }
        return first_of([f"face {face} in {own[0]}" for face, own in paths.items()], "  ")

    if erased.suggested:
        lines += [
            f"Of those, suggested but not confirmed: {count_of(len(erased.suggested), 'face')}."
        ]
        if dry_run:
            lines += [
                *listed(erased.suggested),
                "To spare one, use 'asc-index people reject' first.",
            ]
    if erased.likely and not likely:
        advice = "add --likely" if dry_run else "give each with --face"
        lines += [
            f"These ungrouped faces probably show the same person. To erase them too, {advice}:",
            *listed(erased.likely),
        ]
    if erased.possible:
        lines += [
            "These faces may belong with them, and stay unless given with --face:",
            *listed(erased.possible),
        ]
    if dry_run:
        lines += [f"To erase just this, give --expect {erased.token} in place of --dry-run."]
    show(as_json, erased, *lines)


@click.command()
@INDEX_AND_JSON
def check(folder: Path | None, as_json: bool) -> None:
    """Verify every checksum and cross-reference. Exits with 1 if any is wrong.

    \b
    Example:
      asc-index check --index /backups/faces.asc
    """
    try:
        faults = open_index(folder).check()
    except DamagedIndexError as error:
        faults = [str(error)]
    show(as_json, {"ok": not faults, "faults": faults}, *faults or [_WHOLE])
    if faults:
        say(f"asc-index: {folder or DEFAULT_INDEX} is damaged: run 'asc-index repair'")
        sys.exit(1)


@click.command()
@option("--dry-run", "List what would be lost, and change nothing.")
@together(MODELS, INDEX_AND_JSON)
def repair(dry_run: bool, models: Path | None, folder: Path | None, as_json: bool) -> None:
    """Save all that is sound in a damaged index, and say what was lost.

    It needs room for a second copy while it runs.

    \b
    Example:
      asc-index repair && asc-index build
    """
    from asc_index import Index

    report = Index.repair(folder := folder or DEFAULT_INDEX, models=models, dry_run=dry_run)
    done, lost = ("Would repair", "Would lose") if dry_run else ("Repaired", "Lost")
    lines = [f"{done} {folder}.{' No annotation is lost.' * (not report.lost)}"]
    lines += [f"{lost} {each}." for each in report.lost]
    if report.to_describe:
        photos = count_of(report.to_describe, "photo")
        lines.append(f"The next 'asc-index build' describes {photos} again.")
    show(as_json, report, *lines if report.faults else [_WHOLE])


@click.command()
@INDEX_AND_JSON
def compact(folder: Path | None, as_json: bool) -> None:
    """Give back unused space. It needs room for a second copy while it runs.

    \b
    Example:
      asc-index build --prune && asc-index compact
    """
    index = open_index(folder)
    before = index.disk_size()
    index.compact()
    after = index.disk_size()
    line = f"The index takes {after / 1e6:,.1f} MB; it took {before / 1e6:,.1f} MB."
    show(as_json, {"bytes_before": before, "bytes": after}, line)


@click.command()
@argument("DIR", "A new or empty folder.", PATH, "to")
@INDEX_AND_JSON
def backup(to: Path, folder: Path | None, as_json: bool) -> None:
    """Copy the index whole, even during a build. The copy is an index itself.

    \b
    Example:
      asc-index backup /backups/faces-2027-01.asc
    """
    faults = open_index(folder).backup(to)
    say(*(f"asc-index: copied as it is: {fault}" for fault in faults))
    show(as_json, {"backup": to.absolute(), "faults": faults}, f"Copied the index to {to}.")
