import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from engine.noise.binomial import Binomial
from engine.noise.kind import Expected, Kind
from engine.noise.laplace import Laplace
from engine.noise.multinomial import Multinomial
from engine.noise.negative_binomial import NegativeBinomial
from engine.noise.normal import Normal
from engine.noise.poisson import Poisson

A, R = 0.3, 0.4
# Each kind with its levels, and SciPy's distribution for the model's value x.
KINDS = {
    "normal": (Normal(), A, R, lambda x: stats.norm(x, np.hypot(A, R * x))),
    "log-normal": (Normal("log10"), A, 0, lambda x: stats.lognorm(A * np.log(10), scale=x)),
    "laplace": (Laplace(), A, 0, lambda x: stats.laplace(x, A)),
    "log-laplace": (Laplace("log"), A, 0, lambda x: stats.loglaplace(1 / A, scale=x)),
    "poisson": (Poisson(), 0, 0, stats.poisson),
    "negative binomial": (NegativeBinomial(), 0, R, lambda x: stats.nbinom(R**-2, 1 / (1 + x * R**2))),
    "binomial": (Binomial(7), 0, 0, lambda x: stats.binom(7, x)),
    "all or none": (Binomial(1), 0, 0, lambda x: stats.binom(1, x)),
}
FLOORED = {"floor": (Normal(floor=0.5), A, 0, None), "log floor": (Normal("log10", 0.5), A, 0, None)}


def log_density(reference, readings):
    return (reference.logpmf if hasattr(reference.dist, "pmf") else reference.logpdf)(readings)


@pytest.mark.parametrize("name", KINDS)
def test_densities_and_draws_match_scipy(name):
    kind, absolute, relative, reference = KINDS[name]
    expected = Expected(np.full(20_000, 0.6), absolute, relative)
    drawn = kind.draw(expected, np.random.default_rng(0))
    assert kind.log_density(drawn, expected) == pytest.approx(log_density(reference(0.6), drawn), abs=1e-8)
    ordered = np.sort(drawn)
    assert (
        np.abs(np.searchsorted(ordered, ordered, "right") / 2e4 - reference(0.6).cdf(ordered)).max() < 0.012
    )
    assert (np.sign(kind.residual(drawn, expected)) == np.sign(drawn - kind.moments(expected)[0])).all()


@pytest.mark.parametrize("name", [*KINDS, *FLOORED])
def test_information_is_the_variance_of_the_score(name):
    kind, absolute, relative, _ = (KINDS | FLOORED)[name]
    drawn = kind.draw(Expected(np.full((40_000, 1), 0.6), absolute, relative), np.random.default_rng(1))
    around = kind.log_likelihoods(drawn, Expected(np.array([[0.5999], [0.6001]]), absolute, relative))
    information = kind.information(Expected(np.array([0.6]), absolute, relative))
    assert np.var(np.diff(around) / 2e-4) == pytest.approx(information[0], rel=0.04)


@pytest.mark.parametrize("name", [*KINDS, *FLOORED])
def test_matrix_products_weigh_particles_as_densities_do(name):
    kind, absolute, relative, _ = (KINDS | FLOORED)[name]
    rng = np.random.default_rng(2)
    expected = Expected(rng.uniform(0.1, 0.9, (9, 4)), absolute, relative, np.array([1, 0.5, 1, 2]))
    results = kind.draw(expected, rng)[:5]
    results[0, 1] = np.nan
    assert kind.log_likelihoods(results, expected) == pytest.approx(
        Kind.log_likelihoods(kind, results, expected)
    )


@given(st.integers(0, 10**6), st.floats(-3, 6), st.floats(-2, 5))
def test_the_negative_binomial_holds_for_any_count_mean_and_dispersion(count, log_mean, log_dispersion):
    mean, size = 10**log_mean, 10**log_dispersion
    found = NegativeBinomial().log_density(
        np.array([count], float), Expected(np.array([mean]), 0, size**-0.5)
    )
    assert found[0] == pytest.approx(
        stats.nbinom(size, size / (size + mean)).logpmf(count), rel=1e-6, abs=1e-6
    )


def test_the_cells_of_a_count_are_drawn_together():
    chances, kind = np.array([[0.2], [0.5], [0.3]]), Multinomial(20)
    drawn = kind.draw(Expected(np.tile(chances, 50)), np.random.default_rng(3)).T
    assert (drawn.sum(axis=1) == 20).all()
    found = kind.log_likelihoods(drawn, Expected(chances.T))[:, 0]
    assert found == pytest.approx(stats.multinomial(20, chances[:, 0]).logpmf(drawn))
