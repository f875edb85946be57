"""`asc-index identify`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from asc_index.cli.options import (
    DEFAULT_INDEX,
    DeviceOption,
    IndexOption,
    JsonOption,
    ModelsOption,
    WorkersOption,
    count_of,
    print_json,
    print_table,
    progress_bar,
    say,
)
from asc_index.cli.people_files import say_failures
from asc_index.cli.people_list import CsvOption, print_csv

if TYPE_CHECKING:
    from asc_index.collection.people.identify import Identification, Identified

_PAGE_START = """<!doctype html>
<meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark"><title>Who is in these photos?</title>
<style>body { font-family: system-ui, sans-serif; overflow-wrap: anywhere }
hr + p + div > :first-child { font-weight: bold;
border-right: 2px solid gray; padding-right: 12px }</style>
"""


def identify(
    photos: Annotated[list[Path], typer.Argument(metavar="PHOTOS", help="Files or folders.")],
    html: Annotated[
        Path | None,
        typer.Option(metavar="OUT.html", help="Write a page with the faces side by side."),
    ] = None,
    index: IndexOption = DEFAULT_INDEX,
    models: ModelsOption = None,
    workers: WorkersOption = None,
    device: DeviceOption = None,
    as_csv: CsvOption = False,
    as_json: JsonOption = False,
) -> None:
    """Suggest a named person for each face in photos. They need not be indexed; nothing is stored.

    \b
    Examples:
      asc-index identify unknown.jpg
      asc-index identify new-scans --html who.html --csv > who.csv
    """
    if as_csv and as_json:
        raise typer.BadParameter("choose one of --csv and --json")
    if html and html.suffix.lower() not in (".html", ".htm"):
        raise typer.BadParameter(f"--html takes the name of the page to write, not {html}")
    from asc_index import Index
    from asc_index.modelstore.cache import replacing

    with Index.open(index, models=models) as opened, progress_bar("Identifying") as progress:
        result = opened.people.identify(photos, workers=workers, device=device, progress=progress)
    if as_json:
        print_json(result.to_dict())
    else:
        (_print_csv if as_csv else _print_table)(result)
        say_failures(result.failed)
        if result.faceless:
            say(f"No face was found in {count_of(len(result.faceless), 'photo')}.")
    if html:
        with replacing(html.resolve()) as file:
            file.write((_PAGE_START + result.to_html()).encode(errors="backslashreplace"))
    if not (result.faces or result.faceless):
        raise typer.Exit(1)


def _print_table(result: "Identification") -> None:
    def row(face: "Identified") -> list[object]:
        others = face.candidates[face.person is not None :]
        verdict = [face.person, f"{face.chance:.0%}"] if face.person else ["no match", ""]
        runners_up = "; ".join(f"{each.person} {each.chance:.0%}" for each in others)
        place = ",".join(map(str, face.box)) + (f" on page {face.page}" if face.page else "")
        return [face.path, place, *verdict, runners_up]

    if result.faces:
        print_table(["path", "box", "suggested", "chance", "runners-up"], list(map(row, result)))


def _print_csv(result: "Identification") -> None:
    """`people import` reads it back, and takes the rows where someone has put yes for no."""
    from asc_index.collection.people.identify import CANDIDATES

    def row(face: "Identified") -> list[object]:
        others = [cell for each in face.candidates for cell in (each.person, round(each.chance, 4))]
        others += [""] * (2 * CANDIDATES - len(others))
        return [face.path, face.person, round(face.chance, 4), "no", face.page, *face.box, *others]

    header = ["path", "person", "chance", "confirmed", "page", "left", "top", "width", "height"]
    header += [f"{each}_{n + 1}" for n in range(CANDIDATES) for each in ("candidate", "chance")]
    print_csv(header, map(row, result))
