"""Model files, bundled and fetched, and the sessions that run networks."""
