"""SigLIP, a model of pictures and texts, for finding faces and photos by a description."""
