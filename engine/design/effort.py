"""How much of each step a problem with so many unknowns can afford. Seconds are nominal, on one core."""

import numpy as np

from engine.design.cholesky import GROUP

PAPER_WALKS = 20_000
_LONGEST_SHORTLIST = 96
_MOST_ORACLES = 32
_SHORTLIST_NUMBERS = 2**23
_SEARCH_SECONDS = 2.5


def oracle_count(unknowns: int) -> int:
    affordable = 2 * _SHORTLIST_NUMBERS // (_LONGEST_SHORTLIST * max(unknowns, 1) ** 2)
    return int(np.clip(affordable // GROUP * GROUP, GROUP, _MOST_ORACLES))


def _group_seconds(unknowns: int) -> float:
    """To value one set of experiments for one group of oracles. Large matrices outgrow the cache."""
    return unknowns**2 * (unknowns / 3 + 40) * 1.3e-10 * min(1 + (unknowns / 100) ** 2, 4) + 1e-6


def walk_seconds(unknowns: int) -> float:
    return oracle_count(unknowns) / GROUP * _group_seconds(unknowns) + 2e-5


def default_walks(unknowns: int) -> int:
    return int(np.clip(round(_SEARCH_SECONDS / walk_seconds(unknowns), -3), 1_000, PAPER_WALKS))


def shortlist_size(unknowns: int) -> int:
    return int(np.clip(0.04 / walk_seconds(unknowns), _LONGEST_SHORTLIST / 2, _LONGEST_SHORTLIST))


def screened_size(unknowns: int) -> int:
    """How many experiments are valued exactly on the way to the shortlist."""
    return int(np.clip(0.15 / _group_seconds(unknowns), 2 * _LONGEST_SHORTLIST, 50_000))


def exchange_trials(unknowns: int) -> int:
    return int(np.clip(0.012 / walk_seconds(unknowns), 12, _LONGEST_SHORTLIST))
