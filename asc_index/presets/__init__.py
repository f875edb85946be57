"""The presets. Each names its stages and its files; the registry lists them."""
