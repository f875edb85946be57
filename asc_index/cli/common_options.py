"""The options that several commands share, and the index that they name."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import click

from asc_index.cli.parameters import PATH, POSITIVE, Decorator, option, together
from asc_index.collection.search.query import FORMS, Form

if TYPE_CHECKING:
    from asc_index import Index

DEFAULT_INDEX = Path("faces.asc")

INDEX = option(
    "--index DIR",
    f"The index's folder.  [default: {DEFAULT_INDEX}]",
    PATH,
    "folder",
    envvar="ASC_INDEX",
)
JSON = option("--json", "Print the result as JSON.", name="as_json")
CSV = option("--csv", "Print the result as CSV.", name="as_csv")
INDEX_AND_JSON = together(INDEX, JSON)
MODELS = option("--models DIR", "Look here for model files.", PATH, envvar="ASC_INDEX_MODELS")
DEVICE = option(
    "--device NAME",
    "Run the networks on cpu, or on an accelerator such as cuda.",
    envvar="ASC_INDEX_DEVICE",
)
WORKERS = option("--workers N", "Processes to use.  [default: all cores]", POSITIVE)
SHEET = option("--sheet OUT.png", "Draw them on a contact sheet.", PATH)
CLUSTER = together(
    option("--scheduler ADDRESS", "Run on this Dask cluster."),
    option(
        "--timeout SECONDS",
        "With --scheduler: the longest wait.",
        click.FloatRange(0.1),
        default=60,
    ),
)


def _state_encoding(context: click.Context, _: click.Parameter, name: str | None) -> None:
    if name:
        from asc_index.tables import table_encoding

        context.with_resource(table_encoding(name))


ENCODING = option(
    "--encoding NAME",
    "Of text tables that are not Unicode, such as cp1250.",
    callback=_state_encoding,
    expose_value=False,
)


def open_index(
    folder: Path | None,
    models: Path | None = None,
    device: str | None = None,
    is_brief: bool = True,
) -> "Index":
    """The index of `--index`. It is closed when the command ends."""
    from asc_index import Index

    index = Index.open(folder or DEFAULT_INDEX, models=models, device=device)
    if is_brief:
        index.engine.expect_few_searches()
    return click.get_current_context().with_resource(index)


def query_options(names: Iterable[str]) -> Decorator:
    """The options for these of `Query`'s fields."""
    return together(*(_query_option(name, FORMS[name]) for name in names))


def _query_option(name: str, form: Form) -> Decorator:
    if form.type is bool:
        is_on = form.usage.startswith("--no-")
        return option(
            form.usage,
            form.help,
            name=name,
            flag_value=not is_on,
            default=is_on,
            show_default=False,
        )
    kind: Any = {int: int, Path: PATH}.get(form.type)
    if form.bounds:
        kind = cast(Any, click.IntRange if form.type is int else click.FloatRange)(*form.bounds)
    default = {} if form.default is None else {"default": form.default}
    return option(form.usage, form.help, kind, name, multiple=form.many, **default)
