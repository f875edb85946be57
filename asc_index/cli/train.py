"""`asc-index train`: one command for each model file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from asc_index.cli.evaluate import LabelsOption
from asc_index.cli.options import (
    JsonOption,
    ModelsOption,
    print_json,
    print_table,
    progress_bar,
    say,
)
from asc_index.cli.settings import DescriptorOption, PresetOption, SetOption, chosen_settings

if TYPE_CHECKING:
    from asc_index.pipeline import Settings

app = typer.Typer(
    help="Remake a model file from your own photos. Use it with --models DIR.",
    no_args_is_help=True,
)

PhotosArgument = Annotated[Path, typer.Argument(metavar="PHOTOS", help="A folder of photos.")]
OutOption = Annotated[
    Path, typer.Option("--out", metavar="DIR", help="The folder to write the model into.")
]
TeacherOption = Annotated[
    Path,
    typer.Option(
        "--teacher", metavar="FILE", help="A dlib 68-point predictor, which labels the photos."
    ),
]


@app.command()
def detector(
    photos: PhotosArgument, teacher: TeacherOption, out: OutOption, as_json: JsonOption = False
) -> None:
    """The first stage of the face detector of lop and resnet."""
    from asc_index.training.detector import train_detector

    with progress_bar("Training") as progress:
        path = train_detector(photos, teacher, _ready(out), progress)
    _report(path, as_json)


@app.command()
def landmarks(
    photos: PhotosArgument, teacher: TeacherOption, out: OutOption, as_json: JsonOption = False
) -> None:
    """The landmarks of lop and resnet."""
    from asc_index.training.landmarks import train_landmarks

    with progress_bar("Training") as progress:
        path = train_landmarks(photos, teacher, _ready(out), progress)
    _report(path, as_json)


@app.command()
def asm(
    photos: PhotosArgument, teacher: TeacherOption, out: OutOption, as_json: JsonOption = False
) -> None:
    """The active shape model of paper."""
    from asc_index.training.asm import train_asm

    with progress_bar("Training") as progress:
        path = train_asm(photos, teacher, _ready(out), progress)
    _report(path, as_json)


@app.command()
def attributes(
    photos: PhotosArgument,
    table: Annotated[
        Path, typer.Argument(metavar="TABLE", help="Which photos show which attributes.")
    ],
    out: OutOption,
    preset: PresetOption = None,
    columns: Annotated[
        list[str] | None,
        typer.Option("--column", metavar="NAME", help="Learn these in place of the usual ones."),
    ] = None,
    marked_share: Annotated[
        float,
        typer.Option(
            metavar="SHARE",
            help="The share of true cases marked, if the table has only the clearest.",
        ),
    ] = 1.0,
    words: Annotated[
        bool, typer.Option("--words", help="Let SigLIP fill the table's empty cells.")
    ] = False,
    typical: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Set thresholds on this part of PHOTOS alone."),
    ] = None,
    precision: Annotated[
        float,
        typer.Option(metavar="SHARE", help="Raise thresholds until this share of hits is right."),
    ] = 0.0,
    models: ModelsOption = None,
    as_json: JsonOption = False,
) -> None:
    """A preset's attribute classifiers; by default, those of lop and paper."""
    from dataclasses import asdict

    from asc_index.training.attributes import train_attributes

    settings = _settings(preset)
    with progress_bar("Training") as progress:
        path, scores = train_attributes(
            photos,
            table,
            _ready(out),
            settings,
            columns=columns or (),
            marked_share=marked_share,
            words=words,
            typical=typical,
            precision=precision,
            models_dir=models,
            progress=progress,
        )
    if not as_json:
        print_table(
            ["attribute", "held-out AUC", "in monochrome", "precision", "recall", "kept"],
            [
                [
                    score.name,
                    f"{score.auc:.3f}",
                    "unknown" if score.monochrome_auc is None else f"{score.monochrome_auc:.3f}",
                    f"{score.precision:.2f}",
                    f"{score.recall:.2f}",
                    "yes" if score.is_kept else "no",
                ]
                for score in scores
            ],
        )
    _report(path, as_json, attributes=[asdict(score) for score in scores])


@app.command()
def dictionaries(
    photos: PhotosArgument,
    out: OutOption,
    descriptor: DescriptorOption = None,
    assignments: SetOption = None,
    learner: Annotated[
        str, typer.Option(metavar="NAME", help="own, or spams with the extra of that name.")
    ] = "own",
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Picks the first atoms.")] = 0,
    models: ModelsOption = None,
    as_json: JsonOption = False,
) -> None:
    """The patch dictionaries of paper. The photos need no labels."""
    from asc_index.pipeline.registry import PUBLISHED_METHOD
    from asc_index.training.dictionaries import train_dictionaries

    settings = _settings(PUBLISHED_METHOD, descriptor, assignments)
    with progress_bar("Training") as progress:
        path = train_dictionaries(
            photos, _ready(out), settings, models, learner=learner, seed=seed, progress=progress
        )
    _report(path, as_json)


@app.command()
def identity(
    photos: Annotated[
        Path, typer.Argument(metavar="PHOTOS", help="A folder with a subfolder for each person.")
    ],
    out: OutOption,
    preset: PresetOption = None,
    descriptor: DescriptorOption = None,
    assignments: SetOption = None,
    labels: LabelsOption = None,
    also: Annotated[
        list[Path] | None, typer.Option(metavar="PHOTOS", help="A further folder of named people.")
    ] = None,
    strangers: Annotated[
        Path | None, typer.Option(metavar="PHOTOS", help="Faces of unnamed people, of all ages.")
    ] = None,
    keep_projection: Annotated[
        bool, typer.Option("--keep-projection", help="Fit only the match probabilities again.")
    ] = False,
    models: ModelsOption = None,
    as_json: JsonOption = False,
) -> None:
    """A preset's projection and its chances of a match; by default, those of lop."""
    from asc_index.training.identity import train_identity

    settings = _settings(preset, descriptor, assignments)
    with progress_bar("Training") as progress:
        path = train_identity(
            photos,
            _ready(out),
            settings,
            labels=labels,
            also=also or (),
            strangers=strangers,
            keep_projection=keep_projection,
            models_dir=models,
            progress=progress,
        )
    _report(path, as_json)


def _settings(
    preset: str | None, descriptor: str | None = None, assignments: list[str] | None = None
) -> "Settings":
    from asc_index.pipeline import Settings

    return chosen_settings(
        Settings(), preset=preset, descriptor=descriptor, assignments=assignments
    )


def _ready(out: Path) -> Path:
    """Learn now, and not after minutes of training, that nothing can be written there."""
    import os

    from asc_index.errors import InputError

    nearest = next(place for place in (out.absolute(), *out.absolute().parents) if place.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"cannot write a model into {out}: {nearest} is not a writable folder")
    return out


def _report(path: Path, as_json: bool, **more: object) -> None:
    if as_json:
        print_json({"model": str(path), **more})
    else:
        say(f"Wrote {path}; use it with --models {path.parent}")
