"""`asc-index identify` and `compare`, which store nothing."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from asc_index.cli.common_options import (
    CSV,
    DEVICE,
    INDEX_AND_JSON,
    JSON,
    MODELS,
    WORKERS,
    open_index,
)
from asc_index.cli.output import first_of, print_csv, progress_bar, say, show, table
from asc_index.cli.parameters import PATH, argument, option, refuse_if, together
from asc_index.display import count_of, place_of
from asc_index.errors import InputError

if TYPE_CHECKING:
    from asc_index.collection.people.identify import Identification, Identified

_PAGE_START = """<!doctype html>
<meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark"><title>Who is in these photos?</title>
<style>body { font-family: system-ui, sans-serif; overflow-wrap: anywhere }
hr + p + div > :first-child { font-weight: bold;
border-right: 2px solid gray; padding-right: 12px }</style>
"""


@click.command()
@argument("PHOTOS...", "Files or folders.", PATH)
@option("--html OUT.html", "Write a page with the faces side by side.", PATH)
@together(WORKERS, DEVICE, MODELS, INDEX_AND_JSON, CSV)
def identify(
    photos: tuple[Path, ...],
    html: Path | None,
    models: Path | None,
    folder: Path | None,
    as_json: bool,
    as_csv: bool,
    **options: Any,
) -> None:
    """Suggest a named person for each face in photos and videos. Nothing is stored.

    \b
    Examples:
      asc-index identify unknown.jpg
      asc-index identify new-scans --html who.html --csv > who.csv
    """
    refuse_if(as_csv and as_json, "choose one of --csv and --json")
    is_page = html is None or html.suffix.lower() in (".html", ".htm")
    refuse_if(not is_page, f"--html takes the name of the page to write, not {html}")
    from asc_index.modelstore.cache import replacing

    with progress_bar("Identifying") as progress:
        result = open_index(folder, models).people.identify(
            list(photos), progress=progress, **options
        )
    if html:  # first: a closed pipe, as with `| head`, must not lose the page
        with replacing(html.resolve()) as file:
            file.write((_PAGE_START + result.to_html()).encode(errors="backslashreplace"))
    if as_csv:
        _print_csv(result)
    else:
        show(
            as_json,
            result,
            *table(["path", "box", "suggested", "chance", "runners-up"], map(_row, result)),
        )
    if not as_json:
        say(*first_of([f"{each.path}: {each.reason}" for each in result.failed]))
        if result.faceless:
            say(f"No face was found in {count_of(len(result.faceless), 'photo')}.")
    if not (result.faces or result.faceless):
        sys.exit(1)


@click.command()
@argument("A", "A photo.", PATH, "first")
@argument("B", "Another.", PATH, "second")
@option("--at-first X,Y", "Use the face of A nearest this pixel, not the largest.")
@option("--at-second X,Y", "Use the face of B nearest this pixel, not the largest.")
@option("--preset NAME", "[default: the best that is at hand]", str.lower)
@together(DEVICE, MODELS, JSON)
def compare(as_json: bool, **options: Any) -> None:
    """Tell whether two photos show one person. It needs no index.

    \b
    Example:
      asc-index compare 1952.jpg 1984.jpg
    """
    from asc_index.collection import unindexed
    from asc_index.collection.search.query_text import parse_point

    try:
        options |= {name: parse_point(options[name]) for name in ("at_first", "at_second")}
    except InputError as error:
        raise click.UsageError(str(error)) from None
    result = unindexed.compare(**options)
    verdict = "Probably the same person" if result.is_match else "Probably different people"
    boxes = " and ".join(",".join(map(str, box)) for box in result.boxes)
    show(
        as_json,
        result,
        f"{verdict}. The chance that they are one person is {_percent(result.chance)}.",
        f"Score {result.score:.3f} with the {result.preset} preset, for the faces at {boxes}.",
    )


def _percent(chance: float) -> str:
    """Never 0% or 100%: a model is not that sure."""
    return "over 99%" if chance > 0.99 else "under 1%" if chance < 0.01 else f"{chance:.0%}"


def _row(face: "Identified") -> list[object]:
    others = face.candidates[face.person is not None :]
    verdict = [face.person, f"{face.chance:.0%}"] if face.person else ["no match", ""]
    runners_up = "; ".join(f"{each.person} {each.chance:.0%}" for each in others)
    place = place_of(face.box, face.page, face.start, face.end)
    return [face.path, place, *verdict, runners_up]


def _print_csv(result: "Identification") -> None:
    """`people import` reads it back, and takes the rows where someone has put yes for no."""
    from asc_index.collection.people.identify import CANDIDATES
    from asc_index.tables.writing import with_times

    def row(face: "Identified") -> list[object]:
        others = [cell for each in face.candidates for cell in (each.person, round(each.chance, 4))]
        others += [""] * (2 * CANDIDATES - len(others))
        times = [] if face.time is None else [face.start, face.end, face.time]
        return [
            face.path,
            face.person,
            round(face.chance, 4),
            "no",
            face.page,
            *face.box,
            *others,
            *times,
        ]

    header = ["path", "person", "chance", "confirmed", "page", "left", "top", "width", "height"]
    header += [f"{each}_{n + 1}" for n in range(CANDIDATES) for each in ("candidate", "chance")]
    print_csv(*with_times(header, map(row, result)))
