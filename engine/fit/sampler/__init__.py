"""Draws from the posterior: tempering brings chains to it, and they move until two halves of them agree."""
