"""`asc-index evaluate`, and what `reproduce` shares with it."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from asc_index.cli.common_options import DEVICE, ENCODING, JSON, MODELS, WORKERS, query_options
from asc_index.cli.output import progress_bar, say, show, table
from asc_index.cli.parameters import NATURAL, PATH, POSITIVE, argument, option, refuse_if, together
from asc_index.cli.settings import SETTINGS, Chosen, chosen_settings, settings_options
from asc_index.errors import InputError

if TYPE_CHECKING:
    from asc_index.evaluation import Report

PEOPLE_PHOTOS = argument("PHOTOS", "A folder, with one subfolder a person.", PATH)
LABELS = together(
    option("--labels CSV", "A table with the columns path and person.", PATH), ENCODING
)
DATA_SET = together(
    LABELS,
    option("--layout NAME", "folders, lfw, pubfig, feret, casia or cfp, if not detected."),
    option("--min-photos N", "Query people with N or more.", click.IntRange(min=2), default=2),
)
QUERIES = together(
    option("--queries-per-person N", "Query each one's first N only.", POSITIVE),
    option("--attributes TABLE", "Which photos show which attributes.", PATH),
)
SEED = option("--seed N", "For ties, splits and intervals.", NATURAL, default=0)
REPORT = option("--report DIR", "Write an HTML page and CSV files here.", PATH)


@click.command()
@together(PEOPLE_PHOTOS, DATA_SET, QUERIES)
@option("--boxes TABLE", "Every face's box, if not found: measure detection.", PATH)
@option(
    "--with ATTRIBUTE", "Measure attribute mAP with this filter.", name="filters", multiple=True
)
@option("--faces TABLE", "Every face's box and person, if not found: measure albums.", PATH)
@option("--preset NAME", "Repeat it to compare presets in pairs.", name="presets", multiple=True)
@option("--vectors FILE", "Compare your own embeddings too: .npz, or a table.", PATH)
@together(
    settings_options(*(name for name in SETTINGS if name != "preset")),
    query_options(["expand", "exact", "effort"]),
)
@option("--codewords", "Search through codewords, however few the faces.")
@together(SEED, REPORT)
@option("--trec DIR", "Write TREC run and qrels files here.", PATH)
# Not $ASC_INDEX or the default folder: the user's own index is no place for a benchmark.
@option("--index DIR", "Keep the index here, or use the one that is here.", PATH)
@together(WORKERS, DEVICE, MODELS, JSON)
def evaluate(
    photos: Path,
    report: Path | None,
    trec: Path | None,
    presets: tuple[str, ...],
    chosen: Chosen,
    as_json: bool,
    **options: Any,
) -> None:
    """Measure retrieval on photos whose people are known, or detection on marked faces.

    \b
    Examples:
      asc-index evaluate lfw --min-photos 10 --queries-per-person 10
      asc-index evaluate WIDER_val
      asc-index evaluate families --preset sface --preset resnet
      asc-index evaluate scans --labels who.csv --report results
      asc-index evaluate orl --cropped --preset paper --set atoms=800
    """
    refuse_if(options["exact"] and options["codewords"], "choose one of --exact and --codewords")
    refuse_if(trec and (presets[1:] or options["vectors"]), "--trec writes one method's rankings")
    require_folders(report, trec)
    from asc_index.evaluation import run

    base = run.base_settings(options["index"], options["models"])
    settings = [chosen_settings(base, preset=name, **chosen) for name in presets or [None]]
    if click.get_current_context().get_parameter_source("min_photos") is ParameterSource.DEFAULT:
        del options["min_photos"]  # albums have a default of their own
    with progress_bar("Evaluating") as progress:
        result = run.evaluate(
            photos,
            settings=settings,
            whole_rankings=trec is not None,
            progress=progress,
            **options,
        )
    say(*result.notes)
    # Files come first: a closed pipe, as with `| head`, must not lose the work.
    if report is not None:
        say(f"Wrote {result.report().write(report)}")
    if trec is not None and isinstance(result, run.Evaluation):
        result.write_trec(trec)
        say(f"Wrote run.txt and qrels.txt in {trec}")
    show(as_json, result, *str(result).split("\n"))


def require_folders(*folders: Path | None) -> None:
    """Refuse a place for results before the long work, not after it. Nothing is created."""
    for folder in filter(None, folders):
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise InputError(f"cannot write to {folder}: {nearest} is not a writable folder")


def show_report(as_json: bool, report: "Report", folder: Path | None) -> None:
    """Write a report's page if a folder is given, and only then print its tables."""
    say(*report.notes)
    if folder is not None:
        say(f"Wrote {report.write(folder)}")
    blocks = ([each.title, *table(each.header, each.shown_rows()), ""] for each in report.tables)
    show(as_json, report, *(line for block in blocks for line in block))
