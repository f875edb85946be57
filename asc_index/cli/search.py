"""`asc-index search`."""

import gc
import io
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from asc_index.cli.options import (
    DEFAULT_INDEX,
    JsonOption,
    ModelsOption,
    SchedulerOption,
    TimeoutOption,
    print_json,
    print_table,
    say,
)
from asc_index.errors import InputError

if TYPE_CHECKING:
    from asc_index import Hit, Index
    from asc_index.collection.search.explain import Explanation


_DRAWING = Path("explain.png")
_HITS_EXPLAINED = 5


def _repeated(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, show_default=False)


def search(
    images: Annotated[
        list[Path] | None, typer.Argument(metavar="IMAGE", help="Photos of one person.")
    ] = None,
    with_: Annotated[list[str] | None, _repeated("--with", "ATTRIBUTE", "Must have it.")] = None,
    without: Annotated[list[str] | None, _repeated("--without", "ATTRIBUTE", "Must not.")] = None,
    prefer: Annotated[
        list[str] | None,
        _repeated("--prefer", "ATTRIBUTE[=WEIGHT]", "Rank it higher; a negative weight avoids."),
    ] = None,
    at: Annotated[
        str | None,
        typer.Option(metavar="X,Y", help="Use the face nearest this pixel, not the largest."),
    ] = None,
    face: Annotated[list[int] | None, _repeated("--face", "ID", "An indexed example.")] = None,
    not_face: Annotated[
        list[int] | None, _repeated("--not", "ID", "An indexed face of someone else.")
    ] = None,
    person: Annotated[
        list[str] | None, _repeated("--person", "NAME", "Only photos that show this person.")
    ] = None,
    under: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Only photos in this folder.")
    ] = None,
    min_chance: Annotated[
        float | None,
        typer.Option(min=0, max=1, metavar="P", help="Only hits this likely to be the person."),
    ] = None,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="How many hits.")] = 20,
    each_face: Annotated[
        bool, typer.Option("--each-face", help="A hit for each face, not for each photo.")
    ] = False,
    no_expand: Annotated[
        bool, typer.Option("--no-expand", help="Don't add confident matches to the query.")
    ] = False,
    exact: Annotated[bool, typer.Option("--exact", help="Compare with every face.")] = False,
    effort: Annotated[
        float, typer.Option(min=0.1, max=30, metavar="X", help="Scale the work in a large index.")
    ] = 1.0,
    plan: Annotated[
        str | None, typer.Option(metavar="NAME", help="Force scan, bitmap or probe (codewords).")
    ] = None,
    explain: Annotated[
        bool,
        typer.Option(
            "--explain", help=f"Split the best hits' scores, and draw it to --sheet or {_DRAWING}."
        ),
    ] = False,
    sheet: Annotated[
        Path | None, typer.Option(metavar="OUT.png", help="Draw the hits on a contact sheet.")
    ] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print the hits as CSV.")] = False,
    as_json: JsonOption = False,
    indexes: Annotated[
        list[Path] | None,
        typer.Option(
            "--index",
            envvar="ASC_INDEX",
            metavar="DIR",
            help=f"The index's folder; repeat it to search several.  [default: {DEFAULT_INDEX}]",
        ),
    ] = None,
    scheduler: SchedulerOption = None,
    partial: Annotated[
        bool, typer.Option("--partial", help="With --scheduler: answer even if a shard does not.")
    ] = False,
    timeout: TimeoutOption = 60,
    models: ModelsOption = None,
) -> None:
    """Find faces by example, by attributes, or both.

    \b
    Examples:
      asc-index search her.jpg --with eyeglasses --without smiling
      asc-index search group.jpg --at 820,410 --sheet hits.png
      asc-index search --with wearing_hat --prefer mustache=2 --csv
      asc-index search --person "Grace Hopper" --under ~/Pictures/1984
    """
    if as_csv and as_json:
        raise typer.BadParameter("choose one of --csv and --json")
    if explain and scheduler:
        raise typer.BadParameter("--explain works on local indexes only")
    if not (images or with_ or without or prefer or face or person or under):
        raise typer.BadParameter("give an image, --face, --person or an attribute to search by")
    gc.set_threshold(50_000)  # most of this command's time is imports, which make no garbage
    from asc_index.collection.search.query import parse_point, parse_preference, requirements

    try:
        typed = {
            "require": requirements(with_ or (), without or ()),
            "prefer": dict(map(parse_preference, prefer or ())),
            "at": None if at is None else parse_point(at),
        }
    except InputError as error:
        raise typer.BadParameter(str(error)) from None
    options: dict[str, Any] = typed | {
        "face": face,
        "not_face": not_face,
        "person": person,
        "under": under,
        "min_chance": min_chance,
        "top": top,
        "each_face": each_face,
        "expand": not no_expand,
        "exact": exact,
        "effort": effort,
        "plan": plan,
    }

    missing: dict[str, str] = {}
    explanations: list[Explanation] = []
    with ExitStack() as stack:
        if scheduler is None:
            from asc_index import Index, search_indexes

            folders = indexes or [DEFAULT_INDEX]
            opened = [stack.enter_context(Index.open(each, models=models)) for each in folders]
            hits = search_indexes(opened, images, **options)
            crops = [index.crop for index in opened]
            if explain:
                explanations = _explain(opened, images or [], options, hits, sheet)
        else:
            from asc_index.cluster import ShardedIndex

            sharded = ShardedIndex(scheduler, folders=indexes or (), models=models, timeout=timeout)
            result = stack.enter_context(sharded).search(images, partial=partial, **options)
            hits, missing, crops = result.hits, result.missing, [sharded.crop]
        if sheet is not None and not explain:
            from asc_index.collection.search.export import save_sheet

            save_sheet(sheet, hits, crops)
    for shard, reason in missing.items():
        say(f"Partial result: {shard}: {reason}")
    if as_json:
        absent = [{"shard": shard, "reason": reason} for shard, reason in missing.items()]
        extra = {"partial": bool(missing), "missing": absent} if scheduler else {}
        records = [hit.to_dict() for hit in hits]
        for record, explanation in zip(records, explanations, strict=False):
            record["explanation"] = explanation.to_dict()
        print_json({"hits": records} | extra)
    else:
        (_print_csv if as_csv else _print_hits)(hits)
        for hit, explanation in zip(hits, explanations, strict=False):
            (say if as_csv else print)(f"{hit.rank}: {hit.score:.3f} = {explanation.summary()}")
    if not hits:
        say("No face passes the filters.")
    elif hits[0].chance is not None and not any(hit.is_match for hit in hits):
        say("Nobody matches well: these are only the nearest faces.")


