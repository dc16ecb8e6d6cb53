"""How much of each step a problem can afford. Seconds are nominal, on one core: work is only counted."""

import numpy as np

from engine.design.criteria.cholesky import GROUP

SHORTLIST = 24  # experiments whose results are simulated, unless a large batch needs more
LONG_LIST = 96
_MOST_LINEAR_MEMBERS = 32
_MOST_PARTICLES, _FEWEST_PARTICLES = 1024, 128
_MOST_SCENARIOS = 256  # a share of the error is then known to a few points
_TABLE_NUMBERS = 2**23  # of all information matrices together
_SCENARIO_TABLES = 2**14  # scenarios times simulated results: 64 MB of log-likelihoods
_SOLVING_SECONDS, _SIMULATING_SECONDS = 1.0, 0.4  # for the scenarios' gradients; for the particles' results
_READING_SECONDS = 1.5e-7  # to draw a particle's reading and weigh it against the scenarios'
_SEARCH_SECONDS = 0.25
_EXCHANGE_SECONDS = 0.3  # on generated gene networks, a third of this left 3% more error
_FEWEST_WALKS = 100


def _in_groups(count: float, most: int) -> int:
    return int(np.clip(count // GROUP * GROUP, GROUP, most))


def linear_members(unknowns: int) -> int:
    return _in_groups(2 * _TABLE_NUMBERS / (LONG_LIST * max(unknowns, 1) ** 2), _MOST_LINEAR_MEMBERS)


def particle_count(solve_seconds: float, readings: int) -> int:
    """Both are for one member and all the experiments."""
    affordable = _SIMULATING_SECONDS / (solve_seconds + readings * _READING_SECONDS + 1e-12)
    return int(np.clip(affordable, _FEWEST_PARTICLES, _MOST_PARTICLES))


def scenario_count(unknowns: int, results: int, solve_seconds: float) -> int:
    with_gradients = solve_seconds * (2 + unknowns / 4) + 1e-12
    by_cost = max(_SOLVING_SECONDS / with_gradients, 2 * GROUP)
    by_size = 2**17 / max(unknowns, 1) ** 2
    return _in_groups(min(by_cost, by_size, max(_SCENARIO_TABLES / results, 4 * GROUP)), _MOST_SCENARIOS)


def _group_seconds(unknowns: int) -> float:
    """To value one set of experiments for one group of members. Large matrices outgrow the cache."""
    return unknowns**2 * (unknowns / 3 + 40) * 1.3e-10 * min(1 + (unknowns / 100) ** 2, 4) + 1e-6


def set_seconds(unknowns: int) -> float:
    """To value one set of experiments for all scenarios."""
    return scenario_count(unknowns, 1, 0) / GROUP * _group_seconds(unknowns) + 1e-4


def default_walks(unknowns: int, candidates: int) -> int:
    walks = round(_SEARCH_SECONDS / _walk_seconds(unknowns, candidates), -1)
    return int(np.clip(walks, _FEWEST_WALKS, 50 * candidates + _FEWEST_WALKS))


def _walk_seconds(unknowns: int, candidates: int) -> float:
    """About one walk in five adds a node, which values a set for each candidate."""
    return set_seconds(unknowns) * max(candidates, 1) / 5


def screened_size(unknowns: int) -> int:
    """How many experiments get their linear value on the way to the shortlist."""
    return int(np.clip(0.15 / _group_seconds(unknowns), 2 * LONG_LIST, 50_000))


def exchange_trials(unknowns: int, planned: int) -> int:
    """Each tries one more experiment in a plan of so many."""
    return int(np.clip(_EXCHANGE_SECONDS / (set_seconds(unknowns) * (2 * planned + SHORTLIST)), 2, SHORTLIST))


def design_seconds(unknowns: int, candidates: int) -> float:
    """Rough, for all but the solves: the plan costs about as much as the tree."""
    return 2 * default_walks(unknowns, candidates) * _walk_seconds(unknowns, candidates)
