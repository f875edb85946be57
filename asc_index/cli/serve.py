"""`asc-index serve`."""

import gc
import json
from contextlib import ExitStack, suppress
from functools import partial
from ipaddress import ip_address
from pathlib import Path
from typing import TYPE_CHECKING

import click

from asc_index.cli.build import start_index
from asc_index.cli.common_options import DEFAULT_INDEX, DEVICE, INDEX, MODELS, WORKERS, open_index
from asc_index.cli.output import say
from asc_index.cli.parameters import PATH, argument, option, refuse_if, together
from asc_index.cli.settings import Chosen, chosen_settings, settings_options
from asc_index.display import count_of

if TYPE_CHECKING:
    from asc_index.web.jobs import JobStatus

_PORT = click.IntRange(0, 65535)


@click.command()
@argument("[PHOTOS]...", "Folders or files to index meanwhile.", PATH)
@option("--port N", "0 picks a free one.  [default: 8765, or else a free one]", _PORT)
@option("--host ADDRESS", "Also listen there, for shared links; 0.0.0.0 is every address.")
@option(
    "--allow-host NAME", "A further name that this machine goes by.", name="names", multiple=True
)
@option("--cert FILE", "Use TLS, with this certificate.", PATH)
@option("--key FILE", "The certificate's private key.", PATH)
@option("--no-watch", "Do not take in changes to the folders.")
@together(settings_options("preset"), WORKERS, DEVICE, MODELS, INDEX)
@option("--json", "Print the address, port and token as a line of JSON.", name="as_json")
def serve(
    photos: tuple[Path, ...],
    port: int | None,
    host: str | None,
    names: tuple[str, ...],
    cert: Path | None,
    key: Path | None,
    no_watch: bool,
    workers: int | None,
    device: str | None,
    models: Path | None,
    as_json: bool,
    chosen: Chosen,
    folder: Path | None,
) -> None:
    """Search, name people and teach attributes in your browser. The page can start an index.

    Meanwhile, it takes in changes to the index's folders by itself.

    \b
    Examples:
      asc-index serve
      asc-index serve ~/Pictures --index ~/faces.asc
      asc-index serve --host 0.0.0.0 --cert home.pem --key home-key.pem
    """
    refuse_if(key and not cert, "--key needs --cert")
    from asc_index import Settings
    from asc_index.collection.location import refuse_network
    from asc_index.engine import is_index
    from asc_index.modelstore.sessions import check_device
    from asc_index.web import Certificate, FirstRun, Server, listen
    from asc_index.web.addresses import host_name, listen_also
    from asc_index.web.chosen_index import chosen_instead_of

    named, folder, device = folder, folder or chosen_instead_of(DEFAULT_INDEX), check_device(device)
    if folder not in (named, DEFAULT_INDEX):
        say(f"Using the index that you chose in the page: {folder}")
    if certificate := Certificate(cert, key) if cert else None:
        certificate.check()
    names = tuple(map(host_name, names))
    with ExitStack() as stack:  # the ports first, so that a busy one creates nothing
        sockets = listen_also(stack, port, host) if host else [stack.enter_context(listen(port))]
        if host and ":" not in host and any(map(str.isalpha, host)):  # a name, and no address
            names += (host,)
        start = partial(Server, names=names, certificate=certificate)
        if not is_index(folder) and photos:
            start_index(named, photos, models, chosen)
        if is_index(folder):
            index = open_index(folder, models, device, is_brief=False)
            server = start(index, sockets, workers, _report)
            wanted = chosen_settings(index.profile.settings, **chosen)
            if photos or wanted != index.profile.settings:
                server.service.start_build(paths=photos, settings=wanted)
        else:
            refuse_network(folder)
            preset = chosen["preset"] and chosen_settings(Settings(), **chosen).preset
            first = FirstRun(folder, named is not None, preset, models, device)
            server = start(first, sockets, workers, _report)
            say(f"There is no index at {folder} yet. The page will help you start one.")
        with suppress(KeyboardInterrupt):
            details = {"url": server.address, "port": server.port, "token": server.token}
            if host:
                details["shared"] = server.service.reach.origin
                _say_reach(server.service.reach.origin, sockets[0].getsockname()[0])
            say("Open this address in your browser. Ctrl-C stops the server.")
            print(json.dumps(details) if as_json else server.address, flush=True)
            if not no_watch:
                server.service.watch(say)
            # A sweep through all that the libraries have loaded would stall a request for 0.1 s.
            server.run(when_warm=gc.freeze)


def _say_reach(origin: str, address: str) -> None:
    say(f"Shared links lead to {origin}. Make them with 'asc-index share add', or on the page.")
    if ip_address(address).is_loopback:  # as Debian's own name for itself is
        say(f"Only this machine can reach {address}. For others, give --host 0.0.0.0.")
    elif origin.startswith("http:"):
        say(
            "There is no TLS: links and photos cross the network unencrypted, and others on it can "
            "read them. --cert and --key turn it on."
        )


def _report(job: "JobStatus") -> None:
    if job.error:
        say(f"The {job.kind} failed: {job.error}")
    elif job.state == "stopped":
        say(f"The {job.kind} was stopped. What it had finished stays.")
    elif job.kind == "build":
        report, skipped = job.result, len(job.result.failed)
        note = "".join(
            f" {count_of(count, 'photo has', 'photos have')} {what}."
            for count, what in ((report.moved, "moved"), (report.missing, "gone"))
            if count
        )
        note += f" Skipped {count_of(skipped, 'file')}: see the page's Library." * bool(skipped)
        say(f"Indexed {count_of(report.added + report.updated, 'photo')}.{note}")
        say(*(f"Offline: {path}. Its photos stay in the index." for path in report.offline))
