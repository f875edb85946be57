"""Lasting links, by which other people use an index through its server."""
