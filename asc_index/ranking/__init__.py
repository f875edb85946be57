"""From scores to match probabilities, for vectors and for codewords."""
