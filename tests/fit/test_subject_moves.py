"""Each move of a population's chains starts from exact draws, and must leave them exact."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

from engine.fit.hierarchy.moves import USUAL_SHARES, SubjectChains, centred_move, joint_move, subject_move
from engine.fit.hierarchy.sites import find_sites
from engine.fit.hierarchy.subjects import Subjects
from engine.fit.transport.triangular import TriangularMap
from engine.solve.runs import Accuracy

COUNT = 3_000
POINT = np.array([2.0, 1.0, 0.1, 0.8])


def chains_at(lines, points, rng):
    _, means, covariances = lines.exact(points)
    own = (means + rng.normal(size=means.shape) @ np.linalg.cholesky(covariances).mT).transpose(2, 0, 1)
    return SubjectChains(points, own, lines.subjects.costs(points, own))


def assert_own_values_are_exact(lines, chains):
    _, means, covariances = lines.exact(chains.points)
    white = np.linalg.solve(np.linalg.cholesky(covariances), (chains.own.transpose(1, 2, 0) - means).mT)
    assert stats.kstest(white.ravel(), "norm").pvalue > 1e-3
    assert white.var() == pytest.approx(1, abs=0.04)
    assert chains.costs == pytest.approx(lines.subjects.costs(chains.points, chains.own))


def wrong_sites(lines):
    sites = find_sites(lines.subjects, POINT[None], np.ones((2, 1, 3)))
    return replace(sites, own=sites.own + 0.15, curvature=1.2 * sites.curvature)


@pytest.mark.parametrize("arm", range(len(USUAL_SHARES)))
def test_each_arm_of_the_subject_move_keeps_the_posterior_though_its_sites_are_wrong(lines, arm):
    rng = np.random.default_rng(arm)
    chains = start = chains_at(lines, np.tile(POINT, (COUNT, 1)), rng)
    given, shares = wrong_sites(lines).gaussians(lines.subjects, start.points), np.eye(len(USUAL_SHARES))
    for _ in range(8):
        chains, (tries, _) = subject_move(lines.subjects, chains, given, shares[:, [arm]], rng)
    assert tries[arm].tolist() == [COUNT] * 3 and np.mean(chains.own != start.own) > 0.6
    assert_own_values_are_exact(lines, chains)


def test_the_joint_move_keeps_the_posterior_though_its_shape_and_its_sites_are_wrong(lines):
    rng, prior, sites = np.random.default_rng(0), lines.subjects.space.prior, wrong_sites(lines)
    flat = rng.uniform(prior.lower, prior.upper, (100_000, 4))
    weights = special.softmax(lines.exact(flat)[0])
    mean, sd = weights @ flat, np.sqrt(np.diag(np.cov(flat.T, aweights=weights)))
    chains = start = chains_at(lines, rng.choice(flat, COUNT, p=weights), rng)
    shape = TriangularMap.gaussian(mean + 0.4 * sd, np.diag(sd**-2), prior.lower, prior.upper)
    for _ in range(20):
        chains = joint_move(lines.subjects, chains, sites, shape, rng.choice([1, 0.6], COUNT), rng)[0]
    assert np.mean(chains.points != start.points) > 0.9
    assert (chains.points.mean(axis=0) - mean) / sd == pytest.approx(0, abs=0.08)
    assert chains.points.std(axis=0) == pytest.approx(sd, rel=0.06)
    assert_own_values_are_exact(lines, chains)


@pytest.mark.parametrize(
    "entry",
    [
        "bounds = [-2, 6], sd.bounds = [0, 3]",
        "bounds = [-2, 6], sd.bounds = [0.1, 3]",
        "median = 2, log10_sd = 0.3",
    ],
)
def test_the_centred_move_keeps_the_prior_where_own_values_are_drawn_from_it(cohort, entry):
    campaign = f'noise.absolute = 1\nobservables.y = "a"\nparameters.a = {{ between = "subject", {entry} }}'
    problem, rng = cohort(campaign, [0], np.ones((3, 1))), np.random.default_rng(0)
    subjects = Subjects(problem, problem.data, Accuracy())
    points = subjects.space.prior.sample(rng, COUNT)
    typical, spreads = subjects.distribution(points)
    chains = SubjectChains(points, typical + spreads * rng.normal(size=(1, COUNT, 3)), np.zeros((COUNT, 3)))
    for _ in range(10):
        chains = centred_move(subjects, chains, rng)
    assert np.mean(chains.points != points) > 0.9
    assert stats.ks_2samp(chains.points, points).statistic.max() < 0.03
    typical, spreads = subjects.distribution(chains.points)
    deviations = (chains.own - typical) / spreads
    assert (deviations.var(), 3 * deviations.mean(axis=2).var()) == pytest.approx((1, 1), abs=0.08)
