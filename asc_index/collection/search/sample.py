from asc_index.collection.sample import ShardSample, draw_sample  # noqa: F401
