"""`asc-index serve`."""

import gc
import json
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from asc_index.cli.build import NewIndexOption, check_new_index, create_index, first_preset
from asc_index.cli.options import (
    DEFAULT_INDEX,
    DeviceOption,
    ModelsOption,
    WorkersOption,
    count_of,
    say,
)
from asc_index.cli.settings import PresetOption, chosen_settings

if TYPE_CHECKING:
    from asc_index.web.jobs import JobStatus


def serve(
    photos: Annotated[
        list[Path] | None,
        typer.Argument(metavar="PHOTOS", help="Folders or files to index meanwhile."),
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(
            min=0,
            max=65535,
            metavar="N",
            help="0 picks a free one.  [default: 8765, or else a free one]",
        ),
    ] = None,
    index: NewIndexOption = None,
    preset: PresetOption = None,
    workers: WorkersOption = None,
    models: ModelsOption = None,
    device: DeviceOption = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the address, port and token as a line of JSON.")
    ] = False,
) -> None:
    """Search, name people and teach attributes in your browser. The page can start an index.

    \b
    Examples:
      asc-index serve
      asc-index serve ~/Pictures --index ~/faces.asc
    """
    from asc_index import Index, Settings
    from asc_index.collection.location import refuse_network
    from asc_index.engine import is_index
    from asc_index.modelstore.sessions import check_device
    from asc_index.web import FirstRun, Server, listen

    with ExitStack() as stack:
        folder = index or DEFAULT_INDEX
        listener = stack.enter_context(listen(port))  # first, so that a busy port creates nothing
        if not is_index(folder) and photos:
            check_new_index(index, photos)
            create_index(folder, Settings(first_preset(preset, models)), models).close()
        if is_index(folder):
            opened = stack.enter_context(Index.open(folder, models=models, device=device))
            server = Server(opened, listener, workers, _report)
            wanted = chosen_settings(opened.profile.settings, preset=preset)
            if photos or wanted != opened.profile.settings:
                server.service.start_build(paths=photos or [], settings=wanted)
        else:
            refuse_network(folder)
            name = preset and Settings(preset.lower()).preset
            first = FirstRun(folder, index is not None, name, models, check_device(device))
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
