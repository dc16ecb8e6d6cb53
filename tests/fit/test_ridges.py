"""Directions along ridges, against the conditional distributions of a Gaussian."""

import numpy as np
import pytest

from engine.fit.sampler.ridges import find_ridges
from engine.model.expr import number
from engine.problem.observation import Noise
from engine.problem.problem import Unknown

SD = np.linspace(0.3, 1, 8)
ANCHOR = np.linspace(-1, 1, 8)


@pytest.fixture
def ridges_of(curve_fit):
    unknowns = [Unknown(f"x{k}", 0.01, 100, True) for k in range(8)]
    space = curve_fit(lambda t, *x: x[0], unknowns, Noise(absolute=number(1)), ([0], [1])).space
    rng = np.random.default_rng(0)
    return lambda curvature: find_ridges(space, ANCHOR[None], curvature[None], SD, np.ones(8), rng)


def test_followers_move_by_their_regression_on_the_leader_while_the_others_stand_still(ridges_of):
    rows = 5 * np.random.default_rng(0).normal(size=(6, 8))
    ridges, precision = ridges_of(rows.T @ rows), rows.T @ rows + np.diag(SD**-2)
    assert ridges.mode_sd**2 == pytest.approx(np.diag(np.linalg.inv(precision)))
    assert set(np.count_nonzero(ridges.slopes, axis=1)) == {1, 2, 3, 4, 5, 6}
    for columns, slopes, width in zip(ridges.columns, ridges.slopes, ridges.widths, strict=True):
        step = np.bincount(columns, slopes, 8)
        assert len(set(columns)) == 6 and slopes[0] == 1
        assert (precision @ step)[columns[1:][slopes[1:] != 0]] == pytest.approx(0, abs=1e-6)
        assert width**2 * (step @ precision @ step) == pytest.approx(1)


def test_each_follower_is_about_the_one_that_lengthens_the_ridge_most(ridges_of):
    rows = 5 * np.random.default_rng(1).normal(size=(6, 8))
    precision = rows.T @ rows + np.diag(SD**-2)

    def stiffness(columns):
        return 1 / np.linalg.inv(precision[np.ix_(columns, columns)])[0, 0]

    for columns in ridges_of(rows.T @ rows).columns[:20].tolist():
        for k in range(1, 6):
            so_far = columns[:k]
            gains = {j: stiffness(so_far) - stiffness([*so_far, j]) for j in range(8) if j not in so_far}
            assert gains[columns[k]] > 0.7 * max(gains.values())


def test_the_terms_of_a_sum_trade_one_for_one_in_natural_values(ridges_of):
    row = 1e4 * 10**ANCHOR * np.isin(range(8), [2, 5])
    ridges = ridges_of(np.outer(row, row))
    along = np.isin(ridges.columns[:, 0], [2, 5]) & (ridges.slopes[:, 1] != 0)
    assert along.sum() > 20 and ridges.natural_slopes[along, 1] == pytest.approx(-1, rel=1e-5)
