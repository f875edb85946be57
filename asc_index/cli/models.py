"""`asc-index models`: which model files are at hand, and fetching the one that does not ship."""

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

app = typer.Typer(help="List the model files, or fetch dlib's face network.", no_args_is_help=True)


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
        say("'asc-index models fetch' gets the network that resnet needs.")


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
        typer.Option("--url", metavar="URL", help="A mirror of the maker's folder of .bz2 files."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Download dlib's face network from its maker, and check it against its pinned hash."""
    fetched = fetch_with_progress(models, url)
    if as_json:
        print_json({"fetched": [str(path) for path in fetched]})


def fetch_with_progress(models_dir: Path | None = None, url: str | None = None) -> list[Path]:
    from asc_index.modelstore.fetched import MAKER_URL, fetch_models

    with progress_bar("Fetching") as progress:
        fetched = fetch_models(
            models_dir,
            url=url or MAKER_URL,
            progress=lambda done, total: progress(done // 1000, total // 1000),
        )
    for path in fetched:
        say(f"Fetched {path}")
    if not fetched:
        say("The network is already here.")
    return fetched
