"""`asc-index evaluate`, and what `reproduce` shares with it."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from asc_index.cli.options import (
    DeviceOption,
    JsonOption,
    ModelsOption,
    WorkersOption,
    print_json,
    print_table,
    printable,
    progress_bar,
    say,
)
from asc_index.cli.settings import (
    BinningOption,
    CroppedOption,
    DescriptorOption,
    MinFaceOption,
    PresetOption,
    RecognizerOption,
    SetOption,
    chosen_settings,
)
from asc_index.errors import InputError

if TYPE_CHECKING:
    from asc_index.evaluation import Report
    from asc_index.pipeline import Settings

LabelsOption = Annotated[
    Path | None,
    typer.Option("--labels", metavar="CSV", help="A table with the columns path and person."),
]
LayoutOption = Annotated[
    str | None,
    typer.Option(
        "--layout",
        metavar="NAME",
        help="folders, lfw, pubfig, feret, casia or cfp, if not detected.",
    ),
]
AttributesOption = Annotated[
    Path | None,
    typer.Option("--attributes", metavar="TABLE", help="Which photos show which attributes."),
]
MinPhotosOption = Annotated[
    int, typer.Option("--min-photos", min=2, metavar="N", help="Query people with N or more.")
]
QueriesOption = Annotated[
    int | None,
    typer.Option("--queries-per-person", min=1, metavar="N", help="Query each one's first N only."),
]
SeedOption = Annotated[
    int, typer.Option("--seed", min=0, metavar="N", help="For ties, splits and intervals.")
]
ReportOption = Annotated[
    Path | None,
    typer.Option("--report", metavar="DIR", help="Write an HTML page and CSV files here."),
]


def evaluate(
    photos: Annotated[
        Path, typer.Argument(metavar="PHOTOS", help="A folder, with one subfolder a person.")
    ],
    labels: LabelsOption = None,
    layout: LayoutOption = None,
    boxes: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", help="Every face's box, if not found: measure detection."),
    ] = None,
    min_photos: MinPhotosOption = 2,
    queries_per_person: QueriesOption = None,
    attributes: AttributesOption = None,
    filters: Annotated[
        list[str] | None,
        typer.Option("--with", metavar="ATTRIBUTE", help="Measure attribute mAP with this filter."),
    ] = None,
    preset: PresetOption = None,
    cropped: CroppedOption = None,
    min_face: MinFaceOption = None,
    binning: BinningOption = None,
    descriptor: DescriptorOption = None,
    assignments: SetOption = None,
    recognizer: RecognizerOption = None,
    device: DeviceOption = None,
    no_expand: Annotated[bool, typer.Option("--no-expand", help="No query expansion.")] = False,
    exact: Annotated[bool, typer.Option("--exact", help="Compare with every face.")] = False,
    codewords: Annotated[
        bool, typer.Option("--codewords", help="Search through codewords, however few the faces.")
    ] = False,
    effort: Annotated[
        float, typer.Option(min=0.1, max=30, metavar="X", help="Scales a search's work.")
    ] = 1.0,
    seed: SeedOption = 0,
    report: ReportOption = None,
    trec: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write TREC run and qrels files here.")
    ] = None,
    # Not $ASC_INDEX or the default folder: the user's own index is no place for a benchmark.
    index: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep the index here, or use the one that is here."),
    ] = None,
    workers: WorkersOption = None,
    models: ModelsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure retrieval on photos whose people are known, or detection on marked faces.

    \b
    Examples:
      asc-index evaluate lfw --min-photos 10 --queries-per-person 10
      asc-index evaluate WIDER_val
      asc-index evaluate scans --labels who.csv --report results
      asc-index evaluate orl --cropped --preset paper --set atoms=800
    """
    if exact and codewords:
        raise typer.BadParameter("--exact and --codewords exclude each other")
    require_folders(report, trec)
    from asc_index.evaluation import run

    settings = chosen_settings(
        _base_settings(index, models),
        preset=preset,
        min_face=min_face,
        cropped=cropped,
        binning=binning,
        descriptor=descriptor,
        assignments=assignments,
        recognizer=recognizer,
    )
    with progress_bar("Evaluating") as progress:
        result = run.evaluate(
            photos,
            labels=labels,
            layout=layout,
            boxes=boxes,
            device=device,
            attributes=attributes,
            filters=filters or (),
            settings=settings,
            index=index,
            models=models,
            workers=workers,
            whole_rankings=trec is not None,
            progress=progress,
            min_photos=min_photos,
            queries_per_person=queries_per_person,
            expand=not no_expand,
            exact=exact,
            codewords=codewords,
            effort=effort,
            seed=seed,
        )
    for note in result.notes:
        say(note)
    # Files come first: a closed pipe, as with `| head`, must not lose the work.
    if report is not None:
        say(f"Wrote {result.report().write(report)}")
    if trec is not None and isinstance(result, run.Evaluation):
        result.write_trec(trec)
        say(f"Wrote run.txt and qrels.txt in {trec}")
    if as_json:
        print_json(result.to_dict())
    else:
        print(result)


def _base_settings(index: Path | None, models: Path | None) -> "Settings":
    from asc_index import Index, Settings
    from asc_index.engine import is_index
    from asc_index.pipeline import default_preset

    if index is None or not is_index(index):
        return Settings(default_preset(models))
    with Index.open(index, models=models) as opened:
        return opened.profile.settings


def require_folders(*folders: Path | None) -> None:
    """Refuse a place for results before the long work, not after it. Nothing is created."""
    for folder in filter(None, folders):
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise InputError(f"cannot write to {folder}: {nearest} is not a writable folder")


def show_report(report: "Report", folder: Path | None, as_json: bool) -> None:
    """Write a report's page if a folder is given, and only then print its tables."""
    for note in report.notes:
        say(note)
    if folder is not None:
        say(f"Wrote {report.write(folder)}")
    if as_json:
        print_json(report.to_dict())
    else:
        for table in report.tables:
            print(printable(table.title))
            print_table(list(table.header), table.shown_rows())
            print()
