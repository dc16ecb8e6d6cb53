"""A campaign's models together: their fits, probabilities, verdict and advice."""
