"""The search for optima: local descent, scatter search, its cooperative form, and the best fit."""
