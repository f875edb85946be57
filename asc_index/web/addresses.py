"""Where a server listens, and the names under which it answers."""

import ipaddress
import os
import re
import socket
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass

import psutil

from asc_index.errors import InputError

DEFAULT_PORT = 8765
LOOPBACK = "127.0.0.1"
# The hosts that a request may always name, since DNS rebinding cannot forge them.
LOCAL_NAMES = frozenset({LOOPBACK, "localhost", "::1"})
_EVERY_ADDRESS = ("0.0.0.0", "::")
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9_.-]+))(?::([0-9]{1,5}))?")


def listen(port: int | None = None, host: str = LOOPBACK) -> socket.socket:
    """Take a port. 0 is any free one; None is the default, or else any free one."""
    try:
        found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise InputError(f"{host!r} is neither an address nor a name of this machine") from None
    family, *_, (address, _, *scope) = min(found, key=lambda each: each[0] != socket.AF_INET)
    # asyncio turns Nagle's delay of 40 ms off only where the protocol is named.
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    # On Windows, SO_REUSEADDR would let another program take the port while we hold it.
    reuse = "SO_EXCLUSIVEADDRUSE" if os.name == "nt" else "SO_REUSEADDR"
    listener.setsockopt(socket.SOL_SOCKET, getattr(socket, reuse), 1)
    try:
        if address == "::":
            listener.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        listener.bind((address, DEFAULT_PORT if port is None else port, *scope))
        listener.listen()
    except OSError as error:
        listener.close()
        if port is None:
            return listen(0, host)
        advice = "--port 0 picks a free one" if host == LOOPBACK else "check --host and --port"
        raise InputError(
            f"cannot listen on port {port} of {host}: {error.strerror}; {advice}"
        ) from None
    return listener


def listen_also(stack: ExitStack, port: int | None, host: str) -> list[socket.socket]:
    """Listen on `host`, and for the owner on 127.0.0.1 too. The stack closes the sockets."""
    # Links hold the port, so they would break if it gave way to a free one.
    first = stack.enter_context(listen(DEFAULT_PORT if port is None else port, host))
    address, port, *_ = first.getsockname()
    if address in (LOOPBACK, *_EVERY_ADDRESS):
        return [first]
    return [first, stack.enter_context(listen(port))]


def split_host(header: str) -> tuple[str, int | None]:
    """The name and the port in a Host header. The name is empty if that is malformed."""
    found = _HOST.fullmatch(header.lower())
    return (found[1] or found[2], int(found[3]) if found[3] else None) if found else ("", None)


def plain_address(address: str) -> str:
    """A socket for both protocols writes 127.0.0.1 as ::ffff:127.0.0.1."""
    return address.removeprefix("::ffff:")


def machine_address() -> str:
    """A guess at the address by which the household reaches this machine. It sends nothing."""
    cards = psutil.net_if_addrs().values()
    own = (each.address for card in cards for each in card if each.family == socket.AF_INET)
    usable = (a for a in map(ipaddress.ip_address, own) if not (a.is_loopback or a.is_link_local))
    # Containers' bridges and VPNs mostly take the other private ranges.
    return min(map(str, usable), key=lambda a: not a.startswith("192.168."), default=LOOPBACK)


def origin_of(scheme: str, name: str, port: int) -> str:
    return f"{scheme}://{f'[{name}]' if ':' in name else name}:{port}"


def link_to(origin: str, token: str) -> str:
    return f"{origin.rstrip('/')}/?token={token}"


@dataclass(frozen=True)
class Reach:
    """How others get to a server."""

    origin: str  # for their links
    names: frozenset[str]  # beside the local ones, and the address that a request came to
    is_local: bool  # no other machine can

    @classmethod
    def of(cls, listener: socket.socket, scheme: str, names: Iterable[str]) -> "Reach":
        address, port, *_ = listener.getsockname()
        given = [host_name(name) for name in names]
        shown = machine_address() if address in _EVERY_ADDRESS else address
        origin = origin_of(scheme, next(iter(given), shown), port)
        if address != LOOPBACK:
            own = socket.gethostname().lower()
            given += [own, f"{own.partition('.')[0]}.local"]
        return cls(origin, frozenset(given), address == LOOPBACK)


def host_name(text: str) -> str:
    name, port = split_host(text)
    if not name or port is not None:
        raise InputError(f"{text!r} is not a host's name, such as photos.example.org")
    return name
