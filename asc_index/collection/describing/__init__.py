"""Describe one photo, in this process or in workers. Nothing here reads or writes an index."""
