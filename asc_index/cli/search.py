"""`asc-index search`."""

from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from asc_index.cli import search_output as output
from asc_index.cli.options import (
    DEFAULT_INDEX,
    DeviceOption,
    JsonOption,
    ModelsOption,
    SchedulerOption,
    TimeoutOption,
    progress_bar,
)
from asc_index.errors import InputError

_ONE_PERSON_S = {"--with", "--without", "--at", "--face", "--person"}


class Command(TyperCommand):
    """Each `--and` starts another person, who takes the images and own options that follow it."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        options = (each for each in self.params if not getattr(each, "is_flag", True))
        valued = {name for option in options for name in option.opts}
        shared: list[str] = []
        people: list[list[str]] = [[]]
        words = iter(args)
        for word in words:
            if word == "--":
                people[-1] += [word, *words]
            elif word.partition("=")[0] == "--and":
                people.append(word.split("=", 1)[1:])
            else:
                is_shared = word.startswith("-") and word.partition("=")[0] not in _ONE_PERSON_S
                values = list(islice(words, word in valued))
                if word in valued and not values:
                    return super().parse_args(ctx, [word])  # which names the lack
                (shared if is_shared else people[-1]).extend([word, *values])
        rest = super().parse_args(ctx, shared + people[0])
        others = [self.make_context(ctx.info_name, own, ctx.parent).params for own in people[1:]]
        ctx.params["together"] = others
        return rest


def _option(name: str, metavar: str, text: str, **limits: Any) -> Any:
    return typer.Option(name, metavar=metavar, help=text, show_default=False, **limits)


def _flag(name: str, text: str) -> Any:
    return typer.Option(name, help=text)


Texts = list[str] | None


def search(
    images: Annotated[
        list[Path] | None, typer.Argument(metavar="IMAGE", help="Photos of one person.")
    ] = None,
    with_: Annotated[
        Texts, _option("--with", "ATTRIBUTE[=P]", "Must have it, with probability P or over 0.5.")
    ] = None,
    without: Annotated[Texts, _option("--without", "ATTRIBUTE[=P]", "Must lack it.")] = None,
    prefer: Annotated[
        Texts, _option("--prefer", "ATTRIBUTE[=WEIGHT]", "Rank it higher; if negative, lower.")
    ] = None,
    at: Annotated[
        str | None, _option("--at", "X,Y", "Use the face nearest this pixel, not the largest.")
    ] = None,
    face: Annotated[list[int] | None, _option("--face", "ID", "An indexed example.")] = None,
    not_face: Annotated[
        list[int] | None, _option("--not", "ID", "An indexed face of someone else.")
    ] = None,
    person: Annotated[
        Texts, _option("--person", "NAME", "Only photos of this person, or of a group's id.")
    ] = None,
    together: Annotated[
        Texts,
        _option(
            "--and",
            "...",
            "Another person in the same photo, given by the images, --at, --face, --person, "
            "--with and --without that follow.",
        ),
    ] = None,
    text: Annotated[Texts, _option("--text", "PHRASE", "Rank by a description.")] = None,
    not_text: Annotated[Texts, _option("--not-text", "PHRASE", "Rank this lower.")] = None,
    under: Annotated[Path | None, _option("--under", "FOLDER", "Only photos in it.")] = None,
    from_: Annotated[
        str | None, _option("--from", "DATE", "Taken in or after 1984, 1984-06 or 1984-06-30.")
    ] = None,
    to: Annotated[str | None, _option("--to", "DATE", "Taken in or before it.")] = None,
    near: Annotated[
        str | None, _option("--near", "LAT,LON[,KM]", "Taken within KM of it, or within 10.")
    ] = None,
    place: Annotated[
        str | None, _option("--place", "NAME", "Taken in this town or country.")
    ] = None,
    min_chance: Annotated[
        float | None, _option("--min-chance", "P", "Only hits this likely.", min=0, max=1)
    ] = None,
    top: Annotated[
        int | None, _option("--top", "N", "How many hits: 20, or in an export all matches.", min=1)
    ] = None,
    all_: Annotated[bool, _flag("--all", "List all the matches.")] = False,
    sort: Annotated[
        str, _option("--sort", "score|date", "By date, the matches are listed oldest first.")
    ] = "score",
    each_face: Annotated[
        bool, _flag("--each-face", "A hit for each face, not each photo.")
    ] = False,
    same_person: Annotated[
        bool, _flag("--same-person", "The examples show one person, however unlike they look.")
    ] = False,
    no_expand: Annotated[
        bool, _flag("--no-expand", "Don't add confident matches to the query.")
    ] = False,
    exact: Annotated[bool, _flag("--exact", "Compare with every face.")] = False,
    effort: Annotated[
        float, _option("--effort", "X", "Scale the work in a large index.", min=0.1, max=30)
    ] = 1.0,
    plan: Annotated[str | None, _option("--plan", "NAME", "Force scan, bitmap or probe.")] = None,
    explain: Annotated[
        bool, _flag("--explain", f"Split the best scores; draw it to --sheet or {output.DRAWING}.")
    ] = False,
    sheet: Annotated[
        Path | None, _option("--sheet", "OUT.png", "Draw the hits on a contact sheet.")
    ] = None,
    whole_photos: Annotated[
        bool, _flag("--whole-photos", "On the sheet, show photos and not faces.")
    ] = False,
    copy_to: Annotated[Path | None, _option("--copy-to", "DIR", "Copy the photos there.")] = None,
    link_to: Annotated[Path | None, _option("--link-to", "DIR", "Link to them there.")] = None,
    as_paths: Annotated[bool, _flag("--paths", "Print only the photos' paths.")] = False,
    as_csv: Annotated[bool, _flag("--csv", "Print the hits as CSV.")] = False,
    as_json: JsonOption = False,
    indexes: Annotated[
        list[Path] | None,
        typer.Option(
            "--index",
            envvar="ASC_INDEX",
            metavar="DIR",
            help=f"The index's folder; repeat it to search several.  [default: {DEFAULT_INDEX}]",
        ),
    ] = None,
    scheduler: SchedulerOption = None,
    partial: Annotated[
        bool, _flag("--partial", "With --scheduler: answer even if a shard does not.")
    ] = False,
    timeout: TimeoutOption = 60,
    models: ModelsOption = None,
    device: DeviceOption = None,
) -> None:
    """Find faces by example, name, attributes, words, date or place.

    \b
    Examples:
      asc-index search her.jpg --with glasses,smiling --without hat
      asc-index search group.jpg --at 820,410 --sheet hits.png
      asc-index search her.jpg --with smiling --and him.jpg --with hat
      asc-index search --person "Grace Hopper" --from 1983 --to 1984 --copy-to album
      asc-index search --text "a red scarf" --place Lisbon
    """
    for is_wrong, message in (
        (as_csv + as_json + as_paths > 1, "choose one of --csv, --json and --paths"),
        (copy_to and link_to, "choose one of --copy-to and --link-to"),
        (top and all_, "choose one of --top and --all"),
        (whole_photos and (explain or not sheet), "--whole-photos needs --sheet, and no --explain"),
        (explain and scheduler, "--explain works on local indexes only"),
        (explain and (text or not_text), "--explain cannot split the score of words"),
    ):
        if is_wrong:
            raise typer.BadParameter(message)
    filters = (with_, without, person, under, from_, to, near, place)
    if not (images or face or prefer or text or not_text or any(filters)):
        raise typer.BadParameter("give an image, --face, --person, --text or a filter to search by")
    from asc_index.collection.search.query import Query, preferences

    is_export = all_ or as_csv or as_paths or copy_to or link_to
    try:
        options: dict[str, Any] = _one_person(
            with_=with_, without=without, at=at, face=face, person=person
        ) | {
            "prefer": preferences(prefer or ()),
            "not_face": not_face,
            "text": text,
            "not_text": not_text,
            "under": under,
            "from_": from_,
            "to": to,
            "near": near,
            "min_chance": min_chance,
            "top": top or ("all" if is_export else None),
            "sort": sort,
            "each_face": each_face,
            "same_person": same_person,
            "expand": not no_expand,
            "exact": exact,
            "effort": effort,
            "plan": plan,
        }
        Query.of(**options)
        others: list[Any] = together or []
        companions = [_one_person(**each) | {"image": each["images"]} for each in others]
        options |= {"place": place, "together": companions}
    except InputError as error:
        raise typer.BadParameter(str(error)) from None

    with ExitStack() as stack:
        if text or not_text:
            options["progress"] = stack.enter_context(progress_bar("Describing faces"))
        if scheduler is None:
            from asc_index.collection.index import Index
            from asc_index.collection.search.access import hold_search

            opened = [
                stack.enter_context(Index.open(each, models=models, device=device))
                for each in indexes or [DEFAULT_INDEX]
            ]
            held = hold_search(opened, images, options)
            report, crops = output.Report(held.hits()), [index.crop for index in opened]
            if explain:
                report.explain(held, opened, images or [], options["at"], sheet)
        else:
            from asc_index.cluster import ShardedIndex

            sharded = ShardedIndex(
                scheduler, indexes or (), models=models, device=device, timeout=timeout
            )
            result = stack.enter_context(sharded).search(images, partial=partial, **options)
            report, crops = output.Report(result.hits, result.missing), [sharded.crop]
        if sheet is not None and not explain:
            from asc_index.collection.search.export import save_sheet

            save_sheet(sheet, report.hits, crops, whole_photos)
    if folder := copy_to or link_to:
        report.fill(folder, links=bool(link_to))
    report.show("json" if as_json else "csv" if as_csv else "paths" if as_paths else "table")


def _one_person(
    with_: Texts, without: Texts, at: str | None, face: object, person: Texts, **others: object
) -> dict[str, Any]:
    from asc_index.collection.search.query import parse_point, requirements

    require = requirements(with_ or (), without or ())
    point = None if at is None else parse_point(at)
    return {"require": require, "at": point, "face": face, "person": person}
