"""Moving to `collection.chances`."""

from asc_index.collection.chances import suggestion_chances  # noqa: F401
