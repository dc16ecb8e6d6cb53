"""Likelihood, search for the best fit, and the version space."""
