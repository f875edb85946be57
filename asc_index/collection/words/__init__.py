"""Search in words: each face's SigLIP vector, made when it is needed and kept in the engine."""
