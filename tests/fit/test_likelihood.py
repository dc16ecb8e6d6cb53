import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from engine.fit.posterior import Posterior
from engine.fit.prior import Prior
from engine.model.expr import apply, number, symbol
from engine.problem.observation import DataSet, Measured, Noise
from engine.problem.problem import Density, Population, Unknown
from engine.solve.runs import Accuracy

TIMES = np.array([0.0, 1.0, 2.0, 4.0, 8.0])
VALUES = np.array([3.1, 1.7, 1.2, 0.5, 0.2])
SIDES = np.array([1, 0, 0, 0, -1])
UNKNOWNS = [Unknown(name, 0.01, 100, log=True) for name in ("a", "k", "s", "r")]
NOISES = {
    "known levels": Noise(absolute=number(0.1), relative=number(0.2)),
    "unknown absolute": Noise(absolute=symbol("s"), relative=number(0.2)),
    "both unknown": Noise(absolute=symbol("s"), relative=symbol("r")),
    "log10": Noise(scale="log10", absolute=symbol("s")),
    "laplace": Noise("laplace", absolute=symbol("s")),
    "log-laplace": Noise("laplace", "log", absolute=symbol("s")),
}


def decay(t, a, k, *_):
    return a * apply("exp", -k * t)


def scatter(name, x, s, r):
    return {
        "known levels": lambda: stats.norm(x, np.hypot(0.1, 0.2 * x)),
        "unknown absolute": lambda: stats.norm(x, np.hypot(s, 0.2 * x)),
        "both unknown": lambda: stats.norm(x, np.hypot(s, r * x)),
        "log10": lambda: stats.lognorm(s * np.log(10), scale=x),
        "laplace": lambda: stats.laplace(x, s),
        "log-laplace": lambda: stats.loglaplace(1 / s, scale=x),
    }[name]()


@pytest.mark.parametrize("name", NOISES)
def test_the_likelihood_and_its_gradient_match_scipy_with_censoring(curve_fit, name):
    posterior = curve_fit(decay, UNKNOWNS, NOISES[name], (TIMES, VALUES, SIDES))

    def expected(a, k, s, r):
        noise = scatter(name, a * np.exp(-k * TIMES), s, r)
        return -np.choose(SIDES + 1, [noise.logcdf(VALUES), noise.logpdf(VALUES), noise.logsf(VALUES)]).sum()

    for vector in np.random.default_rng(0).uniform([2, 0.2, 0.2, 0.1], [4, 0.7, 0.6, 0.3], (10, 4)):
        nllh, gradient = posterior.gradient(vector[None], Accuracy())
        differences = [
            (expected(*vector + step) - expected(*vector - step)) / 2e-6 for step in 1e-6 * np.eye(4)
        ]
        assert nllh[0] == pytest.approx(expected(*vector), rel=1e-8)
        assert gradient[0] == pytest.approx(differences, rel=1e-5, abs=1e-6)


def test_counts_have_the_multinomial_likelihood(curve_fit):
    noise, unknowns = Noise("count", individuals=20), [Unknown("p", 0, 1, log=False)]
    formulas = [lambda t, p: p * p, lambda t, p: 2 * p * (1 - p), lambda t, p: (1 - p) * (1 - p)]
    cells = [curve_fit(f, unknowns, noise, ([1], [n])) for f, n in zip(formulas, [0, 7, 13], strict=True)]
    measured: list[Measured] = [cell.data[0].measured[0] for cell in cells]
    posterior = Posterior(cells[0].problem, [DataSet("counts", tuple(measured))])
    expected = stats.multinomial(20, [0.09, 0.42, 0.49]).logpmf([0, 7, 13])
    assert posterior.evaluate({"p": 0.3}).llh == pytest.approx(expected)


