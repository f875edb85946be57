"""`asc-index attributes`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from asc_index.cli.common_options import INDEX_AND_JSON, MODELS, open_index
from asc_index.cli.output import say, show, table
from asc_index.cli.parameters import argument, option, together

if TYPE_CHECKING:
    from asc_index.collection.annotations.taught import Attribute

_NAME = argument("ATTRIBUTE", "Its name.", name="name")
_VERDICTS = {"yes": True, "no": False, "auto": None}


@click.group()
def app() -> None:
    """List attributes, teach new ones, and correct wrong ones.

    \b
    Examples:
      asc-index attributes list
      asc-index attributes teach uniform_cap --yes 4417,8022,9310 --no 1263,5570,7741
    """


@app.command("list")
@INDEX_AND_JSON
def list_(folder: Path | None, as_json: bool) -> None:
    """List the attributes that a search can use, and how many faces were marked for each.

    \b
    Example:
      asc-index attributes list --json
    """

    def row(each: "Attribute") -> list[object]:
        accuracy = None if each.accuracy is None else f"{each.accuracy:.0%}"
        return [each.name, _kind(each), each.positives or None, each.negatives or None, accuracy]

    attributes = open_index(folder).attributes()
    header = ["attribute", "kind", "marked yes", "marked no", "accuracy"]
    show(as_json, {"attributes": attributes}, *table(header, map(row, attributes)))


@app.command()
@_NAME
@option("--yes ID,ID...", "Faces that have it.", multiple=True)
@option("--no ID,ID...", "Faces that don't.", multiple=True)
@option("--text PHRASE", "Start from this description; it needs no faces.")
@together(MODELS, INDEX_AND_JSON)
def teach(
    name: str,
    yes: tuple[str, ...],
    no: tuple[str, ...],
    text: str | None,
    models: Path | None,
    folder: Path | None,
    as_json: bool,
) -> None:
    """Learn an attribute from about ten faces that have it and ten that don't.

    It can be searched at once. Teaching it again adds to its examples, and teaching a bundled
    attribute corrects it.

    \b
    Examples:
      asc-index attributes teach uniform_cap --yes 4417,8022,9310 --no 1263,5570,7741
      asc-index attributes teach red_scarf --text "a red scarf"
    """
    positives, negatives = _face_ids(yes), _face_ids(no)
    index = open_index(folder, models)
    taught = index.teach(name, positives, negatives, text)
    sources = [f'"{taught.text}"'] * bool(taught.text)
    if taught.positives or taught.negatives or not sources:
        sources.append(f"{taught.positives:,} faces with it and {taught.negatives:,} without")
    score = "" if taught.accuracy is None else f": {taught.accuracy:.0%} cross-validated accuracy"
    show(as_json, taught, f"Taught {taught.name} from {', and '.join(sources)}{score}.")
    if taught.text and (status := index.status()).described < status.faces:
        say(
            f"The phrase judges the {status.described:,} of {status.faces:,} faces that are "
            "described in words: 'asc-index build --words' describes the rest."
        )


@app.command()
@argument("FACE", "The id of a face.", int)
@_NAME
@argument("yes|no|auto", "auto withdraws a correction.", click.Choice(_VERDICTS, False), "verdict")
@INDEX_AND_JSON
def correct(face: int, name: str, verdict: str, folder: Path | None, as_json: bool) -> None:
    """Overrule what a classifier says of one face. It learns from that for the whole index.

    \b
    Example:
      asc-index attributes correct 4417726283751092 eyeglasses no
    """
    open_index(folder).correct(face, name, value := _VERDICTS[verdict])
    line = f"Face {face}: {name} is {'left to the classifier' if value is None else verdict}."
    show(as_json, {"face": face, "attribute": name, "value": value}, line)


@app.command()
@together(_NAME, INDEX_AND_JSON)
def delete(name: str, folder: Path | None, as_json: bool) -> None:
    """Delete a taught attribute with its examples.

    \b
    Example:
      asc-index attributes delete uniform_cap
    """
    open_index(folder).unteach(name)
    show(as_json, {"deleted": name}, f"Deleted {name}.")


def _kind(attribute: "Attribute") -> str:
    if not attribute.taught:
        return "bundled"
    if attribute.text:
        return f'phrase "{attribute.text}"'
    return "taught" if attribute.learned else "too few marks"


def _face_ids(lists: tuple[str, ...]) -> list[int]:
    try:
        return [int(word) for text in lists for word in text.replace(",", " ").split()]
    except ValueError:
        raise click.UsageError("--yes and --no take ids of faces, with commas between") from None
