"""The `paper` preset: the published method."""
