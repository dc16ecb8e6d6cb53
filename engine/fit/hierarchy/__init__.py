"""Fits with variation between subjects.

Given the typical values, the spreads and the shared unknowns (together a *point*), subjects are independent.
So one solve serves every subject of every chain, and nothing here is dense in the number of subjects.
A subject's *own* values are natural logarithms on a log scale, and are laid out [variation, chain, subject].
"""
