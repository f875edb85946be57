"""`asc-index search`."""

from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from typing import Any

import click

from asc_index.cli.output import progress_bar
from asc_index.cli.parameters import PATH, argument, option, refuse_if, together
from asc_index.cli.search_output import DRAWING, Output, draw_explanation, show_hits
from asc_index.cli.shared import (
    CLUSTER,
    CSV,
    DEFAULT_INDEX,
    DEVICE,
    JSON,
    MODELS,
    SHEET,
    open_index,
    query_options,
)
from asc_index.collection.search.query import FORMS, Query
from asc_index.collection.search.query_text import parse_keywords
from asc_index.errors import InputError

_HITS_EXPLAINED = 5

_ONE_PERSON = together(
    argument("[IMAGE]...", "Photos of one person.", PATH),
    query_options(name for name, form in FORMS.items() if form.is_personal),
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
@query_options(name for name, form in FORMS.items() if not form.is_personal)
@option("--all", "List all the matches.", name="wants_all")
@option("--explain", f"Split the best scores; draw it to --sheet or {DRAWING}.")
@SHEET
@option("--whole-photos", "On the sheet, show photos and not faces.")
@option("--copy-to DIR", "Copy the photos there.", PATH)
@option("--link-to DIR", "Link to them there.", PATH)
@together(option("--paths", "Print only the photos' paths.", name="as_paths"), CSV, JSON)
@option(
    "--index DIR",
    f"The index's folder; repeat it to search several.  [default: {DEFAULT_INDEX}]",
    PATH,
    "folders",
    envvar="ASC_INDEX",
    multiple=True,
)
@CLUSTER
@option("--partial", "With --scheduler: answer even if a shard does not.")
@together(DEVICE, MODELS)
def search(
    wants_all: bool,
    explain: bool,
    sheet: Path | None,
    whole_photos: bool,
    partial: bool,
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
    output = Output(**{name: asked.pop(name) for name in Output._fields})
    images, has_words = asked.pop("image"), asked["text"] or asked["not_text"]
    for is_wrong, message in (
        (
            output.as_csv + output.as_json + output.as_paths > 1,
            "choose one of --csv, --json and --paths",
        ),
        (output.copy_to and output.link_to, "choose one of --copy-to and --link-to"),
        (asked["top"] and wants_all, "choose one of --top and --all"),
        (whole_photos and not sheet, "--whole-photos needs --sheet"),
        (whole_photos and explain, "choose one of --whole-photos and --explain"),
        (explain and scheduler, "--explain works on local indexes only"),
        (explain and has_words, "--explain cannot split the score of words"),
        (
            not (images or any(asked[name] for name, form in FORMS.items() if form.selects)),
            "give an image, --face, --person, --text or a filter to search by",
        ),
    ):
        refuse_if(is_wrong, message)
    options = _keywords(wants_all or output.is_export, **asked)
    missing, explanations = None, []
    with progress_bar("Describing faces") if has_words else nullcontext() as options["progress"]:
        if scheduler is None:
            from asc_index.collection.search.access import hold_search

            indexes = [open_index(each, models, device) for each in folders or [DEFAULT_INDEX]]
            held = hold_search(indexes, images, options)
            hits, crops = held.hits(), [index.crop for index in indexes]
        else:
            from asc_index.cluster import ShardedIndex

            shards = ShardedIndex(scheduler, folders, models=models, device=device, timeout=timeout)
            click.get_current_context().with_resource(shards)
            result = shards.search(images, partial=partial, **options)
            hits, crops, missing = result.hits, [shards.crop], result.missing
    if explain:
        explanations = held.explain(hits[:_HITS_EXPLAINED])
        draw_explanation(sheet, indexes, images, options["at"], hits, explanations)
    elif sheet:
        from asc_index.collection.search.export import save_sheet

        save_sheet(sheet, hits, crops, whole_photos)
    show_hits(output, hits, explanations, missing)


def _keywords(
    wants_all: bool, top: int | None, together: list[Any], **asked: Any
) -> dict[str, Any]:
    """As `Index.search` takes them. What is wrong whatever the index holds is wrong usage."""

    try:
        keywords = parse_keywords(**asked, top=top or ("all" if wants_all else None))
        Query.of(**keywords | {"place": None})
        companions = [parse_keywords(**each) for each in together]
    except InputError as error:
        raise click.UsageError(str(error)) from None
    return keywords | {"together": companions}
