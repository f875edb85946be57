"""`asc-index attributes`."""

from dataclasses import asdict
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from asc_index.cli.options import (
    DEFAULT_INDEX,
    IndexOption,
    JsonOption,
    ModelsOption,
    print_json,
    print_table,
    printable,
    say,
)

if TYPE_CHECKING:
    from asc_index.collection.taught import Attribute

_EXAMPLES = """\b
Examples:
  asc-index attributes list
  asc-index attributes teach uniform_cap --yes 4417,8022,9310 --no 1263,5570,7741
"""

app = typer.Typer(
    help="List attributes, teach new ones, and correct wrong ones.",
    epilog=_EXAMPLES,
    no_args_is_help=True,
)

NameArgument = Annotated[str, typer.Argument(metavar="ATTRIBUTE")]


class Verdict(StrEnum):
    YES = "yes"
    NO = "no"
    AUTO = "auto"


@app.command("list")
def list_(index: IndexOption = DEFAULT_INDEX, as_json: JsonOption = False) -> None:
    """List the attributes that a search can use, and how many faces were marked for each.

    \b
    Example:
      asc-index attributes list --json
    """
    from asc_index import Index

    with Index.open(index) as opened:
        attributes = opened.attributes()
    if as_json:
        print_json({"attributes": [asdict(each) for each in attributes]})
        return
    rows: list[list[object]] = [
        [
            each.name,
            _kind(each),
            each.positives or "",
            each.negatives or "",
            "" if each.accuracy is None else f"{each.accuracy:.0%}",
        ]
        for each in attributes
    ]
    print_table(["attribute", "kind", "marked yes", "marked no", "accuracy"], rows)


@app.command()
def teach(
    name: NameArgument,
    yes: Annotated[
        list[str] | None, typer.Option("--yes", metavar="ID,ID...", help="Faces that have it.")
    ] = None,
    no: Annotated[
        list[str] | None, typer.Option("--no", metavar="ID,ID...", help="Faces that don't.")
    ] = None,
    text: Annotated[
        str | None,
        typer.Option(metavar="PHRASE", help="Start from this description; it needs no faces."),
    ] = None,
    index: IndexOption = DEFAULT_INDEX,
    models: ModelsOption = None,
    as_json: JsonOption = False,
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
    from asc_index import Index

    with Index.open(index, models=models) as opened:
        taught = opened.teach(name, positives, negatives, text)
        with opened.engine.read() as reader:
            faces, described = reader.size, reader.side_count
    if as_json:
        print_json(asdict(taught))
        return
    sources = [f'"{taught.text}"'] * bool(taught.text)
    if taught.positives or taught.negatives or not sources:
        sources.append(f"{taught.positives:,} faces with it and {taught.negatives:,} without")
    score = "" if taught.accuracy is None else f": {taught.accuracy:.0%} cross-validated accuracy"
    print(printable(f"Taught {taught.name} from {', and '.join(sources)}{score}."))
    if taught.text and described < faces:
        say(
            f"The phrase judges the {described:,} of {faces:,} faces that are described in words: "
            "'asc-index build --words' describes the rest."
        )


@app.command()
def correct(
    face: Annotated[int, typer.Argument(metavar="FACE", help="The id of a face.")],
    name: NameArgument,
    verdict: Annotated[
        Verdict,
        typer.Argument(
            metavar="yes|no|auto", case_sensitive=False, help="auto withdraws a correction."
        ),
    ],
    index: IndexOption = DEFAULT_INDEX,
    as_json: JsonOption = False,
) -> None:
    """Overrule what a classifier says of one face. It learns from that for the whole index.

    \b
    Example:
      asc-index attributes correct 4417726283751092 eyeglasses no
    """
    from asc_index import Index

    value = None if verdict is Verdict.AUTO else verdict is Verdict.YES
    with Index.open(index) as opened:
        opened.correct(face, name, value)
    if as_json:
        print_json({"face": face, "attribute": name, "value": value})
    else:
        print(
            printable(
                f"Face {face}: {name} is {'left to the classifier' if value is None else verdict}."
            )
        )


@app.command()
def delete(
    name: NameArgument, index: IndexOption = DEFAULT_INDEX, as_json: JsonOption = False
) -> None:
    """Delete a taught attribute with its examples.

    \b
    Example:
      asc-index attributes delete uniform_cap
    """
    from asc_index import Index

    with Index.open(index) as opened:
        opened.unteach(name)
    if as_json:
        print_json({"deleted": name})
    else:
        print(printable(f"Deleted {name}."))


def _kind(attribute: "Attribute") -> str:
    if not attribute.taught:
        return "bundled"
    if attribute.text:
        return f'phrase "{attribute.text}"'
    return "taught" if attribute.learned else "too few marks"


def _face_ids(lists: list[str] | None) -> list[int]:
    words = [word for text in lists or () for word in text.replace(",", " ").split()]
    try:
        return [int(word) for word in words]
    except ValueError:
        raise typer.BadParameter("--yes and --no take ids of faces, with commas between") from None
