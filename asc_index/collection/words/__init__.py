"""Search in words: the vectors of faces and photos, made when needed and kept in the engine."""
