"""`asc-index reproduce`: each paper's tables and figures, on the data that is given."""

from pathlib import Path
from typing import Annotated, Any

import typer

from asc_index.cli.evaluate import (
    AttributesOption,
    LabelsOption,
    LayoutOption,
    MinPhotosOption,
    QueriesOption,
    ReportOption,
    SeedOption,
    require_folders,
    show_report,
)
from asc_index.cli.options import JsonOption, ModelsOption, WorkersOption, progress_bar, say
from asc_index.cli.settings import (
    BinningOption,
    CroppedOption,
    DescriptorOption,
    MinFaceOption,
    SetOption,
    chosen_settings,
)

app = typer.Typer(help="Remake a paper's tables and figures on your data.", no_args_is_help=True)

_NO_FIGURES = "The figures are drawn only with --report DIR."


def _patches(text: str) -> Any:
    return typer.Option(min=1, max=175, metavar="N", help=f"How many patches serve {text}.")


@app.command()
def mascdl(
    photos: Annotated[
        Path, typer.Argument(metavar="PHOTOS", help="A folder, with one subfolder a person.")
    ],
    train: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Learn from these photos, not from those searched."),
    ] = None,
    labels: LabelsOption = None,
    layout: LayoutOption = None,
    attributes: AttributesOption = None,
    min_photos: MinPhotosOption = 2,
    queries_per_person: QueriesOption = None,
    most_queries: Annotated[
        int, typer.Option(min=1, metavar="N", help="Sample the queries down to this many.")
    ] = 500,
    most_training_photos: Annotated[
        int, typer.Option(min=1, metavar="N", help="Sample the training photos down to this many.")
    ] = 1500,
    patches: Annotated[int, _patches("Table II and the coders' comparison")] = 175,
    study_patches: Annotated[int, _patches("Tables III and IV, T and binning")] = 35,
    sweep_patches: Annotated[int, _patches("the sweeps of K and lambda")] = 10,
    cropped: CroppedOption = None,
    min_face: MinFaceOption = None,
    binning: BinningOption = None,
    descriptor: DescriptorOption = None,
    assignments: SetOption = None,
    seed: SeedOption = 0,
    report: ReportOption = None,
    workers: WorkersOption = None,
    models: ModelsOption = None,
    as_json: JsonOption = False,
) -> None:
    """The MASCDL paper: Tables II to IV, the sweeps of T, K and lambda, binning, ranked results.

    \b
    Examples:
      asc-index reproduce mascdl pubfig --attributes pubfig_attributes.txt --report mascdl
      asc-index reproduce mascdl test --train train --set atoms=400 --report mascdl
    """
    require_folders(report)
    from asc_index.evaluation import read_dataset
    from asc_index.evaluation.papers.mascdl import Scope, reproduce_mascdl
    from asc_index.pipeline import Settings
    from asc_index.pipeline.registry import PUBLISHED_METHOD
    from asc_index.training.sampling import list_photos

    settings = chosen_settings(
        Settings(PUBLISHED_METHOD),
        min_face=min_face,
        cropped=cropped,
        binning=binning,
        descriptor=descriptor,
        assignments=assignments,
    )
    scope = Scope(
        min_photos=min_photos,
        queries_per_person=queries_per_person,
        most_queries=most_queries,
        most_training_photos=most_training_photos,
        patches=patches,
        study_patches=study_patches,
        sweep_patches=sweep_patches,
        seed=seed,
    )
    dataset, training = read_dataset(photos, labels, layout), list_photos(train) if train else []
    if report is None:
        say(_NO_FIGURES)
    with progress_bar("Reproducing") as progress:
        result = reproduce_mascdl(
            dataset,
            training=training,
            attributes=attributes,
            settings=settings,
            scope=scope,
            models=models,
            workers=workers,
            progress=progress,
        )
    show_report(result, report, as_json)


@app.command()
def lqpat(
    photos: Annotated[
        list[Path], typer.Argument(metavar="PHOTOS", help="A folder for each data set.")
    ],
    labels: LabelsOption = None,
    layout: LayoutOption = None,
    size: Annotated[
        int,
        typer.Option(min=0, metavar="PIXELS", help="Resize to this square; 0 keeps each size."),
    ] = 64,
    min_photos: MinPhotosOption = 2,
    descriptors: Annotated[
        list[str] | None,
        typer.Option("--descriptor", metavar="NAME", help="Compare these, not the paper's eight."),
    ] = None,
    seed: SeedOption = 0,
    report: ReportOption = None,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """The LQPAT paper: Table 1, the entropies, and Figures 5 to 10.

    \b
    Examples:
      asc-index reproduce lqpat casia feret --report lqpat
      asc-index reproduce lqpat lfw --min-photos 20 --descriptor lqpat --descriptor lop
    """
    if labels is not None and len(photos) > 1:
        raise typer.BadParameter("--labels describes one folder of photos, so give one")
    require_folders(report)
    from asc_index.evaluation import read_dataset
    from asc_index.evaluation.papers.lqpat import reproduce_lqpat

    datasets = [read_dataset(folder, labels, layout) for folder in photos]
    if report is None:
        say(_NO_FIGURES)
    with progress_bar("Reproducing") as progress:
        result = reproduce_lqpat(
            datasets,
            size=size or None,
            min_photos=min_photos,
            descriptors=descriptors,
            seed=seed,
            workers=workers,
            progress=progress,
        )
    show_report(result, report, as_json)
