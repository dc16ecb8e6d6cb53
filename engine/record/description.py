"""What a fit rested on, kept with it so that a methods paragraph states what was really done."""

from typing import TypedDict


class Description(TypedDict):
    version: str  # of EDEN+
    states: int
    unknowns: int  # that were fitted
    revealed: int  # that were measured exactly
    priors: dict[str, int]  # how many unknowns have each kind, in words
    readings: int
    censored: int
    data_sets: int
    noise: list[str]  # each kind, in words
    noise_is_fitted: bool
    drifting: list[str]  # the observables whose residuals count as serially correlated
    rtol: float
