"""Between natural values and the coordinates that are searched."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats

from engine.fit.posterior import Posterior
from engine.fit.space import even_deviations
from engine.model.expr import number, symbol
from engine.problem.observation import DataSet, Measured, Noise
from engine.problem.problem import Density, Unknown

UNKNOWNS = [
    Unknown("k", 0.01, 100, True),
    Unknown("gel", 1e-9, 1e9, True, Density("norm", (), 1, 0.3, of_log10=True), per_result=True),
    Unknown("fixed", 7, 7, True),
    Unknown("shift", -4, 4, False),
]


@pytest.fixture
def posterior(curve_fit):
    noise = Noise(absolute=number(1))
    return curve_fit(lambda t, k, gel, fixed, shift: gel * k * fixed + shift, UNKNOWNS, noise, ([1], [2]))


def test_points_and_vectors_lead_to_each_other_with_the_stated_derivative(posterior):
    space, point = posterior.space, np.array([-1.0, -3.0, 2.0])
    vectors = space.vectors(point[None])
    assert dict(zip(space.names, vectors[0], strict=True)) == pytest.approx(
        {"k": 0.1, "fixed": 7, "shift": -3, "gel[set0]": 100}
    )
    assert space.points(vectors)[0] == pytest.approx(point)
    jacobian = optimize.approx_fprime(point, lambda x: space.vectors(x[None])[0, space.free])
    assert np.diag(space.stretch(vectors)[0]) == pytest.approx(jacobian, rel=1e-5)


def test_only_values_within_the_bounds_are_adopted(posterior):
    given = {"k": np.array([10, 1000, -1]), "shift": np.array([5, -2, np.nan]), "other": 1.0}
    expected = [[1, 0.5, 0.5], [0.5, -2, 0.5], [0.5, 0.5, 0.5]]
    assert posterior.space.adopt(given, np.full((3, 3), 0.5)) == pytest.approx(np.array(expected))


def test_an_unknown_that_is_read_exactly_is_fixed_at_the_median_reading(posterior):
    read = posterior.data[0].measured[0].series
    series = replace(read, formula=symbol("k"), noise=Noise("exact"), times=np.zeros(3))
    exact = DataSet("exact", (Measured(series, np.array([2.0, 30.0, 3.0]), np.zeros(3, np.int8)),))
    space = Posterior(posterior.problem, [*posterior.data, exact]).space
    assert space.vectors(np.zeros((1, 2))).tolist() == [[3, 7, 0, 1]]


def test_a_new_result_has_the_usual_gel_and_new_experiments_draw_theirs_from_the_prior(posterior):
    vectors = np.tile([0.1, 7, -3, 100], (2_000, 1))
    assert posterior.space.for_new_result(vectors)[0] == pytest.approx([0.1, 10, 7, -3])
    drawn = posterior.space.for_new_experiments(vectors)
    assert (drawn[:, [0, 2, 3]] == [0.1, 7, -3]).all()
    assert stats.kstest(np.log10(drawn[:, 1]), stats.norm(1, 0.3).cdf).pvalue > 1e-3


def test_even_deviations_are_as_near_to_normal_as_so_many_can_be_and_in_no_order():
    deviations = even_deviations(500, np.random.default_rng(0))
    assert stats.kstest(deviations, "norm").statistic == pytest.approx(0.5 / 500)
    assert stats.spearmanr(deviations, np.arange(500)).pvalue > 1e-3
