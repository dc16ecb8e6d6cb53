"""What is reported of a population whose typical value and spread are known exactly."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from engine.fit.belief import Belief
from engine.fit.hierarchy.curves import population_curves
from engine.fit.hierarchy.summary import add_variation, as_reported
from engine.fit.posterior import Posterior
from engine.solve.runs import Accuracy

CAMPAIGN = """noise.absolute = 0.3
observables.y = "%s"
parameters.a = { bounds = %s, between = "subject", sd.bounds = [0.01, 2] }
predictions.later = { observe = ["y"], times = [2] }
"""


def believed(problem, own):
    """The typical value is 5, and the spread 0.4."""
    posterior = Posterior(problem, problem.data)
    assert posterior.names == ["a", "sd_a"]
    belief = Belief.of_members(posterior.names, np.tile([5, 0.4], (len(own), 1)), Accuracy())
    return posterior, replace(belief, subjects=own[None])


@pytest.mark.parametrize(
    ("bounds", "population"), [([-9, 9], stats.norm(5, 0.4)), ([1, 9], stats.lognorm(0.4, scale=5))]
)
def test_ranges_are_the_quantiles_of_the_population_and_of_each_subject(cohort, bounds, population):
    own = np.linspace([1, 10], [2, 30], 101)
    posterior, belief = believed(cohort(CAMPAIGN % ("a * time", bounds), [1], [[4], [6]]), own)
    summary = {"estimate": {"a": 5, "sd_a": 0.4}, "interval90": {"a": [5, 5], "sd_a": [0.4, 0.4]}}
    summary |= {"notes": [], "parameters": []}
    add_variation(summary, posterior, belief, Accuracy())
    ends = population.ppf([0.05, 0.95])
    assert summary["spreads"][0]["range90"] == pytest.approx(ends, rel=2e-3)
    assert summary["subject_interval90"]["later"]["y"] == [pytest.approx(2 * ends, rel=2e-3)]
    assert summary["subjects"]["1"] == {"estimate": {"a": 20}, "interval90": {"a": pytest.approx([11, 29])}}


def test_a_results_deviation_is_reported_as_its_own_value(cohort):
    campaign = 'noise.absolute = 1\nobservables.y = "a"\nparameters.a = { value = 3, between = "result" }'
    problem = cohort(campaign, [1], [[4]])
    names, values = as_reported(problem, ["sd_a", "deviation_a[d.csv]"], np.array([[np.log(2), -2]]))
    assert (names, values[0]) == (["sd_a", "a[d.csv]"], pytest.approx([np.log(2), 3 / 4]))


def test_the_predictive_check_has_the_distribution_of_a_sample_percentile(cohort):
    """Of 41 subjects, the percentiles are the 5th, the 21st and the 37th, whose ranks are beta variates."""
    readings = np.random.default_rng(0).normal(5, 0.5, (41, 2))
    problem = cohort(CAMPAIGN % ("a", [-9, 9]), [1, 2], readings)
    checks = [c for c in population_curves(*believed(problem, readings.T)) if c.kind == "check"]
    for curve, rank in zip(checks, [5, 21, 37], strict=True):
        expected = stats.norm(5, np.hypot(0.3, 0.4)).ppf(stats.beta(rank, 42 - rank).ppf([0.05, 0.5, 0.95]))
        assert curve.bands.mean(axis=1) == pytest.approx(expected, abs=0.04)
        assert curve.readings[1] == pytest.approx(np.sort(readings, axis=0)[rank - 1])


def test_the_predictive_check_scales_readings_to_the_typical_curve_of_their_bin(cohort):
    """Three subjects stay at 0.8, 1 and 1.5 times the typical curve, however it rises within a bin."""
    times, shares = np.arange(1.0, 21), np.array([0.8, 1, 1.5])
    problem = cohort(CAMPAIGN % ("a * time", [1, 9]), times, 5 * np.outer(shares, times))
    checks = [c for c in population_curves(*believed(problem, 5 * shares[None])) if c.kind == "check"]
    for curve, share in zip(checks, shares, strict=True):
        assert len(curve.times) == 6 and curve.readings[1] == pytest.approx(5 * share * curve.times)
