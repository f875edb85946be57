"""`asc-index train`: one command for each model file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from asc_index.cli.common_options import ENCODING, JSON, MODELS
from asc_index.cli.evaluate import LABELS, PEOPLE_PHOTOS, require_folders
from asc_index.cli.output import progress_bar, say, show, table
from asc_index.cli.parameters import NATURAL, PATH, POSITIVE, argument, option, together
from asc_index.cli.settings import Chosen, chosen_settings, settings_options

Result = TypeVar("Result")


def _writable(out: str) -> Path:
    require_folders(Path(out))
    return Path(out)


_PHOTOS = argument("PHOTOS", "A folder of photos.", PATH)
_OUT = option("--out DIR", "The folder to write the model into.", _writable, required=True)
_ALSO = option("--also PHOTOS", "A further folder of named people.", PATH, multiple=True)
_STRANGERS = option("--strangers PHOTOS", "Faces of unnamed people, of all ages.", PATH)
_TAUGHT = together(
    _PHOTOS,
    option(
        "--teacher FILE", "A dlib 68-point predictor, to label the photos.", PATH, required=True
    ),
    _OUT,
    JSON,
)


@click.group()
def app() -> None:
    """Remake a model file from your own photos. Use it with --models DIR."""


@app.command()
@_TAUGHT
def detector(photos: Path, teacher: Path, out: Path, as_json: bool) -> None:
    """The first stage of the face detector of lop and resnet."""
    from asc_index.training.classic_faces.detector import train_detector

    _report(as_json, _trained(train_detector, photos, teacher, out))


@app.command()
@_TAUGHT
def landmarks(photos: Path, teacher: Path, out: Path, as_json: bool) -> None:
    """The landmarks of lop and resnet."""
    from asc_index.training.classic_faces.landmarks import train_landmarks

    _report(as_json, _trained(train_landmarks, photos, teacher, out))


@app.command()
@_TAUGHT
def asm(photos: Path, teacher: Path, out: Path, as_json: bool) -> None:
    """The active shape model of paper."""
    from asc_index.training.classic_faces.asm import train_asm

    _report(as_json, _trained(train_asm, photos, teacher, out))


@app.command()
@_PHOTOS
@argument("TABLE", "Which photos show which attributes.", PATH, "marks")
@together(_OUT, settings_options("preset"))
@option("--column NAME", "Learn these in place of the usual ones.", name="columns", multiple=True)
@option(
    "--marked-share SHARE",
    "The share of true cases marked, if the table has only the clearest.",
    default=1.0,
)
@option("--words", "Let SigLIP fill the table's empty cells.")
@option("--typical DIR", "Set thresholds on this part of PHOTOS alone.", PATH)
@option("--precision SHARE", "Raise thresholds until this share of hits is right.", default=0.0)
@together(ENCODING, MODELS, JSON)
def attributes(
    photos: Path, marks: Path, out: Path, chosen: Chosen, as_json: bool, **options: Any
) -> None:
    """A preset's attribute classifiers; by default, those of lop and paper."""
    from asc_index.pipeline import Settings
    from asc_index.training.attributes import train_attributes

    settings = chosen_settings(Settings(), **chosen)
    path, scores = _trained(train_attributes, photos, marks, out, settings, **options)
    header = ["attribute", "held-out AUC", "in monochrome", "precision", "recall", "kept"]
    rows = (
        [
            score.name,
            f"{score.auc:.3f}",
            "unknown" if score.monochrome_auc is None else f"{score.monochrome_auc:.3f}",
            f"{score.precision:.2f}",
            f"{score.recall:.2f}",
            "yes" if score.is_kept else "no",
        ]
        for score in scores
    )
    _report(as_json, path, *table(header, rows), attributes=scores)