def _explain(
    indexes: "list[Index]",
    images: list[Path],
    options: dict[str, Any],
    hits: "list[Hit]",
    sheet: Path | None,
) -> "list[Explanation]":
    from asc_index.collection.index import open_search
    from asc_index.collection.search.explain_pictures import stage_tiles
    from asc_index.collection.search.export import save_explanation

    with open_search(indexes, images, options) as opened:
        explanations = opened.explain(hits[:_HITS_EXPLAINED])
    if sheet is None and any(index.covers(_DRAWING) for index in indexes):
        say("This is a photo folder, so nothing was drawn: name a file with --sheet.")
        return explanations
    stages = stage_tiles(indexes[0].pipeline, images[0], options["at"]) if images else []
    save_explanation(sheet or _DRAWING, stages, hits, explanations)
    say(f"The explanation is drawn in {sheet or _DRAWING}.")
    return explanations


def _print_csv(hits: "list[Hit]") -> None:
    from asc_index.collection.search.export import write_hits_csv

    text = io.StringIO()
    write_hits_csv(text, hits)
    sys.stdout.buffer.write(text.getvalue().encode())  # UTF-8, whatever the console's encoding


def _print_hits(hits: "list[Hit]") -> None:
    columns: dict[str, list[Any]] = {
        "rank": [hit.rank for hit in hits],
        "score": [f"{hit.score:.3f}" for hit in hits],
        "chance": ["" if hit.chance is None else f"{hit.chance:.0%}" for hit in hits],
        "face": [hit.face for hit in hits],
        "person": [hit.person or "" for hit in hits],
        "box": [",".join(map(str, hit.box)) for hit in hits],
        "page": [hit.page or "" for hit in hits],
        "path": [hit.path + (f" (+{n} more)" if (n := len(hit.paths) - 1) else "") for hit in hits],
    }
    shown = {name: cells for name, cells in columns.items() if any(cell != "" for cell in cells)}
    if hits:
        print_table(list(shown), [list(row) for row in zip(*shown.values(), strict=True)])
