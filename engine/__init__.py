"""Fits models and chooses experiments. Knows nothing of terminals or of bundled campaigns."""
