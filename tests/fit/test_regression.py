"""The stepwise regression behind a transport map, against plain least squares."""

import numpy as np
import pytest

from engine.fit.transport import layout
from engine.fit.transport.regression import linear_terms, overfit, significant_linear_terms, stepwise


def random_bases(rng, unknowns, count):
    return np.vstack([np.ones(count), rng.normal(size=(unknowns * layout.BASES_EACH, count))])


def test_it_finds_the_true_products_with_the_coefficients_of_weighted_least_squares():
    rng = np.random.default_rng(0)
    bases, weights = random_bases(rng, 3, 1_500), rng.uniform(0.3, 3, 1_500)
    products = np.array([bases[0], bases[2], bases[2] * bases[9], bases[2] * bases[9] * bases[14]])
    values = np.array([1, 2, -1.5, 1]) @ products + 0.3 * rng.normal(size=1_500) / weights
    found = stepwise(bases, bases.astype(np.float32), values, weights, linear_terms(0), 20)
    expected = np.linalg.lstsq((products * weights).T, values * weights)[0]
    assert found.terms.tolist() == [[0, 0, 0], [0, 0, 2], [0, 2, 9], [2, 9, 14]]
    assert found.coefficients == pytest.approx(expected)
    assert found(bases) == pytest.approx(expected @ products)


def test_draws_that_repeat_do_not_make_chance_significant():
    rng = np.random.default_rng(0)
    bases, values = random_bases(rng, 4, 96).repeat(20, axis=1), rng.normal(size=96).repeat(20)
    assert len(stepwise(bases, bases, values, np.ones(len(values)), linear_terms(0), 20).terms) == 1


@pytest.mark.parametrize("repeats", [1, 10])
def test_only_the_unknowns_that_matter_keep_their_linear_terms(repeats):
    rng, own = np.random.default_rng(0), [layout.linear_base(2), layout.linear_base(7)]
    bases = random_bases(rng, 10, 480)
    values = 3 + np.array([1, -0.5]) @ bases[own] + rng.normal(size=480)
    terms = significant_linear_terms(bases.repeat(repeats, axis=1), values.repeat(repeats))
    assert terms[:, -1].tolist() == [0, *own]


def test_the_overfit_is_that_of_six_fold_cross_validation():
    rng, terms = np.random.default_rng(0), linear_terms(8)
    bases, values, weights = random_bases(rng, 8, 60), rng.normal(size=60), rng.uniform(0.5, 2, 60)
    x, y = (bases[terms[:, -1]] * weights).T, values * weights
    folds = np.arange(60) // 10 == np.arange(6)[:, None]
    unseen = sum(np.sum((y[out] - x[out] @ np.linalg.lstsq(x[~out], y[~out])[0]) ** 2) for out in folds)
    assert overfit(bases, terms, values, weights) == pytest.approx(unseen / np.linalg.lstsq(x, y)[1][0])
