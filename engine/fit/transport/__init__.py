"""Densities that are learned from draws, and are cheap to evaluate and to draw from: triangular maps."""
