"""A build: discover files, hash them, describe what is new, and commit."""
