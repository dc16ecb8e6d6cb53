"""The counts that a problem can afford: whole groups, within the memory, and never more for a harder one."""

import numpy as np

from engine.design import effort
from engine.design.criteria.cholesky import GROUP, pack

UNKNOWNS = [0, 1, 2, 5, 12, 30, 45, 70, 100, 140, 300, 1000]
SECONDS = np.r_[0, np.geomspace(1e-6, 10, 22)]


def test_the_long_lists_matrices_fill_64_megabytes_at_most_and_half_of_that_at_least():
    for unknowns in (80, 100, 140):
        members = effort.linear_members(unknowns)
        size = effort.LONG_LIST * pack(np.zeros((members, unknowns, unknowns))).nbytes
        assert members % GROUP == 0
        assert 2**25 < size < 1.02 * 2**26


def test_scenarios_come_in_whole_groups_and_no_harder_problem_has_more():
    counts = np.array(
        [[[effort.scenario_count(u, r, s) for s in SECONDS] for r in (1, 24, 96, 1000)] for u in UNKNOWNS]
    )
    assert not (counts % GROUP).any()
    assert (counts.min(), counts.max()) == (GROUP, 256)
    assert all((np.diff(counts, axis=axis) <= 0).all() for axis in range(3))


def test_the_log_likelihoods_of_a_large_batch_fill_64_megabytes_at_most():
    for results in (64, 100, 288, 512):
        size = results * effort.scenario_count(2, results, 0) * effort.particle_count(0, 1) * 4
        assert 2**25 < size <= 2**26


def test_slower_solves_and_more_readings_never_get_more_particles():
    counts = np.array([[effort.particle_count(s, readings) for s in SECONDS] for readings in (0, 1e4, 1e6)])
    assert (counts.min(), counts.max(), counts[-1, 0]) == (128, 1024, 128)
    assert all((np.diff(counts, axis=axis) <= 0).all() for axis in range(2))
