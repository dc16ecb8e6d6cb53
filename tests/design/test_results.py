"""Simulated results of cohorts, of exact readings and of many readings, against their known distributions."""

import numpy as np
import pytest
from scipy import special

from engine.design.criteria.aim import PARAM, Aim
from engine.design.criteria.gains import expected_gains
from engine.design.criteria.results import simulate
from engine.design.criteria.valuation import Valuation
from engine.workers.executor import InProcess

TWO = """noise.absolute = 0.5
parameters = { a = { median = 1, log10_sd = 1 }, b = { median = 1, log10_sd = 0.5 } }
"""


def test_the_components_of_a_result_have_the_eigenvalues_of_its_covariance(criterion_of):
    """In noise widths. Of the 30 readings' components, all but two are noise."""
    times = np.linspace(-2, 2, 30)
    [results] = criterion_of(f"""{TWO}observables.y = "log10(a) + (time - 2) * log10(b)"
    assays.many = {{ price = 1, observe = ["y"], times = {(times + 2).tolist()} }}""").results
    exact = np.linalg.eigvalsh((1 + 0.25 * np.outer(times, times)) / 0.25 + np.eye(30))[::-1]
    assert results.components.var(axis=0)[:4] == pytest.approx(exact[:4], rel=0.3)
    assert results.lead_name == "mean y"
    assert results.lead.var() == pytest.approx(1 + 0.25 / 30, rel=0.2)


def test_one_reading_leads_where_a_mean_would_cancel_what_varies(criterion_of):
    [results] = criterion_of(f"""{TWO}observables.y = "(time - 2) * log10(a) + log10(b) / 9"
    assays.three = {{ price = 1, observe = ["y"], times = [0, 3, 3.5] }}""").results
    assert (results.lead_name, results.lead.var()) == ("y at 0", pytest.approx(4.25, rel=0.25))


def test_an_exact_reading_is_the_truth_and_removes_its_unknowns_share(criterion_of):
    criterion = criterion_of(f"""{TWO}observables.y = "a * b"
    assays.read = {{ price = 1, observe = ["y"], times = [1] }}
    assays.told = {{ price = 1, reveal = ["a"] }}""")
    assert criterion.results[1].lead == pytest.approx(criterion.particles.scenario_members(0)[:, 0])
    assert expected_gains(criterion, [(1,)]).removed[PARAM, 0] == pytest.approx(1 / 1.25, abs=0.01)


def test_each_result_draws_its_own_gain(criterion_of):
    criterion = criterion_of("""noise.absolute = 0.5
    parameters = { a = { median = 1, log10_sd = 1 }, gain = { median = 1, log10_sd = 2, per = "result" } }
    observables.y = "log10(gain * a)"
    assays.read = { price = 1, observe = ["y"], times = [1] }""")
    particles = criterion.particles
    curves = particles.posteriors[0].problem.experiments["wild_type/read"].series
    read = np.array([simulate(particles, ([curves], 1, (seed,))).lead for seed in range(8)])
    assert read.mean() == pytest.approx(0, abs=0.15)
    assert read.var(axis=0, ddof=1).mean() == pytest.approx(2**2 + 0.5**2, rel=0.1)


@pytest.mark.parametrize("subjects", [4, 16])
def test_a_cohort_is_told_by_the_mean_and_the_variance_of_a_normal_sample(campaign_from, rival_of, subjects):
    """In noise widths a subject reads 0 ± √2 under one model, and 1 ± √10 under the other."""
    text = """budget = 1
    noise.absolute = 0.1
    parameters.a = {{ median = 1, log10_sd = 1e-4, between = "subject", sd = {} }}
    observables.y = "ln(a) + {}"
    assays.cohort = {{ price = 1, observe = ["y"], times = [0], subjects = {} }}"""
    models = [campaign_from("x' = -x; x = 1", text.format(*own, subjects)) for own in ((0.1, 0), (0.3, 0.1))]
    rivals = list(map(rival_of, models, "AB", (0.5, 0.5)))
    particles = Valuation(rivals, Aim(), (0,), InProcess()).particles(1024, 1024)
    curves = [each.problem.experiments["wild_type/cohort"].series for each in models]
    components = simulate(particles, (curves, 1, (0,))).components
    first, second = (components[particles.rivals[particles.scenarios] == rival] for rival in (0, 1))
    root = ((subjects - 1) / 2) ** 0.5
    apart = abs(second.mean(axis=0) - first.mean(axis=0))
    assert apart == pytest.approx([subjects**0.5, np.log(5) * root], rel=0.15)
    of_the_logarithm = special.polygamma(1, (subjects - 1) / 2) * root**2  # of a chi-squared variable
    for own, variance in ((first, 2), (second, 10)):
        assert own.var(axis=0) == pytest.approx([variance, of_the_logarithm], rel=0.2)
