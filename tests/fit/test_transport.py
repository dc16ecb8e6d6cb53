import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from engine.fit.prior import Prior
from engine.fit.transport.approximation import Approximation, separate_modes
from engine.fit.transport.regimes import split_blurred
from engine.fit.transport.training import Scope, fit_map
from engine.fit.transport.triangular import TriangularMap
from engine.problem.problem import Density, Unknown
from engine.workers.executor import InProcess


def box(*bounds):
    return Prior([Unknown(f"x{k}", low, high, False) for k, (low, high) in enumerate(bounds)])


def banana(rng, count):
    """A thin parabola that widens to one side, and its exact log-density."""
    x = rng.normal(size=count)
    width = 0.05 * np.exp(0.5 * x)
    y = rng.normal(x**2, width)
    return np.column_stack([x, y]), stats.norm.logpdf(x) + stats.norm.logpdf(y, x**2, width)


@given(st.integers(0, 1_000), st.integers(1, 6), st.integers(1, 20))
def test_a_gaussian_map_without_bounds_is_that_gaussian(seed, size, count):
    rng = np.random.default_rng(seed)
    root, centre, points = (
        rng.normal(size=(size, size + 2)),
        rng.normal(size=size),
        rng.normal(size=(count, size)),
    )
    covariance, far = root @ root.T, np.full(size, np.inf)
    gaussian = TriangularMap.gaussian(centre, np.linalg.inv(covariance), -far, far)
    latent, log_density = gaussian.to_latent(points)
    assert log_density == pytest.approx(stats.multivariate_normal(centre, covariance).logpdf(points))
    assert gaussian.from_latent(latent)[0] == pytest.approx(points)


def test_a_fitted_map_is_a_bijection_onto_the_bounds_with_the_density_of_its_jacobian():
    rng, prior = np.random.default_rng(0), box((-1, 5), (-1, 3))
    draws = banana(rng, 4_000)[0]
    fitted = fit_map(draws[np.isfinite(prior.cost(draws))], Scope.of(prior), InProcess())
    latent = 1.3 * rng.normal(size=(200, 2))
    points, log_density = fitted.from_latent(latent)
    assert ((points >= prior.lower) & (points <= prior.upper)).all()
    clear = ((points > prior.lower + 1e-4) & (points < prior.upper - 1e-4)).all(axis=1)
    assert clear.mean() > 0.9
    assert fitted.to_latent(points)[0][clear] == pytest.approx(latent[clear], abs=1e-6)
    jacobians = np.stack([(fitted.from_latent(latent + 1e-7 * e)[0] - points) / 1e-7 for e in np.eye(2)], 2)
    expected = stats.norm.logpdf(latent).sum(axis=1) - np.linalg.slogdet(jacobians)[1]
    assert log_density[clear] == pytest.approx(expected[clear], abs=1e-3)
    assert fitted.to_latent(np.array([[-1.5, 0.0]]))[1] == -np.inf


def test_a_curved_funnel_among_many_unknowns_is_learned_to_within_a_nat():
    rng = np.random.default_rng(1)
    prior = Prior(
        [Unknown(f"x{k}", -50, 50, False, Density("norm", (), 0, 5 if k == 1 else 1)) for k in range(24)]
    )

    def draws(count):
        (curved, log_density), others = banana(rng, count), rng.normal(size=(count, 22))
        return np.hstack([curved, others]), log_density + stats.norm.logpdf(others).sum(axis=1)

    approximation = Approximation.fit(draws(3_000)[0], Scope.of(prior), InProcess())
    fresh, exact = draws(3_000)
    assert 0 < np.mean(exact + approximation.cost(fresh)) < 0.7  # a Gaussian's divergence is 3.3


def test_only_an_empty_stretch_parts_modes():
    rng = np.random.default_rng(2)
    for one in (
        rng.normal(size=(3_000, 3)),
        rng.exponential(size=(3_000, 1)),
        rng.random((300, 2)).repeat(8, 0),
    ):
        assert len(separate_modes(one)) == 1
    three = rng.normal(size=(3_000, 2)) + np.repeat([[0, 0], [30, 0], [30, 40]], [2_000, 900, 100], axis=0)
    assert sorted(map(len, separate_modes(three))) == [100, 900, 2_000]


