"""`asc-index share`."""

from dataclasses import asdict
from pathlib import Path

import click

from asc_index.cli.common_options import INDEX_AND_JSON, open_index
from asc_index.cli.output import say, show, table
from asc_index.cli.parameters import argument, option, refuse_if


@click.group()
def app() -> None:
    """Let other people search your photos, by links that you can revoke."""


@app.command()
@argument("NAME", "Whom it is for. The history shows their edits under this name.")
@option("--can-name", "They may also name people and answer questions.")
@option("--address URL", "The server's, as 'serve --host' prints it.  [default: a guess]")
@INDEX_AND_JSON
def add(name: str, can_name: bool, address: str | None, folder: Path | None, as_json: bool) -> None:
    """Make a lasting link with which to search, look and download.

    \b
    Examples:
      asc-index share add Ann
      asc-index share add Ben --can-name --address https://photos.example.org:8765
    """
    from asc_index.web.addresses import DEFAULT_PORT, link_to, machine_address, origin_of

    is_wrong = address and not address.startswith(("http://", "https://"))
    refuse_if(is_wrong, "--address starts with http:// or https://")
    share = open_index(folder).shares.add(name, can_name=can_name)
    url = link_to(address or origin_of("http", machine_address(), DEFAULT_PORT), share.token)
    say(f"Send this link to {share.name}. It is shown only now, and works for whoever has it.")
    if not address:
        say("If 'asc-index serve --host' prints another address, put that before /?token.")
    show(as_json, asdict(share) | {"url": url}, url)


@app.command("list")
@INDEX_AND_JSON
def list_(folder: Path | None, as_json: bool) -> None:
    """List the links that work.

    \b
    Example:
      asc-index share list
    """
    shares = open_index(folder).shares.list()
    rows = ([s.name, "look and name" if s.can_name else "look", s.created[:10]] for s in shares)
    show(as_json, {"shares": shares}, *table(["name", "may", "since"], rows) or ["No links."])


@app.command()
@argument("NAME", "Whose link.")
@INDEX_AND_JSON
def revoke(name: str, folder: Path | None, as_json: bool) -> None:
    """End a link at once, also on a server that is running.

    \b
    Example:
      asc-index share revoke Ann
    """
    share = open_index(folder).shares.revoke(name)
    show(as_json, share, f"Revoked the link of {share.name}.")
