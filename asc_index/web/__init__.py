"""The server: a JSON API over one index, and the page that uses it."""

from asc_index.web.addresses import DEFAULT_PORT, listen
from asc_index.web.server import Certificate, Server
from asc_index.web.service import FirstRun

__all__ = ["DEFAULT_PORT", "Certificate", "FirstRun", "Server", "listen"]
