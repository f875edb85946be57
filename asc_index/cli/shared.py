"""The options that several commands share, and the index that they name."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from asc_index.cli.parameters import PATH, POSITIVE, ambient, given, option, together

if TYPE_CHECKING:
    from asc_index import Index

DEFAULT_INDEX = Path("faces.asc")

INDEX = ambient(
    "--index DIR", f"The index's folder.  [default: {DEFAULT_INDEX}]", PATH, envvar="ASC_INDEX"
)
JSON = ambient("--json", "Print the result as JSON.")
CSV = ambient("--csv", "Print the result as CSV.")
INDEX_AND_JSON = together(INDEX, JSON)
MODELS = option("--models DIR", "Look here for model files.", PATH, envvar="ASC_INDEX_MODELS")
DEVICE = option(
    "--device NAME",
    "Run the networks on cpu, or on an accelerator such as cuda.",
    envvar="ASC_INDEX_DEVICE",
)
WORKERS = option("--workers N", "Processes to use.  [default: all cores]", POSITIVE)
SHEET = option("--sheet OUT.png", "Draw them on a contact sheet.", PATH)
RANKING = together(
    option("--no-expand", "Don't add confident matches to the query."),
    option("--exact", "Compare with every face."),
    option(
        "--effort X", "Scale the work in a large index.", click.FloatRange(0.1, 30), default=1.0
    ),
)
CLUSTER = together(
    option("--scheduler ADDRESS", "Run on this Dask cluster."),
    option(
        "--timeout SECONDS",
        "With --scheduler: the longest wait.",
        click.FloatRange(0.1),
        default=60,
    ),
)


def index_folder() -> Path:
    return given("index") or DEFAULT_INDEX


def open_index(
    models: Path | None = None, device: str | None = None, folder: Path | None = None
) -> "Index":
    """The index of `--index`, or of `folder`. It is closed when the command ends."""
    from asc_index import Index

    index = Index.open(folder or index_folder(), models=models, device=device)
    return click.get_current_context().with_resource(index)
