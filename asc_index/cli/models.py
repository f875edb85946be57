"""`asc-index models`: which model files are at hand, and fetching those that do not ship."""

from pathlib import Path
from typing import Annotated, Any

import typer

from asc_index.cli.options import (
    JsonOption,
    ModelsOption,
    print_json,
    print_table,
    progress_bar,
    say,
)

app = typer.Typer(help="List the model files, or fetch the networks.", no_args_is_help=True)


@app.command("list")
def list_models(models: ModelsOption = None, as_json: JsonOption = False) -> None:
    """Show each model file, what needs it, and whether it is ready."""
    from dataclasses import asdict

    from asc_index.pipeline.inventory import WORDS, list_model_files
    from asc_index.pipeline.models import default_preset

    files, preset = list_model_files(models), default_preset(models)
    if as_json:
        rows: list[dict[str, Any]] = [
            {**asdict(file), "path": file.path and str(file.path)} for file in files
        ]
        print_json({"default_preset": preset, "models": rows})
        return
    print_table(
        ["model", "for", "state", "MB", "folder"],
        [
            [
                file.name,
                ",".join(file.presets),
                file.state,
                f"{file.size / 1e6:.1f}" if file.size else "",
                file.path.parent if file.path else "",
            ]
            for file in files
        ],
    )
    say(f"A new index takes the {preset} preset.")
    lacking = {file.presets for file in files if file.is_fetched and file.state != "ready"}
    if lacking - {(WORDS,)}:
        say("'asc-index models fetch' gets the presets' missing files.")
    if (WORDS,) in lacking:
        say("'asc-index models fetch --words' gets the model for search in words.")


@app.command()
def fetch(
    models: Annotated[
        Path | None,
        typer.Option(
            "--models",
            envvar="ASC_INDEX_MODELS",
            metavar="DIR",
            help="Put the files here.  [default: your cache folder]",
        ),
    ] = None,
    url: Annotated[
        str | None,
        typer.Option("--url", metavar="URL", help="A mirror: a folder with the makers' files."),
    ] = None,
    preset: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Only this preset's files.  [default: every preset's]"),
    ] = None,
    words: Annotated[
        bool, typer.Option("--words", help="The model for search in words (815 MB).")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Download networks from their makers, and check each against its pinned hash."""
    fetched = fetch_with_progress(models, url, preset, words)
    if as_json:
        print_json({"fetched": [str(path) for path in fetched]})


def fetch_with_progress(
    models_dir: Path | None = None,
    url: str | None = None,
    preset: str | None = None,
    words: bool = False,
) -> list[Path]:
    from asc_index.pipeline.inventory import fetch_models

    with progress_bar("Fetching, in kB") as show:
        fetched = fetch_models(
            models_dir, preset, words, url, lambda done, total: show(done // 1000, total // 1000)
        )
    for path in fetched:
        say(f"Fetched {path}")
    if not fetched:
        say("Nothing is missing.")
    return fetched
