"""The local server: a JSON API over one index, and the page that uses it."""

from asc_index.web.server import DEFAULT_PORT, Server, listen
from asc_index.web.service import FirstRun

__all__ = ["DEFAULT_PORT", "FirstRun", "Server", "listen"]
