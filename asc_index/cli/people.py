"""`asc-index people`."""

import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from asc_index.cli import people_files, people_history
from asc_index.cli.options import (
    DEFAULT_INDEX,
    IndexOption,
    JsonOption,
    ModelsOption,
    count_of,
    print_json,
    printable,
    progress_bar,
    say,
)
from asc_index.cli.people_list import (
    list_,
    parse_person,
)
from asc_index.errors import InputError

if TYPE_CHECKING:
    from asc_index import Index
    from asc_index.collection.people import Person

_EXAMPLES = """\b
Examples:
  asc-index people group
  asc-index people list --sheet people.png
  asc-index people name 12 "Grace Hopper"
  asc-index people undo
"""

app = typer.Typer(
    help="Group faces into people, name them, and export or import the names.",
    epilog=_EXAMPLES,
    no_args_is_help=True,
)

FacesArgument = Annotated[list[int], typer.Argument(metavar="FACE", help="Ids of faces.")]
PersonOption = Annotated[
    str | None,
    typer.Option("--person", metavar="PERSON", help="A name or id.  [default: each face's own]"),
]


@app.command()
def group(
    strictness: Annotated[
        float,
        typer.Option(min=-1, max=1, metavar="X", help="Above 0: purer groups. Below: larger ones."),
    ] = 0.0,
    index: IndexOption = DEFAULT_INDEX,
    as_json: JsonOption = False,
) -> None:
    """Sort all faces into people, keeping every name, confirmation and rejection.

    \b
    Examples:
      asc-index people group
      asc-index people group --strictness 0.5
    """
    from asc_index import Index

    with Index.open(index) as opened, progress_bar("Grouping") as progress:
        result = opened.people.group(strictness=strictness, progress=progress)
    if as_json:
        print_json(asdict(result))
        return
    people = "1 person" if result.people == 1 else f"{result.people:,} people"
    faces = f"{result.grouped:,} of {count_of(result.faces, 'face')}"
    print(f"{people} with {faces}; {result.changed:,} changed.")


app.command("list")(list_)


@app.command()
def name(
    words: Annotated[
        list[str],
        typer.Argument(metavar="[PERSON] NAME", help="A person's id or name, and the new name."),
    ],
    face: Annotated[
        list[int] | None, typer.Option(metavar="ID", help="Name this face, not a whole person.")
    ] = None,
    photo: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Name this photo's only or main face.")
    ] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Take PERSON's name back.")] = False,
    index: IndexOption = DEFAULT_INDEX,
    as_json: JsonOption = False,
) -> None:
    """Name a group or single faces, or rename a person. A name that exists merges the two.

    \b
    Examples:
      asc-index people name 12 "Grace Hopper"
      asc-index people name --face 4417726283751092 "Grace Hopper"
      asc-index people name --photo scans/0412.tif "Grace Hopper"
      asc-index people name "Grace Hopper" --remove
    """
    if len(words) + sum(map(bool, (face, photo, remove))) != 2:
        raise typer.BadParameter(
            "give PERSON NAME, --face ID NAME, --photo FILE NAME or PERSON --remove; "
            "quote a name that has spaces"
        )
    from asc_index import Index

    with Index.open(index) as opened:
        if face:
            person = opened.people.name_faces(face, words[0])
        elif photo:
            person = opened.people.name_photo(photo, words[0])
        elif remove:
            person = opened.people.name(parse_person(words[0]), None)
        else:
            person = _name_person(opened, parse_person(words[0]), words[1])
    _show(person, as_json)


@app.command()
def merge(
    people: Annotated[list[str], typer.Argument(metavar="PERSON", help="Ids or names.")],
    index: IndexOption = DEFAULT_INDEX,
    as_json: JsonOption = False,
) -> None:
    """Make several people one, who keeps the first name among them.

    \b
    Example:
      asc-index people merge "Grace Hopper" 31 207
    """
    from asc_index import Index

    with Index.open(index) as opened:
        _show(opened.people.merge(map(parse_person, people)), as_json)


@app.command()
def split(
    faces: FacesArgument,
    name: Annotated[str | None, typer.Option(metavar="NAME", help="Who they are.")] = None,
    index: IndexOption = DEFAULT_INDEX,
    as_json: JsonOption = False,
) -> None:
    """Take faces from their person for good, and make them another.

    \b
    Example:
      asc-index people split 4417726283751092 802291745530617 --name "Eileen Collins"
    """
    from asc_index import Index

    with Index.open(index) as opened:
        _show(opened.people.split(faces, name), as_json)


