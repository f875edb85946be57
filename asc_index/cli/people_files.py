"""`asc-index people export` and `import`."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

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

_FAILURES_SHOWN = 20


def export(
    target: Annotated[
        Path,
        typer.Argument(
            metavar="FOLDER|FILE.json", help="A folder for sidecars, or a file for everything."
        ),
    ],
    unconfirmed: Annotated[
        bool, typer.Option("--unconfirmed", help="Sidecars get the suggested names too.")
    ] = False,
    short_names: Annotated[
        bool, typer.Option("--short-names", help="Write a.xmp, as Lightroom does, not a.nef.xmp.")
    ] = False,
    overwrite: Annotated[
        bool,
        typer.Option(
            "--overwrite", help="Replace FILE.json, or another program's name for a face."
        ),
    ] = False,
    index: IndexOption = DEFAULT_INDEX,
    as_json: JsonOption = False,
) -> None:
    """Write names as XMP sidecars, or everything that was typed as one JSON file.

    The folder mirrors the collection. If it is a photo folder, the sidecars go beside its photos.
    A sidecar that is there keeps its other data. The photos themselves are never changed.

    \b
    Examples:
      asc-index people export ~/sidecars
      asc-index people export ~/Pictures --short-names
      asc-index people export typed.json
    """
    from asc_index import Index
    from asc_index.modelstore.cache import replacing

    if _is_json(target):
        if target.exists() and not overwrite:
            raise InputError(f"{target} exists: choose another name, or give --overwrite")
        with Index.open(index) as opened, replacing(target.resolve()) as file:
            file.write(opened.people.export_typed())
        if as_json:
            print_json({"file": str(target.absolute())})
        else:
            print(printable(f"Wrote everything that was typed to {target}."))
        return
    with Index.open(index) as opened, progress_bar("Exporting") as progress:
        result = opened.people.export_xmp(
            target,
            unconfirmed=unconfirmed,
            short_names=short_names,
            overwrite=overwrite,
            progress=progress,
        )
    names, written = count_of(result.faces, "named face"), count_of(result.written, "sidecar")
    summary = f"Wrote {written}, and {result.unchanged:,} needed no change. They hold {names}."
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
            help="Sidecars, photos, or a JSON file from export.  [default: all indexed folders]",
        ),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Let it overrule what was typed into this index.")
    ] = False,
    no_forget: Annotated[
        bool, typer.Option("--no-forget", help="Don't erase what a JSON file says to forget.")
    ] = False,
    index: IndexOption = DEFAULT_INDEX,
    models: ModelsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Read names from XMP face regions, in sidecars or in the photos, or a JSON file from export.

    \b
    Examples:
      asc-index people import
      asc-index people import ~/sidecars
      asc-index people import typed.json --index new.asc
    """
    from asc_index import Index

    with Index.open(index, models=models) as opened, progress_bar("Importing") as progress:
        if source is not None and _is_json(source):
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


def _is_json(path: Path) -> bool:
    return path.suffix.lower() == ".json" and not path.is_dir()


def _report(result: Any, failures: Sequence["Failure"], summary: str, as_json: bool) -> None:
    if as_json:
        print_json(asdict(result))
        return
    for failure in failures[:_FAILURES_SHOWN]:
        say(f"{failure.path}: {failure.reason}")
    if len(failures) > _FAILURES_SHOWN:
        say(f"... and {len(failures) - _FAILURES_SHOWN:,} more; --json lists them all.")
    print(summary)
