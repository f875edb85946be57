"""`asc-index repair`."""

from dataclasses import asdict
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
)


def repair(
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List what would be lost, and change nothing.")
    ] = False,
    index: IndexOption = DEFAULT_INDEX,
    models: ModelsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Save all that is sound in a damaged index, and say what was lost.

    It needs room for a second copy while it runs.

    \b
    Example:
      asc-index repair && asc-index build
    """
    from asc_index import Index

    report = Index.repair(index, models=models, dry_run=dry_run)
    if as_json:
        print_json(asdict(report))
    elif not report.faults:
        print("The index is whole.")
    else:
        done, lost = ("Would repair", "Would lose") if dry_run else ("Repaired", "Lost")
        print(printable(f"{done} {index}."), *([] if report.lost else ["No annotation is lost."]))
        for line in report.lost:
            print(printable(f"{lost} {line}."))
        if report.to_describe:
            photos = count_of(report.to_describe, "photo")
            print(f"The next 'asc-index build' describes {photos} again.")
