"""A search, from the query to its hits, over one index or many."""