def test_a_map_of_few_distinct_draws_does_not_shrink_onto_them():
    rng, prior = np.random.default_rng(3), box(*[(-9, 9)] * 40)
    approximation = Approximation.fit(
        rng.normal(size=(50, 40)).repeat(30, axis=0), Scope.of(prior), InProcess()
    )
    fresh = rng.normal(size=(500, 40))
    divergence = np.mean(stats.norm.logpdf(fresh).sum(axis=1) + approximation.cost(fresh))
    assert divergence < 10  # the Gaussian with their covariance has about 60


def crossed_sheets(rng, count):
    """Two thin sheets that cross, so no empty stretch parts them. With the exact log-density."""
    points, slopes = rng.normal(size=(count, 4)), rng.choice([-1, 1], count)
    points[:, 1] = slopes * points[:, 0] + 0.01 * points[:, 1]
    across = np.logaddexp(*(stats.norm.logpdf(points[:, 1], s * points[:, 0], 0.01) for s in (-1, 1)))
    return points, stats.norm.logpdf(points[:, [0, 2, 3]]).sum(axis=1) + across - np.log(2)


def test_regimes_that_one_map_blurs_get_a_map_each():
    rng, prior = np.random.default_rng(4), box(*[(-9, 9)] * 4)
    draws, (fresh, exact) = crossed_sheets(rng, 6_000)[0], crossed_sheets(rng, 2_000)
    plain, detailed = (
        Approximation.fit(draws, Scope.of(prior), InProcess(), *finer) for finer in ((), (2, 6))
    )
    assert np.mean(exact + plain.cost(fresh)) > 1.5
    assert 0 < np.mean(exact + detailed.cost(fresh)) < 0.5
    assert not detailed.has_gaps
    assert len(Approximation.fit(rng.normal(size=(6_000, 4)), Scope.of(prior), InProcess(), 2, 6).maps) == 1


@given(st.integers(0, 1_000), st.integers(1, 5), st.integers(1, 30))
def test_a_mixture_of_maps_is_that_mixture_of_gaussians(seed, maps, count):
    rng, far = np.random.default_rng(seed), np.full(3, np.inf)
    centres, weights = rng.normal(size=(maps, 3)), rng.dirichlet(np.ones(maps))
    mixture = Approximation([TriangularMap.gaussian(c, np.eye(3), -far, far) for c in centres], weights)
    modes, latent = rng.integers(maps, size=count), rng.normal(size=(count, 3))
    points, costs = mixture.from_latent(modes, latent)
    assert points == pytest.approx(centres[modes] + latent)
    densities = stats.norm.pdf(points[:, None] - centres).prod(axis=2) @ weights
    assert costs == pytest.approx(-np.log(densities))


def chains_in_two_modes(rng, memory, apart):
    """Of 30 unknowns, as [chain, draw, unknown]. The modes tie six pairs of sums together in opposite ways,
    and every unknown's two marginals overlap."""
    sides = np.where(np.arange(128) % 4 == 0, -apart, 1)[:, None, None]
    sums = np.empty((128, 48, 30))
    sums[:, 0] = rng.normal(size=(128, 30))
    for k in range(1, 48):
        sums[:, k] = memory * sums[:, k - 1] + np.sqrt(1 - memory**2) * rng.normal(size=(128, 30))
    sums[..., :1] = sides + 0.05 * sums[..., :1]
    sums[..., 1:13:2] = sides * sums[..., 2:14:2] + 0.07 * sums[..., 1:13:2]
    return sums @ stats.ortho_group.rvs(30, random_state=rng)


def test_modes_that_differ_a_little_in_each_of_many_unknowns_are_parted():
    draws = chains_in_two_modes(np.random.default_rng(5), memory=0.8, apart=1).reshape(-1, 30)
    whole = separate_modes(draws)
    assert len(whole) == 1
    smaller, _ = sorted(split_blurred(draws, whole), key=len)
    assert np.array_equal(smaller, np.flatnonzero(np.arange(len(draws)) // 48 % 4 == 0))


@pytest.mark.parametrize("memory", [0.0, 0.99, 0.9999])
def test_chains_of_one_mode_are_not_parted_however_slow(memory):
    draws = chains_in_two_modes(np.random.default_rng(6), memory, apart=-1).reshape(-1, 30)
    assert len(split_blurred(draws, [np.arange(len(draws))])) == 1


def test_one_mode_is_not_parted_for_having_fewer_chains_than_unknowns():
    rng = np.random.default_rng(7)
    walks = rng.normal(size=(128, 1, 150)) + 0.045 * rng.normal(size=(128, 24, 150)).cumsum(axis=1)
    assert len(split_blurred(walks.reshape(-1, 150), [np.arange(128 * 24)])) == 1
