"""Integrates a model for many parameter vectors at once."""