@app.command()
@argument("TABLE", "Which photos show an animal or an artwork.", PATH, "marks")
@argument("PHOTOS...", "Folders of those, and of people.", PATH, "folders")
@together(_OUT, settings_options("preset"))
@option("--words", "Also learn what SigLIP adds, for faces that are described in words.")
@together(ENCODING, MODELS, JSON)
def nonhuman(
    marks: Path, folders: tuple[Path, ...], out: Path, chosen: Chosen, as_json: bool, **options: Any
) -> None:
    """A preset's classifiers of animal and artwork; by default, those of lop."""
    from asc_index.pipeline import Settings
    from asc_index.training.nonhuman import train_nonhuman

    settings = chosen_settings(Settings(), **chosen)
    path, scores = _trained(train_nonhuman, marks, folders, out, settings, **options)
    header = ["attribute", "faces", "held-out recall", "with words"]
    rows = (
        [each.name, str(each.faces), f"{each.recall:.2f}", "" if words is None else f"{words:.2f}"]
        for each in scores
        for words in [each.recall_with_words]
    )
    _report(as_json, path, *table(header, rows), attributes=scores)


@app.command()
@argument("TABLE", "Which photos show shut eyes, and which are blurry.", PATH, "marks")
@argument("PHOTOS...", "Folders of those, and of other people.", PATH, "folders")
@together(_OUT, settings_options("preset"))
@option("--steps N", "How long the network for the eyes learns.", POSITIVE, default=6000)
@together(ENCODING, MODELS, JSON)
def flaws(
    marks: Path, folders: tuple[Path, ...], out: Path, chosen: Chosen, as_json: bool, **options: Any
) -> None:
    """Every preset's classifiers of eyes_open and blurry. --preset only finds the faces."""
    from asc_index.pipeline import Settings
    from asc_index.training.flaws import train_flaws

    settings = chosen_settings(Settings(), **chosen)
    path, scores = _trained(train_flaws, marks, folders, out, settings, **options)
    rows = ([each.name, str(each.faces), f"{each.f1:.2f}"] for each in scores)
    header = ["attribute", "held-out flawed faces", "their F1"]
    _report(as_json, path, *table(header, rows), attributes=scores)


@app.command()
@together(_PHOTOS, _OUT, settings_options("descriptor", "assignments"))
@option("--learner NAME", "own, or spams with the extra of that name.", default="own")
@option("--seed N", "Picks the first atoms.", NATURAL, default=0)
@together(MODELS, JSON)
def dictionaries(photos: Path, out: Path, chosen: Chosen, as_json: bool, **options: Any) -> None:
    """The patch dictionaries of paper. The photos need no labels."""
    from asc_index.pipeline import Settings
    from asc_index.pipeline.registry import PUBLISHED_METHOD
    from asc_index.training.dictionaries import train_dictionaries

    settings = chosen_settings(Settings(PUBLISHED_METHOD), **chosen)
    _report(as_json, _trained(train_dictionaries, photos, out, settings, **options))


@app.command()
@together(PEOPLE_PHOTOS, _OUT, settings_options("preset", "descriptor", "assignments"), LABELS)
@together(_ALSO, _STRANGERS)
@option("--keep-projection", "Fit only the match probabilities again.")
@together(MODELS, JSON)
def identity(photos: Path, out: Path, chosen: Chosen, as_json: bool, **options: Any) -> None:
    """A preset's projection and its chances of a match; by default, those of lop."""
    from asc_index.pipeline import Settings
    from asc_index.training.identity import train_identity

    settings = chosen_settings(Settings(), **chosen)
    _report(as_json, _trained(train_identity, photos, out, settings, **options))


@app.command()
@together(PEOPLE_PHOTOS, _OUT, settings_options("preset", "descriptor"))
@option("--families DIR", "A folder a family, with a faces.csv.", PATH, required=True)
@option("--ages PHOTOS", "People through life, a folder each.", PATH, required=True)
@together(_ALSO, _STRANGERS, ENCODING, MODELS, JSON)
def kinship(photos: Path, out: Path, chosen: Chosen, as_json: bool, **options: Any) -> None:
    """How a preset tells relatives apart, and follows a person through life."""
    from asc_index.pipeline import Settings
    from asc_index.training.kinship import train_kinship

    settings = chosen_settings(Settings(), **chosen)
    _report(as_json, _trained(train_kinship, photos, out, settings, **options))


def _trained(train: Callable[..., Result], *arguments: Any, **options: Any) -> Result:
    with progress_bar("Training") as progress:
        return train(*arguments, progress=progress, **options)


def _report(as_json: bool, path: Path, *lines: str, **more: object) -> None:
    show(as_json, {"model": path, **more}, *lines)
    if not as_json:
        say(f"Wrote {path}; use it with --models {path.parent}")
