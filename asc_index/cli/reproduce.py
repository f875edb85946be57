"""`asc-index reproduce`: each paper's tables and figures, on the data that is given."""

from pathlib import Path
from typing import Any

import click

from asc_index.cli.common_options import JSON, MODELS, WORKERS
from asc_index.cli.evaluate import (
    DATA_SET,
    PEOPLE_PHOTOS,
    QUERIES,
    REPORT,
    SEED,
    require_folders,
    show_report,
)
from asc_index.cli.output import progress_bar, say
from asc_index.cli.parameters import (
    NATURAL,
    PATH,
    POSITIVE,
    Decorator,
    argument,
    option,
    refuse_if,
    together,
)
from asc_index.cli.settings import Chosen, chosen_settings, settings_options

_NO_FIGURES = "The figures are drawn only with --report DIR."


def _patches(flag: str, default: int, text: str) -> Decorator:
    limits = click.IntRange(1, 175)
    return option(f"{flag} N", f"How many patches serve {text}.", limits, default=default)


@click.group()
def app() -> None:
    """Remake a paper's tables and figures on your data."""


@app.command()
@together(PEOPLE_PHOTOS, DATA_SET, QUERIES)
@option("--train FOLDER", "Learn from these photos, not from those searched.", PATH)
@option("--most-queries N", "Sample the queries down to this many.", POSITIVE, default=500)
@option("--most-training-photos N", "Sample the training photos likewise.", POSITIVE, default=1500)
@_patches("--patches", 175, "Table II and the coders' comparison")
@_patches("--study-patches", 35, "Tables III and IV, T and binning")
@_patches("--sweep-patches", 10, "the sweeps of K and lambda")
@settings_options("cropped", "min_face", "binning", "descriptor", "assignments")
@together(SEED, REPORT, WORKERS, MODELS, JSON)
def mascdl(
    photos: Path,
    labels: Path | None,
    layout: str | None,
    attributes: Path | None,
    train: Path | None,
    report: Path | None,
    workers: int | None,
    models: Path | None,
    chosen: Chosen,
    as_json: bool,
    **scope: Any,
) -> None:
    """The MASCDL paper: Tables II to IV, the sweeps of T, K and lambda, binning, ranked results.

    \b
    Examples:
      asc-index reproduce mascdl pubfig --attributes pubfig_attributes.txt --report mascdl
      asc-index reproduce mascdl test --train train --set atoms=400 --report mascdl
    """
    require_folders(report)
    from asc_index.evaluation import read_dataset
    from asc_index.evaluation.papers.mascdl import TrialSize, reproduce_mascdl
    from asc_index.pipeline import Settings
    from asc_index.pipeline.registry import PUBLISHED_METHOD
    from asc_index.training.sampling import list_photos

    settings = chosen_settings(Settings(PUBLISHED_METHOD), **chosen)
    dataset, training = read_dataset(photos, labels, layout), list_photos(train) if train else []
    if report is None:
        say(_NO_FIGURES)
    with progress_bar("Reproducing") as progress:
        result = reproduce_mascdl(
            dataset,
            training=training,
            attributes=attributes,
            settings=settings,
            scope=TrialSize(**scope),
            models=models,
            workers=workers,
            progress=progress,
        )
    show_report(as_json, result, report)


@app.command()
@argument("PHOTOS...", "A folder for each data set.", PATH)
@DATA_SET
@option("--size PIXELS", "Resize to this square; 0 keeps each size.", NATURAL, default=64)
@option("--descriptor NAME", "Compare these, not the paper's eight.", multiple=True)
@together(SEED, REPORT, WORKERS, JSON)
def lqpat(
    photos: tuple[Path, ...],
    labels: Path | None,
    layout: str | None,
    size: int,
    descriptor: tuple[str, ...],
    report: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """The LQPAT paper: Table 1, the entropies, and Figures 5 to 10.

    \b
    Examples:
      asc-index reproduce lqpat casia feret --report lqpat
      asc-index reproduce lqpat lfw --min-photos 20 --descriptor lqpat --descriptor lop
    """
    refuse_if(labels and len(photos) > 1, "--labels describes one folder of photos, so give one")
    require_folders(report)
    from asc_index.evaluation import read_dataset
    from asc_index.evaluation.papers.lqpat import reproduce_lqpat

    datasets = [read_dataset(folder, labels, layout) for folder in photos]
    if report is None:
        say(_NO_FIGURES)
    with progress_bar("Reproducing") as progress:
        result = reproduce_lqpat(
            datasets, size=size or None, descriptors=descriptor, progress=progress, **options
        )
    show_report(as_json, result, report)
