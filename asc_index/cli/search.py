"""`asc-index search`."""

from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from typing import Any

import click

from asc_index.cli.common_options import (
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
from asc_index.cli.output import progress_bar
from asc_index.cli.parameters import PATH, argument, option, refuse_if, together
from asc_index.cli.search_output import DRAWING, Output, draw_explanation, show_hits
from asc_index.collection.search.query import FORMS, Query
from asc_index.collection.search.query_text import parse_keywords
from asc_index.errors import InputError

_HITS_EXPLAINED = 5

_ONE_PERSON = together(
    argument("[IMAGE]...", "Photos of one person.", PATH),
    query_options(name for name, form in FORMS.items() if form.is_personal),
)

# The help's sections, each with its options in order.
_SECTIONS = {
    "Who": "--person --face --at --time --and --not --without-person --only --faces --min-chance",
    "What the face shows": "--with --without --prefer --text --not-text",
    "What the photo shows": "--scene --not-scene --caption --media",
    "When and where": "--from --to --place --near --under --not-photo",
    "Which hits, in what order": "--top --all --best --sort --each-face",
    "Where they go": "--sheet --whole-photos --copy-to --link-to --numbered --paths --csv --json",
    "General": "--index --models --help",
    "For experts": "--explain --same-person --no-expand --exact --effort --plan --device "
    "--scheduler --timeout --partial",
}


@click.command()
@_ONE_PERSON
def _companion() -> None:
    """It only parses the words after an `--and`."""


class _Search(click.Command):
    """Each `--and` starts another person, who takes the images and own options that follow it."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        by_flag = {flag: each for each in self.get_params(ctx) for flag in each.opts}
        for title, flags in _SECTIONS.items():
            records = (by_flag[flag].get_help_record(ctx) for flag in flags.split())
            with formatter.section(title):
                formatter.write_dl(list(filter(None, records)))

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
    "Another person in the same photo: their images, --person, --face, --at, --with or --without.",
    name="together",
)
@query_options(name for name, form in FORMS.items() if not form.is_personal)
@option("--all", "List all the matches.", name="wants_all")
@option("--explain", f"Split the best scores; draw it to --sheet or {DRAWING}.")
@SHEET
@option("--whole-photos", "On the sheet, show photos and not faces.")
@option("--copy-to DIR", "Copy the photos there.", PATH)
@option("--link-to DIR", "Link to them there.", PATH)
@option("--numbered", "Start the copies' or links' names with their place among the hits.")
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
    """Find faces and photos by example, name, attributes, words, scene, date or place.

    \b
    Examples:
      asc-index search her.jpg --with glasses,smiling --without hat
      asc-index search group.jpg --at 820,410 --sheet hits.png
      asc-index search her.jpg --with smiling --and him.jpg --with hat
      asc-index search --person "Grace Hopper" --from 1983 --to 1984 --copy-to album
      asc-index search --text "a red scarf" --place Lisbon
      asc-index search --person Ada --text laughing --scene "a picnic" --without-person Bob
      asc-index search --person Ada --best 50 --sort date --copy-to slides --numbered
    """
    output = Output(**{name: asked.pop(name) for name in Output._fields})
    images = asked.pop("image")
    has_words = any(asked[name] for name in ("text", "not_text", "scene", "not_scene"))
    for is_wrong, message in (
        (
            output.as_csv + output.as_json + output.as_paths > 1,
            "choose one of --csv, --json and --paths",
        ),
        (output.copy_to and output.link_to, "choose one of --copy-to and --link-to"),
        (asked["top"] and wants_all, "choose one of --top and --all"),
        (asked["best"] and wants_all, "choose one of --best and --all"),
        (asked["best"] and asked["top"], "choose one of --best and --top"),
        (
            output.numbered and not (output.copy_to or output.link_to),
            "--numbered needs --copy-to or --link-to",
        ),
        (whole_photos and not sheet, "--whole-photos needs --sheet"),
        (whole_photos and explain, "choose one of --whole-photos and --explain"),
        (explain and scheduler, "--explain works on local indexes only"),
        (explain and has_words, "--explain cannot split the score of words"),
        (
            not (images or any(asked[name] for name, form in FORMS.items() if form.selects)),
            "give an image, --face, --person, --text, --scene or a filter to search by",
        ),
    ):
        refuse_if(is_wrong, message)
    options = _keywords(wants_all or output.is_export, **asked)
    missing, explanations = None, []
    with progress_bar("Describing") if has_words else nullcontext() as options["progress"]:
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
        draw_explanation(sheet, indexes, images, options["at"], options["time"], hits, explanations)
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
