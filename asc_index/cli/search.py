"""`asc-index search`."""

from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from typing import Any

import click

from asc_index.cli.output import progress_bar
from asc_index.cli.parameters import (
    PATH,
    POSITIVE,
    ambient,
    argument,
    given,
    option,
    refuse_if,
    together,
)
from asc_index.cli.search_output import DRAWING, draw_explanation, show_hits
from asc_index.cli.shared import (
    CLUSTER,
    CSV,
    DEFAULT_INDEX,
    DEVICE,
    JSON,
    MODELS,
    RANKING,
    SHEET,
    open_index,
)
from asc_index.errors import InputError

_HITS_EXPLAINED = 5
_CRITERIA = ("image", "face", "person", "with_", "without", "prefer", "text", "not_text")
_FILTERS = ("under", "from_", "to", "near", "place")

_ONE_PERSON = together(
    argument("[IMAGE]...", "Photos of one person.", PATH),
    option("--at X,Y", "Use the face nearest this pixel, not the largest."),
    option("--face ID", "An indexed example.", int, multiple=True),
    option("--person NAME", "Only photos of this person, or of a group's id.", multiple=True),
    option(
        "--with ATTRIBUTE[=P]",
        "Must have it, with probability P or over 0.5.",
        name="with_",
        multiple=True,
    ),
    option("--without ATTRIBUTE[=P]", "Must lack it.", multiple=True),
)


@click.command()
@_ONE_PERSON
def _companion() -> None:
    """It only parses the words after an `--and`."""


class _Search(click.Command):
    """Each `--and` starts another person, who takes the images and own options that follow it."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = (each for each in self.params if not getattr(each, "is_flag", True))
        valued = {name for each in options for name in each.opts}
        personal = {name for each in _companion.params for name in each.opts}
        shared: list[str] = []
        people: list[list[str]] = [[]]
        words = iter(args)
        for word in words:
            if word == "--":
                people[-1] += [word, *words]
            elif word.partition("=")[0] == "--and":
                people.append(word.split("=", 1)[1:])
            else:
                is_shared = word.startswith("-") and word.partition("=")[0] not in personal
                values = list(islice(words, word in valued))
                if word in valued and not values:
                    return super().parse_args(ctx, [word])  # which names the lack
                (shared if is_shared else people[-1]).extend([word, *values])
        rest = super().parse_args(ctx, shared + people[0])
        others = [_companion.make_context("--and", own, ctx).params for own in people[1:]]
        ctx.params["together"] = others
        return rest


@click.command(cls=_Search)
@_ONE_PERSON
@option(
    "--and ...",
    "Another person in the same photo, given by the images and the options above that follow it.",
    name="together",
)
@option("--not ID", "An indexed face of someone else.", int, "not_face", multiple=True)
@option("--prefer ATTRIBUTE[=WEIGHT]", "Rank it higher; if negative, lower.", multiple=True)
@option("--text PHRASE", "Rank by a description.", multiple=True)
@option("--not-text PHRASE", "Rank this lower.", multiple=True)
@option("--under FOLDER", "Only photos in it.", PATH)
@option("--from DATE", "Taken in or after 1984, 1984-06 or 1984-06-30.", name="from_")
@option("--to DATE", "Taken in or before it.")
@option("--near LAT,LON[,KM]", "Taken within KM of it, or within 10.")
@option("--place NAME", "Taken in this town or country.")
@option("--min-chance P", "Only hits this likely.", click.FloatRange(0, 1))
@option("--top N", "How many hits: 20, or in an export all matches.", POSITIVE)
@ambient("--all", "List all the matches.")
@option("--sort score|date", "By date, the matches are listed oldest first.", default="score")
@option("--each-face", "A hit for each face, not each photo.")
@option("--same-person", "The examples show one person, however unlike they look.")
@RANKING
@option("--plan NAME", "Force scan, bitmap or probe.")
@ambient("--explain", f"Split the best scores; draw it to --sheet or {DRAWING}.")
@SHEET
@ambient("--whole-photos", "On the sheet, show photos and not faces.")
@ambient("--copy-to DIR", "Copy the photos there.", PATH)
@ambient("--link-to DIR", "Link to them there.", PATH)
@together(ambient("--paths", "Print only the photos' paths."), CSV, JSON)
@option(
    "--index DIR",
    f"The index's folder; repeat it to search several.  [default: {DEFAULT_INDEX}]",
    PATH,
    "folders",
    envvar="ASC_INDEX",
    multiple=True,
)
@CLUSTER
@ambient("--partial", "With --scheduler: answer even if a shard does not.")
@together(DEVICE, MODELS)
def search(
    sheet: Path | None,
    folders: tuple[Path, ...],
    scheduler: str | None,
    timeout: float,
    device: str | None,
    models: Path | None,
    **asked: Any,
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
    explain, has_words = given("explain"), asked["text"] or asked["not_text"]
    for is_wrong, message in (
        (sum(map(given, ("csv", "json", "paths"))) > 1, "choose one of --csv, --json and --paths"),
        (given("copy_to") and given("link_to"), "choose one of --copy-to and --link-to"),
        (asked["top"] and given("all"), "choose one of --top and --all"),
        (given("whole_photos") and not sheet, "--whole-photos needs --sheet"),
        (given("whole_photos") and explain, "choose one of --whole-photos and --explain"),
        (explain and scheduler, "--explain works on local indexes only"),
        (explain and has_words, "--explain cannot split the score of words"),
        (
            not any(asked[name] for name in (*_CRITERIA, *_FILTERS)),
            "give an image, --face, --person, --text or a filter to search by",
        ),
    ):
        refuse_if(is_wrong, message)
    images = asked.pop("image")
    options = _keywords(**asked)
    missing, explanations = None, []
    with progress_bar("Describing faces") if has_words else nullcontext() as options["progress"]:
        if scheduler is None:
            from asc_index.collection.search.access import hold_search

            indexes = [open_index(models, device, each) for each in folders or [DEFAULT_INDEX]]
            held = hold_search(indexes, images, options)
            hits, crops = held.hits(), [index.crop for index in indexes]
        else:
            from asc_index.cluster import ShardedIndex

            shards = ShardedIndex(scheduler, folders, models=models, device=device, timeout=timeout)
            click.get_current_context().with_resource(shards)
            result = shards.search(images, partial=given("partial"), **options)
            hits, crops, missing = result.hits, [shards.crop], result.missing
    if explain:
        explanations = held.explain(hits[:_HITS_EXPLAINED])
        draw_explanation(sheet, indexes, images, options["at"], hits, explanations)
    elif sheet:
        from asc_index.collection.search.export import save_sheet

        save_sheet(sheet, hits, crops, given("whole_photos"))
    show_hits(hits, explanations, missing)


def _keywords(
    no_expand: bool, top: int | None, together: list[Any], **asked: Any
) -> dict[str, Any]:
    """As `Index.search` takes them. What is wrong whatever the index holds is wrong usage."""
    from asc_index.collection.search.query import Query, parse_keywords

    is_export = any(map(given, ("all", "csv", "paths", "copy_to", "link_to")))
    try:
        keywords = parse_keywords(**asked, top=top or ("all" if is_export else None))
        Query.of(**keywords | {"place": None})
        companions = [parse_keywords(**each) for each in together]
    except InputError as error:
        raise click.UsageError(str(error)) from None
    return keywords | {"expand": not no_expand, "together": companions}
