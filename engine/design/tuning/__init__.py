"""Chooses the settings of a family, and keeps every experiment within the constraints."""
