"""`asc-index people`, and its commands that edit."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from asc_index.cli.common_options import INDEX_AND_JSON, MODELS, open_index
from asc_index.cli.output import progress_bar, say, show
from asc_index.cli.parameters import NATURAL, PATH, argument, option, parse_box, refuse_if, together
from asc_index.cli.people_files import export, import_
from asc_index.cli.people_list import history, list_
from asc_index.collection.search.query import parse_person
from asc_index.display import count_of, printable

if TYPE_CHECKING:
    from asc_index.collection.annotations.results import Person
    from asc_index.collection.people.people import People

Ids = tuple[int, ...]
Who = int | str

_FACES = argument("FACES...", "Ids of faces.", int)
_PERSON = option("--person PERSON", "A name or id.  [default: each face's own]", parse_person)
_STRICTNESS = click.FloatRange(-1, 1)


@click.group(commands=[list_, history, export, import_])
def app() -> None:
    """Group faces into people, name them, and export or import the names.

    \b
    Examples:
      asc-index people group
      asc-index people list --sheet people.png
      asc-index people name 12 "Grace Hopper"
      asc-index people undo
    """


@app.command()
@option("--strictness X", "Above 0: purer groups. Below: larger ones.", _STRICTNESS, default=0.0)
@INDEX_AND_JSON
def group(strictness: float, folder: Path | None, as_json: bool) -> None:
    """Sort all faces into people, keeping every name, confirmation and rejection.

    \b
    Examples:
      asc-index people group
      asc-index people group --strictness 0.5
    """
    index = open_index(folder)
    with progress_bar("Grouping") as progress:
        result = index.people.group(strictness=strictness, progress=progress)
    people = count_of(result.people, "person", "people")
    line = f"Grouped {result.grouped:,} of {count_of(result.faces, 'face')} into {people}."
    change = f"This run moved {count_of(result.changed, 'face')}."
    show(as_json, result, f"{line} {change if result.changed else 'Nothing changed.'}")
    if not as_json and (hidden := index.people.list(0, 0, hidden=True).total):
        some = count_of(hidden, "of them is", "of them are")
        say(f"{some} hidden, as strangers, artworks and animals are. See 'people list --hidden'.")


@app.command()
@argument("[PERSON] NAME...", "A person's id or name, and the new name.", name="words")
@option("--face ID", "Name this face, not a whole person.", int, multiple=True)
@option("--photo FILE", "Name this photo's only or main face.", PATH)
@option("--remove", "Take PERSON's name back.")
@INDEX_AND_JSON
def name(
    words: tuple[str, ...],
    face: Ids,
    photo: Path | None,
    remove: bool,
    folder: Path | None,
    as_json: bool,
) -> None:
    """Name a group or single faces, or rename a person. A name that exists merges the two.

    \b
    Examples:
      asc-index people name 12 "Grace Hopper"
      asc-index people name --face 4417726283751092 "Grace Hopper"
      asc-index people name --photo scans/0412.tif "Grace Hopper"
      asc-index people name "Grace Hopper" --remove
    """
    refuse_if(
        len(words) + sum(map(bool, (face, photo, remove))) != 2,
        "give PERSON NAME, --face ID NAME, --photo FILE NAME or PERSON --remove; "
        "quote a name that has spaces",
    )
    people = open_index(folder).people
    if face:
        _show_person(as_json, people.name_faces(face, words[0]))
    elif photo:
        _show_person(as_json, people.name_photo(photo, words[0]))
    elif remove:
        _show_person(as_json, people.name(parse_person(words[0]), None))
    else:
        _show_person(as_json, _name_person(people, parse_person(words[0]), words[1]))


@app.command()
@argument("PEOPLE...", "Ids or names.", parse_person)
@INDEX_AND_JSON
def merge(people: tuple[Who, ...], folder: Path | None, as_json: bool) -> None:
    """Make several people one, who keeps the first name among them.

    \b
    Example:
      asc-index people merge "Grace Hopper" 31 207
    """
    _show_person(as_json, open_index(folder).people.merge(people))


@app.command()
@argument("PEOPLE...", "Ids or names.", parse_person)
@INDEX_AND_JSON
def hide(people: tuple[Who, ...], folder: Path | None, as_json: bool) -> None:
    """Keep strangers out of the lists, the questions and identify. Nothing is erased.

    \b
    Example:
      asc-index people hide 31 207
    """
    open_index(folder).people.hide(people)
    count = count_of(len(set(people)), "person", "people")
    show(as_json, {"hidden": people}, f"Hid {count}. 'asc-index people list --hidden' lists them.")


@app.command()
@argument("PEOPLE...", "Ids or names.", parse_person)
@INDEX_AND_JSON
def unhide(people: tuple[Who, ...], folder: Path | None, as_json: bool) -> None:
    """Show hidden people again.

    \b
    Example:
      asc-index people unhide 31
    """
    open_index(folder).people.unhide(people)
    count = count_of(len(set(people)), "person", "people")
    show(as_json, {"unhidden": people}, f"Unhid {count}.")


@app.command()
@together(_FACES, option("--name NAME", "Who they are."), INDEX_AND_JSON)
def split(faces: Ids, name: str | None, folder: Path | None, as_json: bool) -> None:
    """Take faces from their person for good, and make them another.

    \b
    Example:
      asc-index people split 4417726283751092 802291745530617 --name "Eileen Collins"
    """
    _show_person(as_json, open_index(folder).people.split(faces, name))


@app.command()
@argument("[FACES]...", "Ids of faces.", int)
@option("--all", "All the faces of --person.", name="every")
@together(_PERSON, INDEX_AND_JSON)
def confirm(
    faces: Ids, every: bool, person: Who | None, folder: Path | None, as_json: bool
) -> None:
    """Say that faces are their person. Grouping never changes a confirmed face.

    \b
    Examples:
      asc-index people confirm 4417726283751092
      asc-index people confirm --all --person "Grace Hopper"
    """
    is_wrong = every == bool(faces) or (every and person is None)
    refuse_if(is_wrong, "give the ids of faces, or --all with --person")
    people = open_index(folder).people
    if every and person is not None:
        faces = tuple(each.face for each in people.faces(person, confirmed=False))
    if faces:
        people.confirm(faces, person)
    _show_faces(as_json, people, faces, "Confirmed")


@app.command()
@together(_FACES, _PERSON, INDEX_AND_JSON)
def reject(faces: Ids, person: Who | None, folder: Path | None, as_json: bool) -> None:
    """Say that faces are not their person. Grouping never puts them back.

    \b
    Example:
      asc-index people reject 4417726283751092 802291745530617
    """
    people = open_index(folder).people
    people.reject(faces, person)
    _show_faces(as_json, people, faces, "Rejected")


@app.command()
@_FACES
@option("--person PERSON", "From whom: a name or id.  [default: everyone]", parse_person)
@INDEX_AND_JSON
def unreject(faces: Ids, person: Who | None, folder: Path | None, as_json: bool) -> None:
    """Withdraw the rejection of faces.

    \b
    Example:
      asc-index people unreject 4417726283751092
    """
    people = open_index(folder).people
    people.unreject(faces, person)
    _show_faces(as_json, people, faces, "Withdrew the rejection of")


@app.command()
@argument("[PHOTO]", "An indexed photo.", PATH)
@argument("[LEFT,TOP,WIDTH,HEIGHT]", "In pixels, as it is displayed.", parse_box, "place")
@option("--page N", "Of a TIFF file, from 0.", NATURAL, default=0)
@option("--time SECONDS", "Of the frame, in a video.", float)
@option("--name NAME", "Who it is.")
@option("--remove FACE", "Remove a face that was added this way.", int)
@together(MODELS, INDEX_AND_JSON)
def box(
    photo: Path | None,
    place: list[int] | None,
    page: int,
    time: float | None,
    name: str | None,
    remove: int | None,
    models: Path | None,
    folder: Path | None,
    as_json: bool,
) -> None:
    """Add a face that the detector missed. It stays through every build.

    \b
    Examples:
      asc-index people box crew.jpg 410,220,90,110 --name "Eileen Collins"
      asc-index people box --remove 4417726283751092
    """
    if photo and place and remove is None:
        index = open_index(folder, models)
        face = index.face(index.people.draw(photo, place, page, name, time))
        show(as_json, face, f"Added face {face.face}: {face.person or 'unnamed'}.")
    elif remove is not None and photo is None and name is None:
        open_index(folder, models).people.erase_box(remove)
        show(as_json, {"removed": remove}, f"Removed face {remove}.")
    else:
        raise click.UsageError("give PHOTO and LEFT,TOP,WIDTH,HEIGHT, or only --remove FACE")


@app.command()
@option("--edit N", "Refuse unless this is the latest edit.", int)
@INDEX_AND_JSON
def undo(edit: int | None, folder: Path | None, as_json: bool) -> None:
    """Take back the latest edit of people or attribute marks. Repeat it to go further back.

    \b
    Example:
      asc-index people undo
    """
    undone = open_index(folder).people.undo(edit)
    show(as_json, undone, f"Undid edit {undone.edit}: {undone.summary}.")


@app.command()
@option("--edit N", "Refuse unless this is the edit that was last undone.", int)
@INDEX_AND_JSON
def redo(edit: int | None, folder: Path | None, as_json: bool) -> None:
    """Do again what undo took back. After a new edit, that is no longer possible.

    \b
    Example:
      asc-index people redo
    """
    redone = open_index(folder).people.redo(edit)
    show(as_json, redone, f"Redid edit {redone.edit}: {redone.summary}.")


def _name_person(people: "People", who: Who, name: str) -> "Person":
    """A merge is asked about where someone can answer, and always reported."""
    from asc_index.collection.annotations.results import Merged

    if isinstance(who, str) and os.path.isfile(who) and not people.find(who):
        return people.name_photo(who, name)
    owner = people.find(name)
    if owner and sys.stdin.isatty() and owner.person != people.get(who).person:
        question = f"{owner.name} has {count_of(owner.faces, 'face')} already. Merge the two?"
        click.confirm(printable(question), abort=True, err=True)
    person = people.name(who, name)
    if isinstance(person, Merged):
        say(
            f"The name was in use, so person {person.merged[1]} was merged into {person.name}. "
            "'asc-index people undo' parts them again."
        )
    return person


def _show_person(as_json: bool, person: "Person") -> None:
    faces = count_of(person.faces, "face")
    show(as_json, person, f"Person {person.person}, {person.name or 'unnamed'}, has {faces}.")


def _show_faces(as_json: bool, people: "People", faces: Ids, verb: str) -> None:
    memberships = list(map(people.of, dict.fromkeys(faces))) if as_json else []
    show(as_json, {"faces": memberships}, f"{verb} {count_of(len(set(faces)), 'face')}.")
