"""Chooses the next experiment."""
