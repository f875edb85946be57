"""How rows and records lie in LMDB, and how they are written."""
