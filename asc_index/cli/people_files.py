"""`asc-index people export` and `import`."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from asc_index.cli.options import (
    DEFAULT_INDEX,
    IndexOption,
    JsonOption,
    ModelsOption,
    count_of,
    print_json,
    printable,
    progress_bar,
    say,
)
from asc_index.errors import InputError

if TYPE_CHECKING:
    from asc_index.collection.build.report import Failure
    from asc_index.collection.people import Exported, Imported

_FAILURES_SHOWN = 20
_TEXT_TABLES = (".csv", ".tsv", ".txt", ".tab")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")


def export(
    target: Annotated[
        Path,
        typer.Argument(
            metavar="FOLDER|FILE",
            help="A folder for sidecars, a .csv for names, or a .json for all.",
        ),
    ],
    unconfirmed: Annotated[
        bool, typer.Option("--unconfirmed", help="Write the suggested names too.")
    ] = False,
    short_names: Annotated[
        bool, typer.Option("--short-names", help="Write a.xmp, as Lightroom does, not a.nef.xmp.")
    ] = False,
    overwrite: Annotated[
        bool,
        typer.Option("--overwrite", help="Replace FILE, or another program's name for a face."),
    ] = False,
    index: IndexOption = DEFAULT_INDEX,
    as_json: JsonOption = False,
) -> None:
    """Write names as XMP sidecars or as a table, or all annotations as one JSON file.

    The folder mirrors the collection. If it is a photo folder, the sidecars go beside its photos.
    A sidecar that is there keeps its other data. The photos themselves are never changed.

    \b
    Examples:
      asc-index people export ~/sidecars
      asc-index people export ~/Pictures --short-names
      asc-index people export names.csv
      asc-index people export annotations.json
    """
    from asc_index import Index
    from asc_index.modelstore.cache import replacing

    suffix = _suffix(target)
    if suffix in (*_TEXT_TABLES, *_WORKBOOKS) and suffix != ".csv":
        raise InputError(f"{target}: a table is written as .csv, which spreadsheets open")
    if suffix in (".json", ".csv") and target.exists() and not overwrite:
        raise InputError(f"{target} exists: choose another name, or give --overwrite")
    if suffix == ".json":
        with Index.open(index) as opened, replacing(target.resolve()) as file:
            file.write(opened.people.export_typed())
        if as_json:
            print_json({"file": str(target.absolute())})
        else:
            print(printable(f"Wrote all annotations to {target}."))
        return
    with Index.open(index) as opened, progress_bar("Exporting") as progress:
        if suffix == ".csv":
            result = opened.people.export_table(target, unconfirmed=unconfirmed)
            summary = f"Wrote {count_of(result.faces, 'named face')} to {target}."
        else:
            result = opened.people.export_xmp(
                target,
                unconfirmed=unconfirmed,
                short_names=short_names,
                overwrite=overwrite,
                progress=progress,
            )
            summary = (
                f"Wrote {count_of(result.written, 'sidecar')}, and {result.unchanged:,} needed no "
                f"change. They hold {count_of(result.faces, 'named face')}."
            )
    _report(result, result.failed, summary, as_json)
    if result.unconfirmed:
        suggestions = count_of(result.unconfirmed, "suggested name")
        say(f"Left out {suggestions}: use 'people confirm', or give --unconfirmed.")
    if result.failed and not (result.written or result.unchanged):
        raise typer.Exit(1)


def import_(
    source: Annotated[
        Path | None,
        typer.Argument(
            metavar="FOLDER|FILE",
            help="Sidecars, photos, a table, or JSON from export.  [default: all indexed folders]",
        ),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Let it overrule this index's annotations.")
    ] = False,
    no_forget: Annotated[
        bool, typer.Option("--no-forget", help="Don't erase what a JSON file says to forget.")
    ] = False,
    index: IndexOption = DEFAULT_INDEX,
    models: ModelsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Read names from XMP face regions, from a spreadsheet, or from a JSON file of export.

    A spreadsheet has the columns photo and person, and may add left, top, width and height.

    \b
    Examples:
      asc-index people import
      asc-index people import ~/sidecars
      asc-index people import names.xlsx
      asc-index people import annotations.json --index new.asc
    """
    from asc_index import Index

    with Index.open(index, models=models) as opened, progress_bar("Importing") as progress:
        if source is not None and _suffix(source) in (*_TEXT_TABLES, *_WORKBOOKS):
            result = opened.people.import_table(source, overwrite=overwrite, progress=progress)
        elif source is not None and _suffix(source) == ".json":
            from asc_index.collection.people.exchange.json_format import LARGEST_FILE

            if source.stat().st_size > LARGEST_FILE:
                raise InputError(f"{source}: larger than the limit of {LARGEST_FILE >> 30} GB")
            result = opened.people.import_typed(
                source.read_bytes(),
                name=str(source),
                forget=not no_forget,
                overwrite=overwrite,
                progress=progress,
            )
        else:
            result = opened.people.import_xmp(source, overwrite=overwrite, progress=progress)
    parts = [f"Imported the people of {count_of(result.faces, 'face')}"]
    parts += [f"{count_of(result.drawn, 'face')} that the detector had missed"] * bool(result.drawn)
    parts += [count_of(result.marks, "attribute mark")] * bool(result.marks)
    erased = f" Erased {count_of(result.forgotten, 'forgotten face')}." if result.forgotten else ""
    _report(result, result.skipped, f"{', '.join(parts)}.{erased}", as_json)
    if result.faces:
        say("Run 'asc-index people group' to find those people in other photos.")
    elif result.skipped and not (result.drawn or result.marks or result.forgotten):
        raise typer.Exit(1)


def _suffix(path: Path) -> str:
    return "" if path.is_dir() else path.suffix.lower()


def say_failures(failures: Sequence["Failure"]) -> None:
    for failure in failures[:_FAILURES_SHOWN]:
        say(f"{failure.path}: {failure.reason}")
    if len(failures) > _FAILURES_SHOWN:
        say(f"... and {len(failures) - _FAILURES_SHOWN:,} more; --json lists them all.")


def _report(
    result: "Exported | Imported", failures: Sequence["Failure"], summary: str, as_json: bool
) -> None:
    if as_json:
        print_json(asdict(result))
    else:
        say_failures(failures)
        print(printable(summary))
