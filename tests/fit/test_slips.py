"""The tests for a slip, against the deletion diagnostics of linear regression."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from engine.fit.likelihood import slips
from engine.fit.likelihood.residuals import Residuals, whitener
from engine.model.expr import number, symbol
from engine.problem.observation import Noise
from engine.problem.problem import Unknown

TIMES = np.array([0.0, 1, 2, 3, 4, 5, 6, 9])
DESIGN = np.vander(TIMES, 2, increasing=True)
SCATTER = 0.5 * np.array([0.3, -1.1, 0.8, 0.2, -0.6, 1.2, -0.7, 0])
LINE = [Unknown(name, -1e4, 1e4, False) for name in "ab"]
LAST = np.array([7])


@pytest.fixture
def line_fit(curve_fit):
    """The least-squares line through the first `kept` readings. The noise is 0.5, or else an unknown."""

    def build(values, kept=7, known=True, times=TIMES):
        noise = Noise(absolute=number(0.5) if known else symbol("s"))
        unknowns = LINE if known else [*LINE, Unknown("s", 0.01, 100, True)]
        posterior = curve_fit(lambda t, a, b, *_: a + b * t, unknowns, noise, (times, values))
        left_out = [{"data_set": "set0", "reading": k} for k in range(kept, len(times))]
        point = np.append(np.polyfit(times[:kept], values[:kept], 1)[::-1], [] if known else [0.2])
        return Residuals(posterior.allowing({"outliers": left_out}), point)

    return build


def gain_and_rest(values):
    """How far the sum of squares falls without the last reading, and what is left of it."""
    whole, rest = (np.linalg.lstsq(DESIGN[:kept], values[:kept])[1][0] for kept in (8, 7))
    return whole - rest, rest


@given(st.integers(0, 1_000), st.integers(0, 6), st.integers(1, 4))
def test_a_whitener_is_a_root_of_the_posterior_covariance(seed, readings, size):
    rng = np.random.default_rng(seed)
    rows, root = rng.normal(size=(readings, size)), rng.normal(size=(size, size + 3))
    found = whitener(rows, root @ root.T)
    assert found @ found.T == pytest.approx(np.linalg.inv(rows.T @ rows + root @ root.T))


@pytest.mark.parametrize(("known", "scatter"), [(True, 1), (False, 1), (True, 4)])
def test_a_suspect_is_confirmed_at_the_level_of_its_deletion_residual(line_fit, known, scatter):
    """That is χ² under the stated noise, and F if the noise is unknown or the others scatter more."""
    values = scatter * (SCATTER + 6 * (TIMES == 9))
    gain, rest = gain_and_rest(values)
    chance = stats.chi2(1).sf(gain / 0.5**2) if known and scatter == 1 else stats.f(1, 5).sf(5 * gain / rest)
    fit = line_fit(values, known=known)
    assert slips.confirmed(fit, LAST, 1.01 * 8 * chance).tolist() == [7]
    assert slips.confirmed(fit, LAST, 0.99 * 8 * chance).tolist() == []


def test_leaving_a_suspect_out_gains_the_likelihood_ratio(line_fit):
    values = SCATTER + 3 * (TIMES == 9)
    chance = stats.chi2(1).sf(gain_and_rest(values)[0] / 0.5**2)
    fits = line_fit(values, kept=8), line_fit(values)
    assert slips.gains_enough(*fits, 1.01 * chance) and not slips.gains_enough(*fits, 0.99 * chance)


def test_a_fit_that_a_slip_has_drawn_to_itself_still_shows_its_deletion_residual(line_fit):
    values = SCATTER + 4 * (TIMES == 9)
    level, fit = 8 * stats.chi2(1).sf(gain_and_rest(values)[0] / 0.5**2) / slips._SUSPECT, line_fit(values, 8)
    assert slips.could_hide_slips(fit, 1.01 * level) and not slips.could_hide_slips(fit, 0.99 * level)


def test_a_suspect_is_not_confirmed_if_another_reading_would_do_as_well(line_fit):
    """Two readings alone give the slope, so either can be the wrong one. A third decides."""
    for late, expected in [(2, []), (3, [7])]:
        times = np.repeat([0.0, 9.0], [8 - late, late])
        fit = line_fit(SCATTER + 10 * (np.arange(8) == 7), times=times)
        assert slips.confirmed(fit, LAST, slips.LEVEL).tolist() == expected


def test_ambiguity_is_as_refitting_without_each_reading_finds_it(line_fit):
    rng, found, expected = np.random.default_rng(0), [], []
    for _ in range(30):
        times = np.append(TIMES[:6], [rng.uniform(6, 30), 30])
        values, design = rng.normal(0, 0.5, 8) + rng.uniform(2, 9) * (times == 30), np.vander(times, 2)
        squares = [np.linalg.lstsq(design[kept], values[kept])[1][0] for kept in ~np.eye(8, dtype=bool)]
        gains = (np.linalg.lstsq(design, values)[1][0] - squares) / 0.5**2
        expected.append(gains[:7].max() > max(0.95 * gains[7] - 6, 6))
        fit = line_fit(values, times=times)
        found.append(slips._is_ambiguous(fit, 7, fit.rows @ whitener(fit.rows[:7], fit.prior_precision)))
    assert found == expected and 5 < sum(found) < 25


@given(st.integers(0, 1_000), st.integers(1, 30))
def test_discoveries_are_those_of_benjamini_and_hochberg(seed, count):
    chances = np.random.default_rng(seed).random(count) ** 3
    assert (slips._discoveries(chances, 0.1) == (stats.false_discovery_control(chances) < 0.1)).all()
