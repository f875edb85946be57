"""`asc-index people export` and `import`."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from asc_index.cli.common_options import ENCODING, INDEX_AND_JSON, MODELS, open_index
from asc_index.cli.output import first_of, progress_bar, say, show
from asc_index.cli.parameters import PATH, argument, option, together
from asc_index.display import count_of
from asc_index.errors import InputError

if TYPE_CHECKING:
    from asc_index.collection.annotations.results import Imported
    from asc_index.collection.report import Failure

_TABLES = (".csv", ".tsv", ".txt", ".tab", ".xlsx", ".xlsm", ".xls", ".ods")


@click.command()
@argument("FOLDER|FILE", "A folder for sidecars, a .csv for names, or a .json for all.", PATH, "to")
@option("--unconfirmed", "Write the suggested names too.")
@option("--short-names", "Write a.xmp, as Lightroom does, not a.nef.xmp.")
@option("--overwrite", "Replace FILE, or another program's name for a face.")
@INDEX_AND_JSON
def export(to: Path, folder: Path | None, as_json: bool, **options: bool) -> None:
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
    from asc_index.modelstore.cache import replacing

    suffix = _suffix(to)
    if suffix in _TABLES and suffix != ".csv":
        raise InputError(f"{to}: a table is written as .csv, which spreadsheets open")
    if suffix in (".json", ".csv") and to.exists() and not options["overwrite"]:
        raise InputError(f"{to} exists: choose another name, or give --overwrite")
    people = open_index(folder).people
    if suffix == ".json":
        with replacing(to.resolve()) as file:
            file.write(people.export_typed())
        return show(as_json, {"file": to.absolute()}, f"Wrote all annotations to {to}.")
    if suffix == ".csv":
        result = people.export_table(to, unconfirmed=options["unconfirmed"])
        summary = f"Wrote {count_of(result.faces, 'named face')} to {to}."
    else:
        with progress_bar("Exporting") as progress:
            result = people.export_xmp(to, progress=progress, **options)
        summary = f"Wrote {count_of(result.written, 'sidecar')}"
        if result.unchanged:
            summary += f", and {result.unchanged:,} needed no change"
        summary += f". They hold {count_of(result.faces, 'named face')}."
    _report(as_json, result, result.failed, summary)
    if result.unconfirmed:
        suggestions = count_of(result.unconfirmed, "suggested name")
        say(f"Left out {suggestions}: use 'people confirm', or give --unconfirmed.")
    if result.failed and not (result.written or result.unchanged):
        sys.exit(1)


@click.command("import")
@argument(
    "[FOLDER|FILE]",
    "Sidecars, photos, a table, or JSON from export.  [default: all indexed folders]",
    PATH,
    "source",
)
@option("--overwrite", "Let it overrule this index's annotations.")
@ENCODING
@option(
    "--forget/--no-forget",
    "Erase for good what a JSON file says to forget.  [default: ask]",
    default=None,
)
@together(MODELS, INDEX_AND_JSON)
def import_(
    source: Path | None,
    overwrite: bool,
    forget: bool | None,
    models: Path | None,
    folder: Path | None,
    as_json: bool,
) -> None:
    """Read names from XMP, Google Takeout, a spreadsheet, or a JSON file of export.

    A name without a box is placed by recognition: confirmed if that is sure, else suggested.
    A spreadsheet has the columns photo and person, and may add left, top, width and height.

    \b
    Examples:
      asc-index people import
      asc-index people import ~/sidecars
      asc-index people import names.xlsx
      asc-index people import annotations.json --index new.asc
    """
    people = open_index(folder, models).people
    with progress_bar("Importing") as progress:
        if source and _suffix(source) in _TABLES:
            result = people.import_table(source, overwrite=overwrite, progress=progress)
        elif source and _suffix(source) == ".json":
            from asc_index.collection.people.exchange.json_format import LARGEST_FILE

            if source.stat().st_size > LARGEST_FILE:
                raise InputError(f"{source}: larger than the limit of {LARGEST_FILE >> 30} GB")
            result = people.import_typed(
                source.read_bytes(),
                name=str(source),
                forget=bool(forget),
                overwrite=overwrite,
                progress=progress,
            )
        else:
            result = people.import_xmp(source, overwrite=overwrite, progress=progress)
    if result.not_forgotten and source and forget is None:
        faces = count_of(result.not_forgotten, "face")
        say(f"The file says to forget {faces}.")
        if sys.stdin.isatty() and click.confirm(
            "Erase them, and keep them out? That cannot be undone.", err=True
        ):
            erased_now = people.forget_typed(source.read_bytes(), name=str(source))
            result = replace(result, forgotten=erased_now, not_forgotten=0)
        else:
            say("Nothing was erased. To erase them for good, import it with --forget.")
    _report(as_json, result, result.skipped, _import_summary(result))
    if nameless := result.passed_over - result.unconfirmed:
        say(f"Passed over {count_of(nameless, 'row')} with no name.")
    if result.unconfirmed:
        rows = count_of(result.unconfirmed, "row")
        say(f"Passed over {rows} with 'no' in the column 'confirmed'. Put 'yes' to import a row.")
    say(*result.notes)
    if result.faces or result.suggested:
        say("See them with 'asc-index people list'. 'people group' sorts the other faces too.")
    elif (result.skipped or result.passed_over) and not (
        result.drawn or result.marks or result.forgotten
    ):
        sys.exit(1)


def _import_summary(result: "Imported") -> str:
    line = f"Imported names for {count_of(result.faces + result.suggested, 'face')}"
    if result.suggested:
        line += f": {result.faces:,} confirmed and {result.suggested:,} suggested"
    sentences = [f"{line}."]
    if result.drawn:
        sentences.append(f"Added {count_of(result.drawn, 'face')} that the detector had missed.")
    if result.marks:
        sentences.append(f"Imported {count_of(result.marks, 'attribute mark')}.")
    if result.forgotten:
        sentences.append(f"Erased {count_of(result.forgotten, 'forgotten face')}.")
    return " ".join(sentences)


def _suffix(path: Path) -> str:
    return "" if path.is_dir() else path.suffix.lower()


def _report(as_json: bool, result: object, failures: Sequence["Failure"], summary: str) -> None:
    if not as_json:
        say(*first_of([f"{each.path}: {each.reason}" for each in failures]))
    show(as_json, result, summary)
