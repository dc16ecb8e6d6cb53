"""How many oracles and walks a problem of some size can afford. Seconds are nominal, on one core."""

import numpy as np

from engine.design.cholesky import GROUP

SHORTLIST = 96
PAPER_WALKS = 20_000
_MOST_ORACLES = 32
_SHORTLIST_NUMBERS = 2**23
_SEARCH_SECONDS = 2.5


def oracle_count(unknowns: int) -> int:
    affordable = 2 * _SHORTLIST_NUMBERS // (SHORTLIST * max(unknowns, 1) ** 2)
    return int(np.clip(affordable // GROUP * GROUP, GROUP, _MOST_ORACLES))


def walk_seconds(unknowns: int) -> float:
    return oracle_count(unknowns) / GROUP * unknowns**2 * (unknowns / 3 + 40) * 1.5e-10 + 2e-5


def default_walks(unknowns: int) -> int:
    return int(np.clip(round(_SEARCH_SECONDS / walk_seconds(unknowns), -3), 1_000, PAPER_WALKS))
