"""`asc-index models`: which model files are at hand, and fetching those that do not ship."""

from pathlib import Path
from typing import Any

import click

from asc_index.cli.common_options import JSON, MODELS
from asc_index.cli.output import progress_bar, say, show, table
from asc_index.cli.parameters import PATH, option, together


@click.group()
def app() -> None:
    """List the model files, or fetch the networks."""


@app.command("list")
@together(MODELS, JSON)
def list_(models: Path | None, as_json: bool) -> None:
    """Show each model file, what needs it, and whether it is ready."""
    from asc_index.pipeline.inventory import WORDS, list_model_files
    from asc_index.pipeline.models import default_preset

    files, preset = list_model_files(models), default_preset(models)
    rows = (
        [
            file.name,
            ",".join(file.presets),
            file.state,
            f"{file.size / 1e6:.1f}" if file.size else None,
            file.path and file.path.parent,
        ]
        for file in files
    )
    lines = table(["model", "for", "state", "MB", "folder"], rows)
    show(as_json, {"default_preset": preset, "models": files}, *lines)
    if as_json:
        return
    say(f"A new index takes the {preset} preset.")
    lacking = {file.presets for file in files if file.is_fetched and file.state != "ready"}
    if lacking - {(WORDS,)}:
        say("'asc-index models fetch' gets the presets' missing files.")
    if (WORDS,) in lacking:
        say("'asc-index models fetch --words' gets the model for search in words.")


@app.command()
@option("--preset NAME", "Only this preset's files.  [default: every preset's]", str.lower)
@option("--words", "The model for search in words (815 MB).")
@option("--url URL", "A mirror: a folder with the makers' files.")
@option(
    "--models DIR",
    "Put the files here.  [default: your cache folder]",
    PATH,
    envvar="ASC_INDEX_MODELS",
)
@JSON
def fetch(as_json: bool, **options: Any) -> None:
    """Download networks from their makers, and check each against its pinned hash."""
    show(as_json, {"fetched": fetch_with_progress(**options)})


def fetch_with_progress(models: Path | None, **options: Any) -> list[Path]:
    from asc_index.pipeline.inventory import fetch_models

    with progress_bar("Fetching, in kB") as bar:
        fetched = fetch_models(
            models, progress=lambda done, total: bar(done // 1000, total // 1000), **options
        )
    say(*[f"Fetched {path}" for path in fetched] or ["Nothing is missing."])
    return fetched
