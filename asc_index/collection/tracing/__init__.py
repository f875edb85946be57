"""Know a face again, by its place or its pixels, in another version of its photo."""