@app.command()
def confirm(
    faces: Annotated[list[int] | None, typer.Argument(metavar="FACE", help="Ids of faces.")] = None,
    person: PersonOption = None,
    every: Annotated[bool, typer.Option("--all", help="All the faces of --person.")] = False,
    index: IndexOption = DEFAULT_INDEX,
    as_json: JsonOption = False,
) -> None:
    """Say that faces are their person. Grouping never changes a confirmed face.

    \b
    Examples:
      asc-index people confirm 4417726283751092
      asc-index people confirm --all --person "Grace Hopper"
    """
    if every == bool(faces) or (every and person is None):
        raise typer.BadParameter("give the ids of faces, or --all with --person")
    from asc_index import Index

    who = None if person is None else parse_person(person)
    with Index.open(index) as opened:
        if every and who is not None:
            faces = [each.face for each in opened.people.faces(who, confirmed=False).faces]
        if faces:
            opened.people.confirm(faces, who)
        _show_faces(opened, faces or [], "Confirmed", as_json)


@app.command()
def reject(
    faces: FacesArgument,
    person: PersonOption = None,
    index: IndexOption = DEFAULT_INDEX,
    as_json: JsonOption = False,
) -> None:
    """Say that faces are not their person. Grouping never puts them back.

    \b
    Example:
      asc-index people reject 4417726283751092 802291745530617
    """
    from asc_index import Index

    with Index.open(index) as opened:
        opened.people.reject(faces, None if person is None else parse_person(person))
        _show_faces(opened, faces, "Rejected", as_json)


@app.command()
def unreject(
    faces: FacesArgument,
    person: Annotated[
        str | None, typer.Option(metavar="NAME|ID", help="From whom.  [default: everyone]")
    ] = None,
    index: IndexOption = DEFAULT_INDEX,
    as_json: JsonOption = False,
) -> None:
    """Withdraw the rejection of faces.

    \b
    Example:
      asc-index people unreject 4417726283751092
    """
    from asc_index import Index

    with Index.open(index) as opened:
        opened.people.unreject(faces, None if person is None else parse_person(person))
        _show_faces(opened, faces, "Withdrew the rejection of", as_json)


@app.command()
def box(
    photo: Annotated[Path | None, typer.Argument(metavar="PHOTO")] = None,
    place: Annotated[
        str | None,
        typer.Argument(metavar="LEFT,TOP,WIDTH,HEIGHT", help="In pixels, as it is displayed."),
    ] = None,
    page: Annotated[int, typer.Option(min=0, metavar="N", help="Of a TIFF file, from 0.")] = 0,
    name: Annotated[str | None, typer.Option(metavar="NAME", help="Who it is.")] = None,
    remove: Annotated[
        int | None, typer.Option(metavar="FACE", help="Remove a face that was added this way.")
    ] = None,
    index: IndexOption = DEFAULT_INDEX,
    models: ModelsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add a face that the detector missed. It stays through every build.

    \b
    Examples:
      asc-index people box crew.jpg 410,220,90,110 --name "Eileen Collins"
      asc-index people box --remove 4417726283751092
    """
    if (place is None) if remove is None else (photo is not None or name is not None):
        raise typer.BadParameter("give PHOTO and LEFT,TOP,WIDTH,HEIGHT, or only --remove FACE")
    from asc_index import Index

    with Index.open(index, models=models) as opened:
        if remove is not None:
            opened.people.erase_box(remove)
            result, line = {"removed": remove}, f"Removed face {remove}."
        elif photo and place is not None:
            face = opened.face(opened.people.draw(photo, _parse_box(place), page, name))
            result, line = face.to_dict(), f"Added face {face.face}: {face.person or 'unnamed'}."
    if as_json:
        print_json(result)
    else:
        print(printable(line))


app.command()(people_history.undo)
app.command()(people_history.history)
app.command("export")(people_files.export)
app.command("import")(people_files.import_)


def _name_person(index: "Index", who: int | str, name: str) -> "Person":
    """A merge is asked about where someone can answer, and always reported."""
    from asc_index.collection.people import Merged

    if isinstance(who, str) and os.path.isfile(who) and not index.people.find(who):
        return index.people.name_photo(who, name)
    owner = index.people.find(name)
    if owner and sys.stdin.isatty() and owner.person != index.people.get(who).person:
        question = f"{owner.name} has {count_of(owner.faces, 'face')} already. Merge the two?"
        typer.confirm(printable(question), abort=True, err=True)
    person = index.people.name(who, name)
    if isinstance(person, Merged):
        say(
            f"The name was in use, so person {person.merged[1]} was merged into {person.name}. "
            "'asc-index people undo' parts them again."
        )
    return person


def _parse_box(text: str) -> list[int]:
    try:
        left, top, width, height = (round(float(part)) for part in text.strip("[]()").split(","))
    except (ValueError, OverflowError):
        raise InputError(f"{text!r} is not of the form LEFT,TOP,WIDTH,HEIGHT") from None
    return [left, top, width, height]


def _show(person: "Person", as_json: bool) -> None:
    if as_json:
        print_json(asdict(person))
    else:
        faces = count_of(person.faces, "face")
        print(printable(f"Person {person.person}, {person.name or 'unnamed'}, has {faces}."))


def _show_faces(index: "Index", faces: list[int], verb: str, as_json: bool) -> None:
    if as_json:
        print_json({"faces": [asdict(index.people.of(face)) for face in dict.fromkeys(faces)]})
    else:
        print(f"{verb} {count_of(len(set(faces)), 'face')}.")
