"""`asc-index serve`."""

import gc
import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from asc_index.cli.build import start_index
from asc_index.cli.output import say
from asc_index.cli.parameters import PATH, argument, option, together
from asc_index.cli.settings import Chosen, chosen_settings, settings_options
from asc_index.cli.shared import DEFAULT_INDEX, DEVICE, INDEX, MODELS, WORKERS, open_index
from asc_index.display import count_of

if TYPE_CHECKING:
    from asc_index.web.jobs import JobStatus

_PORT = click.IntRange(0, 65535)


@click.command()
@argument("[PHOTOS]...", "Folders or files to index meanwhile.", PATH)
@option("--port N", "0 picks a free one.  [default: 8765, or else a free one]", _PORT)
@together(settings_options("preset"), WORKERS, DEVICE, MODELS, INDEX)
@option("--json", "Print the address, port and token as a line of JSON.", name="as_json")
def serve(
    photos: tuple[Path, ...],
    port: int | None,
    workers: int | None,
    device: str | None,
    models: Path | None,
    as_json: bool,
    chosen: Chosen,
    folder: Path | None,
) -> None:
    """Search, name people and teach attributes in your browser. The page can start an index.

    \b
    Examples:
      asc-index serve
      asc-index serve ~/Pictures --index ~/faces.asc
    """
    from asc_index import Settings
    from asc_index.collection.location import refuse_network
    from asc_index.engine import is_index
    from asc_index.modelstore.sessions import check_device
    from asc_index.web import FirstRun, Server, listen
    from asc_index.web.chosen_index import chosen_instead_of

    named, folder, device = folder, folder or chosen_instead_of(DEFAULT_INDEX), check_device(device)
    if folder not in (named, DEFAULT_INDEX):
        say(f"Using the index that you chose in the page: {folder}")
    with listen(port) as listener:  # first, so that a busy port creates nothing
        if not is_index(folder) and photos:
            start_index(named, photos, models, chosen)
        if is_index(folder):
            index = open_index(folder, models, device)
            server = Server(index, listener, workers, _report)
            wanted = chosen_settings(index.profile.settings, **chosen)
            if photos or wanted != index.profile.settings:
                server.service.start_build(paths=photos, settings=wanted)
        else:
            refuse_network(folder)
            preset = chosen["preset"] and chosen_settings(Settings(), **chosen).preset
            first = FirstRun(folder, named is not None, preset, models, device)
            server = Server(first, listener, workers, _report)
            say(f"There is no index at {folder} yet. The page will help you start one.")
        with suppress(KeyboardInterrupt):
            details = {"url": server.address, "port": server.port, "token": server.token}
            say("Open this address in your browser. Ctrl-C stops the server.")
            print(json.dumps(details) if as_json else server.address, flush=True)
            # A sweep through all that the libraries have loaded would stall a request for 0.1 s.
            server.run(when_warm=gc.freeze)


def _report(job: "JobStatus") -> None:
    if job.error:
        say(f"The {job.kind} failed: {job.error}")
    elif job.state == "stopped":
        say(f"The {job.kind} was stopped. What it had finished stays.")
    elif job.kind == "build":
        skipped = len(job.result.failed)
        note = f" Skipped {count_of(skipped, 'file')}: see the page's Library." if skipped else ""
        say(f"Indexed {count_of(job.result.added + job.result.updated, 'photo')}.{note}")
