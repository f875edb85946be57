from asc_index.collection.update import only_build, update  # noqa: F401  # until Index has moved
