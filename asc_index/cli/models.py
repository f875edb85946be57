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
from asc_index.cli.settings import PresetOption

app = typer.Typer(help="List the model files, or fetch the networks.", no_args_is_help=True)


@app.command("list")
def list_models(models: ModelsOption = None, as_json: JsonOption = False) -> None:
    """Show each model file, the presets that need it, and whether it is ready."""
    from dataclasses import asdict

    from asc_index.pipeline.inventory import list_model_files
    from asc_index.pipeline.models import default_preset

    files, preset = list_model_files(models), default_preset(models)
    if as_json:
        rows: list[dict[str, Any]] = [
            {**asdict(file), "path": file.path and str(file.path)} for file in files
        ]
        print_json({"default_preset": preset, "models": rows})
        return
    print_table(
        ["model", "presets", "state", "MB", "folder"],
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
    if any(file.is_fetched and file.state != "ready" for file in files):
        say("'asc-index models fetch' gets the missing ones.")


@app.command()
def fetch(
    models: Annotated[
        Path | None,
        typer.Option(
            "--models",
            envvar="ASC_INDEX_MODELS",
            metavar="DIR",
            help="Put the file here.  [default: your cache folder]",
        ),
    ] = None,
    url: Annotated[
        str | None,
        typer.Option("--url", metavar="URL", help="A mirror: a folder with the makers' files."),
    ] = None,
    preset: PresetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Download the presets' networks from their makers, and check each against its pinned hash."""
    fetched = fetch_with_progress(models, url, preset)
    if as_json:
        print_json({"fetched": [str(path) for path in fetched]})


def fetch_with_progress(
    models_dir: Path | None = None, url: str | None = None, preset: str | None = None
) -> list[Path]:
    from asc_index.modelstore.fetched import fetch_files
    from asc_index.pipeline.models import fetched_files

    with progress_bar("Fetching") as progress:
        fetched = fetch_files(
            fetched_files(preset and preset.lower()),
            models_dir,
            url=url,
            progress=lambda done, total: progress(done // 1000, total // 1000),
        )
    for path in fetched:
        say(f"Fetched {path}")
    if not fetched:
        say("The files are already here.")
    return fetched
