import numpy as np
import pytest
from scipy import optimize, stats

from engine.fit.point_estimate import PointSearch
from engine.loop.profiling import profile_data
from engine.model.expr import apply, number
from engine.problem.observation import Noise
from engine.problem.problem import Density, Unknown
from engine.workers.executor import InProcess, Work

NOISE = Noise(absolute=number(0.1))
HALF_CHI2 = stats.chi2(1).ppf(0.95) / 2


def profiles(posterior, *names):
    return profile_data(posterior, names, 0, Work(InProcess()))


def test_a_straight_line_has_the_intervals_of_least_squares(curve_fit):
    times, values = np.arange(5.0), np.array([1.0, 3.1, 4.9, 7.1, 9.0])
    unknowns = [Unknown(name, -50, 50, False) for name in "ab"]
    found = profiles(curve_fit(lambda t, a, b: a + b * t, unknowns, NOISE, (times, values)))
    design = np.column_stack([np.ones(5), times])
    best, errors = np.linalg.lstsq(design, values)[0], 0.1 * np.diag(np.linalg.inv(design.T @ design)) ** 0.5
    least = -stats.norm(design @ best, 0.1).logpdf(values).sum()
    for name, centre, error in zip("ab", best, errors, strict=True):
        assert found[name]["interval95"] == pytest.approx(stats.norm(centre, error).interval(0.95), abs=1e-3)
        parabola = least + 0.5 * ((np.array(found[name]["values"]) - centre) / error) ** 2
        assert found[name]["nllh"] == pytest.approx(parabola, abs=5e-3)


def test_a_side_that_the_data_leave_open_is_none_and_the_other_matches_scipy(curve_fit):
    doses, rates = np.array([1.0, 2, 3, 4]), np.array([0.55, 1.0, 1.52, 1.9])
    unknowns = [Unknown(name, 0.01, 1e4, True) for name in ("vmax", "km")]
    found = profiles(curve_fit(lambda t, v, km: v * t / (km + t), unknowns, NOISE, (doses, rates)), "km")

    def cost(km):
        shape = doses / (km + doses)
        return 0.5 * np.sum((rates - shape * (shape @ rates) / (shape @ shape)) ** 2) / 0.01

    best = optimize.minimize_scalar(cost, bounds=(1, 1e3))
    low = optimize.brentq(lambda km: cost(km) - best.fun - HALF_CHI2, 0.1, best.x)
    assert list(found) == ["km"]
    assert found["km"]["interval95"] == [pytest.approx(low, rel=5e-3), None]


def test_the_interval_covers_a_second_optimum_beyond_a_barrier(curve_fit):
    posterior = curve_fit(lambda t, a: a * a, [Unknown("a", -9, 9, False)], NOISE, ([1], [4.0]))
    end = (4 + 0.1 * stats.norm.ppf(0.975)) ** 0.5
    assert profiles(posterior)["a"]["interval95"] == pytest.approx([-end, end], rel=1e-3)


def test_a_symmetry_leaves_both_unknowns_open(curve_fit):
    unknowns = [Unknown(name, 0.01, 100, True) for name in "ab"]
    posterior = curve_fit(lambda t, a, b: apply("exp", -a * b * t), unknowns, NOISE, ([1, 2], [0.37, 0.13]))
    assert [each["interval95"] for each in profiles(posterior).values()] == [[None, None]] * 2


@pytest.mark.parametrize("log", [True, False])
@pytest.mark.parametrize(
    ("density", "log_prior"),
    [
        (Density("norm", (), 1, 1), stats.norm(1, 1).logpdf),
        (Density("norm", (), 0, 0.5, of_log10=True), lambda k: stats.norm(0, 0.5).logpdf(np.log10(k))),
        (Density("norm", (), 0, 0.5, True, stated_for_value=True), stats.lognorm(0.5 * np.log(10)).logpdf),
    ],
)
def test_the_best_fit_does_not_depend_on_the_scale_that_is_searched(curve_fit, log, density, log_prior):
    noise = Noise(absolute=number(1))
    posterior = curve_fit(lambda t, k: k, [Unknown("k", 0.001, 100, log, density)], noise, ([1], [2.0]))
    mode = optimize.minimize_scalar(lambda k: 0.5 * (k - 2) ** 2 - log_prior(k), bounds=(0.01, 5)).x
    _, best = PointSearch(posterior, 0, Work(InProcess())).run()
    assert best.vector[0] == pytest.approx(mode, rel=5e-3)
    assert best.nllh == pytest.approx(-stats.norm(best.vector[0]).logpdf(2))
