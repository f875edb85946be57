"""SigLIP, a model of pictures and texts, for finding faces by a description."""