def test_each_result_has_its_own_copy_of_a_per_result_unknown(curve_fit):
    unknowns = [Unknown("k", 0.1, 10, log=True), Unknown("gel", 0.1, 10, log=True, per_result=True)]
    posterior = curve_fit(
        lambda t, k, gel: gel * k * t, unknowns, NOISES["known levels"], ([1], [2]), ([1], [6])
    )
    found = posterior.evaluate({"k": 2, "gel[set0]": 1, "gel[set1]": 3})
    assert (found.simulations.tolist(), found.chi2) == ([2, 6], 0)


@pytest.mark.parametrize(
    ("unknown", "reference"),
    [
        (Unknown("x", 0.1, 10, True), stats.uniform(-1, 2)),
        (
            Unknown("x", 0.1, 100, True, Density("norm", (), 0, 0.5, of_log10=True)),
            stats.truncnorm(-2, 4, 0, 0.5),
        ),
        (Unknown("x", 0, np.inf, True, Density("gamma", (3,))), stats.loggamma(3, scale=1 / np.log(10))),
        (Unknown("x", -np.inf, np.inf, False, Density("laplace", (), 1, 2)), stats.laplace(1, 2)),
    ],
)
def test_a_prior_draws_from_the_density_that_it_charges(unknown, reference):
    prior = Prior([unknown])
    points = prior.sample(np.random.default_rng(1), 2000)
    assert stats.kstest(points[:, 0], reference.cdf).statistic < 0.01
    assert np.ptp(prior.cost(points) + reference.logpdf(points[:, 0])) < 1e-9


@given(st.integers(0, 10**6))
def test_a_population_prior_keeps_its_clusters_and_their_correlation(seed):
    rng = np.random.default_rng(seed)
    x = np.concatenate([rng.normal(-2, 0.2, 150), rng.normal(2, 0.2, 150)])
    population = Population(("x", "y"), np.column_stack([x, x + rng.normal(0, 0.02, 300)]))
    drawn = Prior([Unknown(name, -9, 9, False) for name in "xy"], population).sample(rng, 400)
    assert np.mean(np.abs(drawn[:, 0]) < 1) < 0.02
    assert np.std(drawn[:, 0] - drawn[:, 1]) < 0.04


def test_revealing_one_column_of_a_population_picks_the_cluster_of_the_other():
    rng = np.random.default_rng(2)
    vectors = rng.normal(0, 0.1, (200, 2)) + np.repeat([[-2, 3], [2, -3]], 100, axis=0)
    x, y = (Unknown(name, -9, 9, False) for name in "xy")
    assert Prior([x], Population(("x", "y"), vectors), {y: 3.0}).centre[0] == pytest.approx(-2, abs=0.05)


def test_a_dispersion_that_is_unknown_has_scipys_likelihood_and_gradient(curve_fit):
    counts, noise = np.array([31.0, 9, 12, 0, 2]), Noise("negative_binomial", relative=symbol("s") ** -0.5)
    posterior = curve_fit(decay, UNKNOWNS[:3], noise, (TIMES, counts))

    def expected(a, k, size):
        return -stats.nbinom(size, size / (size + a * np.exp(-k * TIMES))).logpmf(counts).sum()

    vector = np.array([25, 0.4, 1.7])
    nllh, gradient = posterior.gradient(vector[None], Accuracy())
    differences = [(expected(*vector + step) - expected(*vector - step)) / 2e-6 for step in 1e-6 * np.eye(3)]
    assert (nllh[0], *gradient[0]) == pytest.approx((expected(*vector), *differences), rel=1e-5)


@pytest.mark.parametrize("name", NOISES)
def test_the_robust_gradient_is_that_of_the_robust_cost(curve_fit, name):
    posterior = curve_fit(decay, UNKNOWNS, NOISES[name], (TIMES, VALUES, SIDES))
    point, steps = np.log10([[2.0, 0.3, 0.2, 0.1]]), 1e-6 * np.eye(4)
    differences = (posterior.cost(point + steps, "robust") - posterior.cost(point - steps, "robust")) / 2e-6
    assert posterior.quadratic(point, "robust").gradient[0] == pytest.approx(differences, rel=1e-4, abs=1e-6)
