"""Subjects' own values, integrated out, against a linear mixed model in closed form."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize

from engine.fit.hierarchy.climb import _newton_step, climb
from engine.fit.hierarchy.evidence import marginal_costs
from engine.fit.hierarchy.sites import Gaussians, find_sites
from engine.fit.hierarchy.subjects import Subjects
from engine.solve.runs import Accuracy
from engine.workers.executor import InProcess

POINTS = np.array([[2.0, 1.0, 0.1, 0.8], [0.5, 1.5, -0.4, 0.2], [4.0, 0.0, 0.6, 2.5]])


def sites_of(lines):
    """They are taken far from where they are used."""
    own = np.random.default_rng(0).normal(size=(2, 2, 3))
    return find_sites(lines.subjects, POINTS[1:], own)


def test_latent_values_measure_the_mahalanobis_distance_and_lead_back():
    rng = np.random.default_rng(0)
    root = np.linalg.cholesky(precision := np.cov(rng.normal(size=(4, 7))))
    given, own = Gaussians(np.ones((4, 1, 1)), root[..., None, None]), rng.normal(size=(4, 5, 1))
    latent, offsets = given.to_latent(own), own[..., 0] - 1
    assert (latent**2).sum(axis=(0, 2)) == pytest.approx(np.diag(offsets.T @ precision @ offsets))
    assert given.from_latent(latent) == pytest.approx(own)
    assert given.log_scales == pytest.approx(np.linalg.slogdet(precision)[1] / 2)


def test_sites_give_each_subjects_conditional_posterior(lines):
    given, (_, means, covariances) = sites_of(lines).gaussians(lines.subjects, POINTS), lines.exact(POINTS)
    assert given.mean.transpose(1, 2, 0) == pytest.approx(means)
    for roots in given.root.transpose(3, 2, 0, 1):
        assert np.linalg.inv(roots @ roots.mT) == pytest.approx(covariances)


def test_sites_give_the_marginal_likelihood_up_to_a_constant(lines):
    costs = sites_of(lines).marginal_costs(lines.subjects, POINTS)
    assert np.diff(costs) == pytest.approx(-np.diff(lines.exact(POINTS)[0]))


def test_sites_sharpen_as_an_unknown_noise_narrows(cohort):
    campaign = """noise.absolute = "c"
    observables.y = "a"
    parameters = { a = { bounds = [-9, 9], between = "subject", sd = 2.0 }, c.bounds = [0.01, 10] }"""
    problem = cohort(campaign, [0, 1, 2], [[1, 2, 3], [5, 4, 6]])
    subjects = Subjects(problem, problem.data, Accuracy())
    sites = find_sites(subjects, np.zeros((1, 2)), np.array([[[2.0, 5.0]]]))
    given, precision = sites.gaussians(subjects, np.array([[0.0, -1.0]])), 3 / 0.1**2 + 1 / 2**2
    assert given.root.ravel() ** 2 == pytest.approx(precision)
    assert given.mean.ravel() == pytest.approx(np.array([6, 15]) / 0.1**2 / precision, rel=1e-4)


def test_importance_sampling_finds_the_marginal_likelihood_and_knows_its_variance(lines):
    """Its sites know nothing, so the logarithm of a plain mean would be too low."""
    points, sites = np.tile(POINTS[0], (400, 1)), sites_of(lines)
    blank = replace(sites, slopes=0 * sites.slopes, curvature=0 * sites.curvature)
    costs, variances = marginal_costs(lines.subjects, blank, points, (0,), InProcess())
    assert costs.mean() == pytest.approx(-lines.exact(points[:1])[0][0], abs=3 * costs.std() / 20)
    assert variances.mean() == pytest.approx(costs.var(), rel=0.25)


def test_newton_steps_end_at_the_marginal_mode_with_its_curvature(lines):
    def cost(point):
        return -lines.exact(point[None])[0][0]

    point, sites = POINTS[2], sites_of(lines)
    for _ in range(15):
        point, precision, _ = _newton_step(lines.subjects, sites, point)
    assert point == pytest.approx(optimize.minimize(cost, POINTS[0]).x, abs=1e-4)
    hessian = optimize.approx_fprime(point, lambda x: optimize.approx_fprime(x, cost, 1e-5), 1e-5)
    assert precision == pytest.approx(hessian, rel=0.01, abs=0.03)


def test_the_climb_finds_the_variance_components_of_a_balanced_study(cohort):
    campaign = """noise.absolute = "c"
    observables.y = "a"
    [parameters]
    a = { bounds = [-20, 20], between = "subject", sd.bounds = [0.01, 100] }
    c.bounds = [0.01, 100]"""
    rng = np.random.default_rng(0)
    readings = rng.normal(3, 2, (60, 1)) + rng.normal(0, 0.5, (60, 4))
    problem, within = cohort(campaign, range(4), readings), readings.var(axis=1, ddof=1).mean()
    subjects, of_means = Subjects(problem, problem.data, Accuracy()), readings.mean(axis=1).var()
    mode = climb(subjects, np.array([-5.0, 0.7, 1.2]), rng)
    found = dict(zip(subjects.space.names, subjects.space.vectors(mode.point[None])[0], strict=True))
    expected = {"a": readings.mean(), "c": within**0.5, "sd_a": (of_means - within / 4) ** 0.5}
    assert found == pytest.approx(expected, rel=0.04)
    assert np.linalg.inv(mode.precision)[0, 0] == pytest.approx(of_means / 60, rel=0.1)
